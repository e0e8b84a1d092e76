//! Operations on the structure of ragged variants.

use jagcheck_reference::variant as reference;
use jagcheck_types::{Error, IndexType, Limits, RaggedVariant, Result, Splits};
use serde::{Deserialize, Serialize};

use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{Ragged, Source, all_small_variants};
use crate::laws::{Law, require};
use crate::op::Op;
use crate::shrink::{each_changed, shorter, simpler_alike, simpler_variants};
use crate::{Capabilities, tensors};

/// `variant_zeros_like`: the same splits, over zeros.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VariantZerosLike {
    /// The ragged tensor to imitate.
    pub input: RaggedVariant,
}

impl Op for VariantZerosLike {
    const NAME: &str = "variant_zeros_like";
    const STRETCHES: usize = Ragged::STRETCHES;
    const TAKES_DATA: bool = true;
    type Answer = RaggedVariant;

    fn reference(&self, _: &Limits) -> Result<RaggedVariant> {
        reference::zeros_like(&self.input)
    }

    fn optimized(&self, rig: &Rig) -> Result<RaggedVariant> {
        rig.kernels.variant_zeros_like(&self.input)
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
        Self { input: source.any_variant() }
    }

    fn exhaustive() -> Vec<Self> {
        all_small_variants().map(|input| Self { input }).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        simpler_variants(&self.input).into_iter().map(|input| Self { input }).collect()
    }

    fn classify(&self, classes: &mut Classes) {
        classes.variant(&self.input);
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        capabilities.takes_variant(&self.input) && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, answer: Option<&RaggedVariant>) -> Law {
        let Some(zeros) = answer else { return Ok(()) };
        require(zeros.splits == self.input.splits, "the splits stay")?;
        require(tensors::elements(&zeros.values).flatten().all(|&byte| byte == 0), "every bit is 0")
    }
}

/// `variant_batch`: one variant per row.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VariantBatch {
    /// The ragged tensor to take apart.
    pub input: RaggedVariant,
}

impl Op for VariantBatch {
    const NAME: &str = "variant_batch";
    const STRETCHES: usize = Ragged::STRETCHES;
    const TAKES_DATA: bool = true;
    type Answer = Vec<RaggedVariant>;

    fn reference(&self, _: &Limits) -> Result<Self::Answer> {
        reference::batch(&self.input)
    }

    fn optimized(&self, rig: &Rig) -> Result<Self::Answer> {
        rig.kernels.variant_batch(&self.input)
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
        source.treat_rows_as_objects();
        Self { input: source.any_variant() }
    }

    fn exhaustive() -> Vec<Self> {
        all_small_variants().map(|input| Self { input }).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        simpler_variants(&self.input).into_iter().map(|input| Self { input }).collect()
    }

    fn classify(&self, classes: &mut Classes) {
        classes.variant(&self.input);
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        capabilities.takes_variant(&self.input) && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, answer: Option<&Self::Answer>) -> Law {
        let Some(rows) = answer.filter(|rows| !rows.is_empty()) else { return Ok(()) };
        require(reference::stack(rows) == Ok(restacked(&self.input)), "stacking undoes batching")
    }
}

/// Rows with no splits of their own do not remember the width of the indices.
pub(super) fn restacked(input: &RaggedVariant) -> RaggedVariant {
    let index_type =
        if input.splits.ragged_rank() == 1 { IndexType::Int64 } else { input.splits.index_type() };
    RaggedVariant::new(
        input.values.clone(),
        Splits::new(index_type, input.splits.to_vecs()).unwrap_or_default(),
    )
}

/// `variant_stack`: variants as the rows of one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VariantStack {
    /// The rows.
    pub inputs: Vec<RaggedVariant>,
}

impl Op for VariantStack {
    const NAME: &str = "variant_stack";
    const STRETCHES: usize = Ragged::STRETCHES;
    const TAKES_DATA: bool = true;
    type Answer = RaggedVariant;

    fn reference(&self, _: &Limits) -> Result<RaggedVariant> {
        reference::stack(&self.inputs)
    }

    fn optimized(&self, rig: &Rig) -> Result<RaggedVariant> {
        rig.kernels.variant_stack(&self.inputs)
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
        Self { inputs: source.variant_rows() }
    }

    fn exhaustive() -> Vec<Self> {
        all_small_variants()
            .filter_map(|it| reference::batch(&it).ok())
            .map(|inputs| Self { inputs })
            .collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let mut lists = shorter(&self.inputs);
        if self.inputs.len() <= 8 {
            lists.extend(simpler_alike(&self.inputs));
            lists.extend(each_changed(&self.inputs, simpler_variants));
        }
        lists.into_iter().map(|inputs| Self { inputs }).collect()
    }

    fn classify(&self, classes: &mut Classes) {
        self.inputs.iter().take(4).for_each(|input| classes.variant(input));
        classes.size("inputs", self.inputs.len());
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        self.inputs.iter().all(|input| capabilities.takes_variant(input))
            && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, answer: Option<&RaggedVariant>) -> Law {
        require(
            answer.is_none_or(|it| reference::batch(it).as_ref() == Ok(&self.inputs)),
            "batching undoes stacking",
        )
    }
}
