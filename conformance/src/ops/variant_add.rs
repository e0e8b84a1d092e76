use std::iter::zip;

use jagcheck_optimized::RaggedView;
use jagcheck_reference::variant as reference;
use jagcheck_types::{
    AnyTensor, Element, Error, IndexType, Limits, RaggedVariant, Result, Splits, with_element,
};
use serde::{Deserialize, Serialize};

use crate::backend::Rig;
use crate::classes::Classes;
use crate::format::Format;
use crate::generate::{Ragged, Source, all_lists, all_small_variants, all_special_values};
use crate::laws::{Law, require};
use crate::layout::Layout;
use crate::op::{Op, Rules};
use crate::shrink::{each_changed, shorter, simpler_alike, simpler_variants};
use crate::{Capabilities, tensors};

/// `variant_add`: the element-wise sum of ragged tensors with equal splits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VariantAdd {
    /// The terms, in the order that decides how floats round.
    pub inputs: Vec<RaggedVariant>,
}

impl VariantAdd {
    fn sum<T: Element>(&self, rig: &Rig) -> Result<AnyTensor> {
        let (mut views, mut splits) = (Vec::new(), Vec::new());
        for input in &self.inputs {
            views.push(input.values.view::<T>()?);
            splits.push(
                input.splits.levels().map(|level| rig.place_indices(level)).collect::<Vec<_>>(),
            );
        }
        let placed = zip(&views, &splits)
            .map(|(values, splits)| Ok(RaggedView { values: rig.place(values)?, splits }));
        let placed = placed.collect::<Result<Vec<_>>>()?;
        let shape = views[0].shape().to_vec();
        rig.produce(
            Some(shape),
            |out| rig.kernels.add_into(&placed, out),
            || rig.kernels.add(&placed),
        )
    }
}

impl Op for VariantAdd {
    const NAME: &str = "variant_add";
    const RULES: Rules = Rules { any_nan: true, ordered_errors: true, ..Rules::EXACT };
    const STRETCHES: usize = Ragged::STRETCHES;
    const TAKES_DATA: bool = true;
    type Answer = RaggedVariant;

    fn reference(&self, _: &Limits) -> Result<RaggedVariant> {
        reference::add(&self.inputs)
    }

    fn optimized(&self, rig: &Rig) -> Result<RaggedVariant> {
        let is_typed = |first: &&RaggedVariant| {
            self.inputs.iter().all(|it| it.values.dtype() == first.values.dtype())
        };
        let Some(first) = self.inputs.first().filter(is_typed).filter(|_| rig.lends_buffers())
        else {
            return rig.kernels.variant_add(&self.inputs);
        };
        let values = with_element!(first.values.dtype(), T => self.sum::<T>(rig)?);
        Ok(RaggedVariant { values, splits: first.splits.clone() })
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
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
        Self { inputs }
    }

    fn exhaustive() -> Vec<Self> {
        let plain = |ragged: Ragged| ragged.variant(IndexType::Int64);
        let small = Layout::all_small().into_iter().filter(|layout| layout.value_count() == 2);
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
        lists.into_iter().map(|inputs| Self { inputs }).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let lists = [
            shorter(&self.inputs),
            simpler_alike(&self.inputs),
            each_changed(&self.inputs, simpler_variants),
        ];
        lists.into_iter().flatten().map(|inputs| Self { inputs }).collect()
    }

    fn classify(&self, classes: &mut Classes) {
        self.inputs.iter().take(1).for_each(|first| classes.variant(first));
        self.inputs.iter().skip(1).for_each(|other| classes.special_values(&other.values));
        classes.add_if(self.inputs.len() == 1, "one-input");
        classes.add_if(self.inputs.len() > 2, "inputs>2");
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        self.inputs.iter().all(|input| capabilities.takes_variant(input))
            && capabilities.takes_refusal_of_splits(refusal)
    }

    fn laws(&self, answer: Option<&RaggedVariant>) -> Law {
        let Some(sum) = answer else { return Ok(()) };
        require(
            self.inputs.iter().all(|it| it.splits == sum.splits),
            "the sum has the splits of every input",
        )?;
        if Format::of(sum.values.dtype()).mantissa_bits.is_some() {
            return Ok(());
        }
        let mut reordered: Vec<_> = self.inputs.iter().rev().cloned().collect();
        reordered.extend(reference::zeros_like(sum));
        require(
            reference::add(&reordered).as_ref() == Ok(sum),
            "neither order nor zeros change a sum of integers",
        )
    }
}
