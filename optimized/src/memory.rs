//! Allocating elements, and letting byte kernels move them.

#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed};

use jagcheck_types::{DType, Element, Error, Result};
use smallvec::SmallVec;

/// `count` zeros or empty strings. Large zeroed blocks come from the system already cleared.
pub fn zeroed<T: Element>(count: usize) -> Result<Vec<T>> {
    let out_of_memory = || Error::OutOfMemory { bytes: count as u128 * size_of::<T>() as u128 };
    if T::DTYPE == DType::String || count == 0 {
        let mut elements = Vec::new();
        elements.try_reserve_exact(count).map_err(|_| out_of_memory())?;
        elements.resize(count, T::default());
        return Ok(elements);
    }
    let layout = Layout::array::<T>(count).map_err(|_| out_of_memory())?;
    // SAFETY: `count` is not 0 and no element type is zero-sized, so neither is the layout.
    let pointer = unsafe { alloc_zeroed(layout) };
    if pointer.is_null() {
        return Err(out_of_memory());
    }
    // SAFETY: the block came from the global allocator with the layout of `count` elements, and
    // all-zero bytes are a value of every element type but strings.
    Ok(unsafe { Vec::from_raw_parts(pointer.cast(), count, count) })
}

/// Lends `outs` to `write` as bytes.
///
/// # Panics
/// If they are strings.
pub fn write_bytes<T: Element>(outs: &mut [&mut [T]], write: impl FnOnce(&mut [&mut [u8]])) {
    /// Makes bytes valid bools again, even if `write` unwinds.
    struct Restore<'a>(SmallVec<[&'a mut [u8]; 8]>, DType);

    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            if self.1 == DType::Bool {
                self.0.iter_mut().for_each(|out| out.iter_mut().for_each(|byte| *byte &= 1));
            }
        }
    }

    assert_ne!(T::DTYPE, DType::String);
    let as_bytes = outs.iter_mut().map(|out| {
        // SAFETY: the bytes are those of `out`, which stays borrowed. Numbers have no padding and
        // no invalid bit patterns; bools do, and `Restore` removes them before the borrow ends.
        unsafe { std::slice::from_raw_parts_mut(out.as_mut_ptr().cast(), size_of_val(*out)) }
    });
    let mut owner = Restore(as_bytes.collect(), T::DTYPE);
    // Reborrowed, so that `write` cannot take a slice away from `Restore`.
    write(&mut owner.0.iter_mut().map(|out| &mut **out).collect::<SmallVec<[_; 8]>>());
}
