//! A descriptor of Python's as a file of ours, which can be written without the GIL.

#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::{FromRawFd, RawFd};

use pyo3::prelude::*;

pub fn duplicate(py: Python, descriptor: RawFd) -> PyResult<File> {
    let own: RawFd = py.import("os")?.call_method1("dup", (descriptor,))?.extract()?;
    // SAFETY: `dup` has just opened it, and nothing else has its number.
    Ok(unsafe { File::from_raw_fd(own) })
}
