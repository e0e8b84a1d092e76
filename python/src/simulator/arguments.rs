//! The arguments of a launch, as `jagcheck._triton` gives them.

#![allow(unsafe_code)]

use jagcheck_simulator::{Argument, Descriptor, Pointer, Storage};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyTuple};

/// Its address and its bytes.
#[derive(FromPyObject)]
pub struct RawStorage(usize, usize);

/// A storage, the offset into it in bytes, and how many elements the tensor has.
type RawPointer = (RawStorage, usize, u64);

pub enum RawArgument {
    Integer(i64),
    Float(f64),
    Pointer(RawPointer),
    /// Its base, its shape and its strides, and whether it pads with NaN and rounds to TF32.
    Descriptor((RawPointer, Vec<i64>, Vec<i64>, bool, bool)),
}

impl FromPyObject<'_, '_> for RawArgument {
    type Error = PyErr;

    // The derived form would make an exception for each variant that it tries.
    fn extract(argument: Borrowed<PyAny>) -> PyResult<Self> {
        if argument.is_instance_of::<PyInt>() {
            // One above 2^63 is unsigned.
            Ok(Self::Integer(argument.extract::<i128>()? as i64))
        } else if argument.is_instance_of::<PyFloat>() {
            argument.extract().map(Self::Float)
        } else if let Ok(fields) = argument.cast::<PyTuple>() {
            match fields.len() {
                3 => argument.extract().map(Self::Pointer),
                _ => argument.extract().map(Self::Descriptor),
            }
        } else {
            Err(PyTypeError::new_err(format!(
                "a kernel cannot take a {}",
                argument.get_type().name()?
            )))
        }
    }
}

impl RawArgument {
    pub fn borrow<'a>(self) -> Argument<'a> {
        let pointer = |(storage, offset, elements): RawPointer| Pointer {
            storage: storage.borrow(),
            offset,
            elements,
        };
        match self {
            Self::Integer(number) => Argument::Integer(number),
            Self::Float(number) => Argument::Float(number),
            Self::Pointer(raw) => Argument::Pointer(pointer(raw)),
            Self::Descriptor((base, shape, strides, pads_with_nan, rounds_to_tf32)) => {
                Argument::Descriptor(Descriptor {
                    base: pointer(base),
                    shape,
                    strides,
                    pads_with_nan,
                    rounds_to_tf32,
                })
            }
        }
    }
}

impl RawStorage {
    pub fn borrow<'a>(self) -> Storage<'a> {
        let Self(address, bytes) = self;
        if address == 0 {
            return &[];
        }
        // SAFETY: The back end takes both numbers from a storage on the CPU, which it holds until the
        // launch returns. That keeps the GIL, and cells allow two storages to overlap.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), bytes) }
    }
}
