//! Having NumPy take the data of its new arrays from us (NEP 49). Each array keeps its handler.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut, with_exposed_provenance_mut};

use pyo3::ffi::{PyCapsule_GetPointer, PyCapsule_New, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::numpy;

/// The place of `PyDataMem_SetHandler` in NumPy's table of functions, since 1.22.
const SET_HANDLER: usize = 304;
const CAPSULE_NAME: &CStr = c"mem_handler";

/// A source of blocks, which are known by their addresses. NumPy calls it with the GIL.
///
/// # Safety
/// A block must be as large as was asked, aligned for any dtype, and nothing else's until it is freed.
pub unsafe trait Allocator {
    fn allocate(bytes: usize, is_zeroed: bool) -> Option<usize>;

    /// The size that a block was asked for, or more.
    fn size_of(address: usize) -> Option<usize>;

    fn free(address: usize);
}

/// `PyDataMem_Handler`, version 1.
#[repr(C)]
struct Handler {
    name: [u8; 127],
    version: u8,
    context: usize,
    malloc: extern "C" fn(*mut c_void, usize) -> *mut c_void,
    calloc: extern "C" fn(*mut c_void, usize, usize) -> *mut c_void,
    realloc: extern "C" fn(*mut c_void, *mut c_void, usize) -> *mut c_void,
    free: extern "C" fn(*mut c_void, *mut c_void, usize),
}

/// Until this is dropped, new arrays get their data from an [`Allocator`].
pub struct Installed<'py> {
    previous: Bound<'py, PyAny>,
}

impl<'py> Installed<'py> {
    pub fn new<A: Allocator>(py: Python<'py>) -> PyResult<Self> {
        let handler: &'static Handler = &const {
            let (mut name, ours) = ([0; _], b"jagcheck");
            name.split_at_mut(ours.len()).0.copy_from_slice(ours);
            Handler {
                name,
                version: 1,
                context: 0,
                malloc: malloc::<A>,
                calloc: calloc::<A>,
                realloc: realloc::<A>,
                free: free::<A>,
            }
        };
        // SAFETY: the handler and the name are static, and NumPy only reads them.
        let ours = unsafe {
            let handler = std::ptr::from_ref(handler).cast_mut().cast();
            Bound::from_owned_ptr_or_err(py, PyCapsule_New(handler, CAPSULE_NAME.as_ptr(), None))?
        };
        Ok(Self { previous: set_handler(&ours)? })
    }

    /// Whether the handler before was NumPy's own, and not one that the program chose.
    pub fn replaces_the_default(&self) -> bool {
        // SAFETY: NumPy installs only capsules of this name, and each holds a handler.
        let previous = unsafe {
            PyCapsule_GetPointer(self.previous.as_ptr(), CAPSULE_NAME.as_ptr())
                .cast::<Handler>()
                .as_ref()
        };
        previous.is_some_and(|it| it.name.starts_with(b"default_allocator\0"))
    }
}

impl Drop for Installed<'_> {
    fn drop(&mut self) {
        if let Err(error) = set_handler(&self.previous) {
            error.write_unraisable(self.previous.py(), None);
        }
    }
}

/// Gives the one that it replaces.
fn set_handler<'py>(handler: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    type SetHandler = unsafe extern "C" fn(*mut PyObject) -> *mut PyObject;
    static SET: PyOnceLock<SetHandler> = PyOnceLock::new();
    let py = handler.py();
    let set = SET.get_or_try_init(py, || {
        let capsule = numpy(py)?.getattr("array")?.getattr("__self__")?.getattr("_ARRAY_API")?;
        // SAFETY: this checks that it is a capsule with no name.
        let table = unsafe { PyCapsule_GetPointer(capsule.as_ptr(), null()) };
        if table.is_null() {
            return Err(PyErr::fetch(py));
        }
        // SAFETY: every NumPy that the package allows has that function there.
        Ok(unsafe { *table.cast::<SetHandler>().add(SET_HANDLER) })
    })?;
    // SAFETY: it takes a handler's capsule, and gives a new reference.
    unsafe { Bound::from_owned_ptr_or_err(py, set(handler.as_ptr())) }
}

fn pointer(address: Option<usize>) -> *mut c_void {
    address.map_or(null_mut(), with_exposed_provenance_mut)
}

extern "C" fn malloc<A: Allocator>(_: *mut c_void, bytes: usize) -> *mut c_void {
    pointer(A::allocate(bytes, false))
}

extern "C" fn calloc<A: Allocator>(_: *mut c_void, count: usize, each: usize) -> *mut c_void {
    pointer(count.checked_mul(each).and_then(|bytes| A::allocate(bytes, true)))
}

extern "C" fn realloc<A: Allocator>(_: *mut c_void, old: *mut c_void, bytes: usize) -> *mut c_void {
    let new = pointer(A::allocate(bytes, false));
    if !new.is_null()
        && let Some(old_bytes) = A::size_of(old.addr())
    {
        // SAFETY: both blocks are live and apart, and neither is shorter than this.
        unsafe { new.cast::<u8>().copy_from_nonoverlapping(old.cast(), old_bytes.min(bytes)) };
        A::free(old.addr());
    }
    new
}

extern "C" fn free<A: Allocator>(_: *mut c_void, data: *mut c_void, _: usize) {
    A::free(data.addr());
}
