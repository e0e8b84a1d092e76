//! The inverse of padding, split and add.

use jagcheck_optimized::ragged_to_dense::dense_shape;
use jagcheck_optimized::{
    DType, Element, Error, Kernels, Padding, RaggedView, TensorView, with_element,
};
use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;

use crate::arguments::{self, Splits, integer, integers};
use crate::array::{self, Array, Out, Start, numpy};
use crate::containers::{Nulls, plain_array};
use crate::cuda::Call;
use crate::error::{Raised, Result};
use crate::framework::Framework;
use crate::result_shapes;
use crate::threads::Threads;
use crate::to_dense::empty_text;

/// An array whose elements a kernel can move, with their bytes as one more axis.
struct Movable<'py> {
    array: Array<'py>,
    byte_shape: Vec<usize>,
    /// If the elements are objects: zero and then those, and `array` has their positions here.
    objects: Option<Bound<'py, PyAny>>,
}

impl<'py> Movable<'py> {
    fn new(name: &str, given: &Bound<'py, PyAny>) -> Result<Self> {
        let (mut array, mut objects) = (plain_array(name, given)?.packed()?, None);
        if array.dtype().has_object() {
            let numpy = numpy(given.py())?;
            let zero = empty_text(&array, &Nulls::none())?
                .map_or_else(|| 0_u8.into_pyobject(given.py()).map(Bound::into_any), Ok);
            objects = Some(numpy.call_method1(
                "insert",
                (array.object()?.call_method0("ravel")?, 0, zero.map_err(PyErr::from)?),
            )?);
            let positions = numpy.call_method1("arange", (1, array.element_count() + 1))?;
            array = Array::read(&positions.call_method1("reshape", (array.shape(),))?)?;
        }
        Ok(Self {
            byte_shape: [array.shape(), &[array.dtype().itemsize()]].concat(),
            array,
            objects,
        })
    }

    fn bytes(&self) -> Result<TensorView<'_, u8>> {
        Ok(TensorView::new(&self.byte_shape, self.array.bytes()?)?)
    }

    fn restore(&self, moved: Out<'py>) -> PyResult<Bound<'py, PyAny>> {
        match &self.objects {
            Some(objects) => objects.get_item(moved.into_result()),
            None => Ok(moved.into_result()),
        }
    }
}

/// The flat values that `splits` place in `dense`: the inverse of `to_dense` with the same sides.
///
/// The splits must have as many rows as `dense`, and none that is too long for it. If rows were cut,
/// give `cut_side`, and the values that they lost are zero.
#[pyfunction]
#[pyo3(
    signature = (dense, splits, *, pad_side="right", cut_side=None, framework=Framework::NumPy, threads=1),
    text_signature = "(dense, splits, *, pad_side='right', cut_side=None, framework='numpy', threads=1)"
)]
pub fn from_dense<'py>(
    dense: &Bound<'py, PyAny>,
    splits: &Bound<'py, PyAny>,
    pad_side: &str,
    cut_side: Option<&str>,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Result<Bound<'py, PyAny>> {
    let (py, sides) = (dense.py(), arguments::sides(pad_side, cut_side.unwrap_or("right"))?);
    if let Some(call) = Call::begin(dense)? {
        return call.unpad(dense, splits, sides, cut_side.is_some());
    }
    let (dense, splits) = (Movable::new("dense", dense)?, Splits::read(splits)?);
    let partitions = splits.partitions()?;
    let last_split = partitions.last().and_then(|level| level.indices.iter().next_back());
    let rows =
        py.detach(|| Kernels::new().validate(&partitions, last_split.unwrap_or(0) as usize))?;
    let shape = result_shapes::flat(dense.array.shape(), rows.ragged_rank(), rows.value_count())?;
    if cut_side.is_none() {
        let needed = dense_shape(&[rows.value_count()], &rows, &Padding::new(()))?;
        result_shapes::check_uncut(dense.array.shape(), &needed)?;
    }
    let mut out = Out::new(&shape, dense.array.dtype(), Start::Anything)?;
    let (from, to) = (dense.bytes()?, out.bytes()?);
    Threads::new(threads)?.run(py, |it| it.dense_to_ragged_into(from, &rows, sides, to))?;
    Ok(framework.export(dense.restore(out)?)?)
}

/// Cuts `value` along `axis` into new arrays of `sizes`. One size may be -1, meaning the rest.
#[pyfunction]
#[pyo3(
    signature = (value, sizes, axis=0, *, framework=Framework::NumPy, threads=1),
    text_signature = "(value, sizes, axis=0, *, framework='numpy', threads=1)"
)]
pub fn split<'py>(
    value: &Bound<'py, PyAny>,
    #[pyo3(from_py_with = integers)] sizes: Vec<i64>,
    #[pyo3(from_py_with = integer)] axis: i64,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Result<Vec<Bound<'py, PyAny>>> {
    if let Some(call) = Call::begin(value)? {
        return call.split(value, &sizes, axis);
    }
    let (py, value) = (value.py(), Movable::new("value", value)?);
    let pieces = result_shapes::pieces(value.array.shape(), &sizes, axis)?;
    let outs = pieces.iter().map(|it| Out::unlimited(it, value.array.dtype(), Start::Anything));
    let mut outs = outs.collect::<Result<Vec<_>>>()?;
    let (from, mut to) =
        (value.bytes()?, outs.iter_mut().map(Out::bytes).collect::<Result<Vec<_>>>()?);
    let axis = axis.rem_euclid(value.array.shape().len() as i64);
    Threads::new(threads)?.run(py, |it| it.split_v_into(from, &sizes, axis, &mut to))?;
    Ok(outs
        .into_iter()
        .map(|out| framework.export(value.restore(out)?))
        .collect::<PyResult<_>>()?)
}

/// Adds `(values, splits)` pairs whose splits are equal, and returns such a pair.
///
/// Integers wrap. Inputs are summed in rounds, five as `((a+b)+e)+(c+d)`.
#[pyfunction]
#[pyo3(
    signature = (inputs, *, framework=Framework::NumPy, threads=1),
    text_signature = "(inputs, *, framework='numpy', threads=1)"
)]
pub fn add<'py>(
    inputs: Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)>,
    #[pyo3(from_py_with = Framework::named)] framework: Framework,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Result<(Bound<'py, PyAny>, Vec<Bound<'py, PyAny>>)> {
    if let Some(call) = Call::begin(&inputs.first().ok_or(Error::NoInputs)?.0)? {
        return call.add(&inputs);
    }
    let read = |(values, splits): &(_, _)| {
        Ok((plain_array("values", values)?.packed()?, Splits::read(splits)?))
    };
    let inputs = inputs.iter().map(read).collect::<Result<Vec<_>>>()?;
    let descr = inputs[0].0.dtype();
    for (position, (values, _)) in inputs.iter().enumerate() {
        array::expect_dtype(format_args!("input {position}"), values.dtype(), descr)?;
    }
    let dtype = array::dtype_of(descr).filter(|&dtype| dtype != DType::Bool);
    let dtype = dtype.ok_or_else(|| Raised::kind(format!("add does not support dtype {descr}")))?;
    let mut out = Out::unlimited(inputs[0].0.shape(), descr, Start::Anything)?;
    with_element!(dtype, T => add_as::<T>(&inputs, &mut out, Threads::new(threads)?))?;
    // A view of another library's memory is read-only, which a tensor cannot be.
    let level = |level: &Array<'py>| match level.is_writable() {
        true => Ok(framework.export(level.object()?.clone().into_any())?),
        false => Ok(framework.export(level.object()?.call_method0("copy")?)?),
    };
    let splits = inputs[0].1.0.iter().map(level);
    Ok((framework.export(out.into_result())?, splits.collect::<Result<_>>()?))
}

fn add_as<T: Element>(inputs: &[(Array, Splits)], out: &mut Out, threads: Threads) -> Result<()> {
    let indices = inputs.iter().map(|(_, splits)| splits.indices()).collect::<Result<Vec<_>>>()?;
    let views = inputs.iter().zip(&indices).map(|((values, _), splits)| {
        Ok(RaggedView { values: TensorView::new(values.shape(), values.elements::<T>()?)?, splits })
    });
    let (views, py) = (views.collect::<Result<Vec<_>>>()?, out.array().py());
    let out = out.elements()?;
    threads.run(py, |kernels| kernels.add_into(&views, out))
}
