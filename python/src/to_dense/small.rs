//! A short cut for a few rows in plain arrays, where holding the arrays would be most of the call.
//!
//! It keeps the GIL and claims no memory. Anything else goes the usual way, and so does any error.

use bytemuck::{Pod, bytes_of_mut, cast_slice, try_cast_slice};
use jagcheck_optimized::{
    DType, Element, Kernels, Limits, PartitionType, RowPartition, TensorView,
};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList};

use super::request::Request;
use crate::array::{Descr, NdArray, Out, Start, dtype_of, peek_packed};
use crate::error::Result;
use crate::exact::number_in;
use crate::number;

/// For each array, and for the result.
const MAX_BYTES: usize = 8 << 10;

type Answer<'py> = Option<Result<Bound<'py, PyAny>>>;

pub fn pad<'py>(
    request: &Request<'py>,
    values: &Bound<'py, PyAny>,
    splits: &Bound<'py, PyAny>,
) -> Answer<'py> {
    let Request {
        out: None, dtype: None, return_mask: false, return_lengths: false, default, ..
    } = request
    else {
        return None;
    };
    let is_plain =
        default.is_exact_instance_of::<PyInt>() || default.is_exact_instance_of::<PyFloat>();
    let levels = splits.cast_exact::<PyList>().ok();
    let level = levels
        .filter(|it| it.len() == 1 && is_plain && request.allows_ragged_rank(1))?
        .get_item(0)
        .ok()?;
    let arrays = [values.cast_exact::<PyUntypedArray>().ok()?, level.cast_exact().ok()?];
    let descr = arrays[0].dtype();
    match descr.itemsize() {
        1 => pad_as::<u8>(request, arrays, &descr),
        2 => pad_as::<u16>(request, arrays, &descr),
        4 => pad_as::<u32>(request, arrays, &descr),
        8 => pad_as::<u64>(request, arrays, &descr),
        _ => None,
    }
}

/// `T` is as wide as the elements.
fn pad_as<'py, T: Element + Pod>(
    request: &Request<'py>,
    arrays: [&NdArray; 2],
    descr: &Descr<'py>,
) -> Answer<'py> {
    let (dtype, mut default) = (dtype_of(descr)?, T::zeroed());
    if !number::writer(dtype)(number_in(&request.default)?, bytes_of_mut(&mut default)) {
        return None;
    }
    let padding = &request.padding(TensorView::scalar(&default));
    let dense = peek_packed(arrays, |values, splits| {
        let partition = match (splits.dtype, splits.shape) {
            _ if values.dtype != dtype
                || splits.bytes.len().max(values.bytes.len()) > MAX_BYTES =>
            {
                return None;
            }
            (DType::Int32, [_]) => RowPartition::new(
                PartitionType::RowSplits,
                try_cast_slice::<_, i32>(splits.bytes).ok()?,
            ),
            (DType::Int64, [_]) => RowPartition::new(
                PartitionType::RowSplits,
                try_cast_slice::<_, i64>(splits.bytes).ok()?,
            ),
            _ => return None,
        };
        let mut limits = Limits::DEFAULT;
        limits.output_bytes = MAX_BYTES;
        let kernels = Kernels::new().with_limits(limits);
        let rows = kernels.validate(&[partition], *values.shape.first()?).ok()?;
        let values =
            TensorView::new(values.shape, try_cast_slice::<_, T>(values.bytes).ok()?).ok()?;
        kernels.ragged_to_dense(values, &rows, padding).ok()
    })?;
    Some(Out::unlimited(dense.shape(), descr, Start::Anything).and_then(|mut out| {
        out.bytes()?.copy_from_slice(cast_slice(dense.data()));
        Ok(out.into_result())
    }))
}
