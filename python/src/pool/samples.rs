//! Python's containers of tensors, as nests.

use std::cell::RefCell;
use std::sync::Arc;

use jagcheck_optimized::{DType, Error, Leaf, Limits, Nest};
use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyDict, PyList, PyString, PyTuple};

use crate::array;
use crate::error::{Raised, Result};

#[derive(Clone, Debug)]
pub struct Handle {
    tensor: Arc<Py<PyAny>>,
    pub dtype: Arc<str>,
}

/// Each query makes handles of its own, even for the same object.
impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tensor, &other.tensor)
    }
}

/// Frameworks have dtypes that the kernels do not, so `State::query` compares them by name.
impl Leaf for Handle {
    fn dtype(&self) -> DType {
        DType::String
    }
}

thread_local! {
    /// While this thread has a pool locked, the objects that the pool lets go of.
    static SPARED: RefCell<Option<Vec<Arc<Py<PyAny>>>>> = const { RefCell::new(None) };
}

/// Freeing an object can run `__del__`, which might give up the GIL or query the same pool. With
/// the pool locked, either would be a deadlock.
impl Drop for Handle {
    fn drop(&mut self) {
        let _ =
            SPARED.try_with(|it| it.borrow_mut().as_mut().map(|it| it.push(self.tensor.clone())));
    }
}

/// Frees no tensor until `work` is done.
pub fn sparing<R>(work: impl FnOnce() -> R) -> R {
    SPARED.set(Some(Vec::new()));
    let answer = work();
    drop(SPARED.take());
    answer
}

pub fn in_plain_containers(py: Python<'_>, nest: Nest<Handle>) -> PyResult<Bound<'_, PyAny>> {
    let all = |items: Vec<_>| {
        items.into_iter().map(|it| in_plain_containers(py, it)).collect::<PyResult<Vec<_>>>()
    };
    Ok(match nest {
        Nest::Leaf(handle) => handle.tensor.bind(py).clone(),
        Nest::List(items) => PyList::new(py, all(items)?)?.into_any(),
        Nest::Tuple(items) => PyTuple::new(py, all(items)?)?.into_any(),
        Nest::Dict(entries) => {
            let (keys, values): (Vec<_>, _) = entries.into_iter().unzip();
            keys.into_iter().zip(all(values)?).into_py_dict(py)?.into_any()
        }
    })
}

/// The nest has a snapshot of each tensor.
pub fn copy_of(object: &Bound<PyAny>, depth: usize) -> Result<Nest<Handle>> {
    static SNAPSHOT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let limit = Limits::DEFAULT.nest_depth;
    if depth > limit {
        return Err(Error::DepthLimit { limit }.into());
    }
    let items = || object.try_iter()?.map(|item| copy_of(&item?, depth + 1)).collect::<Result<_>>();
    if object.is_instance_of::<PyList>() {
        Ok(Nest::List(items()?))
    } else if object.is_instance_of::<PyTuple>() {
        Ok(Nest::Tuple(items()?))
    } else if let Ok(dict) = object.cast::<PyDict>() {
        let entry = |(key, value): (Bound<PyAny>, _)| match key.cast::<PyString>() {
            Ok(key) => Ok((key.to_str()?.to_owned(), copy_of(&value, depth + 1)?)),
            Err(_) => Err(Raised::kind(format!("a dict's keys must be strings, not {key:?}"))),
        };
        Ok(Nest::Dict(dict.copy()?.iter().map(entry).collect::<Result<_>>()?))
    } else {
        let dtype = dtype_of(object)?;
        let copy =
            SNAPSHOT.import(object.py(), "jagcheck._containers", "snapshot")?.call1((object,))?;
        Ok(Nest::Leaf(Handle { tensor: Arc::new(copy.unbind()), dtype }))
    }
}

/// A framework's tensor may be on a GPU, so only the name of its dtype is read.
fn dtype_of(leaf: &Bound<PyAny>) -> Result<Arc<str>> {
    let dtype = match leaf.getattr_opt("dtype")? {
        Some(dtype) => dtype,
        None if array::as_array(leaf)?.dtype().has_object() => {
            return Err(Raised::kind(format!("{} is not a tensor", leaf.get_type().name()?)));
        }
        None => array::as_array(leaf)?.dtype().into_any(),
    };
    let name = dtype.getattr_opt("name")?.unwrap_or(dtype).to_string();
    let name = name.trim_start_matches("torch.");
    if ["str", "bytes", "object", "String"].iter().any(|prefix| name.starts_with(prefix)) {
        return Ok("string".into());
    }
    Ok(name.into())
}

/// `model` has the structure of `nest`, and gives the types of the containers.
pub fn write<'py>(nest: Nest<Handle>, model: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (py, class) = (model.py(), model.get_type());
    match nest {
        Nest::Leaf(handle) => Ok(handle.tensor.bind(py).clone()),
        Nest::List(items) | Nest::Tuple(items) => {
            let items =
                items.into_iter().zip(model.try_iter()?).map(|(it, model)| write(it, &model?));
            let items = items.collect::<PyResult<Vec<_>>>()?;
            class.getattr_opt("_make")?.unwrap_or(class.into_any()).call1((items,))
        }
        Nest::Dict(entries) => {
            let dict = model.call_method0("copy")?;
            for (key, value) in entries {
                dict.set_item(&key, write(value, &model.get_item(&key)?)?)?;
            }
            Ok(dict)
        }
    }
}
