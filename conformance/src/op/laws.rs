//! Brute force: listing every small input, and holding inference to what is true of each.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jagcheck_types::{AnyTensor, DType, Dim, Limits, Shape};

use crate::op::tensors;

/// `Err` states the law that is broken.
pub type Law = Result<(), String>;

/// How the law of soundness is stated, ahead of a counterexample.
pub const UNSOUND: &str = "inference is sound, but ";

/// Laws run further operations. Past this many cells they would slow a run for no gain.
pub const MAX_LAW_CELLS: usize = 1 << 13;

/// No law depends on a limit, so the operations that laws run have next to none.
pub const LAW_LIMITS: Limits = {
    let mut limits = Limits::DEFAULT;
    (limits.rank, limits.nest_depth) = (usize::MAX, usize::MAX);
    limits
};

/// With more assignments than this, evenly spread ones are tried.
const MAX_WORLDS: u64 = 64;

pub fn require(holds: bool, law: &str) -> Law {
    if holds { Ok(()) } else { Err(law.into()) }
}

/// One assignment of sizes to the unknowns of some shapes.
#[derive(Clone)]
pub struct World {
    pub shapes: Vec<Vec<u64>>,
    sizes: BTreeMap<Arc<str>, u64>,
}

impl World {
    /// Assignments from 0 to 3 and the sizes that `shapes` or `hints` mention.
    pub fn all(shapes: &[&Shape], hints: &[u64]) -> impl Iterator<Item = Self> {
        let dims = || shapes.iter().filter_map(|shape| shape.dims()).flatten();
        let mut sizes: Vec<u64> =
            (0..4).chain(dims().filter_map(Dim::known)).chain(hints.iter().copied()).collect();
        sizes.sort_unstable();
        sizes.dedup();
        let mut ranks: Vec<usize> =
            (1..3).chain(shapes.iter().filter_map(|it| it.rank())).collect();
        ranks.dedup();
        let unknown_ranks = shapes.iter().filter(|shape| shape.rank().is_none()).count();
        let unknowns = dims().filter(|dim| dim.known().is_none()).count() + 8 * unknown_ranks;
        let total = (sizes.len() as u64).saturating_pow(unknowns as u32);
        (0..total.min(MAX_WORLDS)).map(move |number| {
            let (mut digits, mut sampler) = (number, fastrand::Rng::with_seed(number));
            let mut choose = |count: usize| {
                let digit = (digits % count as u64) as usize;
                digits /= count as u64;
                if total <= MAX_WORLDS { digit } else { sampler.usize(..count) }
            };
            let mut world = Self { shapes: Vec::new(), sizes: BTreeMap::new() };
            for shape in shapes {
                let anonymous = || vec![Dim::Unknown; ranks[choose(ranks.len())]];
                let dims = shape.dims().map_or_else(anonymous, <[Dim]>::to_vec);
                let concrete = dims.into_iter().map(|dim| match dim {
                    Dim::Known(size) => size,
                    Dim::Unknown => sizes[choose(sizes.len())],
                    Dim::Named(name) => {
                        *world.sizes.entry(name).or_insert(sizes[choose(sizes.len())])
                    }
                });
                let concrete = concrete.collect();
                world.shapes.push(concrete);
            }
            world
        })
    }

    pub fn shape(&self, which: usize) -> Shape {
        self.shapes[which].iter().map(|&size| Dim::Known(size)).collect()
    }

    /// A tensor of one of the shapes, if that is small.
    pub fn tensor(&self, which: usize) -> Option<AnyTensor> {
        let sizes: Vec<usize> = self.shapes[which].iter().map(|&size| size as usize).collect();
        let bound =
            sizes.iter().fold(1_usize, |product, &size| product.saturating_mul(size.max(1)));
        (bound <= 64).then(|| tensors::zeros(DType::UInt8, &sizes))
    }

    /// Whether `claim` is true of `concrete` here. A fresh name takes the first size it meets.
    pub fn fits(&mut self, concrete: &Shape, claim: &Shape) -> bool {
        let (Some(concrete), Some(claim)) = (concrete.dims(), claim.dims()) else { return true };
        let fits = |(size, claim): (&Dim, &Dim)| match (size.known(), claim) {
            (Some(size), Dim::Named(name)) => {
                *self.sizes.entry(name.clone()).or_insert(size) == size
            }
            _ => *claim == Dim::Unknown || claim == size,
        };
        concrete.len() == claim.len() && concrete.iter().zip(claim).all(fits)
    }

    /// The input is valid here and gives `real`, so inference must not refuse it or contradict it.
    pub fn require_sound(&mut self, real: &[Shape], claim: Option<&[Shape]>) -> Law {
        let holds = claim.is_some_and(|claim| {
            claim.len() == real.len()
                && real.iter().zip(claim).all(|(real, claim)| self.fits(real, claim))
        });
        if holds {
            return Ok(());
        }
        let real: Vec<_> = real.iter().map(Shape::to_string).collect();
        Err(format!("{UNSOUND}inputs {:?} give {}", self.shapes, real.join(", ")))
    }
}

/// Requires `claim` to be true wherever `run`, on concrete shapes, gives a result.
pub fn require_sound(
    inputs: &[&Shape],
    claim: Option<&Shape>,
    run: impl Fn(&World) -> Option<Shape>,
) -> Law {
    World::all(inputs, &[]).try_for_each(|mut world| match run(&world) {
        Some(real) => world.require_sound(&[real], claim.map(std::slice::from_ref)),
        None => Ok(()),
    })
}

/// The shape with its names erased, where the lattice laws hold.
pub fn erased(shape: &Shape) -> Shape {
    let anonymous =
        |dims: &[Dim]| dims.iter().map(|it| it.known().map_or(Dim::Unknown, Dim::Known)).collect();
    shape.dims().map_or(Shape::UNKNOWN, anonymous)
}

/// The sizes of a shape that is fully known.
pub fn concrete(shape: &Shape) -> Option<Vec<usize>> {
    shape.dims()?.iter().map(|dim| Some(dim.known()? as usize)).collect()
}

/// One below, at and one above each power of two up to 2^16.
pub fn boundary_sizes() -> impl Iterator<Item = usize> {
    (2..=16).flat_map(|power| (1 << power) - 1..=(1 << power) + 1)
}

/// Every list of `items` with one of these lengths, shorter ones first.
pub fn all_lists<T: Clone>(items: &[T], lengths: RangeInclusive<usize>) -> Vec<Vec<T>> {
    let of_length = |length: usize| {
        (0..items.len().pow(length as u32)).map(move |number| {
            let digits = tensors::unravel(number, &vec![items.len(); length]);
            digits.into_iter().map(|digit| items[digit].clone()).collect()
        })
    };
    lengths.flat_map(of_length).collect()
}
