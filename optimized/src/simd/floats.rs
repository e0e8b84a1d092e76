//! Vectors of float32 or float64.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::Pod;

/// The most floats in any vector.
pub(crate) const MAX_LANES: usize = 16;

/// A byte for each lane of any vector.
pub(crate) type LaneBytes = [u8; MAX_LANES];

/// A vector of floats on the instruction set `S`. Making one takes an `S`, so holding one proves
/// that its instructions are safe to run. Implementations are `#[inline(always)]`.
pub(crate) trait Floats<S>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Lane: Pod;
    const LANES: usize;

    fn splat(simd: S, value: Self::Lane) -> Self;

    /// The first [`Self::LANES`] of `from`.
    fn load(simd: S, from: &[Self::Lane]) -> Self;

    fn lanes(&self) -> &[Self::Lane];

    /// `self * factor + term`, with one rounding where the instruction set can.
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// NaN where either is.
    fn max(self, other: Self) -> Self;

    /// NaN where either is.
    fn min(self, other: Self) -> Self;

    /// As [`Self::max`], but cheaper: where only `floor` is NaN, it may be passed over.
    fn at_least(self, floor: Self) -> Self;

    /// The first `count` lanes of `self`, and the others of `rest`. `count` is at most the lanes.
    fn first_then(self, count: usize, rest: Self) -> Self;

    /// The even lanes of `self` and then of `next`; and likewise the odd ones. One round of this
    /// over [`Self::LANES`] vectors for each bit of a lane's number transposes them. Only that is
    /// promised: where crossing the halves of a vector is slow, it waits for the last round.
    fn unzip(self, next: Self, is_last: bool) -> (Self, Self);

    /// Each lane plus all those before it.
    fn prefix_sums(self) -> Self;

    /// The floats whose sign and exponent are the lowest bits of `self`, and whose fraction is 0.
    fn low_bits_as_exponent(self) -> Self;

    /// Lane `i` of the result is lane `(i + steps[i]) % LANES`.
    #[inline(always)]
    fn rotated(self, simd: S, steps: &LaneBytes) -> Self {
        let lane = |at: usize| self.lanes()[(at + usize::from(steps[at])) % Self::LANES];
        Self::load(simd, &from_fn::<_, MAX_LANES, _>(lane))
    }

    /// The lanes of `self` whose mark is at least `least`, and the others of `rest`.
    #[inline(always)]
    fn where_marked(self, simd: S, marks: &LaneBytes, least: u8, rest: Self) -> Self {
        let lane =
            |at: usize| if marks[at] >= least { self } else { rest }.lanes()[at % Self::LANES];
        Self::load(simd, &from_fn::<_, MAX_LANES, _>(lane))
    }

    #[inline(always)]
    fn store(self, to: &mut [Self::Lane]) {
        to[..Self::LANES].copy_from_slice(self.lanes());
    }

    /// As [`Self::load`], with zeros for the lanes that `from` is too short for.
    #[inline(always)]
    fn load_up_to(simd: S, from: &[Self::Lane]) -> Self {
        if from.len() >= Self::LANES { Self::load(simd, from) } else { Self::load_few(simd, from) }
    }

    /// As [`Self::store`], without the lanes that `to` is too short for.
    #[inline(always)]
    fn store_up_to(self, to: &mut [Self::Lane]) {
        if to.len() >= Self::LANES {
            self.store(to);
        } else {
            self.store_few(to);
        }
    }

    /// [`Self::load_up_to`], for fewer than [`Self::LANES`].
    #[inline(always)]
    fn load_few(simd: S, from: &[Self::Lane]) -> Self {
        Self::load(simd, &padded(from))
    }

    /// [`Self::store_up_to`], for fewer than [`Self::LANES`].
    #[inline(always)]
    fn store_few(self, to: &mut [Self::Lane]) {
        let mut lanes = [bytemuck::Zeroable::zeroed(); MAX_LANES];
        self.store(&mut lanes);
        fill_from(to, &lanes);
    }
}

/// `few`, and zeros after them.
#[cold]
pub(crate) fn padded<F: Pod>(few: &[F]) -> [F; MAX_LANES] {
    let mut lanes = [F::zeroed(); MAX_LANES];
    lanes[..few.len()].copy_from_slice(few);
    lanes
}

#[cold]
pub(crate) fn fill_from<F: Pod>(few: &mut [F], lanes: &[F; MAX_LANES]) {
    few.copy_from_slice(&lanes[..few.len()]);
}

/// Defines a vector from a table of expressions, whose intrinsics `$simd` must prove. They are not
/// closures, which would be compiled without the instruction set. Those in brackets are optional.
macro_rules! floats_from_intrinsics {
    (
        $name:ident($raw:ty) = [$lane:ty; $lanes:literal] on $simd:ty;
        splat($value:ident) = $splat:expr;
        first_then($first:ident, $count:ident, $rest:ident) = $first_then:expr;
        unzip($this:ident, $next:ident, $is_last:pat) = $unzip:expr;
        $([
            load_few($from:ident, $from_count:ident) = $load_few:expr;
            store_few($stored:ident, $to:ident, $to_count:ident) = $store_few:expr;
            rotated($turned:ident, $steps:ident) = $rotated:expr;
            where_marked($marked:ident, $marks:ident, $least:ident, $others:ident) = $where_marked:expr;
        ])?
        $(impl $operator:ident::$operate:ident($left:ident, $right:ident) = $operation:expr;)*
        $(fn $method:ident($receiver:ident $(, $argument:ident)*) = $body:expr;)*
    ) => {
        #[derive(Clone, Copy, Debug)]
        pub struct $name($raw);

        $(impl std::ops::$operator for $name {
            type Output = Self;

            #[inline(always)]
            fn $operate(self, Self($right): Self) -> Self {
                let Self($left) = self;
                // SAFETY: `self` proves the instruction set.
                Self(unsafe { $operation })
            }
        })*

        impl Floats<$simd> for $name {
            type Lane = $lane;
            const LANES: usize = $lanes;

            #[inline(always)]
            fn splat(_: $simd, $value: $lane) -> Self {
                // SAFETY: the argument proves the instruction set.
                Self(unsafe { $splat })
            }

            #[inline(always)]
            fn load(_: $simd, from: &[$lane]) -> Self {
                let lanes: &[$lane; $lanes] = from.first_chunk().expect("a whole vector");
                Self(bytemuck::cast(*lanes))
            }

            #[inline(always)]
            fn lanes(&self) -> &[$lane] {
                bytemuck::cast_ref::<_, [$lane; $lanes]>(&self.0)
            }

            #[inline(always)]
            fn first_then(self, $count: usize, Self($rest): Self) -> Self {
                let Self($first) = self;
                // SAFETY: `self` proves the instruction set.
                Self(unsafe { $first_then })
            }

            #[inline(always)]
            fn unzip(self, Self($next): Self, $is_last: bool) -> (Self, Self) {
                let Self($this) = self;
                // SAFETY: `self` proves the instruction set.
                let (even, odd) = unsafe { $unzip };
                (Self(even), Self(odd))
            }

            $(#[inline(always)]
            fn load_few(_: $simd, from: &[$lane]) -> Self {
                let ($from, $from_count) = (from.as_ptr(), from.len().min($lanes));
                // SAFETY: the argument proves the instruction set, and only that many lanes are read.
                Self(unsafe { $load_few })
            }

            #[inline(always)]
            fn store_few(self, to: &mut [$lane]) {
                let (Self($stored), $to, $to_count) = (self, to.as_mut_ptr(), to.len().min($lanes));
                // SAFETY: `self` proves the instruction set, and only that many lanes are written.
                unsafe { $store_few }
            }

            #[inline(always)]
            fn rotated(self, _: $simd, steps: &super::floats::LaneBytes) -> Self {
                let (Self($turned), $steps) = (self, bytemuck::cast(*steps));
                // SAFETY: `self` proves the instruction set.
                Self(unsafe { $rotated })
            }

            #[inline(always)]
            fn where_marked(self, _: $simd, marks: &super::floats::LaneBytes, least: u8, rest: Self) -> Self {
                let (Self($marked), Self($others)) = (self, rest);
                let ($marks, $least) = (bytemuck::cast(*marks), least.into());
                // SAFETY: `self` proves the instruction set.
                Self(unsafe { $where_marked })
            })?

            $(#[inline(always)]
            fn $method(self $(, Self($argument): Self)*) -> Self {
                let Self($receiver) = self;
                // SAFETY: `self` proves the instruction set.
                Self(unsafe { $body })
            })*
        }
    };
}

pub(super) use floats_from_intrinsics;
