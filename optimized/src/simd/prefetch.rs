//! Asking for memory before it is needed.

#![allow(unsafe_code)]

/// The unit in which memory moves through the caches.
pub const LINE_BYTES: usize = 64;

/// About what one core moves while a load from memory is on its way.
const DISTANCE: usize = 2048;

/// Hints that what lies some way past `place` will be used. It need not be memory of ours.
#[inline(always)]
pub fn prefetch_past(place: &[u8]) {
    prefetch(place.as_ptr().wrapping_add(DISTANCE));
}

/// Hints that what lies at `ahead` will be used. It need not be memory of ours.
#[inline(always)]
pub fn prefetch<T>(ahead: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(ahead.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = ahead;
}
