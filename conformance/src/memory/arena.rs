//! Pages with a guard on either side.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::memory::guards::{Guard, PAGE_BYTES, Touch, set_access};
use crate::memory::panics::lock;
use crate::memory::signals;

/// An unmasked tile reaches many items past a tensor, and must not land in other memory.
const GUARD_BYTES: usize = 64 << 20;

/// Mapping an arena costs far more than all else that a small case needs, so some are kept.
static SPARE: Mutex<Spare> = Mutex::new(Spare { arenas: VecDeque::new(), bytes: 0 });
const MAX_SPARE_ARENAS: usize = 256;
const MAX_SPARE_BYTES: usize = 256 << 20;
pub const MAX_SPARE_CAPACITY: usize = 16 << 20;

struct Spare {
    /// The last was used most recently.
    arenas: VecDeque<Arena>,
    bytes: usize,
}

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
    /// One with the usual guards, which may hold the bytes of an earlier use.
    pub fn reused(capacity: usize) -> Option<Self> {
        let (capacity, mut spare) = (rounded_up(capacity)?, lock(&SPARE));
        let Some(fitting) = spare.arenas.iter().rposition(|arena| arena.capacity == capacity)
        else {
            return Self::new(capacity, GUARD_BYTES);
        };
        spare.bytes -= capacity;
        spare.arenas.remove(fitting)
    }

    /// Keeps it for [`Self::reused`], if it is a small one with the usual guards.
    pub fn recycle(mut self) {
        if self.capacity > MAX_SPARE_CAPACITY || self.guard_bytes != GUARD_BYTES {
            return;
        }
        self.take_touch();
        let mut spare = lock(&SPARE);
        spare.bytes += self.capacity;
        spare.arenas.push_back(self);
        while spare.arenas.len() > MAX_SPARE_ARENAS || spare.bytes > MAX_SPARE_BYTES {
            spare.bytes -= spare.arenas.pop_front().map_or(0, |oldest| oldest.capacity);
        }
    }

    /// `None` if the system or the table of guards has no room. Untouched pages cost no memory.
    pub fn new(capacity: usize, guard_bytes: usize) -> Option<Self> {
        signals::catch_fatal();
        let capacity = rounded_up(capacity)?;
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

fn rounded_up(capacity: usize) -> Option<usize> {
    capacity.max(PAGE_BYTES).checked_next_power_of_two()
}

impl Drop for Arena {
    fn drop(&mut self) {
        self.guards.clear();
        // SAFETY: this is the whole mapping, and nothing borrows from it any more.
        unsafe { libc::munmap(self.mapping.cast(), self.capacity + 2 * self.guard_bytes) };
    }
}
