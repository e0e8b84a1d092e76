//! The options of a call, and the steps that are the same whatever holds the rows.

use jagcheck_optimized::arrow::NullItems;
use jagcheck_optimized::{Error, Kernels, Padding, Partitions, Shape, Sides, Tensor, TensorView};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;
use pyo3::types::PyInt;

use crate::array::{self, Array, Descr, Layout, NdArray, Out, Start, numpy};
use crate::containers::{is_text, plain_array};
use crate::error::{Raised, Result};
use crate::exact::{Encoder, is_plain_zero};
use crate::threads::Threads;

/// The result, and then the mask and the lengths if they were asked for, as NumPy arrays.
pub type Answer<'py> = Result<Vec<Bound<'py, PyAny>>>;

pub struct Request<'py> {
    pub py: Python<'py>,
    pub shape: Shape,
    pub default: Bound<'py, PyAny>,
    pub out: Option<NdArray<'py>>,
    pub dtype: Option<Descr<'py>>,
    pub ragged_rank: Option<usize>,
    pub sides: Sides,
    pub max_width: Option<usize>,
    pub width_multiple: usize,
    pub null_items: NullItems,
    pub return_mask: bool,
    pub return_lengths: bool,
    pub threads: Threads,
}

impl<'py> Request<'py> {
    /// What a call with no keywords asks for.
    pub fn plain(py: Python<'py>) -> Self {
        Self {
            py,
            shape: Shape::UNKNOWN,
            default: PyInt::new(py, 0).into_any(),
            out: None,
            dtype: None,
            ragged_rank: None,
            sides: Sides::RIGHT,
            max_width: None,
            width_multiple: 1,
            null_items: NullItems::Refuse,
            return_mask: false,
            return_lengths: false,
            threads: Threads::ONE,
        }
    }

    pub fn allows_ragged_rank(&self, own: usize) -> bool {
        self.ragged_rank.is_none_or(|asked| asked == own)
    }

    pub fn check_levels(&self, count: usize) -> Result<()> {
        let refusal = || format!("ragged_rank must be {count}, the number of levels of splits");
        if self.allows_ragged_rank(count) { Ok(()) } else { Err(Raised::value(refusal())) }
    }

    pub fn check_nulls(&self, first_row_with_null: Option<usize>) -> Result<()> {
        match (self.null_items, first_row_with_null) {
            (NullItems::Refuse, Some(row)) => Err(Error::NullItem { row }.into()),
            _ => Ok(()),
        }
    }

    /// The dtype for items that follow that of `out`, or have none of their own.
    pub fn chosen_dtype(&self, own: Option<&Descr<'py>>) -> Result<Descr<'py>> {
        let asked =
            self.dtype.clone().or_else(|| self.out.as_ref().map(|out| Layout::of(out).dtype));
        match asked.or_else(|| own.cloned()) {
            Some(dtype) => Ok(dtype),
            None if is_text(&self.default) => Ok(PyArrayDescr::object(self.py)),
            None => Ok(plain_array("default", &self.default)?.dtype().clone()),
        }
    }

    /// The default as a packed array. `empty_text` is what pads strings unless one was given.
    ///
    /// This can run the caller's code, so it must come before any offsets are checked.
    pub fn default(
        &self,
        dtype: &Descr<'py>,
        empty_text: Option<&Bound<'py, PyAny>>,
    ) -> Result<Array<'py>> {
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

    pub fn padding<'a, T>(&self, default: TensorView<'a, T>) -> Padding<'a, T> {
        Padding::from_tensor(default)
            .with_shape(self.shape.clone())
            .with_sides(self.sides)
            .with_max_width(self.max_width)
            .with_width_multiple(self.width_multiple)
    }

    /// The padding to a shape that has been worked out, and so needs no option for its width.
    pub fn settled<'a>(&self, default: TensorView<'a, u8>, shape: &[usize]) -> Padding<'a, u8> {
        Padding::from_tensor(default).with_shape(shape.into()).with_sides(self.sides)
    }

    /// Gives `work` a padding with everything but the default's elements.
    pub fn outlined<R>(
        &self,
        default: &Array,
        work: impl FnOnce(&Padding<()>) -> jagcheck_optimized::Result<R>,
    ) -> Result<R> {
        let elements = vec![(); default.element_count()];
        Ok(work(&self.padding(TensorView::new(default.shape(), &elements)?))?)
    }

    pub fn out(&self, shape: &[usize], dtype: &Descr<'py>, start: Start) -> Result<Out<'py>> {
        match &self.out {
            None => Out::new(shape, dtype, start),
            Some(out) => Out::given(out, shape, dtype),
        }
    }

    /// Does light work without the GIL.
    pub fn run<R: Send>(
        &self,
        work: impl FnOnce(Kernels) -> jagcheck_optimized::Result<R> + Send,
    ) -> Result<R> {
        Threads::ONE.run(self.py, work)
    }

    pub fn answer(
        &self,
        out: Out<'py>,
        mask: impl FnOnce(Kernels) -> jagcheck_optimized::Result<Tensor<bool>> + Send,
        lengths: impl FnOnce(Kernels) -> jagcheck_optimized::Result<Tensor<i64>> + Send,
    ) -> Answer<'py> {
        let mask = self.return_mask.then(|| self.run(mask)).transpose()?;
        let lengths = self.return_lengths.then(|| self.run(lengths)).transpose()?;
        let mut parts = vec![out.into_result()];
        parts.extend(mask.map(|mask| array::adopt(self.py, mask)).transpose()?);
        parts.extend(lengths.map(|lengths| array::adopt(self.py, lengths)).transpose()?);
        Ok(parts)
    }

    pub fn answer_for_rows(
        &self,
        out: Out<'py>,
        shape: &[usize],
        rows: &Partitions,
    ) -> Answer<'py> {
        let pad = self.sides.pad;
        self.answer(out, |it| it.mask(shape, rows, pad), |it| it.lengths(shape, rows))
    }
}
