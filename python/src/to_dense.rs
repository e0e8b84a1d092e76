//! `to_dense`: its options, and what its three kinds of input have in common.

mod from_arrow;
mod from_lists;
mod from_numpy;

use jagcheck_optimized::arrow::NullItems;
use jagcheck_optimized::{Error, Kernels, Padding, Partitions, Shape, Sides, Tensor, TensorView};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyInt, PyTuple};

pub use self::from_numpy::empty_text;
use crate::arguments::{self, Splits, count, integer, optional_integer};
use crate::array::{self, Array, Descr, Layout, NdArray, Out, numpy};
use crate::arrow::{self, Imported};
use crate::error::{Raised, Result};
use crate::exact::{Encoder, is_plain_zero};
use crate::lists::{Lists, is_text};
use crate::workers::Workers;

type Answer<'py> = Result<Bound<'py, PyAny>>;

/// Pads ragged rows into a NumPy array.
///
/// `values` is a NumPy array with `splits`, a list of row splits per level; or, with no `splits`,
/// an Arrow list array or nested lists. `shape` fixes sizes, with `None` for those to leave alone.
/// The sides, `max_width` and `width_multiple` are about the last ragged axis. A null item is an
/// error unless `null_items="default"`. With `return_mask` or `return_lengths` the result is a
/// tuple, in that order.
#[pyfunction]
#[pyo3(
    signature = (
        values, splits=None, *, shape=Shape::UNKNOWN, default=Given(None), out=None, dtype=None,
        pad_side="right", cut_side="right", max_width=None, width_multiple=1, null_items="error",
        return_mask=false, return_lengths=false, threads=1,
    ),
    text_signature = "(values, splits=None, *, shape=None, default=0, out=None, dtype=None, \
        pad_side='right', cut_side='right', max_width=None, width_multiple=1, null_items='error', \
        return_mask=False, return_lengths=False, threads=1)"
)]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
pub fn to_dense<'py>(
    values: &Bound<'py, PyAny>,
    splits: Option<&Bound<'py, PyAny>>,
    #[pyo3(from_py_with = arguments::shape)] shape: Shape,
    #[pyo3(from_py_with = Given::some)] default: Given<'py>,
    out: Option<NdArray<'py>>,
    dtype: Option<&Bound<'py, PyAny>>,
    pad_side: &str,
    cut_side: &str,
    #[pyo3(from_py_with = optional_integer)] max_width: Option<i64>,
    #[pyo3(from_py_with = integer)] width_multiple: i64,
    null_items: &str,
    return_mask: bool,
    return_lengths: bool,
    #[pyo3(from_py_with = integer)] threads: i64,
) -> Answer<'py> {
    let py = values.py();
    let request = Request {
        py,
        shape,
        default: default.0.unwrap_or_else(|| PyInt::new(py, 0).into_any()),
        out,
        dtype: dtype.map(|dtype| PyArrayDescr::new(py, dtype)).transpose()?,
        sides: arguments::sides(pad_side, cut_side)?,
        max_width: max_width.map(|width| count("max_width", width)).transpose()?,
        width_multiple: count("width_multiple", width_multiple)?,
        null_items: match null_items {
            "error" => NullItems::Refuse,
            "default" => NullItems::Default,
            name => Err(Error::UnknownName {
                what: "way with null items (error or default)",
                name: name.into(),
            })?,
        },
        return_mask,
        return_lengths,
        workers: Workers::new(threads)?,
    };
    if let Some(splits) = splits {
        return from_numpy::pad(
            &request,
            &arguments::plain_array("with splits, values", values)?,
            &Splits::read(splits)?,
        );
    }
    match arrow::import(values)? {
        Imported::Column(column) => from_arrow::pad(&request, &column.chunks),
        Imported::Other(lists) => {
            let out = request.out.as_ref().map(|out| Layout::of(out).extent);
            from_lists::pad(&request, &Lists::read(&lists, request.shape.rank(), out)?)
        }
    }
}

/// An argument for which `None` is a value like any other.
pub struct Given<'py>(Option<Bound<'py, PyAny>>);

impl<'py> Given<'py> {
    fn some(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(Self(Some(object.clone())))
    }
}

struct Request<'py> {
    py: Python<'py>,
    shape: Shape,
    default: Bound<'py, PyAny>,
    out: Option<NdArray<'py>>,
    dtype: Option<Descr<'py>>,
    sides: Sides,
    max_width: Option<usize>,
    width_multiple: usize,
    null_items: NullItems,
    return_mask: bool,
    return_lengths: bool,
    workers: Workers,
}

impl<'py> Request<'py> {
    /// The dtype of items that have none of their own, or that can be converted.
    fn chosen_dtype(&self, own: Option<&Descr<'py>>) -> Result<Descr<'py>> {
        let asked =
            self.dtype.clone().or_else(|| self.out.as_ref().map(|out| Layout::of(out).dtype));
        match asked.or_else(|| own.cloned()) {
            Some(dtype) => Ok(dtype),
            None if is_text(&self.default) => Ok(PyArrayDescr::object(self.py)),
            None => Ok(Array::read(&self.default)?.dtype().clone()),
        }
    }

    /// The default as a packed array. `empty_text` is what pads strings unless one was given.
    ///
    /// This can run the caller's code, so it must come before any offsets are checked.
    fn default(
        &self,
        dtype: &Descr<'py>,
        empty_text: Option<&Bound<'py, PyAny>>,
    ) -> Result<Array<'py>> {
        if let Some(asked) = self.dtype.as_ref().filter(|asked| !asked.is_equiv_to(dtype)) {
            return Err(Raised::kind(format!(
                "the values have dtype {dtype}, and only lists can be converted to {asked}"
            )));
        }
        if !dtype.has_object() {
            return Encoder::new(dtype).array(&self.default, || "default".into());
        }
        let given = empty_text.filter(|_| is_plain_zero(&self.default)).unwrap_or(&self.default);
        let default = Array::read(&numpy(self.py)?.call_method1("array", (given, "object"))?)?;
        for item in default.object()?.getattr("flat")?.try_iter()? {
            let item = item?;
            if empty_text.is_some() && !is_text(&item) && !item.is_none() {
                return Err(Raised::kind(format!(
                    "default is {item:?}, but the values are strings"
                )));
            }
        }
        Ok(default)
    }

    fn padding<'a, T>(&self, default: TensorView<'a, T>) -> Padding<'a, T> {
        Padding::from_tensor(default)
            .with_shape(self.shape.clone())
            .with_sides(self.sides)
            .with_max_width(self.max_width)
            .with_width_multiple(self.width_multiple)
    }

    /// Gives `work` a padding with everything but the default's elements.
    fn outlined<R>(
        &self,
        default: &Array,
        work: impl FnOnce(&Padding<()>) -> jagcheck_optimized::Result<R>,
    ) -> Result<R> {
        let elements = vec![(); default.element_count()];
        Ok(work(&self.padding(TensorView::new(default.shape(), &elements)?))?)
    }

    fn out(&self, shape: &[usize], dtype: &Descr<'py>) -> Result<Out<'py>> {
        match &self.out {
            None => Out::new(shape, dtype),
            Some(out) => Out::given(out, shape, dtype),
        }
    }

    /// Does light work without the GIL.
    fn run<R: Send>(
        &self,
        work: impl FnOnce(Kernels) -> jagcheck_optimized::Result<R> + Send,
    ) -> Result<R> {
        self.workers.run(self.py, 0, work)
    }

    fn answer(
        &self,
        out: Out<'py>,
        mask: impl FnOnce(Kernels) -> jagcheck_optimized::Result<Tensor<bool>> + Send,
        lengths: impl FnOnce(Kernels) -> jagcheck_optimized::Result<Tensor<i64>> + Send,
    ) -> Answer<'py> {
        if !self.return_mask && !self.return_lengths {
            return Ok(out.into_result());
        }
        let mask = self.return_mask.then(|| self.run(mask)).transpose()?;
        let lengths = self.return_lengths.then(|| self.run(lengths)).transpose()?;
        let mut parts = vec![out.into_result()];
        parts.extend(mask.map(|mask| array::adopt(self.py, mask)).transpose()?);
        parts.extend(lengths.map(|lengths| array::adopt(self.py, lengths)).transpose()?);
        Ok(PyTuple::new(self.py, parts)?.into_any())
    }

    fn answer_for_rows(&self, out: Out<'py>, shape: &[usize], rows: &Partitions) -> Answer<'py> {
        let pad = self.sides.pad;
        self.answer(out, |it| it.mask(shape, rows, pad), |it| it.lengths(shape, rows))
    }
}

/// Fills `out` with the default, and returns it with its outer and ragged axes as one.
fn prefilled_cells<'py>(out: &Out<'py>, default: &Array<'py>, ragged_rank: usize) -> Answer<'py> {
    let (cells, inner) = out.array().shape().split_at(ragged_rank + 1);
    let out = out.array().object()?;
    out.set_item(PyEllipsis::get(out.py()), default.object()?)?;
    Ok(out.call_method1("reshape", ([&[cells.iter().product()], inner].concat(),))?)
}

fn slice(py: Python<'_>, start: usize, count: usize) -> Bound<'_, pyo3::types::PySlice> {
    pyo3::types::PySlice::new(py, start as isize, (start + count) as isize, 1)
}
