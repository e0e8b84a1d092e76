//! Adding, batching and stacking ragged variants.

use jagcheck_reference::variant as reference;
use jagcheck_types::{Error, IndexType, Limits, RaggedVariant, Result, Splits};
use serde::{Deserialize, Serialize};

use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::model::finding::Finding;
use crate::op::compare::Comparison;
use crate::op::generate::ragged::all_small_variants;
use crate::op::generate::source::Source;
use crate::op::generate::values::all_special_values;
use crate::op::interface::Op;
use crate::op::laws::{Law, all_lists, require};
use crate::op::ragged::{Ragged, RowLayout};
use crate::op::simplify::{each_changed, shorter, simpler_alike, simpler_variants};
use crate::op::tensors::{self, BitLayout};
use crate::ops::built_in::BuiltIn;

/// `variant_zeros_like`: the same splits, over zeros.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VariantZerosLike {
    /// The ragged tensor to imitate.
    pub input: RaggedVariant,
}

impl Op for BuiltIn<VariantZerosLike> {
    type Input = VariantZerosLike;
    type Answer = RaggedVariant;

    fn name(&self) -> &str {
        "variant_zeros_like"
    }

    fn profile(&self) -> Profile {
        Profile::of_data(Ragged::LONG_SIZES)
    }

    fn reference(&self, args: &VariantZerosLike, _: &Limits) -> Result<RaggedVariant> {
        reference::zeros_like(&args.input)
    }

    fn generate(&self, source: &mut Source) -> VariantZerosLike {
        VariantZerosLike { input: source.any_variant() }
    }

    fn exhaustive(&self) -> Vec<VariantZerosLike> {
        all_small_variants().map(|input| VariantZerosLike { input }).collect()
    }

    fn simpler(&self, args: &VariantZerosLike) -> Vec<VariantZerosLike> {
        simpler_variants(&args.input).into_iter().map(|input| VariantZerosLike { input }).collect()
    }

    fn classify(&self, args: &VariantZerosLike, classes: &mut Classes) {
        classes.variant(&args.input);
    }

    fn is_within(
        &self,
        args: &VariantZerosLike,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        capabilities.takes_variant(&args.input) && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, args: &VariantZerosLike, answer: Option<&RaggedVariant>) -> Law {
        let Some(zeros) = answer else { return Ok(()) };
        require(zeros.splits == args.input.splits, "the splits stay")?;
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

impl Op for BuiltIn<VariantBatch> {
    type Input = VariantBatch;
    type Answer = Vec<RaggedVariant>;

    fn name(&self) -> &str {
        "variant_batch"
    }

    fn profile(&self) -> Profile {
        Profile::of_data(Ragged::LONG_SIZES)
    }

    fn reference(&self, args: &VariantBatch, _: &Limits) -> Result<Self::Answer> {
        reference::batch(&args.input)
    }

    fn generate(&self, source: &mut Source) -> VariantBatch {
        source.treat_rows_as_objects();
        VariantBatch { input: source.any_variant() }
    }

    fn exhaustive(&self) -> Vec<VariantBatch> {
        all_small_variants().map(|input| VariantBatch { input }).collect()
    }

    fn simpler(&self, args: &VariantBatch) -> Vec<VariantBatch> {
        simpler_variants(&args.input).into_iter().map(|input| VariantBatch { input }).collect()
    }

    fn classify(&self, args: &VariantBatch, classes: &mut Classes) {
        classes.variant(&args.input);
    }

    fn is_within(
        &self,
        args: &VariantBatch,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        capabilities.takes_variant(&args.input) && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, args: &VariantBatch, answer: Option<&Self::Answer>) -> Law {
        let Some(rows) = answer.filter(|rows| !rows.is_empty()) else { return Ok(()) };
        require(reference::stack(rows) == Ok(restacked(&args.input)), "stacking undoes batching")
    }
}

/// Rows with no splits of their own do not remember the width of the indices.
pub(crate) fn restacked(input: &RaggedVariant) -> RaggedVariant {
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

impl Op for BuiltIn<VariantStack> {
    type Input = VariantStack;
    type Answer = RaggedVariant;

    fn name(&self) -> &str {
        "variant_stack"
    }

    fn profile(&self) -> Profile {
        Profile {
            classes: &["inputs>32", "inputs>1024", "inputs>65535"],
            ..Profile::of_data(Ragged::LONG_SIZES + 1)
        }
    }

    fn reference(&self, args: &VariantStack, _: &Limits) -> Result<RaggedVariant> {
        reference::stack(&args.inputs)
    }

    fn generate(&self, source: &mut Source) -> VariantStack {
        VariantStack { inputs: source.variant_rows() }
    }

    fn exhaustive(&self) -> Vec<VariantStack> {
        all_small_variants()
            .filter_map(|it| reference::batch(&it).ok())
            .map(|inputs| VariantStack { inputs })
            .collect()
    }

    fn simpler(&self, args: &VariantStack) -> Vec<VariantStack> {
        let mut lists = shorter(&args.inputs);
        if args.inputs.len() <= 8 {
            lists.extend(simpler_alike(&args.inputs));
            lists.extend(each_changed(&args.inputs, simpler_variants));
        }
        lists.into_iter().map(|inputs| VariantStack { inputs }).collect()
    }

    fn classify(&self, args: &VariantStack, classes: &mut Classes) {
        args.inputs.iter().take(4).for_each(|input| classes.variant(input));
        classes.size("inputs", args.inputs.len());
    }

    fn is_within(
        &self,
        args: &VariantStack,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        args.inputs.iter().all(|input| capabilities.takes_variant(input))
            && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, args: &VariantStack, answer: Option<&RaggedVariant>) -> Law {
        require(
            answer.is_none_or(|it| reference::batch(it).as_ref() == Ok(&args.inputs)),
            "batching undoes stacking",
        )
    }
}

/// `variant_add`: the element-wise sum of ragged tensors with equal splits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VariantAdd {
    /// The terms, in the order that decides how floats round.
    pub inputs: Vec<RaggedVariant>,
}

impl Op for BuiltIn<VariantAdd> {
    type Input = VariantAdd;
    type Answer = RaggedVariant;

    fn name(&self) -> &str {
        "variant_add"
    }

    fn profile(&self) -> Profile {
        Profile {
            orders_errors: true,
            classes: &["one-input", "inputs>2"],
            ..Profile::of_data(Ragged::LONG_SIZES)
        }
    }

    fn reference(&self, args: &VariantAdd, _: &Limits) -> Result<RaggedVariant> {
        reference::add(&args.inputs)
    }

    fn compare(
        &self,
        _: &VariantAdd,
        expected: RaggedVariant,
        actual: RaggedVariant,
        _: &Capabilities,
    ) -> Result<(), Finding> {
        let mut comparison = Comparison::naming(&[]);
        // Processors differ in which NaN a sum gives.
        comparison.any_nan = true;
        comparison.values(&expected.into(), &actual.into())
    }

    fn generate(&self, source: &mut Source) -> VariantAdd {
        let dtype = if source.may_stray() && source.one_in(12) {
            source.dtype()
        } else {
            source.numeric_dtype()
        };
        let first = source.variant(dtype);
        let counts = [2, 2, 3, 2, 2, 1, 3, 4, 5, 5, 6, 7, 8, 9, 11, 14, 21];
        let count = source.pick(if source.is_crowded() { &counts[..3] } else { &counts });
        let mut inputs = vec![first.clone()];
        inputs.extend((1..count).map(|_| RaggedVariant {
            values: source.tensor(first.values.dtype(), first.values.shape()),
            // Built apart, so that they are equal in content only.
            splits:
                Splits::new(first.splits.index_type(), first.splits.to_vecs()).unwrap_or_default(),
        }));
        match source.flaw(12) {
            Some(0) => inputs.clear(),
            Some(1) => {
                source.corrupt_variant(&mut inputs[0]);
                inputs = vec![inputs[0].clone(); count];
            }
            // A second flaw shows whether the checks come in the specified order.
            Some(flaw) => (0..1 + flaw % 2).for_each(|_| {
                let at = source.position(count);
                inputs[at] = source.unlike(&inputs[at]);
            }),
            None => {}
        }
        VariantAdd { inputs }
    }

    fn exhaustive(&self) -> Vec<VariantAdd> {
        let plain = |ragged: Ragged| ragged.variant(IndexType::Int64);
        let small = RowLayout::all_small().into_iter().filter(|layout| layout.value_count() == 2);
        let mut lists =
            all_lists(&small.map(Ragged::counting).map(plain).collect::<Vec<_>>(), 2..=2);
        lists.extend(all_small_variants().map(|variant| vec![variant; 2]));
        for values in all_special_values() {
            // Together, the first two terms hold every pair of special values.
            let count = tensors::count(&values);
            let term = |stride: usize| {
                let mut positions = (0..count * count).map(|at| at / stride % count);
                plain(Ragged::holding(tensors::gather(&values, &[count * count], &mut positions)))
            };
            lists.extend(
                (1..=5).map(|terms| {
                    [1, count, 5, 7, 11][..terms].iter().map(|&it| term(it)).collect()
                }),
            );
        }
        lists.into_iter().map(|inputs| VariantAdd { inputs }).collect()
    }

    fn simpler(&self, args: &VariantAdd) -> Vec<VariantAdd> {
        let lists = [
            shorter(&args.inputs),
            simpler_alike(&args.inputs),
            each_changed(&args.inputs, simpler_variants),
        ];
        lists.into_iter().flatten().map(|inputs| VariantAdd { inputs }).collect()
    }

    fn classify(&self, args: &VariantAdd, classes: &mut Classes) {
        args.inputs.iter().take(1).for_each(|first| classes.variant(first));
        args.inputs.iter().skip(1).for_each(|other| classes.special_values(&other.values));
        classes.add_if(args.inputs.len() == 1, "one-input");
        classes.add_if(args.inputs.len() > 2, "inputs>2");
    }

    fn is_within(
        &self,
        args: &VariantAdd,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        args.inputs.iter().all(|input| capabilities.takes_variant(input))
            && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, args: &VariantAdd, answer: Option<&RaggedVariant>) -> Law {
        let Some(sum) = answer else { return Ok(()) };
        require(
            args.inputs.iter().all(|it| it.splits == sum.splits),
            "the sum has the splits of every input",
        )?;
        if BitLayout::of(sum.values.dtype()).mantissa_bits.is_some() {
            return Ok(());
        }
        let mut reordered: Vec<_> = args.inputs.iter().rev().cloned().collect();
        reordered.extend(reference::zeros_like(sum));
        require(
            reference::add(&reordered).as_ref() == Ok(sum),
            "neither order nor zeros change a sum of integers",
        )
    }
}
