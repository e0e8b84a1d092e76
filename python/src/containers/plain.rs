//! Any container as one rectangular array.

use jagcheck_optimized::Error;
use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::{PyFrozenSet, PyList, PySet, PyTuple};

use super::{Data, Nulls, is_python_number};
use crate::array::{Array, MAX_RANK};
use crate::error::{Raised, Result};

/// Refuses nulls, unless the array holds objects and so can have `None` for them.
pub fn plain_array<'py>(name: &str, given: &Bound<'py, PyAny>) -> Result<Array<'py>> {
    let (array, nulls) = array_with_nulls(name, given)?;
    match nulls.first() {
        None => Ok(array),
        Some(_) if array.dtype().has_object() => {
            Array::read(&nulls.filled_with_none(array.object()?)?)
        }
        Some(_) => Err(refusal(name)),
    }
}

pub fn array_with_nulls<'py>(name: &str, given: &Bound<'py, PyAny>) -> Result<(Array<'py>, Nulls)> {
    match Data::of(given)? {
        Data::Array(array, nulls) => Ok((Array::read(&array)?, nulls)),
        other => Ok((Array::read(&for_numpy(name, given, other, 0)?)?, Nulls::none())),
    }
}

/// `data`, which was read from `given`, in a form that `numpy.asarray` converts without loss.
fn for_numpy<'py>(
    name: &str,
    given: &Bound<'py, PyAny>,
    data: Data<'py>,
    depth: usize,
) -> Result<Bound<'py, PyAny>> {
    match data {
        Data::Null if given.is_none() => Ok(given.clone()),
        Data::Item(item) => Ok(item),
        Data::Array(array, nulls) if nulls.first().is_none() => Ok(array.into_any()),
        Data::Null | Data::Array(..) => Err(refusal(name)),
        Data::Sequence(_) if depth >= MAX_RANK => {
            Err(Error::RankLimit { rank: depth + 1, limit: MAX_RANK }.into())
        }
        // The others are ranges and buffers, which NumPy reads in their own dtype.
        Data::Sequence(it) if !it.is_instance_of::<PyList>() && !it.is_instance_of::<PyTuple>() => {
            Ok(it)
        }
        Data::Sequence(sequence) => {
            let child = |child: PyResult<Bound<'py, PyAny>>| match child? {
                number if is_python_number(&number) => Ok(number),
                // To NumPy, a set is one object.
                set if set.is_instance_of::<PySet>() || set.is_instance_of::<PyFrozenSet>() => {
                    Ok(set)
                }
                child => for_numpy(name, &child, Data::of(&child)?, depth + 1),
            };
            let children = sequence.try_iter()?.map(child).collect::<Result<Vec<_>>>()?;
            Ok(PyList::new(given.py(), children)?.into_any())
        }
    }
}

fn refusal(name: &str) -> Raised {
    Raised::kind(format!("{name} must be flat, with no nulls and no mask"))
}
