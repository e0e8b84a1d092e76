//! Telling what a field of a batch holds, for `Collate`.

use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList};

use crate::array::{Layout, MAX_RANK};
use crate::containers::{Data, is_nan, is_scalar, is_text};
use crate::error::Result;

/// "rows" of numbers, "numbers" or "other", by the first value that tells; `None` if all are null.
///
/// An iterator in `column` is replaced by what it gave.
#[pyfunction]
pub fn kind_of(column: &Bound<PyList>) -> Result<Option<&'static str>> {
    let mut guess = None;
    for (position, value) in column.iter().enumerate() {
        let data = Data::of(&value)?;
        if let (Data::Sequence(row), true) = (&data, value.is_instance_of::<PyIterator>()) {
            column.set_item(position, row)?;
        }
        let is_row = match &data {
            Data::Null => continue,
            Data::Item(item) if is_nan(item) => {
                guess.get_or_insert("numbers");
                continue;
            }
            Data::Item(_) => false,
            Data::Sequence(_) => true,
            Data::Array(array, _) => !Layout::of(array).shape.is_empty(),
        };
        match holds_numbers(data, 0)? {
            Some(true) => return Ok(Some(if is_row { "rows" } else { "numbers" })),
            Some(false) => return Ok(Some("other")),
            None => guess = Some("rows"),
        }
    }
    Ok(guess)
}

/// `None` if it has no item to tell by.
fn holds_numbers(data: Data, depth: usize) -> Result<Option<bool>> {
    let sequence = match data {
        Data::Null => return Ok(None),
        Data::Item(item) => return Ok(Some(is_scalar(&item)? && !is_text(&item))),
        Data::Array(array, _) => match Layout::of(&array) {
            Layout { shape, .. } if shape.contains(&0) => return Ok(None),
            Layout { dtype, shape, .. } if dtype.kind() == b'O' && !shape.is_empty() => {
                array.into_any()
            }
            Layout { dtype, .. } => return Ok(Some(b"biufcV".contains(&dtype.kind()))),
        },
        Data::Sequence(sequence) => sequence,
    };
    for child in sequence.try_iter()? {
        let child = child?;
        // Padding will say what is wrong with the first, and must be the one to use up the second.
        if depth >= MAX_RANK || child.is_instance_of::<PyIterator>() {
            return Ok(Some(true));
        } else if let Some(answer) = holds_numbers(Data::of(&child)?, depth + 1)? {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}
