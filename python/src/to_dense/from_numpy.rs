//! Padding flat values in a NumPy array.

use jagcheck_optimized::ragged_to_dense::{Placement, dense_shape};
use jagcheck_optimized::{Error, Kernels, Padding, TensorView};
use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::PyString;
use smallvec::SmallVec;

use super::{Answer, Request, prefilled_cells, slice};
use crate::arguments::Splits;
use crate::array::Array;
use crate::error::{Raised, Result};
use crate::lists::is_text;

/// Checking fewer rows than this is about as quick as giving up the GIL.
const FEW_ROWS: usize = 1024;

pub fn pad<'py>(request: &Request<'py>, values: &Array<'py>, splits: &Splits) -> Answer<'py> {
    let scalar = Error::RankTooLow { argument: "values", least: 1, actual: 0 };
    let value_count = *values.shape().first().ok_or(scalar)?;
    let (dtype, sides) = (values.dtype(), request.sides);
    let default = request.default(dtype, empty_text(values)?.as_ref())?;
    let partitions = splits.partitions()?;
    let validate = |kernels: Kernels| kernels.validate(&partitions, value_count);
    let is_quick = partitions.iter().all(|level| level.indices.len() < FEW_ROWS);
    let rows = &if is_quick { validate(Kernels::new())? } else { request.run(validate)? };
    let shape =
        &request.outlined(&default, |padding| dense_shape(values.shape(), rows, padding))?;
    let mut out = request.out(shape, dtype)?;

    if dtype.has_object() {
        let cells = prefilled_cells(&out, &default, rows.ragged_rank())?;
        Kernels::new().place_rows(shape, rows, sides, |Placement { values: kept, cell }| {
            let row = values.object()?.get_item(slice(request.py, kept.start, kept.len()))?;
            Ok::<_, Raised>(cells.set_item(slice(request.py, cell, kept.len()), row)?)
        })?;
    } else if values.is_row_major() {
        // With an element's bytes as one more axis, a single kernel serves every dtype.
        let [values_shape, default_shape, dense] = [values.shape(), default.shape(), shape]
            .map(|it| it.iter().copied().chain([dtype.itemsize()]).collect::<SmallVec<[_; 8]>>());
        let values = TensorView::new(&values_shape, values.bytes()?)?;
        let default = TensorView::new(&default_shape, default.bytes()?)?;
        let padding = Padding::from_tensor(default).with_shape(dense[..].into()).with_sides(sides);
        let out = out.bytes()?;
        request.workers.run(request.py, out.len(), |kernels| {
            kernels.ragged_to_dense_into(values, rows, &padding, out)
        })?;
    } else {
        prefilled_cells(&out, &default, rows.ragged_rank())?;
        let cell_bytes = values.shape()[1..].iter().product::<usize>() * dtype.itemsize();
        let (values, out) = (values.strided()?, out.bytes()?);
        request.run(|kernels| {
            kernels.place_rows(shape, rows, sides, |Placement { values: kept, cell }| {
                let to = &mut out[cell * cell_bytes..][..kept.len() * cell_bytes];
                values.copy(kept, to);
                Ok(())
            })
        })?;
    }
    request.answer_for_rows(out, shape, rows)
}

/// The empty string of the values' type, if they are Python's strings or NumPy's of any width.
pub fn empty_text<'py>(values: &Array<'py>) -> Result<Option<Bound<'py, PyAny>>> {
    match values.dtype().kind() {
        b'T' => Ok(Some(PyString::new(values.py(), "").into_any())),
        b'O' if values.element_count() > 0 => {
            let first = values.object()?.getattr("flat")?.get_item(0)?;
            Ok(is_text(&first).then(|| first.mul(0)).transpose()?)
        }
        _ => Ok(None),
    }
}
