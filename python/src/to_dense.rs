//! `to_dense` and `pack`: their keywords, and which way each kind of input goes.

mod canvas;
mod from_arrow;
mod from_cuda;
mod from_lists;
mod from_numpy;
mod request;
mod small;
mod unsized_dtype;

use jagcheck_optimized::arrow::NullItems;
use jagcheck_optimized::{Error, Shape};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

pub use self::from_numpy::empty_text;
use self::request::{Answer, Request};
use crate::arguments::{self, Splits, count, integer, optional_integer};
use crate::arrow::{self, Imported};
use crate::containers::{self, Reader, array_with_nulls};
use crate::cuda::Call;
use crate::error::{Raised, Result};
use crate::framework::Framework;
use crate::threads::Threads;

/// Pads ragged rows into a rectangular array.
///
/// `values` holds rows: lists, arrays or tensors, in a list or a column of any library. Or it is flat,
/// and `splits` is a list of row splits per level. `shape` fixes sizes, with `None` for those to leave
/// alone. The sides, `max_width` and `width_multiple` are about the last ragged axis, and
/// `ragged_rank` says which that is. A null item is an error unless `null_items="default"`. With
/// `return_mask` or `return_lengths` the result is a tuple, in that order. `framework="torch"` gives
/// tensors.
#[pyfunction]
#[pyo3(
    signature = (
        values, splits=None, *, shape=Shape::UNKNOWN, default=Given(None), out=None, dtype=None,
        ragged_rank=None, pad_side="right", cut_side="right", max_width=None, width_multiple=Some(1),
        null_items="error", return_mask=false, return_lengths=false, framework=Framework::NumPy,
        threads=1,
    ),
    text_signature = "(values, splits=None, *, shape=None, default=0, out=None, dtype=None, \
        ragged_rank=None, pad_side='right', cut_side='right', max_width=None, width_multiple=1, \
        null_items='error', return_mask=False, return_lengths=False, framework='numpy', threads=1)"
)]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
pub fn to_dense<'py>(
    values: &Bound<'py, PyAny>,
    splits: Option<&Bound<'py, PyAny>>,
    #[pyo3(from_py_with = arguments::shape)] shape: Shape,
    #[pyo3(from_py_with = Given::some)] default: Given<'py>,
    out: Option<Bound<'py, PyAny>>,
    dtype: Option<&Bound<'py, PyAny>>,
    #[pyo3(from_py_with = optional_integer)] ragged_rank: Option<i64>,
    pad_side: &str,
    cut_side: &str,
    #[pyo3(from_py_with = width_limit)] max_width: Option<usize>,
    #[pyo3(from_py_with = optional_integer)] width_multiple: Option<i64>,
    null_items: &str,
    return_mask: bool,
    return_lengths: bool,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Result<Bound<'py, PyAny>> {
    let (py, plain, on_gpu) = (values.py(), Request::plain(values.py()), Call::begin(values)?);
    let request = Request {
        py,
        shape,
        default: default.0.unwrap_or(plain.default),
        out: out.as_ref().filter(|_| on_gpu.is_none()).map(containers::writable).transpose()?,
        dtype: dtype.map(containers::dtype).transpose()?,
        ragged_rank: ragged_rank
            .map(|rank| arguments::positive("ragged_rank", rank))
            .transpose()?,
        sides: arguments::sides(pad_side, cut_side)?,
        max_width,
        width_multiple: count("width_multiple", width_multiple.unwrap_or(1))?,
        null_items: way_with_nulls(null_items)?,
        return_mask,
        return_lengths,
        threads: Threads::new(threads)?,
    };
    if let Some(dense) = splits.and_then(|splits| small::pad(&request, values, splits)) {
        return Ok(framework.export(dense?)?);
    }
    let mut parts = match &on_gpu {
        Some(call) => from_cuda::pad(&request, call, values, splits, out.as_ref())?,
        None => unsized_dtype::settle(request, |request| match splits {
            Some(splits) => pad_flat(request, values, splits),
            None => pad_rows(request, values),
        })?,
    };
    for (position, part) in parts.iter_mut().enumerate() {
        match (position, &out, &on_gpu) {
            // The caller's `out` comes back as itself.
            (0, Some(out), _) => *part = out.clone(),
            (_, _, None) => *part = framework.export(part.clone())?,
            (_, _, Some(_)) => (),
        }
    }
    Ok(if parts.len() == 1 { parts.remove(0) } else { PyTuple::new(py, parts)?.into_any() })
}

/// The rows end to end, and their lengths as a NumPy array. This is for `Collate` alone.
#[pyfunction]
#[pyo3(signature = (
    rows, *, default=Given(None), dtype=None, cut_side="right", max_width=None, null_items="error",
    framework=Framework::NumPy,
))]
pub fn pack<'py>(
    rows: &Bound<'py, PyAny>,
    #[pyo3(from_py_with = Given::some)] default: Given<'py>,
    dtype: Option<&Bound<'py, PyAny>>,
    cut_side: &str,
    #[pyo3(from_py_with = width_limit)] max_width: Option<usize>,
    null_items: &str,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
) -> Result<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let plain = Request::plain(rows.py());
    let request = Request {
        default: default.0.unwrap_or_else(|| plain.default.clone()),
        dtype: dtype.map(containers::dtype).transpose()?,
        ragged_rank: Some(1),
        sides: arguments::sides("right", cut_side)?,
        max_width,
        null_items: way_with_nulls(null_items)?,
        ..plain
    };
    let parts = unsized_dtype::settle(request, |request| from_lists::pack(request, rows))?;
    Ok((framework.export(parts[0].clone())?, parts[1].clone()))
}

fn pad_flat<'py>(
    request: &Request<'py>,
    values: &Bound<'py, PyAny>,
    splits: &Bound<'py, PyAny>,
) -> Answer<'py> {
    let values = &Reader::default().unwrap(values)?;
    let values = &match arrow::import(values)? {
        Imported::Column(column) if column.is_ragged() => {
            return Err(Raised::kind("with splits, values must be flat, not lists"));
        }
        Imported::Column(column) => column.to_numpy(values, None)?,
        Imported::Other(values) => values,
    };
    let ((values, nulls), splits) =
        (array_with_nulls("with splits, values", values)?, Splits::read(splits)?);
    if request.null_items == NullItems::Refuse && nulls.first().is_some() {
        return Err(Raised::kind(
            "with splits, values must have no nulls and no mask, unless null_items is \"default\"",
        ));
    }
    request.check_levels(splits.0.len())?;
    from_numpy::pad(request, &values, &nulls, &splits)
}

fn pad_rows<'py>(request: &Request<'py>, rows: &Bound<'py, PyAny>) -> Answer<'py> {
    if let Some((values, splits)) = containers::flatten(rows)?
        && request.allows_ragged_rank(splits.len()?)
    {
        let (values, nulls) = array_with_nulls("values", &values)?;
        return from_numpy::pad(request, &values, &nulls, &Splits::read(&splits)?);
    }
    let rows = Reader::default().unwrap(rows)?;
    match arrow::import(&rows)? {
        Imported::Column(column) if from_arrow::suits(request, &column.chunks)? => {
            from_arrow::pad(request, &column.chunks)
        }
        Imported::Column(column) => {
            from_lists::pad(request, &column.to_numpy(&rows, request.ragged_rank)?)
        }
        Imported::Other(rows) => from_lists::pad(request, &rows),
    }
}

/// A tokenizer with no limit has `int(1e30)`, and no row is as long as the largest int64.
fn width_limit(given: &Bound<PyAny>) -> PyResult<Option<usize>> {
    if given.is_none() || given.ge(i64::MAX).unwrap_or(false) {
        return Ok(None);
    }
    Ok(Some(count("max_width", integer(given)?)?))
}

fn way_with_nulls(name: &str) -> Result<NullItems> {
    match name {
        "error" => Ok(NullItems::Refuse),
        "default" => Ok(NullItems::Default),
        _ => Err(Error::UnknownName {
            what: "way with null items (error or default)",
            name: name.into(),
        }
        .into()),
    }
}

/// An argument for which `None` is a value like any other.
pub struct Given<'py>(Option<Bound<'py, PyAny>>);

impl<'py> Given<'py> {
    fn some(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(Self(Some(object.clone())))
    }
}
