//! A view of a matrix, checked once so that its cells can be read with no check.

#![allow(unsafe_code)]

use std::array::from_fn;
use std::hint::black_box;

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

    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Where a row would start, even one past the last.
    pub fn start_of(&self, row: usize) -> *const F {
        self.data.as_ptr().wrapping_add(row * self.strides[0])
    }

    /// Each column of the `ROWS` rows from `first` on.
    ///
    /// # Panics
    /// If there are not that many.
    #[inline(always)]
    pub fn band<const ROWS: usize>(self, first: usize) -> impl Iterator<Item = [&'a F; ROWS]> {
        let Self { shape: [rows, columns], strides: [_, along], .. } = self;
        assert!(first <= rows && ROWS <= rows - first);
        let starts = from_fn(|row| self.start_of(first + row));
        // Hidden from the compiler, each of many rows keeps a register. Else it is worked out in each step.
        let starts = if ROWS > 4 { black_box(starts) } else { starts };
        // SAFETY: these rows and this column are within the shape, and the data holds every cell.
        (0..columns).map(move |column| starts.map(|start| unsafe { &*start.add(column * along) }))
    }
}

/// Whether `data` holds rows of this shape that start every `stride` elements.
pub fn holds<F>(data: &[F], [rows, columns]: [usize; 2], stride: usize) -> bool {
    let end = |last_row: usize| last_row as u128 * stride as u128 + columns as u128;
    rows == 0 || columns == 0 || end(rows - 1) <= data.len() as u128
}
