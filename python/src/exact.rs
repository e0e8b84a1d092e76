//! Putting Python's values into a dtype without changing them.

use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyString};

use crate::array::{self, Array, Descr, Out, Start, numpy};
use crate::containers::{is_scalar, plain_array};
use crate::error::{Raised, Result};
use crate::number::{self, Conversion, Number};

/// Writes values as the bytes of one dtype. `what` says whose a value is, if it has to be refused.
pub struct Encoder<'py> {
    descr: Descr<'py>,
    write_number: Option<number::Write>,
}

impl<'py> Encoder<'py> {
    pub fn new(descr: &Descr<'py>) -> Self {
        Self { descr: descr.clone(), write_number: array::dtype_of(descr).map(number::writer) }
    }

    /// How arrays of dtype `from` are copied, unless that takes Python to go item by item.
    pub fn conversion(&self, from: &Descr<'py>) -> Option<Conversion> {
        match from.is_equiv_to(&self.descr) {
            true => (!from.has_object()).then(|| Conversion::none(from.itemsize())),
            false => {
                Some(Conversion::between(array::dtype_of(from)?, array::dtype_of(&self.descr)?))
            }
        }
    }

    #[inline]
    pub fn write(
        &self,
        value: &Bound<PyAny>,
        out: &mut [u8],
        what: impl Fn() -> String,
    ) -> Result<()> {
        let Some(write) = self.write_number else {
            return self.write_through_numpy(value, out, what);
        };
        match number_in(value) {
            Some(number) if write(number, out) => Ok(()),
            Some(_) => Err(Raised::value(self.refusal(format!("{value:?}"), what))),
            None => Err(Raised::kind(self.refusal(format!("{value:?}"), what))),
        }
    }

    /// A scalar, nested lists or an array, as a packed array.
    pub fn array(
        &self,
        given: &Bound<'py, PyAny>,
        what: impl Fn() -> String,
    ) -> Result<Array<'py>> {
        if given.is_exact_instance_of::<PyInt>() || given.is_exact_instance_of::<PyFloat>() {
            let mut out = Out::new(&[], &self.descr, Start::Zeros)?;
            self.write(given, out.bytes()?, what)?;
            return Ok(out.into_array());
        }
        let mut given = given.clone();
        // Taking the bits keeps a NaN's payload.
        if given.hasattr("dtype")? {
            let array = plain_array(&what(), &given)?.packed()?;
            if array.dtype().is_equiv_to(&self.descr) {
                return Ok(array);
            } else if let Some(conversion) = self.conversion(array.dtype()) {
                let mut out = Out::new(array.shape(), &self.descr, Start::Zeros)?;
                let written = conversion.write(array.bytes()?, out.bytes()?, 0);
                written.map_err(|number| self.misfit(number, what))?;
                return Ok(out.into_array());
            }
            if !is_scalar(&given)? {
                given = array.object()?.clone().into_any();
            }
        }
        let items = Array::read(&numpy(given.py())?.call_method1("array", (given, "object"))?)?;
        let mut out = Out::new(items.shape(), &self.descr, Start::Zeros)?;
        let places = out.bytes()?.chunks_exact_mut(self.descr.itemsize().max(1));
        for (item, place) in items.object()?.getattr("flat")?.try_iter()?.zip(places) {
            self.write(&item?, place, &what)?;
        }
        Ok(out.into_array())
    }

    pub fn misfit(&self, number: Number, what: impl Fn() -> String) -> Raised {
        Raised::value(self.refusal(number.to_string(), what))
    }

    /// For text of a fixed width, times, records, 8-bit floats and the other byte order.
    fn write_through_numpy(
        &self,
        value: &Bound<PyAny>,
        out: &mut [u8],
        what: impl Fn() -> String,
    ) -> Result<()> {
        if is_plain_zero(value) {
            out.fill(0);
            return Ok(());
        }
        array::require_real(&self.descr)?;
        let is_same = |held: &Bound<PyAny>| {
            held.eq(value).unwrap_or(false) || held.ne(held).unwrap_or(false) && !value.is_none()
        };
        let refuse = || Raised::value(self.refusal(format!("{value:?}"), &what));
        let held = numpy(value.py())?.call_method1("array", (value, &self.descr));
        let held = Array::read(&held.map_err(|_| refuse())?)?;
        if held.bytes()?.len() != out.len() || !is_same(held.object()?) {
            return Err(refuse());
        }
        out.copy_from_slice(held.bytes()?);
        Ok(())
    }

    fn refusal(&self, value: String, what: impl Fn() -> String) -> String {
        format!("{} is {value:.60}, which {} cannot hold", what(), array::name_of(&self.descr))
    }
}

/// The `default` of a call that gives none. It stands for the zero of any dtype.
pub fn is_plain_zero(value: &Bound<PyAny>) -> bool {
    value.is_exact_instance_of::<PyInt>() && value.extract::<u8>().is_ok_and(|it| it == 0)
}

pub fn number_in(value: &Bound<PyAny>) -> Option<Number> {
    if value.is_instance_of::<PyInt>() {
        let wide = || value.extract().unwrap_or(i128::MAX);
        Some(Number::Whole(value.extract::<i64>().map_or_else(|_| wide(), i128::from)))
    } else if let Ok(float) = value.cast::<PyFloat>() {
        Some(Number::real(float.value()))
    } else if let Ok(complex) = value.cast::<PyComplex>() {
        Some(Number::Float { real: complex.real(), imaginary: complex.imag() })
    } else if value.is_instance_of::<PyString>() {
        None
    } else {
        // The scalars of NumPy and PyTorch.
        number_in(
            &value.call_method0("item").ok().filter(|it| !it.get_type().is(value.get_type()))?,
        )
    }
}
