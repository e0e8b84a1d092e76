//! Pages with a guard page on either side.
//!
//! Touching a guard does not end the process. The signal handler notes the touch and opens the
//! page, so the kernel runs on and its case can be shrunk like any other failure.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// The largest page size in use. A guard this large is whole pages on any system.
const GUARD_BYTES: usize = 64 << 10;

/// The address of each live guard, or 0. The lowest bit says that it was touched.
static GUARDS: [AtomicUsize; 4096] = [const { AtomicUsize::new(0) }; 4096];

#[derive(Debug)]
pub struct Arena {
    mapping: *mut u8,
    capacity: usize,
    guards: [Option<&'static AtomicUsize>; 2],
}

impl Arena {
    /// `None` if the system or the table of guards has no room.
    pub fn new(capacity: usize) -> Option<Self> {
        crate::signals::install();
        let capacity = capacity.max(GUARD_BYTES).checked_next_power_of_two()?;
        let (size, flags) = (capacity + 2 * GUARD_BYTES, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new anonymous mapping touches no memory in use.
        let mapping =
            unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return None;
        }
        let mut arena = Self { mapping: mapping.cast(), capacity, guards: [None; 2] };
        let start = mapping.expose_provenance();
        arena.guards = [start, start + GUARD_BYTES + capacity].map(|address| {
            GUARDS.iter().find(|slot| slot.compare_exchange(0, address, SeqCst, SeqCst).is_ok())
        });
        // SAFETY: the range is the middle of the mapping just made.
        let opened = unsafe { set_access(start + GUARD_BYTES, capacity, true) };
        (opened && arena.guards.iter().all(Option::is_some)).then_some(arena)
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn address(&self) -> usize {
        self.mapping.addr() + GUARD_BYTES
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: these are the open pages of the mapping, which `self` owns.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.add(GUARD_BYTES), self.capacity) }
    }

    /// Whether the guard before, and the one after, was touched. Closes them again.
    pub fn take_guard_touches(&mut self) -> [bool; 2] {
        self.guards.map(|guard| {
            let Some(touched) = guard.filter(|slot| slot.load(SeqCst) & 1 == 1) else {
                return false;
            };
            // SAFETY: the slot holds the address of one of this arena's guards.
            unsafe { set_access(touched.fetch_and(!1, SeqCst) & !1, GUARD_BYTES, false) };
            true
        })
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        self.guards.iter().flatten().for_each(|slot| slot.store(0, SeqCst));
        // SAFETY: this is the whole mapping, and nothing borrows from it any more.
        unsafe { libc::munmap(self.mapping.cast(), self.capacity + 2 * GUARD_BYTES) };
    }
}

/// If `address` is in a guard, notes the touch and opens the guard. Safe in a signal handler.
pub fn absorb_guard_fault(address: usize) -> bool {
    GUARDS.iter().any(|slot| {
        let start = slot.load(SeqCst) & !1;
        if start == 0 || !(start..start + GUARD_BYTES).contains(&address) {
            return false;
        }
        slot.fetch_or(1, SeqCst);
        // SAFETY: the table holds only the guards of live arenas.
        unsafe { set_access(start, GUARD_BYTES, true) }
    })
}

/// # Safety
/// The range must be whole pages of an arena, and if closed, not borrowed.
unsafe fn set_access(start: usize, length: usize, open: bool) -> bool {
    let access = if open { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_NONE };
    // SAFETY: by the caller's promise, no other memory is affected.
    unsafe { libc::mprotect(std::ptr::with_exposed_provenance_mut(start), length, access) == 0 }
}
