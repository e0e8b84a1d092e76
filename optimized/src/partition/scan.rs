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
            Indices::Int32(data) => largest_step::<_, _, false>(simd, IndexType::Int32, [data; 2]),
            Indices::Int64(data) => largest_step::<_, _, false>(simd, IndexType::Int64, [data; 2]),
        }
    }
}

/// As [`LargestStep`] of the first, and also `None` if the second is not equal to it.
pub struct LargestStepOfBoth<'a>(pub [Indices<'a>; 2]);

impl Kernel for LargestStepOfBoth<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Option<usize> {
        match self.0 {
            [a, b] if a.len() != b.len() => None,
            [Indices::Int32(a), Indices::Int32(b)] => {
                largest_step::<_, _, true>(simd, IndexType::Int32, [a, b])
            }
            [Indices::Int64(a), Indices::Int64(b)] => {
                largest_step::<_, _, true>(simd, IndexType::Int64, [a, b])
            }
            _ => None,
        }
    }
}

/// Steps between non-negative numbers cannot wrap, so one sign bit, gathered from every index
/// and every step, decides validity without a branch.
#[inline(always)]
fn largest_step<S: Simd, I, const COMPARES: bool>(
    simd: S,
    lanes: IndexType,
    [data, twin]: [&[I]; 2],
) -> Option<usize>
where
    I: bytemuck::Pod + Into<i64> + PartialEq,
{
    let Some((&first, later)) = data.split_first() else { return Some(0) };
    let zero: S::Vector = bytemuck::Zeroable::zeroed();
    let (mut signs, mut largest, mut differences) = (zero, zero, zero);
    let befores = bytemuck::cast_slice::<I, u8>(data).chunks_exact(S::BYTES);
    let afters = bytemuck::cast_slice::<I, u8>(later).chunks_exact(S::BYTES);
    let twins = bytemuck::cast_slice::<I, u8>(twin).chunks_exact(S::BYTES);
    let done = afters.len() * S::BYTES / size_of::<I>();
    let tail = &data[done..];
    for ((before, after), twin) in befores.zip(afters).zip(twins) {
        let (before, after) = (S::load(before), S::load(after));
        if COMPARES {
            differences = simd.or(differences, simd.wrapping_sub(lanes, before, S::load(twin)));
        }
        let step = simd.wrapping_sub(lanes, after, before);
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
    let are_equal = || spread::<S, I>(differences).all(|lane| lane == 0) && *tail == twin[done..];
    (signs >= 0 && (!COMPARES || are_equal())).then_some(largest as usize)
}

/// The lanes of `vector`, followed by zeros.
#[inline(always)]
fn spread<S: Simd, I: bytemuck::Pod + Into<i64>>(vector: S::Vector) -> impl Iterator<Item = i64> {
    let mut lanes = [I::zeroed(); MAX_VECTOR_BYTES / size_of::<i32>()];
    S::store(vector, bytemuck::cast_slice_mut(&mut lanes));
    lanes.into_iter().map(Into::into)
}
