//! The product of a matrix and a panel a few vectors wide, summed in registers.

#![allow(unsafe_code)]

use crate::arithmetic::matrix::{Matrix, holds};
use crate::arithmetic::number::Float;
use crate::simd::{Fetcher, Floats, Kernel, Simd, Supported, prefetch_all};

/// The sums of six rows take three quarters of the registers, and their operands the rest.
pub const TILE_ROWS: usize = 6;

const fn panel_vectors<S: Simd>() -> usize {
    S::REGISTERS / 8
}

/// The most columns in a panel.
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

/// Writes `left` times a panel to `out`, or adds it. Each cell is summed in order.
pub struct TimesPanel<'a, F> {
    pub left: Matrix<'a, F>,
    /// Row `i` of `left` holds only zeros from column `i + diagonal` on.
    pub diagonal: usize,
    /// Its rows are read in whole vectors. What lies past `columns` reaches no result.
    pub panel: &'a [F],
    pub panel_stride: usize,
    pub columns: usize,
    pub out: &'a mut [F],
    pub out_stride: usize,
    pub adds: bool,
    /// `left` and `out` may have left the caches since the last panel, so tiles ask for their parts.
    pub is_deep: bool,
    /// It takes a step for each vector of the panel and each tile of `left`.
    pub fetcher: &'a mut Fetcher,
}

impl<F: Float> Kernel for TimesPanel<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        match self.columns.div_ceil(F::Vector::<S>::LANES) {
            1 => self.tiles::<S, 1>(simd),
            2 => self.tiles::<S, 2>(simd),
            3 if const { panel_vectors::<S>() >= 3 } => self.tiles::<S, 3>(simd),
            4 if const { panel_vectors::<S>() >= 4 } => self.tiles::<S, 4>(simd),
            vectors => unreachable!("a panel of {vectors} vectors"),
        }
    }
}

impl<F: Float> TimesPanel<'_, F> {
    #[inline(always)]
    fn tiles<S: Simd, const VECTORS: usize>(mut self, simd: S) {
        let [rows, depth] = self.left.shape();
        assert!(holds(self.panel, [depth, VECTORS * F::Vector::<S>::LANES], self.panel_stride));
        let mut first = 0;
        while first < rows {
            // Two tiles of four rows keep the multipliers busier than one of six and one of two.
            let count = match rows - first {
                few @ ..=TILE_ROWS => few,
                some if some < 2 * TILE_ROWS => some.div_ceil(2),
                _ => TILE_ROWS,
            };
            // SAFETY: the panel was checked above.
            unsafe {
                match count {
                    1 => self.tile::<S, 1, VECTORS>(simd, first),
                    2 => self.tile::<S, 2, VECTORS>(simd, first),
                    3 => self.tile::<S, 3, VECTORS>(simd, first),
                    4 => self.tile::<S, 4, VECTORS>(simd, first),
                    5 => self.tile::<S, 5, VECTORS>(simd, first),
                    _ => self.tile::<S, TILE_ROWS, VECTORS>(simd, first),
                }
            }
            first += count;
        }
    }

    /// # Safety
    /// The panel must have `VECTORS` for each column of `left`.
    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        first: usize,
    ) {
        let left = self.left.columns(0, self.diagonal + first + ROWS - 1);
        let (lanes, mut fetcher) = (F::Vector::<S>::LANES, *self.fetcher);
        let mut sums = [[F::Vector::<S>::splat(simd, F::ZERO); VECTORS]; ROWS];
        let steps = left.band::<ROWS>(first).enumerate().map(|(step, factors)| {
            let start = step * self.panel_stride;
            // SAFETY: the caller vouches for the panel.
            (factors, unsafe { self.panel.get_unchecked(start..start + VECTORS * lanes) })
        });
        if ROWS == TILE_ROWS && self.is_deep && fetcher.can_leap(VECTORS) {
            for row in first..first + ROWS {
                prefetch_all(&self.out[row * self.out_stride..][..self.columns]);
            }
            let mut next_band = Fetcher::paced(left.start_of(first + ROWS), ROWS * size_of::<F>());
            for (factors, panel) in steps {
                add_products::<S, F, _, _>(simd, factors, panel, &mut sums);
                fetcher.leap(VECTORS);
                next_band.step();
            }
        } else {
            for (factors, panel) in steps {
                add_products::<S, F, _, _>(simd, factors, panel, &mut sums);
                (0..VECTORS).for_each(|_| fetcher.step());
            }
        }
        *self.fetcher = fetcher;
        for (row, sums) in sums.into_iter().enumerate() {
            let out = &mut self.out[(first + row) * self.out_stride..][..self.columns];
            let (whole, last) = out.split_at_mut((VECTORS - 1) * lanes);
            for at in 0..VECTORS {
                let out = if at < VECTORS - 1 { &mut whole[at * lanes..] } else { &mut *last };
                let sum =
                    if self.adds { sums[at] + Floats::load_up_to(simd, out) } else { sums[at] };
                sum.store_up_to(out);
            }
        }
    }
}

/// Adds each factor times the start of `panel` to its row of `sums`.
#[inline(always)]
fn add_products<S: Simd, F: Float, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    factors: [&F; ROWS],
    panel: &[F],
    sums: &mut [[F::Vector<S>; VECTORS]; ROWS],
) {
    let mut right = [F::Vector::<S>::splat(simd, F::ZERO); VECTORS];
    for (at, vector) in right.iter_mut().enumerate() {
        *vector = Floats::load(simd, &panel[at * F::Vector::<S>::LANES..]);
    }
    for (row, sums) in sums.iter_mut().enumerate() {
        let factor = F::Vector::<S>::splat(simd, *factors[row]);
        for at in 0..VECTORS {
            sums[at] = factor.mul_add(right[at], sums[at]);
        }
    }
}
