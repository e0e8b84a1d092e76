//! Padding nested lists, each item straight into its cell.

use jagcheck_optimized::arrow::NullItems;
use jagcheck_optimized::ragged_to_dense::{Placement, dense_shape};
use jagcheck_optimized::{Error, Kernels};
use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::{Answer, Request, prefilled_cells, slice};
use crate::array::{self, Strided};
use crate::error::Result;
use crate::exact::Encoder;
use crate::lists::{Lists, Row};

pub fn pad<'py>(request: &Request<'py>, lists: &Lists<'py>) -> Answer<'py> {
    if let (NullItems::Refuse, Some(row)) = (request.null_items, lists.first_row_with_null) {
        return Err(Error::NullItem { row }.into());
    }
    let (kernels, py) = (Kernels::new(), request.py);
    let rows = &kernels.validate(&lists.partitions(), lists.values_shape[0])?;
    let dtype = request.chosen_dtype(lists.dtype.as_ref())?;
    let default = request.default(&dtype, lists.empty_text.as_ref())?;
    let shape = &request.outlined(&default, |it| dense_shape(&lists.values_shape, rows, it))?;
    let arrays = lists.rows.iter().filter_map(|row| match row {
        Row::Array(array) => Some(array::extent(array)),
        _ => None,
    });
    let mut out = request.out(shape, &default, &dtype, || arrays)?;
    let cells = prefilled_cells(&out, &default, rows.ragged_rank())?;

    let encoder = Encoder::new(&dtype);
    let cell_bytes = lists.values_shape[1..].iter().product::<usize>() * dtype.itemsize();
    let mut bytes = (!dtype.has_object()).then(|| out.bytes());
    kernels.place_rows(shape, rows, request.sides, |Placement { values, cell }| -> Result<()> {
        let (row, first) = lists.locate(values.start);
        let what = || format!("an item of row {}", lists.outermost_row(values.start));
        let to = bytes.as_mut().map(|it| &mut it[cell * cell_bytes..][..values.len() * cell_bytes]);
        match (row, to) {
            (Row::Null, _) | (_, Some([])) => {}
            (Row::Array(array), Some(to)) if array.dtype().is_equiv_to(&dtype) => {
                Strided::new(array).copy(first..first + values.len(), to);
            }
            (Row::Array(array), to) => {
                let kept = array.get_item(slice(py, first, values.len()))?;
                match to {
                    Some(to) => to.copy_from_slice(array::bytes(&encoder.array(&kept, what)?)),
                    None => cells.set_item(slice(py, cell, values.len()), kept)?,
                }
            }
            (Row::Sequence(sequence), mut to) => {
                let kept = sequence.get_item(slice(py, first, values.len()))?;
                for (at, item) in (0..values.len()).zip(kept.try_iter()?) {
                    match (item?, &mut to) {
                        (item, _) if item.is_none() => {}
                        (item, Some(to)) => {
                            encoder.write(&item, &mut to[at * cell_bytes..][..cell_bytes], what)?
                        }
                        (item, None) => cells.set_item(cell + at, item)?,
                    }
                }
            }
        }
        Ok(())
    })?;
    request.answer_for_rows(out, shape, rows)
}
