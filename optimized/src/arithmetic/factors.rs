//! The form in which the factors of a product are copied for its tiles.

use bytemuck::{cast_slice, cast_slice_mut};
use jagcheck_types::DType;

use super::number::{Float, Stored};
use super::passes::copy::{CopyRows, Move};
use super::passes::pairs::{PairAlong, PairDown};
use super::passes::tile::{InPairs, TimesPanel};
use crate::simd::{Bf16Dot, Supported};

/// A *step* is what a lane takes at once along the axis that is summed over.
#[derive(Clone, Copy)]
pub enum Factors {
    /// A step is one number.
    Wide(Supported),
    /// A step is two bfloat16, in the bits of a float32.
    Paired(Bf16Dot),
}

impl Factors {
    pub fn quickest<T: Stored>(simd: Supported) -> Self {
        let dot = Bf16Dot::where_quick(simd).filter(|_| T::DTYPE == DType::BFloat16);
        dot.map_or(Self::Wide(simd), Self::Paired)
    }

    pub fn terms_in_a_step(self) -> usize {
        match self {
            Self::Wide(_) => 1,
            Self::Paired(_) => 2,
        }
    }

    pub fn steps(self, terms: usize) -> usize {
        match self {
            Self::Wide(_) => terms,
            Self::Paired(_) => terms.div_ceil(2),
        }
    }

    /// Copies the vectors of `size` terms at these `places`, into one every `stride` of `to`.
    pub fn gather<T: Stored<Wide: Float>>(
        self,
        from: &[T],
        size: usize,
        places: impl Iterator<Item = usize>,
        to: &mut [T::Wide],
        stride: usize,
    ) {
        let starts = places.map(|place| place * size);
        match self {
            Self::Wide(simd) => simd.run(CopyRows { from, to, size, moves: moves(starts, stride) }),
            Self::Paired(dot) => {
                let (from, to) = (cast_slice(from), cast_slice_mut(to));
                dot.run(PairAlong { from, starts, size, to, to_stride: 2 * stride });
            }
        }
    }

    /// Copies a matrix that has a row for each term, into a row for each step.
    pub fn pack<T: Stored<Wide: Float>>(
        self,
        (from, from_stride): (&[T], usize),
        shape @ [terms, size]: [usize; 2],
        (to, to_stride): (&mut [T::Wide], usize),
    ) {
        match self {
            // Rows that lie end to end are quicker to copy as one.
            Self::Wide(_) if from_stride == size && to_stride == size => {
                self.gather(from, terms * size, 0..1, to, 0);
            }
            Self::Wide(simd) => {
                let moves = moves((0..terms).map(|term| term * from_stride), to_stride);
                simd.run(CopyRows { from, to, size, moves });
            }
            Self::Paired(dot) => {
                let (from, to) = (cast_slice(from), cast_slice_mut(to));
                dot.run(PairDown { from, from_stride, shape, to, to_stride });
            }
        }
    }

    /// Its sizes count steps.
    pub fn multiply<F: Float>(self, product: TimesPanel<F>) {
        match self {
            Self::Wide(simd) => simd.run(product),
            // The condition spares compiling it for float64.
            Self::Paired(dot) if const { size_of::<F>() == 4 } => dot.run(InPairs(product, dot)),
            Self::Paired(_) => unreachable!("bfloat16 is summed in float32"),
        }
    }
}

fn moves<F: Float>(
    starts: impl Iterator<Item = usize>,
    stride: usize,
) -> impl Iterator<Item = Move<F>> {
    starts.enumerate().map(move |(row, from)| Move { from, to: row * stride, factor: F::ONE })
}
