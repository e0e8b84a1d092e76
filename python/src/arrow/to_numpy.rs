//! Arrow arrays as NumPy's, which are masked where they have nulls. Numbers are not copied.

#![allow(unsafe_code)]

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeListArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};
use jagcheck_optimized::arrow::NullItems;
use jagcheck_optimized::{DType, Kernels, Padding};
use numpy::{PyArray1, PyArrayDescr};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyString};

use crate::array::{self, numpy, slice};
use crate::error::{Raised, Result};

/// Lists become an array of objects, with a view for each. Those that are all as long become one
/// more axis instead, if their size is fixed or they lie under `ragged_levels` levels of lists.
pub fn convert<'py>(
    py: Python<'py>,
    array: &ArrayRef,
    ragged_levels: Option<usize>,
) -> Result<Bound<'py, PyAny>> {
    let Some((offsets, items)) = lists(array)? else {
        return masked(flat(py, array)?, array.logical_nulls());
    };
    let items = convert(py, &items, ragged_levels.map(|levels| levels.saturating_sub(1)))?;
    let lengths = || offsets.windows(2).map(|pair| pair[1] - pair[0]);
    let size = match array.data_type() {
        &DataType::FixedSizeList(_, size) => Some(size as usize),
        _ if ragged_levels != Some(0) => None,
        _ => lengths().next().filter(|&first| lengths().all(|it| it == first)),
    };
    if let Some(size) = size {
        let inner: Vec<usize> = items.getattr("shape")?.extract()?;
        let shape = [&[array.len(), size], &inner[1..]].concat();
        return masked(items.call_method1("reshape", (shape,))?, array.logical_nulls());
    }
    let row = |(row, pair): (usize, &[usize])| match array.is_null(row) {
        true => Ok(py.None()),
        false => items.get_item(slice(py, pair[0]..pair[1])).map(Bound::unbind),
    };
    let rows = offsets.windows(2).enumerate().map(row).collect::<PyResult<_>>()?;
    Ok(PyArray1::from_vec(py, rows).into_any())
}

/// Whether [`convert`] knows items of this type.
pub fn knows(item: &DataType) -> bool {
    use DataType::*;
    let is_binary = matches!(item, Binary | LargeBinary | BinaryView | FixedSizeBinary(_));
    item.is_integer()
        || item.is_floating()
        || item.is_string()
        || is_binary
        || matches!(item, Null | Boolean)
}

/// Masks all that lies at the null positions of the first axis.
pub fn masked(array: Bound<'_, PyAny>, nulls: Option<NullBuffer>) -> Result<Bound<'_, PyAny>> {
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return Ok(array) };
    let (py, ma) = (array.py(), numpy(array.py())?.getattr("ma")?);
    let mask = ma.call_method1("getmaskarray", (&array,))?.call_method0("copy")?;
    mask.set_item(PyArray1::from_iter(py, nulls.iter().map(|is_valid| !is_valid)), true)?;
    Ok(ma.call_method1("MaskedArray", (ma.call_method1("getdata", (array,))?, mask))?)
}

pub fn text<'py>(py: Python<'py>, item: &DataType, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    match item.is_string() {
        true => PyString::from_bytes(py, bytes).map(Bound::into_any),
        false => Ok(PyBytes::new(py, bytes).into_any()),
    }
}

/// The offsets of an array of lists, from 0, and the items in view.
fn lists(array: &ArrayRef) -> Result<Option<(Vec<usize>, ArrayRef)>> {
    let (offsets, items): (Vec<usize>, _) = if let Some(lists) = array.as_list_opt::<i32>() {
        (lists.offsets().iter().map(|&it| it as usize).collect(), lists.values())
    } else if let Some(lists) = array.as_list_opt::<i64>() {
        (lists.offsets().iter().map(|&it| it as usize).collect(), lists.values())
    } else if let Some(lists) = array.as_fixed_size_list_opt() {
        ((0..=lists.len()).map(|row| row * lists.value_length() as usize).collect(), lists.values())
    } else {
        return Ok(None);
    };
    let (first, last) = (offsets[0], offsets[array.len()]);
    if !offsets.is_sorted() || last > items.len() {
        return Err(Raised::value("the offsets of Arrow lists decrease, or run past their items"));
    }
    Ok(Some((offsets.iter().map(|it| it - first).collect(), items.slice(first, last - first))))
}

fn flat<'py>(py: Python<'py>, array: &ArrayRef) -> Result<Bound<'py, PyAny>> {
    // As lists of one item each, it gets the kernels' checks, which look only at what is in view.
    let item = Arc::new(Field::new_list_field(array.data_type().clone(), true));
    let column = FixedSizeListArray::try_new(item, 1, array.clone(), None)?;
    let kernels = Kernels::new();
    let ragged = kernels.validate_arrow(&[&column], NullItems::Default);
    let ragged = ragged.map_err(|error| Raised::value(format!("invalid buffers: {error}")))?;
    match ragged.dtype() {
        Some(DType::Bool) => Ok(PyArray1::from_iter(py, array.as_boolean().values()).into_any()),
        None | Some(DType::String) => {
            let mut objects: Vec<_> = (0..array.len()).map(|_| Ok(py.None())).collect();
            kernels.place_arrow_strings(&ragged, &Padding::new(()), |position, bytes| {
                objects[position] = text(py, array.data_type(), bytes).map(Bound::unbind);
            })?;
            Ok(PyArray1::from_vec(py, objects.into_iter().collect::<PyResult<_>>()?).into_any())
        }
        Some(dtype) => {
            let (dtype, numbers) = (PyArrayDescr::new(py, dtype.to_string())?, array.to_data());
            let first = numbers.buffers()[0].as_ptr();
            let owner = PyCapsule::new_with_value(py, numbers, c"jagcheck.arrow")?;
            // SAFETY: the buffer of a typed array of numbers is those numbers, and `owner` has it.
            Ok(unsafe { array::borrowed(first, &[array.len() as isize], None, &dtype, &owner) }?
                .into_any())
        }
    }
}
