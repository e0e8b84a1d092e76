//! Flattening and packing nests.

use jagcheck_optimized::nest as optimized;
use jagcheck_reference::nest as reference;
use jagcheck_types::{AnyTensor, DType, Error, Limits, Nest, Result};
use serde::{Deserialize, Serialize};

use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{Source, all_small_nests};
use crate::laws::{LAW_LIMITS, Law, require};
use crate::op::{Op, Rules};
use crate::shrink::{numbered, shorter, simpler_nests};
use crate::{Capabilities, tensors};

/// `nest_flatten`: the leaves, depth first, with dict keys sorted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NestFlatten {
    /// The nest.
    pub nest: Nest<AnyTensor>,
}

impl Op for NestFlatten {
    const NAME: &str = "nest_flatten";
    type Answer = Vec<AnyTensor>;

    fn reference(&self, limits: &Limits) -> Result<Self::Answer> {
        reference::flatten(&self.nest, limits)
    }

    fn optimized(&self, rig: &Rig) -> Result<Self::Answer> {
        optimized::flatten(&self.nest, &rig.limits)
    }

    fn generate(source: &mut Source) -> Self {
        let (mut structure, mut bulk) = (source.structure(), source.bulk());
        if source.flaw(1).is_some() {
            source.alter(&mut structure);
        }
        Self { nest: source.sample(&structure, &mut bulk) }
    }

    fn exhaustive() -> Vec<Self> {
        all_small_nests().into_iter().map(|nest| Self { nest }).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let numbered = numbered(std::slice::from_ref(&self.nest)).unwrap_or_default();
        simpler_nests(&self.nest).into_iter().chain(numbered).map(|nest| Self { nest }).collect()
    }

    fn classify(&self, classes: &mut Classes) {
        classes.nest(&self.nest);
    }

    fn is_within(&self, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        capabilities.takes_nest(&self.nest)
    }

    fn laws(&self, answer: Option<&Self::Answer>) -> Law {
        let packed = answer.map(|leaves| reference::pack(&self.nest, leaves.clone(), &LAW_LIMITS));
        require(packed.is_none_or(|it| it.as_ref() == Ok(&self.nest)), "packing undoes flattening")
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

impl Op for NestPack {
    const NAME: &str = "nest_pack";
    const RULES: Rules = Rules { ordered_keys: true, ..Rules::EXACT };
    type Answer = Nest<AnyTensor>;

    fn reference(&self, limits: &Limits) -> Result<Self::Answer> {
        reference::pack(&self.structure, self.leaves.clone(), limits)
    }

    fn optimized(&self, rig: &Rig) -> Result<Self::Answer> {
        optimized::pack(&self.structure, self.leaves.clone(), &rig.limits)
    }

    fn generate(source: &mut Source) -> Self {
        Self::numbering(
            NestFlatten::generate(source).nest,
            source.flaw(2).map_or(0, |flaw| [1, -1][flaw]),
        )
    }

    fn exhaustive() -> Vec<Self> {
        all_small_nests().into_iter().map(|nest| Self::numbering(nest, 0)).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let surplus = self.leaves.len() as isize
            - Self::numbering(self.structure.clone(), 0).leaves.len() as isize;
        let structures = NestFlatten { nest: self.structure.clone() }.simpler();
        let mut simpler: Vec<_> =
            structures.into_iter().map(|it| Self::numbering(it.nest, surplus)).collect();
        vary!(simpler, self, leaves in shorter(&self.leaves));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.nest(&self.structure);
    }

    fn is_within(&self, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        capabilities.takes_nest(&self.structure)
            && self.leaves.iter().all(|leaf| capabilities.takes_tensor(leaf))
    }

    fn laws(&self, answer: Option<&Self::Answer>) -> Law {
        let flat = answer.map(|nest| reference::flatten(nest, &LAW_LIMITS));
        require(flat.is_none_or(|it| it.as_ref() == Ok(&self.leaves)), "flattening undoes packing")
    }
}
