//! The one pass over a partition's indices that validation needs.

use jagcheck_types::{IndexType, Indices};

use crate::simd::{Kernel, MAX_VECTOR_BYTES, Simd};

/// The largest step between neighbours; `None` if an index is negative or a step goes down.
pub struct LargestStep<'a>(pub Indices<'a>);

impl Kernel for LargestStep<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Option<usize> {
        match self.0 {
            Indices::Int32(data) => largest_step(simd, IndexType::Int32, data),
            Indices::Int64(data) => largest_step(simd, IndexType::Int64, data),
        }
    }
}

/// Steps between non-negative numbers cannot wrap, so one sign bit, gathered from every index
/// and every step, decides validity without a branch.
#[inline(always)]
fn largest_step<S: Simd, I>(simd: S, lanes: IndexType, data: &[I]) -> Option<usize>
where
    I: bytemuck::Pod + Into<i64>,
{
    let Some((&first, later)) = data.split_first() else { return Some(0) };
    let zero: S::Vector = bytemuck::Zeroable::zeroed();
    let (mut signs, mut largest) = (zero, zero);
    let befores = bytemuck::cast_slice::<I, u8>(data).chunks_exact(S::BYTES);
    let afters = bytemuck::cast_slice::<I, u8>(later).chunks_exact(S::BYTES);
    let tail = &data[afters.len() * S::BYTES / size_of::<I>()..];
    for (before, after) in befores.zip(afters) {
        let after = S::load(after);
        let step = simd.wrapping_sub(lanes, after, S::load(before));
        signs = simd.or(signs, simd.or(after, step));
        largest = simd.max(lanes, largest, step);
    }

    let mut signs = spread::<S, I>(signs).fold(first.into(), |all, lane| all | lane);
    let mut largest = spread::<S, I>(largest).fold(0, i64::max);
    for pair in tail.windows(2) {
        let step = pair[1].into().wrapping_sub(pair[0].into());
        signs |= pair[1].into() | step;
        largest = largest.max(step);
    }
    (signs >= 0).then_some(largest as usize)
}

/// The lanes of `vector`, followed by zeros.
#[inline(always)]
fn spread<S: Simd, I: bytemuck::Pod + Into<i64>>(vector: S::Vector) -> impl Iterator<Item = i64> {
    let mut lanes = [I::zeroed(); MAX_VECTOR_BYTES / size_of::<i32>()];
    S::store(vector, bytemuck::cast_slice_mut(&mut lanes));
    lanes.into_iter().map(Into::into)
}
