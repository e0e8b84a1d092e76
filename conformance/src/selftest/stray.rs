//! Accesses outside a buffer, made only where they land on a canary or a guard page.

#![allow(unsafe_code)]

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use crate::memory::slices::Memory;

/// Reads the byte at this distance from the start of `buffer`, and ignores it.
pub fn read<T>(memory: &Memory, buffer: &[T], offset: isize) {
    if let Some(address) = near(memory, buffer, offset) {
        // SAFETY: the address is in an arena, whose guards open when they are touched.
        unsafe { with_exposed_provenance::<u8>(address).read_volatile() };
    }
}

/// Writes 0 to the byte just past `buffer`.
pub fn write_after<T>(memory: &Memory, buffer: &[T]) {
    if let Some(address) = near(memory, buffer, size_of_val(buffer) as isize) {
        // SAFETY: as in `read`; and the byte is in no buffer, since each has an arena to itself.
        unsafe { with_exposed_provenance_mut::<u8>(address).write_volatile(0) };
    }
}

/// Takes a copy of `data` as an input, and zeroes its first byte.
pub fn spoil_input(memory: &Memory, data: &[u8]) {
    let Some(address) = near(memory, memory.input(data), 0) else { return };
    // SAFETY: the address is in an arena, and the only reference to that input has ended.
    unsafe { with_exposed_provenance_mut::<u8>(address).write_volatile(0) };
}

fn near<T>(memory: &Memory, buffer: &[T], offset: isize) -> Option<usize> {
    assert!((-64..size_of_val(buffer) as isize + 64).contains(&offset));
    let start = buffer.as_ptr().addr();
    memory.has_lent(start, size_of_val(buffer)).then(|| start.wrapping_add_signed(offset))
}
