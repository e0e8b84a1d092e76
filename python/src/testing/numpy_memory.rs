//! Taking the data of NumPy's new arrays from a [`GuardedAllocator`].
//!
//! Replacing `np.empty` would miss `from numpy import empty`, and break whatever numba compiles.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use jagcheck::embed::{Buffer, Fence, GuardedAllocator, lock};
use pyo3::prelude::*;

use crate::array::handler::{Allocator, Installed};

const NAME: &str = "an array that it allocated";
/// That of `malloc`, from which NumPy's own arrays come.
const ALIGNMENT: usize = 16;

/// By address. An array can outlive the call that made it.
static LIVE: Mutex<BTreeMap<usize, Buffer>> = Mutex::new(BTreeMap::new());

thread_local! {
    static ALLOCATOR: RefCell<Option<Arc<Mutex<GuardedAllocator>>>> = const { RefCell::new(None) };
}

pub fn allocate_during<'py>(
    function: &Bound<'py, PyAny>,
    allocator: Arc<Mutex<GuardedAllocator>>,
) -> PyResult<Bound<'py, PyAny>> {
    let _installed = Installed::new::<Guarded>(function.py())?;
    let outer = ALLOCATOR.replace(Some(allocator));
    let result = function.call0();
    ALLOCATOR.set(outer);
    result
}

struct Guarded;

// SAFETY: a allocator's buffer has the size and the alignment that were asked, and `LIVE` alone holds it.
unsafe impl Allocator for Guarded {
    fn allocate(bytes: usize, is_zeroed: bool) -> Option<usize> {
        let buffer = match ALLOCATOR.try_with(|it| it.borrow().clone()).ok().flatten() {
            Some(allocator) => lock(&allocator).allocate(NAME, [bytes, 1], ALIGNMENT, is_zeroed),
            // An array keeps its handler, and may be resized after the call.
            None => GuardedAllocator::new(Fence::Canaries, 0).allocate(
                NAME,
                [bytes, 1],
                ALIGNMENT,
                is_zeroed,
            ),
        }?;
        let address = buffer.addresses().start;
        lock(&LIVE).insert(address, buffer);
        Some(address)
    }

    fn size_of(address: usize) -> Option<usize> {
        lock(&LIVE).get(&address).map(|buffer| buffer.addresses().len())
    }

    fn free(address: usize) {
        lock(&LIVE).remove(&address);
    }
}
