//! Ragged variants as TensorFlow's bytes.

mod protobuf;

use jagcheck_reference::variant as reference;
use jagcheck_types::{Error, Limits, RaggedVariant, Result};
use serde::{Deserialize, Serialize};

use self::protobuf::{Dialect, Encoding, encoded_variant};
use crate::model::answer::Bytes;
use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::model::shown::Shown;
use crate::op::generate::ragged::all_small_variants;
use crate::op::generate::source::Source;
use crate::op::interface::Op;
use crate::op::laws::{LAW_LIMITS, Law, require};
use crate::op::ragged::Ragged;
use crate::op::simplify::{shorter, simpler_variants};
use crate::ops::built_in::{AskReference, BuiltIn, vary};
use crate::ops::variant::restacked;

/// `variant_encode`: the bytes of `tf.io.serialize_tensor`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VariantEncode {
    /// The ragged tensor.
    pub input: RaggedVariant,
    /// Whether to write one element per row.
    pub batched: bool,
}

impl Op for BuiltIn<VariantEncode> {
    type Input = VariantEncode;
    type Answer = Bytes;

    fn name(&self) -> &str {
        "variant_encode"
    }

    fn profile(&self) -> Profile {
        Profile { classes: &["batched"], ..Profile::of_data(Ragged::LONG_SIZES) }
    }

    fn reference(&self, args: &VariantEncode, _: &Limits) -> Result<Bytes> {
        if args.batched {
            reference::encode_batched(&args.input)
        } else {
            reference::encode(&args.input)
        }
        .map(Bytes)
    }

    fn generate(&self, source: &mut Source) -> VariantEncode {
        let batched = source.one_in(2);
        if batched {
            source.treat_rows_as_objects();
        }
        VariantEncode { input: source.any_variant(), batched }
    }

    fn exhaustive(&self) -> Vec<VariantEncode> {
        all_small_variants()
            .flat_map(|input| {
                [false, true].map(|batched| VariantEncode { input: input.clone(), batched })
            })
            .collect()
    }

    fn simpler(&self, args: &VariantEncode) -> Vec<VariantEncode> {
        let mut simpler = Vec::new();
        vary!(simpler, args, batched in args.batched.then_some(false));
        vary!(simpler, args, input in simpler_variants(&args.input));
        simpler
    }

    fn classify(&self, args: &VariantEncode, classes: &mut Classes) {
        classes.variant(&args.input);
        classes.add_if(args.batched, "batched");
    }

    fn is_within(
        &self,
        args: &VariantEncode,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        capabilities.takes_variant(&args.input) && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, args: &VariantEncode, answer: Option<&Bytes>) -> Law {
        // With no rows, there is no element to say what the dtype was.
        let has_no_rows =
            args.batched && args.input.splits.levels().next().is_some_and(|it| it.len() == 1);
        let Some(bytes) = answer.filter(|_| !has_no_rows) else { return Ok(()) };
        let original = if args.batched { restacked(&args.input) } else { args.input.clone() };
        require(
            reference::decode(&bytes.0, &LAW_LIMITS) == Ok(original),
            "decoding undoes encoding",
        )
    }
}

/// `variant_decode`: a ragged tensor from the bytes of `tf.io.serialize_tensor`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VariantDecode {
    /// The bytes.
    pub hex: Bytes,
}

impl VariantDecode {
    pub(crate) fn of(bytes: Vec<u8>) -> Self {
        Self { hex: Bytes(bytes) }
    }

    /// What the bytes hold, if that is valid and no larger than a short case should be.
    fn content(&self) -> Option<RaggedVariant> {
        let mut limits = Limits::DEFAULT;
        limits.output_bytes = (1 << 20) + 16 * self.hex.0.len();
        self.reference(&limits).ok()
    }

    /// The variant in each of these dialects, whole and as rows.
    fn spellings(
        variant: &RaggedVariant,
        dialects: &'static [Dialect],
    ) -> impl Iterator<Item = Self> + use<> {
        let rows = reference::batch(variant).ok().map(Encoding::of_rows);
        let encodings = [Encoding::of_scalar(variant.clone())].into_iter().chain(rows);
        encodings
            .flat_map(|it| dialects.iter().map(move |&dialect| Self::of(it.write(&mut || dialect))))
    }
}

impl Op for BuiltIn<VariantDecode> {
    type Input = VariantDecode;
    type Answer = RaggedVariant;

    fn name(&self) -> &str {
        "variant_decode"
    }

    fn profile(&self) -> Profile {
        Profile::of_data(Ragged::LONG_SIZES)
    }

    fn reference(&self, args: &VariantDecode, limits: &Limits) -> Result<RaggedVariant> {
        reference::decode(&args.hex.0, limits)
    }

    fn generate(&self, source: &mut Source) -> VariantDecode {
        VariantDecode::of(encoded_variant(source))
    }

    fn exhaustive(&self) -> Vec<VariantDecode> {
        let mut all: Vec<_> = all_small_variants()
            .flat_map(|it| VariantDecode::spellings(&it, &Dialect::ALL))
            .collect();
        let whole = all[all.len() / 2].hex.0.clone();
        all.extend((0..whole.len()).map(|length| VariantDecode::of(whole[..length].into())));
        all
    }

    fn simpler(&self, args: &VariantDecode) -> Vec<VariantDecode> {
        let variants =
            args.content().map(|it| [simpler_variants(&it), vec![it]].concat()).unwrap_or_default();
        let respelled = variants
            .iter()
            .flat_map(|it| VariantDecode::spellings(it, &Dialect::ALL))
            .filter(|it| it.hex.0.len() < args.hex.0.len());
        respelled.take(400).chain(shorter(&args.hex.0).into_iter().map(VariantDecode::of)).collect()
    }

    fn classify(&self, args: &VariantDecode, classes: &mut Classes) {
        args.content().iter().for_each(|variant| classes.variant(variant));
    }

    fn is_within(
        &self,
        args: &VariantDecode,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        let Some(content) = args.content() else {
            return capabilities.takes_corner(|| !matches!(refusal, Some(Error::Partition { .. })));
        };
        let dialects = Dialect::ordinary(content.values.dtype());
        capabilities.takes_variant(&content)
            && capabilities.takes_corner(|| {
                VariantDecode::spellings(&content, dialects).all(|it| it.hex != args.hex)
            })
    }

    fn laws(&self, _: &VariantDecode, answer: Option<&RaggedVariant>) -> Law {
        let Some(variant) = answer else { return Ok(()) };
        let again =
            reference::encode(variant).and_then(|bytes| reference::decode(&bytes, &LAW_LIMITS));
        require(
            again.as_ref() == Ok(variant),
            "what was decoded is valid, and survives a round trip",
        )
    }

    fn describe(&self, args: &VariantDecode) -> Vec<(String, Shown)> {
        Shown::fields_after_lists(args, args.content().map(Shown::value))
    }
}
