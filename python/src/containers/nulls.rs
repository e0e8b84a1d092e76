//! Which elements of an array are null.

use std::ops::Range;

use numpy::PyArray1;
use pyo3::prelude::*;

use crate::array::NdArray;

/// A byte for each element in row-major order, which is 0 unless it is null. Empty if no element is.
pub struct Nulls(Box<[u8]>);

impl Nulls {
    pub fn none() -> Self {
        Self(Box::default())
    }

    /// From a NumPy array of booleans.
    pub fn of(mask: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(mask.call_method0("tobytes")?.extract::<&[u8]>()?.into()))
    }

    pub fn first(&self) -> Option<usize> {
        self.0.iter().position(|&it| it != 0)
    }

    /// A copy of an array of objects, with `None` for its nulls.
    pub fn filled_with_none<'py>(&self, objects: &NdArray<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (py, copy) = (objects.py(), objects.call_method1("copy", ("C",))?);
        let mask = PyArray1::from_iter(py, self.0.iter().map(|&it| it != 0));
        copy.call_method1("reshape", (-1,))?.set_item(mask, py.None())?;
        Ok(copy)
    }

    /// The runs of these elements that are not null.
    pub fn present(
        &self,
        Range { mut start, end }: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let known = &self.0[..end.min(self.0.len())];
        std::iter::from_fn(move || {
            let rest = known.get(start..).unwrap_or_default();
            let skipped = rest.iter().take_while(|&&it| it != 0).count();
            let length = rest[skipped..].iter().position(|&it| it != 0);
            let first = start + skipped;
            start = length.map_or(end, |length| first + length);
            (first < start).then_some(first..start)
        })
    }
}
