//! A result that starts as all default, and that runs of items are then written into.

use std::ops::Range;

use jagcheck_optimized::arrow::NullItems;
use jagcheck_optimized::{DType, Error};
use numpy::{PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyFloat, PyInt};

use crate::array::{self, Array, Descr, NdArray, Out, slice};
use crate::containers::{Data, Nulls, plain_lists};
use crate::error::{Raised, Result};
use crate::exact::Encoder;
use crate::number::{Conversion, Number};

/// Where a run goes: its first element in the result, and the outermost row to name in an error.
#[derive(Clone, Copy)]
pub struct Place {
    pub element: usize,
    pub row: usize,
}

impl Place {
    /// In a padded result of this shape.
    pub fn padded(element: usize, shape: &[usize]) -> Self {
        Self { element, row: element / shape[1..].iter().product::<usize>() }
    }

    pub fn after(self, elements: usize) -> Self {
        Self { element: self.element + elements, ..self }
    }

    fn what(self) -> String {
        format!("an item of row {}", self.row)
    }

    fn changed(self) -> Raised {
        Raised::value(format!("row {} changed during the call", self.row))
    }
}

pub struct Canvas<'py> {
    pub out: Out<'py>,
    /// A flat view of `out`, if it holds objects.
    objects: Option<Bound<'py, PyAny>>,
    item_bytes: usize,
    number_dtype: Option<DType>,
    null_items: NullItems,
    encoder: Encoder<'py>,
    /// For the dtype of the latest array.
    conversion: Option<(Descr<'py>, Option<Conversion>)>,
    /// Reading an item can run the caller's code, so a run is encoded here before `out` is borrowed.
    encoded: Vec<u8>,
}

impl<'py> Canvas<'py> {
    pub fn new(out: Out<'py>, default: &Array<'py>, null_items: NullItems) -> Result<Self> {
        let (dtype, array) = (out.array().dtype(), out.array().object()?);
        if dtype.has_object()
            || !out.began_as_zeros()
            || default.bytes()?.iter().any(|&byte| byte != 0)
        {
            array.set_item(PyEllipsis::get(array.py()), default.object()?)?;
        }
        let objects =
            dtype.has_object().then(|| array.call_method1("reshape", (-1,))).transpose()?;
        let (item_bytes, encoder) = (dtype.itemsize(), Encoder::new(dtype));
        let number_dtype = array::dtype_of(dtype);
        Ok(Self {
            objects,
            number_dtype,
            null_items,
            item_bytes,
            encoder,
            conversion: None,
            encoded: Vec::new(),
            out,
        })
    }

    /// How arrays of this dtype are copied, unless that takes Python.
    pub fn conversion(&mut self, from: &Descr<'py>) -> Option<Conversion> {
        match &self.conversion {
            Some((latest, conversion)) if latest.is(from) => *conversion,
            _ => self.conversion.insert((from.clone(), self.encoder.conversion(from))).1,
        }
    }

    pub fn misfit(&self, number: Number, place: Place) -> Raised {
        self.encoder.misfit(number, || place.what())
    }

    /// Writes these elements of an array, which must still have `shape`, and leaves out its nulls.
    pub fn write_array(
        &mut self,
        (array, shape, nulls): (&NdArray<'py>, &[usize], &Nulls),
        elements: Range<usize>,
        first: Place,
    ) -> Result<()> {
        let dtype = array.dtype();
        let conversion = self.conversion(&dtype);
        for run in nulls.present(elements.clone()) {
            let place = first.after(run.start - elements.start);
            if let Some(conversion) = conversion {
                let out = self.out.bytes()?;
                let copied = array::peek(array, shape, &dtype, |it| {
                    it.copy(run, conversion, out, place.element)
                })?;
                copied
                    .ok_or_else(|| place.changed())?
                    .map_err(|number| self.misfit(number, place))?;
                continue;
            }
            array::require_real(&dtype)?;
            let (py, array) = (array.py(), Array::read(array)?);
            if array.shape() != shape {
                return Err(place.changed());
            }
            let items = array.object()?.getattr("flat")?.get_item(slice(py, run.clone()))?;
            match &self.objects {
                Some(objects) => {
                    self.out.array().check()?;
                    objects.set_item(slice(py, place.element..place.element + run.len()), items)?;
                }
                None => self.write_items(&items, 0..run.len(), place, false)?,
            }
        }
        Ok(())
    }

    /// Writes these items of a sequence, and leaves out its nulls. Among strings, NaN is one.
    pub fn write_items(
        &mut self,
        sequence: &Bound<'py, PyAny>,
        run: Range<usize>,
        place: Place,
        is_text: bool,
    ) -> Result<()> {
        if let Some(to) = self.number_dtype
            && let Some(from) = plain_lists::numbers(sequence, run.clone(), &mut self.encoded)
        {
            let written = Conversion::between(from, to).write(
                &self.encoded,
                self.out.bytes()?,
                place.element,
            );
            return written.map(drop).map_err(|number| self.misfit(number, place));
        }
        let (count, item_bytes) = (run.len(), self.item_bytes);
        let bytes = place.element * item_bytes..(place.element + count) * item_bytes;
        let mut items = sequence.get_item(slice(sequence.py(), run))?.try_iter()?;
        if self.objects.is_none() {
            self.out.bytes()?[bytes.clone()].clone_into(&mut self.encoded);
        }
        for at in 0..count {
            let item = match items.next().ok_or_else(|| place.changed())?? {
                whole if whole.is_exact_instance_of::<PyInt>() => whole,
                float if float.is_instance_of::<PyFloat>() && is_text => continue,
                float if float.is_exact_instance_of::<PyFloat>() => float,
                other => match Data::of(&other)? {
                    Data::Null if self.null_items == NullItems::Default => continue,
                    Data::Null => return Err(Error::NullItem { row: place.row }.into()),
                    Data::Item(item) => item,
                    Data::Array(array, _) if array.ndim() == 0 => {
                        self.write_scalar_array(&array, at, place)?;
                        continue;
                    }
                    _ => return Err(place.changed()),
                },
            };
            self.write_item(&item, at, place)?;
        }
        if self.objects.is_none() {
            self.out.bytes()?[bytes].copy_from_slice(&self.encoded);
        }
        Ok(())
    }

    /// # Panics
    /// If the result does not hold objects.
    pub fn write_object(&self, object: &Bound<'py, PyAny>, element: usize) -> Result<()> {
        self.out.array().check()?;
        Ok(self.objects.as_ref().expect("it holds objects").set_item(element, object)?)
    }

    /// Writes item `at` of the run.
    #[inline]
    fn write_item(&mut self, item: &Bound<'py, PyAny>, at: usize, run: Place) -> Result<()> {
        match &self.objects {
            Some(_) => self.write_object(item, run.element + at),
            None => self.encoder.write(
                item,
                &mut self.encoded[at * self.item_bytes..][..self.item_bytes],
                || run.what(),
            ),
        }
    }

    fn write_scalar_array(&mut self, array: &NdArray<'py>, at: usize, run: Place) -> Result<()> {
        if self.objects.is_some() {
            return self.write_item(&array.get_item(())?, at, run);
        }
        let item = self.encoder.array(array, || run.what())?;
        self.encoded[at * self.item_bytes..][..self.item_bytes].copy_from_slice(item.bytes()?);
        Ok(())
    }
}
