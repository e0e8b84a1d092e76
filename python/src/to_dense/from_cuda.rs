//! Padding flat values on a GPU.

use jagcheck_optimized::TensorView;
use jagcheck_optimized::cuda::Input;
use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;

use super::request::{Answer, Request};
use crate::arguments::items;
use crate::array::{check_given, name_of};
use crate::cuda::Call;
use crate::dlpack::Kind;
use crate::error::Raised;

pub fn pad<'py>(
    request: &Request<'py>,
    call: &Call<'py>,
    values: &Bound<'py, PyAny>,
    splits: Option<&Bound<'py, PyAny>>,
    out: Option<&Bound<'py, PyAny>>,
) -> Answer<'py> {
    let [values, splits] = match splits {
        Some(splits) => [values.clone(), splits.clone()],
        None => call.flatten(values)?,
    };
    let (values, levels) =
        (call.read("values", &values)?, call.levels("splits", &items(&splits)?)?);
    request.check_levels(levels.0.len())?;
    if let Some(asked) = request.dtype.as_ref().filter(|it| !it.is_equiv_to(&values.dtype)) {
        let [own, asked] = [&values.dtype, asked].map(name_of);
        return Err(Raised::kind(format!("on a GPU, convert {own} values to {asked} first")));
    }
    let (default, levels) = (request.default(&values.dtype, None)?, levels.views()?);
    let rows = &call.run(|gpu| gpu.validate_splits(&levels.inputs()))?;
    let shape = &request.outlined(&default, |padding| rows.dense_shape(&values.shape, padding))?;

    let mut dense = out.map_or_else(|| call.allocate(shape, values.kind), |out| call.write(out))?;
    check_given((&dense.0.shape, &dense.0.dtype), (shape, &values.dtype))?;
    let default_shape = [default.shape(), &[values.kind.bytes()]].concat();
    let padding =
        request.settled(TensorView::new(&default_shape, default.bytes()?)?, &dense.0.byte_shape());
    let bytes = values.read::<u8>();
    let (from, mut to) = (Input::new(&values.byte_shape(), &bytes)?, dense.0.write());
    call.run(|gpu| gpu.ragged_to_dense_into(from, rows, &padding, &mut to))?;

    let (mut parts, pad) = (vec![call.finish(dense)?], request.sides.pad);
    if request.return_mask {
        let mut mask = call.allocate(&shape[..=rows.ragged_rank()], Kind::BOOL)?;
        let mut to = mask.0.write();
        call.run(|gpu| gpu.mask_into(shape, rows, pad, &mut to))?;
        parts.push(call.finish(mask)?);
    }
    if request.return_lengths {
        let mut lengths = call.allocate(&shape[..rows.ragged_rank()], Kind::INT64)?;
        let mut to = lengths.0.write();
        call.run(|gpu| gpu.lengths_into(shape, rows, &mut to))?;
        parts.push(call.finish(lengths)?);
    }
    Ok(parts)
}
