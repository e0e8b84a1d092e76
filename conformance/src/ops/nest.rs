//! Flattening and packing nests.

use jagcheck_reference::nest as reference;
use jagcheck_types::{AnyTensor, DType, Error, Limits, Nest, Result};
use serde::{Deserialize, Serialize};

use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::model::finding::Finding;
use crate::op::compare::Comparison;
use crate::op::generate::source::Source;
use crate::op::generate::values::all_small_nests;
use crate::op::interface::Op;
use crate::op::laws::{LAW_LIMITS, Law, require};
use crate::op::simplify::{Structure, shorter};
use crate::op::tensors;
use crate::ops::built_in::{BuiltIn, built_in, vary};

/// `nest_flatten`: the leaves, depth first, with dict keys sorted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NestFlatten {
    /// The nest.
    pub nest: Nest<AnyTensor>,
}

impl Op for BuiltIn<NestFlatten> {
    type Input = NestFlatten;
    type Answer = Vec<AnyTensor>;

    fn name(&self) -> &str {
        "nest_flatten"
    }

    fn profile(&self) -> Profile {
        Profile { long_sizes: 0, ..Profile::default() }
    }

    fn reference(&self, args: &NestFlatten, limits: &Limits) -> Result<Self::Answer> {
        reference::flatten(&args.nest, limits)
    }

    fn generate(&self, source: &mut Source) -> NestFlatten {
        let (mut structure, mut bulk) = (source.structure(), source.bulk());
        if source.flaw(1).is_some() {
            source.alter(&mut structure);
        }
        NestFlatten { nest: source.sample(&structure, &mut bulk) }
    }

    fn exhaustive(&self) -> Vec<NestFlatten> {
        all_small_nests().into_iter().map(|nest| NestFlatten { nest }).collect()
    }

    fn simpler(&self, args: &NestFlatten) -> Vec<NestFlatten> {
        args.nest.simpler().into_iter().map(|nest| NestFlatten { nest }).collect()
    }

    fn classify(&self, args: &NestFlatten, classes: &mut Classes) {
        classes.nest(&args.nest);
    }

    fn is_within(
        &self,
        args: &NestFlatten,
        capabilities: &Capabilities,
        _: Option<&Error>,
    ) -> bool {
        capabilities.takes_nest(&args.nest)
    }

    fn laws(&self, args: &NestFlatten, answer: Option<&Self::Answer>) -> Law {
        let packed = answer.map(|leaves| reference::pack(&args.nest, leaves.clone(), &LAW_LIMITS));
        require(packed.is_none_or(|it| it.as_ref() == Ok(&args.nest)), "packing undoes flattening")
    }
}

/// `nest_pack`: a structure, key order included, with other leaves.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NestPack {
    /// The containers; its own leaves only mark places.
    pub structure: Nest<AnyTensor>,
    /// The new leaves, in flattening order.
    pub leaves: Vec<AnyTensor>,
}

impl NestPack {
    /// Packs the numbers from 101, with `surplus` too many of them.
    fn numbering(structure: Nest<AnyTensor>, surplus: isize) -> Self {
        let count = reference::flatten(&structure, &LAW_LIMITS).map_or(0, |leaves| leaves.len());
        let numbers = (101..).take(count.saturating_add_signed(surplus));
        Self {
            structure,
            leaves: numbers.map(|it| tensors::counting(DType::Int32, &[], it)).collect(),
        }
    }
}

impl Op for BuiltIn<NestPack> {
    type Input = NestPack;
    type Answer = Nest<AnyTensor>;

    fn name(&self) -> &str {
        "nest_pack"
    }

    fn profile(&self) -> Profile {
        Profile { long_sizes: 0, ..Profile::default() }
    }

    fn reference(&self, args: &NestPack, limits: &Limits) -> Result<Self::Answer> {
        reference::pack(&args.structure, args.leaves.clone(), limits)
    }

    fn compare(
        &self,
        _: &NestPack,
        expected: Self::Answer,
        actual: Self::Answer,
        _: &Capabilities,
    ) -> Result<(), Finding> {
        let mut comparison = Comparison::naming(&[]);
        comparison.ordered_keys = true;
        comparison.values(&expected.into(), &actual.into())
    }

    fn generate(&self, source: &mut Source) -> NestPack {
        NestPack::numbering(
            built_in::<NestFlatten>().generate(source).nest,
            source.flaw(2).map_or(0, |flaw| [1, -1][flaw]),
        )
    }

    fn exhaustive(&self) -> Vec<NestPack> {
        all_small_nests().into_iter().map(|nest| NestPack::numbering(nest, 0)).collect()
    }

    fn simpler(&self, args: &NestPack) -> Vec<NestPack> {
        let surplus = args.leaves.len() as isize
            - NestPack::numbering(args.structure.clone(), 0).leaves.len() as isize;
        let structures = args.structure.simpler();
        let mut simpler: Vec<_> =
            structures.into_iter().map(|it| NestPack::numbering(it, surplus)).collect();
        vary!(simpler, args, leaves in shorter(&args.leaves));
        simpler
    }

    fn classify(&self, args: &NestPack, classes: &mut Classes) {
        classes.nest(&args.structure);
    }

    fn is_within(&self, args: &NestPack, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        capabilities.takes_nest(&args.structure)
            && args.leaves.iter().all(|leaf| capabilities.takes_tensor(leaf))
    }

    fn laws(&self, args: &NestPack, answer: Option<&Self::Answer>) -> Law {
        let flat = answer.map(|nest| reference::flatten(nest, &LAW_LIMITS));
        require(flat.is_none_or(|it| it.as_ref() == Ok(&args.leaves)), "flattening undoes packing")
    }
}
