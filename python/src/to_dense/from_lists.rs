//! Padding and packing nested containers, each item straight into its cell.

use std::ops::Range;

use jagcheck_optimized::ragged_to_dense::{Placement, dense_shape};
use jagcheck_optimized::{Kernels, Side, Tensor};
use pyo3::prelude::*;

use super::canvas::{Canvas, Place};
use super::request::{Answer, Request};
use crate::array::{self, Array, Descr, Layout, Out, Start};
use crate::error::Result;
use crate::lists::{Container, Lists};

pub fn pad<'py>(request: &Request<'py>, values: &Bound<'py, PyAny>) -> Answer<'py> {
    let (lists, dtype, default) = read(request, values)?;
    let kernels = Kernels::new();
    let rows = &kernels.validate(&lists.partitions(), lists.values_shape[0])?;
    let shape = &request.outlined(&default, |it| dense_shape(&lists.values_shape, rows, it))?;
    let mut canvas =
        Canvas::new(request.out(shape, &dtype, Start::Zeros)?, &default, request.null_items)?;
    let cell_elements: usize = lists.values_shape[1..].iter().product();
    if cell_elements > 0 {
        kernels.place_rows(shape, rows, request.sides, |Placement { values, cell }| {
            write(&mut canvas, &lists, values, Place::padded(cell * cell_elements, shape))
        })?;
    }
    request.answer_for_rows(canvas.out, shape, rows)
}

/// The rows end to end, each cut to `max_width`, and their lengths. The ragged rank must be 1.
pub fn pack<'py>(request: &Request<'py>, values: &Bound<'py, PyAny>) -> Answer<'py> {
    let (lists, dtype, default) = read(request, values)?;
    let most = request.max_width.unwrap_or(usize::MAX);
    let kept = lists.outer_rows().map(|row| match request.sides.cut {
        Side::Left => row.end - row.len().min(most)..row.end,
        Side::Right => row.start..row.start + row.len().min(most),
    });
    let lengths: Vec<_> = kept.clone().map(|row| row.len() as i64).collect();
    let shape = [&[lengths.iter().sum::<i64>() as usize], &lists.values_shape[1..]].concat();
    let mut canvas =
        Canvas::new(Out::new(&shape, &dtype, Start::Zeros)?, &default, request.null_items)?;
    let (cell_elements, mut element) = (shape[1..].iter().product::<usize>(), 0);
    for (row, values) in kept.enumerate() {
        write(&mut canvas, &lists, values.clone(), Place { element, row })?;
        element += values.len() * cell_elements;
    }
    let lengths = array::adopt(request.py, Tensor::new(&[lengths.len()], lengths)?)?;
    Ok(vec![canvas.out.into_result(), lengths])
}

/// The rows, the dtype of the result, and the default.
fn read<'py>(
    request: &Request<'py>,
    values: &Bound<'py, PyAny>,
) -> Result<(Lists<'py>, Descr<'py>, Array<'py>)> {
    let out = request.out.as_ref().map(|out| Layout::of(out).extent);
    let lists = Lists::read(values, &request.shape, request.ragged_rank, out)?;
    request.check_nulls(lists.first_row_with_null)?;
    let dtype = request.chosen_dtype(lists.dtype.as_ref())?;
    let default = request.default(&dtype, lists.empty_text.as_ref())?;
    Ok((lists, dtype, default))
}

fn write<'py>(
    canvas: &mut Canvas<'py>,
    lists: &Lists<'py>,
    values: Range<usize>,
    first: Place,
) -> Result<()> {
    let cell_elements: usize = lists.values_shape[1..].iter().product();
    let all = values.start * cell_elements..values.end * cell_elements;
    lists.holders(all.clone()).try_for_each(|(holder, own)| {
        let place = first.after(holder.position + own.start - all.start);
        match &holder.container {
            Container::Array(array, nulls) => {
                canvas.write_array((array, &holder.shape, nulls), own, place)
            }
            Container::Sequence(items) => {
                canvas.write_items(items, own, place, lists.empty_text.is_some())
            }
        }
    })
}
