//! Asking for memory before it is needed.

#![allow(unsafe_code)]

use std::ops::Range;

/// The unit in which memory moves through the caches.
pub const LINE_BYTES: usize = 64;

/// About what one core moves while a load from memory is on its way.
const DISTANCE: usize = 2048;
const FAR_DISTANCE: usize = 4 * DISTANCE;

/// How far ahead a [`Fetcher`] should get, so that rows of uneven work leave it no gaps.
pub const LEAD_BYTES: usize = 64 << 10;

/// x86's numbers for the hints.
const FIRST_CACHE: i32 = 3;
const SECOND_CACHE: i32 = 2;

/// Hints that what lies some way past `place` will be used. It need not be memory of ours.
#[inline(always)]
pub fn prefetch_past(place: &[u8]) {
    prefetch::<FIRST_CACHE>(place.as_ptr().wrapping_add(DISTANCE));
}

/// As [`prefetch_past`], for a loop with so little to do that it needs more loads on their way.
#[inline(always)]
pub fn prefetch_far_past(place: &[u8]) {
    prefetch::<SECOND_CACHE>(place.as_ptr().wrapping_add(FAR_DISTANCE));
}

/// Hints that all of a few lines will be used.
#[inline(always)]
pub fn prefetch_all<T>(wanted: &[T]) {
    for line in wanted.chunks(LINE_BYTES / size_of::<T>()) {
        prefetch::<SECOND_CACHE>(line.as_ptr().cast());
    }
}

/// Asks for memory a little at each step of some other work, which then hides the wait for it.
#[derive(Clone, Copy)]
pub struct Fetcher {
    next: *const u8,
    pace: usize,
}

impl Fetcher {
    pub const IDLE: Self = Self { next: std::ptr::null(), pace: 0 };

    /// Sets out to cover what it has not yet passed of `wanted`, in about this many steps.
    pub fn aim_at<T>(&mut self, wanted: &[T], steps: usize) {
        let Range { start, end } = wanted.as_ptr_range();
        self.next = self.next.max(start.cast());
        let bytes = end.addr().saturating_sub(self.next.addr());
        self.pace = bytes.div_ceil(steps.max(1)).min(LINE_BYTES);
    }

    /// Moves on by `pace` bytes in each step. The memory need not be ours.
    pub fn paced<T>(first: *const T, pace: usize) -> Self {
        Self { next: first.cast(), pace }
    }

    /// Covers as much memory as `block` has, from its end on, in this many steps.
    pub fn after<T>(block: &[T], steps: usize) -> Self {
        Self::paced(block.as_ptr_range().end, size_of_val(block).div_ceil(steps))
    }

    /// Keeps some way ahead of a loop that takes `count` elements in each step, from `first` on.
    #[inline(always)]
    pub fn ahead_of<T>(first: *const T, count: usize) -> Self {
        Self::paced(first.wrapping_byte_add(FAR_DISTANCE), count * size_of::<T>())
    }

    #[inline(always)]
    pub fn step(&mut self) {
        self.leap(1);
    }

    #[inline(always)]
    pub fn steps(&mut self, count: usize) {
        (0..count).for_each(|_| self.step());
    }

    /// Takes this many steps for the cost of one.
    #[inline(always)]
    pub fn leap(&mut self, steps: usize) {
        prefetch::<SECOND_CACHE>(self.next);
        self.next = self.next.wrapping_add(steps * self.pace);
    }

    /// Whether such leaps skip no line.
    pub fn can_leap(&self, steps: usize) -> bool {
        steps * self.pace <= LINE_BYTES
    }
}

/// Hints that what lies at `ahead` will be used. It need not be memory of ours.
#[inline(always)]
fn prefetch<const CACHE: i32>(ahead: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<CACHE>(ahead.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = ahead;
}
