//! The product of a matrix and a panel two vectors wide, summed in registers.

#![allow(unsafe_code)]

use crate::arithmetic::number::Float;
use crate::simd::{Floats, Kernel, Simd, Supported, prefetch};

/// Six rows of two vectors, and their three operands, take 15 of AVX2's 16 registers.
pub const TILE_ROWS: usize = 6;

/// The number of columns in a panel.
pub fn panel_width<F>(simd: Supported) -> usize {
    2 * simd.vector_bytes() / size_of::<F>()
}

/// A matrix with any strides, all of whose cells are in `data`.
#[derive(Clone, Copy)]
pub struct Matrix<'a, F> {
    data: &'a [F],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a, F> Matrix<'a, F> {
    /// Rows that start every `stride` elements.
    ///
    /// # Panics
    /// If `data` is too short.
    pub fn strided(data: &'a [F], shape: [usize; 2], stride: usize) -> Self {
        assert!(holds(data, shape, stride));
        Self { data, shape, strides: [stride, 1] }
    }

    /// Rows that lie end to end.
    pub fn new(data: &'a [F], shape: [usize; 2]) -> Self {
        Self::strided(data, shape, shape[1])
    }

    pub fn transposed(self) -> Self {
        let ([rows, columns], [down, along]) = (self.shape, self.strides);
        Self { data: self.data, shape: [columns, rows], strides: [along, down] }
    }

    /// The `count` columns from `first` on, or as many of them as there are.
    pub fn columns(self, first: usize, count: usize) -> Self {
        let shape = [self.shape[0], count.min(self.shape[1].saturating_sub(first))];
        Self { data: self.data.get(first * self.strides[1]..).unwrap_or_default(), shape, ..self }
    }

    pub fn data(&self) -> &'a [F] {
        self.data
    }

    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    pub fn strides(&self) -> [usize; 2] {
        self.strides
    }
}

/// Whether `data` holds rows of this shape that start every `stride` elements.
pub fn holds<F>(data: &[F], [rows, columns]: [usize; 2], stride: usize) -> bool {
    let end = |last_row: usize| last_row as u128 * stride as u128 + columns as u128;
    rows == 0 || columns == 0 || end(rows - 1) <= data.len() as u128
}

/// Writes `left` times a panel to a panel of `out`, or adds it. Each cell is summed in order.
pub struct TimesPanel<'a, F> {
    pub left: Matrix<'a, F>,
    pub panel: &'a [F],
    pub panel_stride: usize,
    /// How far past each row of the panel lies what will be wanted next.
    pub ahead: usize,
    pub out: &'a mut [F],
    pub out_stride: usize,
    pub adds: bool,
}

impl<F: Float> Kernel for TimesPanel<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let [rows, depth] = self.left.shape;
        assert!(holds(self.panel, [depth, 2 * F::Vector::<S>::LANES], self.panel_stride));
        let mut first = 0;
        while first < rows {
            // Two tiles of four rows keep the multipliers busier than one of six and one of two.
            let left_over = rows - first;
            let count = if matches!(left_over, 7 | 8) { 4 } else { left_over.min(TILE_ROWS) };
            // SAFETY: the panel was checked above, and these rows are within `left`.
            unsafe {
                match count {
                    1 => self.tile::<S, 1>(simd, first),
                    2 => self.tile::<S, 2>(simd, first),
                    3 => self.tile::<S, 3>(simd, first),
                    4 => self.tile::<S, 4>(simd, first),
                    5 => self.tile::<S, 5>(simd, first),
                    _ => self.tile::<S, TILE_ROWS>(simd, first),
                }
            }
            first += count;
        }
    }
}

impl<F: Float> TimesPanel<'_, F> {
    /// # Safety
    /// `left` must have `ROWS` rows from `first` on, and the panel a row for each of its columns.
    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize>(&mut self, simd: S, first: usize) {
        let (Matrix { data, shape: [_, depth], strides: [down, along] }, lanes) =
            (self.left, F::Vector::<S>::LANES);
        let mut sums = [[F::Vector::<S>::splat(simd, F::ZERO); 2]; ROWS];
        for step in 0..depth {
            let start = step * self.panel_stride;
            // SAFETY: the caller vouches for the panel.
            let right = unsafe { self.panel.get_unchecked(start..start + 2 * lanes) };
            prefetch(right.as_ptr().wrapping_add(self.ahead));
            let right = [Floats::load(simd, right), Floats::load(simd, &right[lanes..])];
            for (row, sums) in sums.iter_mut().enumerate() {
                // SAFETY: the caller vouches for the row, and a `Matrix` holds all its cells.
                let factor = unsafe { *data.get_unchecked((first + row) * down + step * along) };
                let factor = F::Vector::<S>::splat(simd, factor);
                *sums = [factor.mul_add(right[0], sums[0]), factor.mul_add(right[1], sums[1])];
            }
        }
        for (row, [mut low, mut high]) in sums.into_iter().enumerate() {
            let out = &mut self.out[(first + row) * self.out_stride..][..2 * lanes];
            if self.adds {
                low = low + Floats::load(simd, out);
                high = high + Floats::load(simd, &out[lanes..]);
            }
            low.store(out);
            high.store(&mut out[lanes..]);
        }
    }
}
