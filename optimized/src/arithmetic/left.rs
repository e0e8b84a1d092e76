//! The left matrix of a product, and its copy as factors.

use std::ops::Range;

use bytemuck::cast_slice;

use super::factors::Factors;
use super::matrix::Matrix;
use super::number::{Float, Stored};
use super::room::Room;

/// A matrix of this shape whose rows lie end to end, or else the transpose of some of its columns.
pub struct Left<'a, T> {
    pub values: &'a [T],
    pub shape: [usize; 2],
    pub transposed_columns: Option<Range<usize>>,
}

impl<'a, T: Stored<Wide: Float>> Left<'a, T> {
    pub fn depth(&self) -> usize {
        let [rows, width] = self.shape;
        if self.transposed_columns.is_some() { rows } else { width }
    }

    /// It has a column for each step.
    pub fn into_matrix(self, factors: Factors, room: &'a mut Room<T::Wide>) -> Matrix<'a, T::Wide> {
        let steps = factors.steps(self.depth());
        let Self { values, shape: shape @ [rows, width], transposed_columns } = self;
        match transposed_columns {
            None if T::IS_WIDE => Matrix::new(cast_slice(values), shape),
            Some(own) if T::IS_WIDE => {
                Matrix::new(cast_slice(values), shape).columns(own.start, own.len()).transposed()
            }
            None => {
                let copy = room.take(rows * steps);
                // Rows that fill whole steps are quicker to copy as one.
                match steps * factors.terms_in_a_step() == width {
                    true => factors.gather(values, values.len(), 0..1, copy, 0),
                    false => factors.gather(values, width, 0..rows, copy, steps),
                }
                Matrix::new(copy, [rows, steps])
            }
            Some(own) => {
                let copy = room.take(steps * own.len());
                factors.pack((&values[own.start..], width), [rows, own.len()], (copy, own.len()));
                Matrix::new(copy, [steps, own.len()]).transposed()
            }
        }
    }
}
