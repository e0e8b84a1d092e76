//! Partial shapes, as `None` or tuples of sizes, `None` and names.

use jagcheck_optimized::ragged_to_dense::ragged_to_dense_shape;
use jagcheck_optimized::split_v::split_v_shape;
use jagcheck_optimized::{Dim, Error, Limits, PartitionType, Shape, shape};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{count, integer, integers, optional, optional_integer, shape as read};
use crate::error::{Raised, Result};

type Written<'py> = Option<Bound<'py, PyTuple>>;

fn write<'py>(py: Python<'py>, shape: &Shape) -> Result<Written<'py>> {
    let size = |dim: &Dim| match dim {
        Dim::Named(name) => (**name).into_bound_py_any(py),
        dim => dim.known().into_bound_py_any(py),
    };
    let tuple =
        |dims: &[Dim]| PyTuple::new(py, dims.iter().map(size).collect::<PyResult<Vec<_>>>()?);
    Ok(shape.dims().map(tuple).transpose()?)
}

/// The shape of whatever fits both. It is a `ValueError` if nothing does.
#[pyfunction]
pub fn merge<'py>(a: &Bound<'py, PyAny>, b: &Bound<PyAny>) -> Result<Written<'py>> {
    write(a.py(), &shape::merge(&read(a)?, &read(b)?)?)
}

/// The most that can be said of a tensor that has one shape or the other.
#[pyfunction]
pub fn join<'py>(a: &Bound<'py, PyAny>, b: &Bound<PyAny>) -> Result<Written<'py>> {
    write(a.py(), &shape::join(&read(a)?, &read(b)?))
}

/// NumPy's broadcasting rule. It is a `ValueError` if the shapes certainly do not broadcast.
#[pyfunction]
pub fn broadcast<'py>(a: &Bound<'py, PyAny>, b: &Bound<PyAny>) -> Result<Written<'py>> {
    write(a.py(), &shape::broadcast(&read(a)?, &read(b)?)?)
}

/// The sizes of `a`, then those of `b`.
#[pyfunction]
pub fn concat<'py>(a: &Bound<'py, PyAny>, b: &Bound<PyAny>) -> Result<Written<'py>> {
    write(a.py(), &shape::concat(&read(a)?, &read(b)?))
}

/// Whether everything that fits `a` certainly fits `b`.
#[pyfunction]
pub fn refines(a: &Bound<PyAny>, b: &Bound<PyAny>) -> Result<bool> {
    Ok(shape::refines(&read(a)?, &read(b)?))
}

/// Whether something fits both.
#[pyfunction]
pub fn compatible(a: &Bound<PyAny>, b: &Bound<PyAny>) -> Result<bool> {
    Ok(shape::compatible(&read(a)?, &read(b)?))
}

/// The shapes of the pieces of `split`. `None` is an unknown axis, or `num_split` unknown sizes.
#[pyfunction]
#[pyo3(signature = (shape, sizes, axis=Some(0), *, num_split=None), text_signature = "(shape, sizes, axis=0, *, num_split=None)")]
pub fn split_shapes<'py>(
    shape: &Bound<'py, PyAny>,
    sizes: &Bound<PyAny>,
    #[pyo3(from_py_with = optional_integer)] axis: Option<i64>,
    #[pyo3(from_py_with = optional_integer)] num_split: Option<i64>,
) -> Result<Vec<Written<'py>>> {
    let sizes = optional(sizes, integers)?;
    let num_split = match (num_split, &sizes) {
        (Some(num_split), _) => count("num_split", num_split)?,
        (None, Some(sizes)) => sizes.len(),
        (None, None) => return Err(Raised::kind("unknown sizes need num_split")),
    };
    let pieces = split_v_shape(&read(shape)?, sizes.as_deref(), axis, num_split, &Limits::DEFAULT)?;
    pieces.iter().map(|piece| write(shape.py(), piece)).collect()
}

/// The shape of `to_dense`, from those of the flat values and the default, and the one requested.
#[pyfunction]
#[pyo3(
    signature = (values, ragged_rank=1, *, shape=Shape::UNKNOWN, default=Shape::UNKNOWN),
    text_signature = "(values, ragged_rank=1, *, shape=None, default=None)"
)]
pub fn dense_shape<'py>(
    values: &Bound<'py, PyAny>,
    #[pyo3(from_py_with = integer)] ragged_rank: i64,
    #[pyo3(from_py_with = read)] shape: Shape,
    #[pyo3(from_py_with = read)] default: Shape,
) -> Result<Written<'py>> {
    let (levels, limit) = (count("ragged_rank", ragged_rank)?, Limits::DEFAULT.rank);
    if levels >= limit {
        return Err(Error::RankLimit { rank: levels + 1, limit }.into());
    }
    let types = vec![PartitionType::RowSplits; levels];
    write(values.py(), &ragged_to_dense_shape(&read(values)?, &default, &shape, &types)?)
}
