//! Pages with a guard on either side.

#![allow(unsafe_code)]

use crate::traps::guards::{Guard, PAGE_BYTES, Touch, set_access};
use crate::traps::signals;

#[derive(Debug)]
pub struct Arena {
    mapping: *mut u8,
    capacity: usize,
    guard_bytes: usize,
    guards: Vec<Guard>,
}

// SAFETY: it owns its mapping, which is tied to no thread.
unsafe impl Send for Arena {}

impl Arena {
    /// `None` if the system or the table of guards has no room. Untouched pages cost no memory.
    pub fn new(capacity: usize, guard_bytes: usize) -> Option<Self> {
        signals::catch_fatal();
        let capacity = capacity.max(PAGE_BYTES).checked_next_power_of_two()?;
        let guard_bytes = guard_bytes.next_multiple_of(PAGE_BYTES);
        let size = capacity.checked_add(2 * guard_bytes)?;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping touches no memory in use.
        let mapping =
            unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return None;
        }
        let mut arena = Self { mapping: mapping.cast(), capacity, guard_bytes, guards: Vec::new() };
        let start = mapping.expose_provenance();
        for end in [start, start + guard_bytes + capacity] {
            // SAFETY: it is a closed end of the mapping, and `drop` ends the guards before that.
            arena.guards.push(unsafe { Guard::new(end, guard_bytes) }?);
        }
        // SAFETY: the range is the middle of the mapping just made.
        unsafe { set_access(start + guard_bytes, capacity, libc::PROT_READ | libc::PROT_WRITE) }
            .then_some(arena)
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: these are the open pages of the mapping, which `self` owns.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.add(self.guard_bytes), self.capacity) }
    }

    pub fn is_touched(&self) -> bool {
        self.guards.iter().any(Guard::is_touched)
    }

    /// A touch of the guard after it, or else of the one before. Closes both again.
    pub fn take_touch(&mut self) -> Option<Touch> {
        self.guards.iter().fold(None, |earlier, guard| guard.take_touch().or(earlier))
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        self.guards.clear();
        // SAFETY: this is the whole mapping, and nothing borrows from it any more.
        unsafe { libc::munmap(self.mapping.cast(), self.capacity + 2 * self.guard_bytes) };
    }
}
