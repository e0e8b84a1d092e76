//! The product of a matrix and a panel, summed in registers a tile at a time.

#![allow(unsafe_code)]

use std::ops::Range;

use crate::arithmetic::matrix::{Matrix, holds};
use crate::arithmetic::number::{Float, Stored};
use crate::simd::{Bf16Dot, Fetcher, Floats, Kernel, Simd, Supported, prefetch_all};

/// The sums of six rows take three quarters of the registers, and their operands the rest.
pub const TILE_ROWS: usize = 6;

const fn panel_vectors<S: Simd>() -> usize {
    S::REGISTERS / 8
}

/// The columns of a tile that has all its rows.
pub fn panel_width<F>(simd: Supported) -> usize {
    struct PanelBytes;

    impl Kernel for PanelBytes {
        type Output = usize;

        fn run<S: Simd>(self, _: S) -> usize {
            panel_vectors::<S>() * S::BYTES
        }
    }

    simd.run(PanelBytes) / size_of::<F>()
}

/// How many rows to take at a time of a panel that is read once, from memory. They are few enough to
/// be read nearly in order, and enough to be worth a load and a store of each sum.
pub fn streamed_depth<T>(block_bytes: usize, columns: usize) -> usize {
    (block_bytes / 2 / size_of::<T>() / columns).max(16)
}

/// The steps that a fetcher takes for each row of a panel of `T`, under a left matrix of these `rows`.
pub fn fetcher_steps<T>(simd: Supported, rows: usize, columns: usize) -> usize {
    rows.div_ceil(TILE_ROWS) * columns.div_ceil(simd.lanes::<T>())
}

/// Writes `left` times a panel to `out`, or adds it. Each cell is summed in order.
pub struct TimesPanel<'a, T: Stored> {
    pub left: Matrix<'a, T::Wide>,
    /// Row `i` of `left` holds only zeros from column `i + diagonal` on.
    pub diagonal: usize,
    /// Its rows are read in whole vectors. What lies past `columns` reaches no result.
    pub panel: &'a [T],
    pub panel_stride: usize,
    pub columns: usize,
    pub out: &'a mut [T::Wide],
    pub out_stride: usize,
    pub adds: bool,
    /// `left` and `out` may have left the caches since the last panel, so tiles ask for their parts.
    pub is_deep: bool,
    /// See [`fetcher_steps`].
    pub fetcher: &'a mut Fetcher,
}

impl<F: Float, T: Stored<Wide = F>> Kernel for TimesPanel<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        self.multiply(simd, Fused);
    }
}

/// A product in which each float of `left` and of the panel holds two bfloat16.
pub struct InPairs<'a, F: Float>(pub TimesPanel<'a, F>, pub Bf16Dot);

impl<F: Float> Kernel for InPairs<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        self.0.multiply(simd, self.1);
    }
}

/// The instruction that adds products to sums.
trait MulAdd: Copy {
    fn mul_add<S, V: Floats<S>>(self, simd: S, a: V, b: V, sum: V) -> V;
}

#[derive(Clone, Copy)]
struct Fused;

impl MulAdd for Fused {
    #[inline(always)]
    fn mul_add<S, V: Floats<S>>(self, _: S, a: V, b: V, sum: V) -> V {
        a.mul_add(b, sum)
    }
}

impl MulAdd for Bf16Dot {
    #[inline(always)]
    fn mul_add<S, V: Floats<S>>(self, simd: S, a: V, b: V, sum: V) -> V {
        self.add_products(simd, a, b, sum)
    }
}

impl<F: Float, T: Stored<Wide = F>> TimesPanel<'_, T> {
    #[inline(always)]
    fn multiply<S: Simd>(mut self, simd: S, unit: impl MulAdd) {
        let ([rows, _], mut first) = (self.left.shape(), 0);
        while first < rows {
            // Two tiles of four rows keep the multipliers busier than one of six and one of two.
            let count = match rows - first {
                few @ ..=TILE_ROWS => few,
                some if some < 2 * TILE_ROWS => some.div_ceil(2),
                many if many.is_multiple_of(TILE_ROWS) => many,
                many => many - many % TILE_ROWS - TILE_ROWS,
            };
            let own = first..first + count;
            match count {
                1 => self.bands::<S, 1>(simd, unit, own),
                2 => self.bands::<S, 2>(simd, unit, own),
                3 => self.bands::<S, 3>(simd, unit, own),
                4 => self.bands::<S, 4>(simd, unit, own),
                5 => self.bands::<S, 5>(simd, unit, own),
                _ => self.bands::<S, TILE_ROWS>(simd, unit, own),
            }
            first += count;
        }
    }

    /// Writes these `rows` of `out`, `ROWS` at a time, in the widest tiles that the registers hold.
    #[inline(always)]
    fn bands<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        unit: impl MulAdd,
        rows: Range<usize>,
    ) {
        let mut column = 0;
        while column < self.columns {
            let vectors = (self.columns - column).div_ceil(F::Vector::<S>::LANES);
            let part = Part { product: &mut *self, rows: rows.clone(), column };
            column = match vectors {
                4.. if const { ROWS <= 2 || panel_vectors::<S>() >= 4 } => {
                    simd.run(Tiles::<T, _, ROWS, 4>(part, unit))
                }
                3 if const { panel_vectors::<S>() >= 4 } => {
                    simd.run(Tiles::<T, _, ROWS, 3>(part, unit))
                }
                2.. => simd.run(Tiles::<T, _, ROWS, 2>(part, unit)),
                _ => simd.run(Tiles::<T, _, ROWS, 1>(part, unit)),
            };
        }
    }
}

/// Some rows of a product, from a column on.
struct Part<'a, 'b, T: Stored> {
    product: &'a mut TimesPanel<'b, T>,
    rows: Range<usize>,
    column: usize,
}

/// Writes as many tiles of one shape as fit, and gives the column after them. Each shape is a kernel
/// of its own: in one large function, the compiler takes their pointers out of the registers.
struct Tiles<'a, 'b, T: Stored, U, const ROWS: usize, const VECTORS: usize>(Part<'a, 'b, T>, U);

impl<F: Float, T: Stored<Wide = F>, U: MulAdd, const ROWS: usize, const VECTORS: usize> Kernel
    for Tiles<'_, '_, T, U, ROWS, VECTORS>
{
    type Output = usize;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> usize {
        let (Self(Part { product, rows, column }, unit), lanes) = (self, F::Vector::<S>::LANES);
        let room = product.columns.next_multiple_of(lanes);
        assert!(holds(product.panel, [product.left.shape()[1], room], product.panel_stride));
        assert!(holds(product.out, [rows.end, product.columns], product.out_stride));
        let tiles = room.saturating_sub(column) / (VECTORS * lanes);
        for first in (0..rows.len() / ROWS).map(|band| rows.start + band * ROWS) {
            let left = product.left.columns(0, product.diagonal + first + ROWS - 1);
            for column in (0..tiles).map(|tile| column + tile * VECTORS * lanes) {
                // SAFETY: both were checked above, and the tile lies within those rows and that room.
                unsafe { product.tile::<S, ROWS, VECTORS>(simd, unit, left, first, column) };
            }
        }
        column + tiles * VECTORS * lanes
    }
}

impl<F: Float, T: Stored<Wide = F>> TimesPanel<'_, T> {
    /// # Safety
    /// The panel must have `VECTORS` from `column` on, for each column of `left`. `out` must have the
    /// rows of the tile, and each vector must start within its columns.
    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        unit: impl MulAdd,
        left: Matrix<F>,
        first: usize,
        column: usize,
    ) {
        let (lanes, mut fetcher) = (F::Vector::<S>::LANES, *self.fetcher);
        let columns = (self.columns - column).min(VECTORS * lanes);
        let mut sums = [[F::Vector::<S>::splat(simd, F::ZERO); VECTORS]; ROWS];
        let step = |(step, factors)| {
            let start = step * self.panel_stride + column;
            // SAFETY: the caller vouches for the panel.
            (factors, unsafe { self.panel.get_unchecked(start..start + VECTORS * lanes) })
        };
        // Each loop makes its band at the last moment, so that the pointers stay in registers.
        if ROWS == TILE_ROWS && T::IS_WIDE && self.is_deep && fetcher.can_leap(VECTORS) {
            for row in first..first + ROWS {
                prefetch_all(&self.out[row * self.out_stride + column..][..columns]);
            }
            let mut next_band = Fetcher::paced(left.start_of(first + ROWS), ROWS * size_of::<F>());
            for (factors, panel) in left.band::<ROWS>(first).enumerate().map(step) {
                add_products(simd, unit, factors, panel, &mut sums);
                fetcher.leap(VECTORS);
                next_band.step();
            }
        } else {
            for (factors, panel) in left.band::<ROWS>(first).enumerate().map(step) {
                add_products(simd, unit, factors, panel, &mut sums);
                fetcher.steps((VECTORS * lanes * size_of::<T>()).div_ceil(S::BYTES));
            }
        }
        *self.fetcher = fetcher;
        for (row, sums) in sums.iter_mut().enumerate() {
            let start = (first + row) * self.out_stride + column;
            // SAFETY: the caller vouches for `out`.
            let out = unsafe { self.out.get_unchecked_mut(start..start + columns) };
            let (whole, last) = out.split_at_mut((VECTORS - 1) * lanes);
            if self.adds {
                for at in 0..VECTORS - 1 {
                    sums[at] = sums[at] + F::load(simd, &whole[at * lanes..]);
                }
                sums[VECTORS - 1] = sums[VECTORS - 1] + F::load_up_to(simd, last);
            }
            for at in 0..VECTORS - 1 {
                sums[at].store(&mut whole[at * lanes..]);
            }
            sums[VECTORS - 1].store_up_to(last);
        }
    }
}

/// Adds each factor times the start of `panel` to its row of `sums`.
#[inline(always)]
fn add_products<S: Simd, F: Float, T: Stored<Wide = F>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    unit: impl MulAdd,
    factors: [&F; ROWS],
    panel: &[T],
    sums: &mut [[F::Vector<S>; VECTORS]; ROWS],
) {
    let mut right = [F::Vector::<S>::splat(simd, F::ZERO); VECTORS];
    for (at, vector) in right.iter_mut().enumerate() {
        *vector = T::load(simd, &panel[at * F::Vector::<S>::LANES..]);
    }
    for (row, sums) in sums.iter_mut().enumerate() {
        let factor = F::Vector::<S>::splat(simd, *factors[row]);
        for at in 0..VECTORS {
            sums[at] = unit.mul_add(simd, factor, right[at], sums[at]);
        }
    }
}
