//! A memory handler for NumPy (NEP 49) that takes each array's data from a [`Lender`].
//!
//! Replacing `np.empty` would miss `from numpy import empty`, and break whatever numba compiles.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::{Arc, Mutex};

use jagcheck::embed::{Buffer, Fence, Lender, lock};
use pyo3::ffi::{PyCapsule_GetPointer, PyCapsule_New, PyObject};
use pyo3::prelude::*;

use crate::array::numpy;

/// The place of `PyDataMem_SetHandler` in NumPy's table of functions, since 1.22.
const SET_HANDLER: usize = 304;
const NAME: &str = "an array that it allocated";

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

static HANDLER: Handler =
    Handler { name: [0; 127], version: 1, context: 0, malloc, calloc, realloc, free };

/// By address. An array can outlive the call that made it.
static LIVE: Mutex<BTreeMap<usize, Buffer>> = Mutex::new(BTreeMap::new());

thread_local! {
    static LENDER: RefCell<Option<Arc<Mutex<Lender>>>> = const { RefCell::new(None) };
}

pub fn lend_during<'py>(
    function: &Bound<'py, PyAny>,
    lender: Arc<Mutex<Lender>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = function.py();
    // SAFETY: the handler and the name are static, and NumPy only reads them.
    let ours = unsafe {
        let handler = (&raw const HANDLER).cast_mut().cast();
        Bound::from_owned_ptr_or_err(py, PyCapsule_New(handler, c"mem_handler".as_ptr(), None))?
    };
    let previous = set_handler(&ours)?;
    let outer = LENDER.replace(Some(lender));
    let result = function.call0();
    LENDER.set(outer);
    set_handler(&previous)?;
    result
}

/// Gives the one that it replaces.
fn set_handler<'py>(handler: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    type SetHandler = unsafe extern "C" fn(*mut PyObject) -> *mut PyObject;
    let py = handler.py();
    let capsule = numpy(py)?.getattr("array")?.getattr("__self__")?.getattr("_ARRAY_API")?;
    // SAFETY: this checks that it is a capsule with no name.
    let table = unsafe { PyCapsule_GetPointer(capsule.as_ptr(), std::ptr::null()) };
    if table.is_null() {
        return Err(PyErr::fetch(py));
    }
    // SAFETY: every NumPy that the package allows has that function there. It takes a handler's
    // capsule, and gives a new reference.
    unsafe {
        let set = *table.cast::<SetHandler>().add(SET_HANDLER);
        Bound::from_owned_ptr_or_err(py, set(handler.as_ptr()))
    }
}

fn allocate(sizes: [usize; 2], is_zeroed: bool) -> *mut c_void {
    let buffer = match LENDER.try_with(|it| it.borrow().clone()).ok().flatten() {
        Some(lender) => lock(&lender).allocate(NAME, sizes, is_zeroed),
        // An array keeps its handler, and may be resized after the call.
        None => Lender::new(Fence::Canaries, 0).allocate(NAME, sizes, is_zeroed),
    };
    let Some(buffer) = buffer else { return null_mut() };
    let address = buffer.addresses().start;
    lock(&LIVE).insert(address, buffer);
    with_exposed_provenance_mut(address)
}

extern "C" fn malloc(_: *mut c_void, size: usize) -> *mut c_void {
    allocate([size, 1], false)
}

extern "C" fn calloc(_: *mut c_void, count: usize, item_bytes: usize) -> *mut c_void {
    match count.checked_mul(item_bytes) {
        Some(size) => allocate([size, 1], true),
        None => null_mut(),
    }
}

extern "C" fn realloc(context: *mut c_void, old: *mut c_void, size: usize) -> *mut c_void {
    let new = malloc(context, size);
    if !new.is_null()
        && let Some(buffer) = lock(&LIVE).remove(&old.addr())
    {
        let kept = buffer.addresses().len().min(size);
        // SAFETY: both buffers are live and apart, and neither is shorter than this.
        unsafe { new.cast::<u8>().copy_from_nonoverlapping(old.cast(), kept) };
    }
    new
}

extern "C" fn free(_: *mut c_void, data: *mut c_void, _: usize) {
    lock(&LIVE).remove(&data.addr());
}
