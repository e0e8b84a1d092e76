//! Telling what a field of a batch holds, for `Collate`.

use jagcheck_optimized::{DType, Error, Shape};
use numpy::{Element, PyArray1, PyArrayDescrMethods};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList};

use crate::array::{Descr, Layout, MAX_RANK};
use crate::containers::{Data, Reader, is_nan, is_scalar, is_text, plain_lists};
use crate::error::Result;
use crate::lists::Lists;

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
        // Padding reports nesting that is too deep, and only padding may consume an iterator.
        if depth >= MAX_RANK || child.is_instance_of::<PyIterator>() {
            return Ok(Some(true));
        } else if let Some(answer) = holds_numbers(Data::of(&child)?, depth + 1)? {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}

/// The rows in a form that can be read again at little cost: an array for a tensor or a list of
/// numbers, a list for an iterator, and `None` for a null row.
#[pyfunction]
pub fn rereadable<'py>(rows: Vec<Bound<'py, PyAny>>) -> Result<Vec<Bound<'py, PyAny>>> {
    let (mut bytes, mut reader) = (Vec::new(), Reader::default());
    let row = |row: &Bound<'py, PyAny>| {
        let (py, length) = (row.py(), row.cast_exact::<PyList>().map_or(0, |it| it.len()));
        let numbers = plain_lists::numbers(row, 0..length, &mut bytes);
        match numbers {
            Some(DType::Int64) => Ok(array_of(py, &bytes, i64::from_ne_bytes)),
            Some(_) => Ok(array_of(py, &bytes, f64::from_ne_bytes)),
            None if is_nan(row) => Ok(py.None().into_bound(py)),
            None => read_once(row, 1, &mut reader),
        }
    };
    rows.iter().map(row).collect()
}

fn array_of<'py, T: Element>(
    py: Python<'py>,
    bytes: &[u8],
    read: impl Fn([u8; 8]) -> T,
) -> Bound<'py, PyAny> {
    PyArray1::from_iter(py, bytes.as_chunks().0.iter().map(|&it| read(it))).into_any()
}

fn read_once<'py>(
    given: &Bound<'py, PyAny>,
    depth: usize,
    reader: &mut Reader<'py>,
) -> Result<Bound<'py, PyAny>> {
    let py = given.py();
    let sequence = match Data::read(given, reader)? {
        Data::Null => return Ok(py.None().into_bound(py)),
        Data::Item(item) => return Ok(item),
        Data::Array(_, nulls) if nulls.first().is_some() => return Ok(given.clone()),
        Data::Array(array, _) => match Layout::of(&array) {
            Layout { dtype, shape, .. } if dtype.has_object() && !shape.is_empty() => {
                array.into_any()
            }
            _ => return Ok(array.into_any()),
        },
        Data::Sequence(sequence) => sequence,
    };
    if let Some(first) = sequence.try_iter()?.next().transpose()?
        && is_scalar(&first)?
        && !is_nan(&first)
    {
        return Ok(sequence);
    }
    if depth >= MAX_RANK {
        return Err(Error::RankLimit { rank: depth + 1, limit: MAX_RANK }.into());
    }
    let children = sequence.try_iter()?.map(|child| read_once(&child?, depth + 1, reader));
    Ok(PyList::new(py, children.collect::<Result<Vec<_>>>()?)?.into_any())
}

/// The dtype of the rows, the number of axes in each, and the lengths along each ragged axis.
#[pyfunction]
#[pyo3(signature = (rows, ragged_rank=None))]
pub fn measure<'py>(
    rows: &Bound<'py, PyAny>,
    ragged_rank: Option<usize>,
) -> Result<(Option<Descr<'py>>, usize, Vec<Vec<i64>>)> {
    let lists = Lists::read(rows, &Shape::UNKNOWN, ragged_rank, None)?;
    let lengths = |splits: &Vec<i64>| splits.windows(2).map(|it| it[1] - it[0]).collect();
    let levels: Vec<_> = lists.splits.iter().map(lengths).collect();
    Ok((lists.dtype, levels.len() + lists.values_shape.len() - 1, levels))
}
