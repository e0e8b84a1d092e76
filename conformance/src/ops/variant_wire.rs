//! Ragged variants as TensorFlow's bytes.

use jagcheck_reference::variant as reference;
use jagcheck_types::{Error, Limits, RaggedVariant, Result};
use serde::{Deserialize, Serialize};

use super::variant::restacked;
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{Ragged, Source, all_small_variants};
use crate::laws::{LAW_LIMITS, Law, require};
use crate::op::Op;
use crate::shrink::{shorter, simpler_variants};
use crate::wire::{Dialect, Encoding};
use crate::{Bytes, Capabilities, render};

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

impl Op for VariantEncode {
    const NAME: &str = "variant_encode";
    const STRETCHES: usize = Ragged::STRETCHES;
    const TAKES_DATA: bool = true;
    type Answer = Bytes;

    fn reference(&self, _: &Limits) -> Result<Bytes> {
        if self.batched {
            reference::encode_batched(&self.input)
        } else {
            reference::encode(&self.input)
        }
        .map(Bytes)
    }

    fn optimized(&self, rig: &Rig) -> Result<Bytes> {
        let Self { input, batched } = self;
        if *batched {
            rig.kernels.variant_encode_batched(input)
        } else {
            rig.kernels.variant_encode(input)
        }
        .map(Bytes)
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
        let batched = source.one_in(2);
        if batched {
            source.treat_rows_as_objects();
        }
        Self { input: source.any_variant(), batched }
    }

    fn exhaustive() -> Vec<Self> {
        all_small_variants()
            .flat_map(|input| [false, true].map(|batched| Self { input: input.clone(), batched }))
            .collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        vary!(simpler, self, batched in self.batched.then_some(false));
        vary!(simpler, self, input in simpler_variants(&self.input));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.variant(&self.input);
        classes.add_if(self.batched, "batched");
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        capabilities.takes_variant(&self.input) && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, answer: Option<&Bytes>) -> Law {
        // With no rows, there is no element to say what the dtype was.
        let has_no_rows =
            self.batched && self.input.splits.levels().next().is_some_and(|it| it.len() == 1);
        let Some(bytes) = answer.filter(|_| !has_no_rows) else { return Ok(()) };
        let original = if self.batched { restacked(&self.input) } else { self.input.clone() };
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

impl Op for VariantDecode {
    const NAME: &str = "variant_decode";
    const STRETCHES: usize = Ragged::STRETCHES;
    const TAKES_DATA: bool = true;
    type Answer = RaggedVariant;

    fn reference(&self, limits: &Limits) -> Result<RaggedVariant> {
        reference::decode(&self.hex.0, limits)
    }

    fn optimized(&self, rig: &Rig) -> Result<RaggedVariant> {
        rig.kernels.variant_decode(rig.memory.input(&self.hex.0))
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
        Self::of(source.encoded_variant())
    }

    fn exhaustive() -> Vec<Self> {
        let mut all: Vec<_> =
            all_small_variants().flat_map(|it| Self::spellings(&it, &Dialect::ALL)).collect();
        let whole = all[all.len() / 2].hex.0.clone();
        all.extend((0..whole.len()).map(|length| Self::of(whole[..length].into())));
        all
    }

    fn simpler(&self) -> Vec<Self> {
        let variants =
            self.content().map(|it| [simpler_variants(&it), vec![it]].concat()).unwrap_or_default();
        let respelled = variants
            .iter()
            .flat_map(|it| Self::spellings(it, &Dialect::ALL))
            .filter(|it| it.hex.0.len() < self.hex.0.len());
        respelled.take(400).chain(shorter(&self.hex.0).into_iter().map(Self::of)).collect()
    }

    fn classify(&self, classes: &mut Classes) {
        self.content().iter().for_each(|variant| classes.variant(variant));
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        let Some(content) = self.content() else {
            return capabilities.takes_corner(|| !matches!(refusal, Some(Error::Partition { .. })));
        };
        let dialects = Dialect::ordinary(content.values.dtype());
        capabilities.takes_variant(&content)
            && capabilities
                .takes_corner(|| Self::spellings(&content, dialects).all(|it| it.hex != self.hex))
    }

    fn laws(&self, answer: Option<&RaggedVariant>) -> Law {
        let Some(variant) = answer else { return Ok(()) };
        let again =
            reference::encode(variant).and_then(|bytes| reference::decode(&bytes, &LAW_LIMITS));
        require(
            again.as_ref() == Ok(variant),
            "what was decoded is valid, and survives a round trip",
        )
    }

    fn sketch(&self) -> Option<String> {
        Some(render::value(&self.content()?.into()))
    }
}
