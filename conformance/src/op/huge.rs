//! Cases whose answers have more than 2^31 cells, where 32-bit offsets go wrong.
//!
//! The right answer is never held whole: a closed form gives it one row at a time.

use std::fmt;
use std::iter::zip;

use jagcheck_types::{AnyTensor, DType};

use crate::model::answer::{Answer, Value};
use crate::model::finding::{Finding, Symptom};
use crate::op::ragged::{Ragged, RowLayout};
use crate::op::tensors;

pub const WIDTH: usize = (1 << 16) + 1;
pub const ROWS: usize = (1 << 15) + 9;

type RowWriter = dyn Fn(usize, &mut [u8]);

pub struct Huge<I> {
    pub input: I,
    shape: Vec<usize>,
    /// Writes the right cells of one of the [`ROWS`] rows of [`WIDTH`].
    write_row: Box<RowWriter>,
}

impl<I> fmt::Debug for Huge<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an answer of shape {:?}", self.shape)
    }
}

impl<I> Huge<I> {
    pub fn new(
        input: I,
        shape: Vec<usize>,
        write_row: impl Fn(usize, &mut [u8]) + 'static,
    ) -> Self {
        Self { input, shape, write_row: Box::new(write_row) }
    }

    pub fn map<J>(self, change: impl FnOnce(I) -> J) -> Huge<J> {
        Huge { input: change(self.input), shape: self.shape, write_row: self.write_row }
    }

    pub fn verify(&self, answer: &Answer) -> Result<(), Finding> {
        let cells = match answer {
            Answer::Ok(Value::Tensor(tensor)) if tensor.shape() == self.shape => {
                tensor.view::<u8>().ok()
            }
            Answer::Ok(_) => None,
            _ => return Err(Symptom::Refused.with("the input is valid")),
        };
        let cells = cells
            .ok_or_else(|| Symptom::WrongForm.with(format!("it is not uint8 {:?}", self.shape)))?;
        let mut expected = vec![0; WIDTH];
        for (row, actual) in cells.data().chunks(WIDTH).enumerate() {
            (self.write_row)(row, &mut expected);
            if actual != expected {
                let at = zip(actual, &expected).take_while(|(a, b)| a == b).count();
                let index = tensors::unravel(row * WIDTH + at, &self.shape);
                return Err(Symptom::WrongValue
                    .with(format!("cell {index:?} is {}, not {}", actual[at], expected[at])));
            }
        }
        Ok(())
    }
}

/// Bytes from 1 to 251. The period is prime, so a shift by a power of two shows.
pub fn patterned(shape: &[usize]) -> AnyTensor {
    let mut numbers = (1..=251).cycle();
    tensors::from_lanes(DType::UInt8, shape, &mut || numbers.next().unwrap_or_default())
}

/// [`ROWS`] short rows.
pub fn ragged() -> Ragged {
    let layout = RowLayout(vec![(0..ROWS).map(|row| row % 5).collect()]);
    Ragged { values: patterned(&[layout.value_count()]), layout }
}

pub fn bytes_of(tensor: &AnyTensor) -> Vec<u8> {
    tensor.as_bytes().unwrap_or_default().to_vec()
}
