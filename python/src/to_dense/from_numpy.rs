//! Padding flat values in an array.

use jagcheck_optimized::ragged_to_dense::{Placement, dense_shape};
use jagcheck_optimized::{Error, Kernels, Partitions, TensorView};
use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::PyString;
use smallvec::SmallVec;

use super::canvas::{Canvas, Place};
use super::request::{Answer, Request};
use crate::arguments::Splits;
use crate::array::{Array, Out, Start};
use crate::containers::{Nulls, is_text};
use crate::error::Result;

/// Checking fewer rows than this is about as quick as giving up the GIL.
const FEW_ROWS: usize = 1024;

pub fn pad<'py>(
    request: &Request<'py>,
    values: &Array<'py>,
    nulls: &Nulls,
    splits: &Splits,
) -> Answer<'py> {
    let scalar = Error::RankTooLow { argument: "values", least: 1, actual: 0 };
    let value_count = *values.shape().first().ok_or(scalar)?;
    let dtype = request.dtype.as_ref().unwrap_or(values.dtype());
    let default = request.default(dtype, empty_text(values, nulls)?.as_ref())?;
    let partitions = splits.partitions()?;
    let validate = |kernels: Kernels| kernels.validate(&partitions, value_count);
    let is_quick = partitions.iter().all(|level| level.indices.len() < FEW_ROWS);
    let rows = &if is_quick { validate(Kernels::new())? } else { request.run(validate)? };
    let outer_row = |element: usize| {
        let value = element / (values.element_count() / value_count);
        partitions.iter().rfold(value, |item, level| {
            level.indices.iter().take_while(|&it| it as usize <= item).count() - 1
        })
    };
    request.check_nulls(nulls.first().map(outer_row))?;
    let shape =
        &request.outlined(&default, |padding| dense_shape(values.shape(), rows, padding))?;

    let is_plain =
        !dtype.has_object() && dtype.is_equiv_to(values.dtype()) && nulls.first().is_none();
    let out = if is_plain && values.is_row_major() {
        let mut out = request.out(shape, dtype, Start::Anything)?;
        pad_bytes(request, values, rows, &default, &mut out)?;
        out
    } else {
        let out = request.out(shape, dtype, Start::Zeros)?;
        let mut canvas = Canvas::new(out, &default, request.null_items)?;
        pad_row_by_row(request, values, nulls, rows, &mut canvas)?;
        canvas.out
    };
    request.answer_for_rows(out, shape, rows)
}

/// With an element's bytes as one more axis, a single kernel serves every dtype.
fn pad_bytes(
    request: &Request,
    values: &Array,
    rows: &Partitions,
    default: &Array,
    out: &mut Out,
) -> Result<()> {
    let [values_shape, default_shape, dense] =
        [values.shape(), default.shape(), out.array().shape()].map(|it| {
            it.iter().copied().chain([values.dtype().itemsize()]).collect::<SmallVec<[_; 8]>>()
        });
    let values = TensorView::new(&values_shape, values.bytes()?)?;
    let default = TensorView::new(&default_shape, default.bytes()?)?;
    let padding = request.settled(default, &dense);
    let out = out.bytes()?;
    request
        .threads
        .run(request.py, |kernels| kernels.ragged_to_dense_into(values, rows, &padding, out))
}

fn pad_row_by_row<'py>(
    request: &Request<'py>,
    values: &Array<'py>,
    nulls: &Nulls,
    rows: &Partitions,
    canvas: &mut Canvas<'py>,
) -> Result<()> {
    let (shape, sides) = (&canvas.out.array().shape().to_vec(), request.sides);
    let cell_elements: usize = values.shape()[1..].iter().product();
    let in_elements = |Placement { values, cell }| {
        (values.start * cell_elements..values.end * cell_elements, cell * cell_elements)
    };
    if cell_elements == 0 {
        return Ok(());
    }
    let Some(conversion) = canvas.conversion(values.dtype()) else {
        return Kernels::new().place_rows(shape, rows, sides, |placement| {
            let (elements, to) = in_elements(placement);
            canvas.write_array(
                (values.object()?, values.shape(), nulls),
                elements,
                Place::padded(to, shape),
            )
        });
    };
    let (values, out, mut misfit) = (values.strided()?, canvas.out.bytes()?, None);
    request.run(|kernels| {
        kernels.place_rows(shape, rows, sides, |placement| {
            let (elements, to) = in_elements(placement);
            for run in nulls.present(elements.clone()) {
                let to = to + run.start - elements.start;
                misfit =
                    misfit.or_else(|| Some((values.copy(run, conversion, out, to).err()?, to)));
            }
            Ok(())
        })
    })?;
    misfit.map_or(Ok(()), |(number, to)| Err(canvas.misfit(number, Place::padded(to, shape))))
}

/// The empty string of the values' type, if they are Python's strings or NumPy's of any width.
pub fn empty_text<'py>(values: &Array<'py>, nulls: &Nulls) -> Result<Option<Bound<'py, PyAny>>> {
    match (values.dtype().kind(), nulls.present(0..values.element_count()).next()) {
        (b'T', _) => Ok(Some(PyString::new(values.py(), "").into_any())),
        (b'O', Some(present)) => {
            let first = values.object()?.getattr("flat")?.get_item(present.start)?;
            Ok(is_text(&first).then(|| first.mul(0)).transpose()?)
        }
        _ => Ok(None),
    }
}
