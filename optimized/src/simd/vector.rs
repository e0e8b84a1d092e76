//! What each instruction set provides, and what a kernel over any of them looks like.

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};
use jagcheck_types::IndexType;

use super::floats::Floats;
use super::isa::Isa;

/// The size of the widest vector.
pub(crate) const MAX_VECTOR_BYTES: usize = 64;

/// How addition reads a vector. Signed and unsigned integers wrap alike.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Lanes {
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
}

/// Implementations are `#[inline(always)]`, and callers pass constants for the lane types.
pub(crate) trait Simd: Copy {
    type Vector: Pod;
    type F32: Floats<Self, Lane = f32>;
    type F64: Floats<Self, Lane = f64>;
    /// A narrower set that this one implies, for rows too short to fill a vector; or this one.
    type Half: Simd;
    const ISA: Isa;
    const BYTES: usize = size_of::<Self::Vector>();
    const REGISTERS: usize = 16;

    /// Runs `kernel` in a function of its own, which has the set's instructions enabled.
    #[inline(never)]
    fn run<K: Kernel>(self, kernel: K) -> K::Output {
        kernel.run(self)
    }

    fn half(self) -> Self::Half;

    /// The bytes of `first` where those of `places` are at most `last`, and elsewhere those of `rest`.
    fn select(
        self,
        places: Self::Vector,
        last: i8,
        first: Self::Vector,
        rest: Self::Vector,
    ) -> Self::Vector;

    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    fn wrapping_sub(self, lanes: IndexType, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    fn max(self, lanes: IndexType, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// Widens as many of `from` as a vector has lanes.
    fn load_f16(self, from: &[u16]) -> Self::F32;

    fn load_bf16(self, from: &[u16]) -> Self::F32;

    /// Rounds to the nearest, and a tie to the even one.
    fn store_f16(self, vector: Self::F32, to: &mut [u16]);

    /// Likewise. It needs no care for NaN, and nor does [`Self::add`]: a NaN made from bfloat16
    /// operands has zeros in its low half, so rounding cannot carry out of it.
    fn store_bf16(self, vector: Self::F32, to: &mut [u16]);

    fn add(self, lanes: Lanes, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    #[inline(always)]
    fn load(from: &[u8]) -> Self::Vector {
        read_first(from)
    }

    #[inline(always)]
    fn store(vector: Self::Vector, to: &mut [u8]) {
        write_first(vector, to);
    }
}

/// The vector that `from` starts with.
#[inline(always)]
pub(super) fn read_first<V: Pod, T: Pod>(from: &[T]) -> V {
    pod_read_unaligned(cast_slice(&from[..size_of::<V>() / size_of::<T>()]))
}

#[inline(always)]
pub(super) fn write_first<V: Pod, T: Pod>(vector: V, to: &mut [T]) {
    cast_slice_mut(&mut to[..size_of::<V>() / size_of::<T>()]).copy_from_slice(bytes_of(&vector));
}

/// Work to compile once per instruction set.
///
/// `run`, and all that it calls on the way to a [`Simd`] method, must be `#[inline(always)]` and
/// not a closure: only then is it compiled with the set's instructions enabled.
pub(crate) trait Kernel {
    type Output;

    fn run<S: Simd>(self, simd: S) -> Self::Output;
}
