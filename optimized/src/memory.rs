//! Allocating elements, and letting byte kernels move them.

#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed};

use jagcheck_types::{DType, Element, Error, Result};
use smallvec::SmallVec;

/// `count` zeros or empty strings, allocated as results are, for the methods that end in `_into`.
///
/// A large block comes from the system already cleared, and in huge pages where Linux has them.
///
/// # Errors
/// If there is not enough memory.
pub fn zeroed<T: Element>(count: usize) -> Result<Vec<T>> {
    let out_of_memory = || Error::OutOfMemory { bytes: count as u128 * size_of::<T>() as u128 };
    // glibc serves `calloc` from none of its quick caches.
    if T::DTYPE == DType::String || count <= 1024 / size_of::<T>() {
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
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(pointer.addr(), layout.size());
    // SAFETY: the block came from the global allocator with the layout of `count` elements, and
    // all-zero bytes are a value of every element type but strings.
    Ok(unsafe { Vec::from_raw_parts(pointer.cast(), count, count) })
}

/// Writing a large fresh block is bound by page faults, and a huge page saves 511 in 512.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(address: usize, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let (start, end) =
        (address.next_multiple_of(HUGE_PAGE), (address + bytes) / HUGE_PAGE * HUGE_PAGE);
    if start < end {
        // SAFETY: this advice changes no content, and the system is free to refuse it.
        unsafe {
            libc::madvise(std::ptr::without_provenance_mut(start), end - start, libc::MADV_HUGEPAGE)
        };
    }
}

/// Elements, lent as bytes. It must not be leaked, since dropping it makes bytes valid bools again.
pub struct ByteLoan<'a>(&'a mut [u8], DType);

impl<'a> ByteLoan<'a> {
    /// # Panics
    /// If the elements are strings.
    pub fn new<T: Element>(elements: &'a mut [T]) -> Self {
        assert_ne!(T::DTYPE, DType::String);
        let (start, length) = (elements.as_mut_ptr().cast(), size_of_val(elements));
        // SAFETY: the bytes are those of `elements`, which stay borrowed. Numbers have no padding
        // and no invalid bit patterns; bools do, and `drop` removes them before the borrow ends.
        Self(unsafe { std::slice::from_raw_parts_mut(start, length) }, T::DTYPE)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        self.0
    }
}

impl Drop for ByteLoan<'_> {
    fn drop(&mut self) {
        if self.1 == DType::Bool {
            self.0.iter_mut().for_each(|byte| *byte &= 1);
        }
    }
}

/// Lends `outs`, which are not strings, to `write` as bytes.
pub fn write_bytes<T: Element>(outs: &mut [&mut [T]], write: impl FnOnce(&mut [&mut [u8]])) {
    let mut loans: SmallVec<[_; 8]> = outs.iter_mut().map(|out| ByteLoan::new(out)).collect();
    write(&mut loans.iter_mut().map(ByteLoan::bytes).collect::<SmallVec<[_; 8]>>());
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_byte_makes_an_invalid_bool() {
        let mut flags = [false; 2];
        super::write_bytes(&mut [&mut flags], |outs| outs[0].copy_from_slice(&[0xfe, 0xff]));
        assert_eq!(bytemuck::cast_slice::<bool, u8>(&flags), [0, 1]);
    }
}
