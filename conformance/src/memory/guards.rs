//! The table of guard pages, which a signal handler can read.
//!
//! Touching a guard does not end the process. The handler notes the touch and opens the page, so
//! the kernel runs on and its case can be shrunk like any other failure.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use libc::{PROT_NONE, PROT_READ, PROT_WRITE, c_int};

/// The largest page size in use. A multiple of it is whole pages on any system.
pub const PAGE_BYTES: usize = 64 << 10;

static GUARDS: [GuardSlot; 4096] = [const { GuardSlot::empty() }; 4096];

#[derive(Debug)]
struct GuardSlot {
    /// 0 if the slot is free.
    start: AtomicUsize,
    length: AtomicUsize,
    /// The addresses of the first and the latest fault, or 0.
    first: AtomicUsize,
    latest: AtomicUsize,
    is_written: AtomicBool,
}

impl GuardSlot {
    const fn empty() -> Self {
        Self {
            start: AtomicUsize::new(0),
            length: AtomicUsize::new(0),
            first: AtomicUsize::new(0),
            latest: AtomicUsize::new(0),
            is_written: AtomicBool::new(false),
        }
    }

    fn allow(&self, access: c_int) -> bool {
        // SAFETY: only a slot in use gets here, and it holds a guard of a live arena.
        unsafe { set_access(self.start.load(SeqCst), self.length.load(SeqCst), access) }
    }
}

/// An access to a guard.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub address: usize,
    pub is_write: bool,
}

/// A guard's line in the table.
#[derive(Debug)]
pub struct Guard(&'static GuardSlot);

impl Guard {
    /// `None` if the table is full.
    ///
    /// # Safety
    /// The range must be closed pages, which nothing else uses while this lives.
    pub unsafe fn new(start: usize, length: usize) -> Option<Self> {
        let is_taken =
            |slot: &&GuardSlot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok();
        let slot = GUARDS.iter().find(is_taken)?;
        slot.length.store(length, SeqCst);
        Some(Self(slot))
    }

    /// The first write to it, or else the first read. Closes it again.
    pub fn take_touch(&self) -> Option<Touch> {
        let first = Some(self.0.first.swap(0, SeqCst)).filter(|&it| it != 0)?;
        let (latest, is_write) =
            (self.0.latest.swap(0, SeqCst), self.0.is_written.swap(false, SeqCst));
        self.0.allow(PROT_NONE);
        if is_write {
            let start = std::ptr::with_exposed_provenance_mut(self.0.start.load(SeqCst));
            // SAFETY: these are the guard's own pages. A later stray read should find zeros there.
            unsafe { libc::madvise(start, self.0.length.load(SeqCst), libc::MADV_DONTNEED) };
        }
        Some(Touch { address: if is_write { latest } else { first }, is_write })
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.take_touch();
        self.0.length.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
    }
}

/// If `address` is in a guard, notes the touch and opens the guard. Safe in a signal handler.
///
/// It is opened for reading first, so a write shows as a second fault at the same address.
pub fn absorb_fault(address: usize) -> bool {
    GUARDS.iter().any(|slot| {
        let start = slot.start.load(SeqCst);
        if start == 0 || !(start..start + slot.length.load(SeqCst)).contains(&address) {
            return false;
        }
        let _ = slot.first.compare_exchange(0, address, SeqCst, SeqCst);
        if slot.is_written.load(SeqCst) || slot.latest.swap(address, SeqCst) == address {
            slot.is_written.store(true, SeqCst);
            return slot.allow(PROT_READ | PROT_WRITE);
        }
        slot.allow(PROT_READ)
    })
}

/// # Safety
/// The range must be whole pages of an arena, and if closed, not borrowed.
pub unsafe fn set_access(start: usize, length: usize, access: c_int) -> bool {
    // SAFETY: by the caller's promise, no other memory is affected.
    unsafe { libc::mprotect(std::ptr::with_exposed_provenance_mut(start), length, access) == 0 }
}
