//! Pages with a guard on either side.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;

use crate::memory::guards::{Guard, PAGE_BYTES, Touch, set_access};
use crate::memory::panics::lock;
use crate::memory::signals;

/// Mapping an arena costs far more than all else that a small case needs, so some are kept.
static SPARE: Mutex<Spare> =
    Mutex::new(Spare { arenas: VecDeque::new(), open_bytes: 0, guard_bytes: 0 });
const MAX_SPARE_ARENAS: usize = 256;
const MAX_SPARE_OPEN_BYTES: usize = 256 << 20;
/// Guards cost no memory, but a process may have a limit on its address space.
const MAX_SPARE_GUARD_BYTES: usize = 4 << 30;
pub const MAX_SPARE_CAPACITY: usize = 16 << 20;

struct Spare {
    /// The last was used most recently.
    arenas: VecDeque<Arena>,
    /// The sums of their capacities, and of the size of one guard of each.
    open_bytes: usize,
    guard_bytes: usize,
}

impl Spare {
    fn take(&mut self, position: usize) -> Option<Arena> {
        let arena = self.arenas.remove(position)?;
        self.open_bytes -= arena.capacity;
        self.guard_bytes -= arena.guard_bytes;
        Some(arena)
    }

    fn is_overfull(&self) -> bool {
        self.arenas.len() > MAX_SPARE_ARENAS
            || self.open_bytes > MAX_SPARE_OPEN_BYTES
            || self.guard_bytes > MAX_SPARE_GUARD_BYTES
    }
}

#[derive(Debug)]
pub struct Arena {
    mapping: *mut u8,
    capacity: usize,
    guard_bytes: usize,
    guards: Vec<Guard>,
    /// Among its open pages.
    watched: Option<Guard>,
}

// SAFETY: it owns its mapping, which is tied to no thread.
unsafe impl Send for Arena {}

impl Arena {
    /// As [`Self::new`], but it may hold the bytes of an earlier use.
    pub fn reused(capacity: usize, guard_bytes: usize) -> Option<Self> {
        let (wanted, mut spare) = ((rounded_up(capacity)?, guard_bytes), lock(&SPARE));
        match spare.arenas.iter().rposition(|arena| (arena.capacity, arena.guard_bytes) == wanted) {
            Some(position) => spare.take(position),
            None => Self::new(capacity, guard_bytes),
        }
    }

    /// Keeps it for [`Self::reused`], if it is small.
    pub fn recycle(mut self) {
        let is_large =
            self.capacity > MAX_SPARE_CAPACITY || self.guard_bytes > MAX_SPARE_GUARD_BYTES;
        if is_large || self.watched.is_some() {
            return;
        }
        self.take_touch();
        let mut spare = lock(&SPARE);
        spare.open_bytes += self.capacity;
        spare.guard_bytes += self.guard_bytes;
        spare.arenas.push_back(self);
        while spare.is_overfull() {
            spare.take(0);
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
        let (guards, watched) = Default::default();
        let mut arena = Self { mapping: mapping.cast(), capacity, guard_bytes, guards, watched };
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

    /// Notes any touch of the whole pages among these addresses, for [`Self::is_watch_touched`].
    pub fn watch(&mut self, addresses: Range<usize>) {
        let open = self.mapping.addr() + self.guard_bytes;
        let start = addresses.start.max(open).next_multiple_of(PAGE_BYTES);
        let length =
            addresses.end.min(open + self.capacity).saturating_sub(start) / PAGE_BYTES * PAGE_BYTES;
        if length == 0 || self.watched.is_some() {
            return;
        }
        // SAFETY: these are whole pages of the mapping, and none is borrowed. They are closed only once
        // they have a guard, whose handler opens them for any access, so they stay as good as open.
        unsafe {
            self.watched = Guard::new(start, length);
            if self.watched.is_some() {
                set_access(start, length, libc::PROT_NONE);
            }
        }
    }

    pub fn is_watch_touched(&self) -> bool {
        self.watched.as_ref().and_then(Guard::take_touch).is_some()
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
        self.watched = None;
        // SAFETY: this is the whole mapping, and nothing borrows from it any more.
        unsafe { libc::munmap(self.mapping.cast(), self.capacity + 2 * self.guard_bytes) };
    }
}
