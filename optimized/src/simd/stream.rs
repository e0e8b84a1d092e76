//! Writing past the caches. A plain store first reads the line that it overwrites, and these do not.

#![allow(unsafe_code)]

use super::prefetch::LINE_BYTES;

/// The part of a buffer that is still to be written, in order.
pub struct Stream<'a>(&'a mut [u8]);

impl Stream<'_> {
    /// Lends `out` to `write`. Its stores have all landed before `out` can be used again.
    #[inline(always)]
    pub fn over(out: &mut [u8], write: impl FnOnce(&mut Stream)) {
        let _fence = Fence;
        write(&mut Stream(out));
    }

    /// # Panics
    /// If there is no room.
    pub fn push(&mut self, from: &[u8]) {
        let to = self.0.split_off_mut(..from.len()).expect("room for these bytes");
        let (head, lines, tail) = bytemuck::pod_align_to_mut::<u8, Line>(to);
        let (from_head, from) = from.split_at(head.len());
        let (from_lines, from_tail) = from.split_at(size_of_val(lines));
        head.copy_from_slice(from_head);
        for (to, from) in lines.iter_mut().zip(from_lines.as_chunks().0) {
            // SAFETY: the line has left the stream, so nothing touches it before the fence.
            unsafe { to.store(from) };
        }
        tail.copy_from_slice(from_tail);
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; LINE_BYTES]);

// SAFETY: it is bytes, with no padding.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Line {}

impl Line {
    /// # Safety
    /// A [`Fence`] must be dropped before the line is used again.
    #[inline(always)]
    unsafe fn store(&mut self, from: &[u8; LINE_BYTES]) {
        #[cfg(target_arch = "x86_64")]
        for (to, &from) in self.0.as_chunks_mut::<16>().0.iter_mut().zip(from.as_chunks::<16>().0) {
            // SAFETY: every x86-64 processor has this instruction, and a line is aligned for it.
            unsafe {
                std::arch::x86_64::_mm_stream_si128(to.as_mut_ptr().cast(), bytemuck::cast(from))
            };
        }
        // Arm's cores notice a run of whole lines by themselves.
        #[cfg(not(target_arch = "x86_64"))]
        self.0.copy_from_slice(from);
    }
}

struct Fence;

impl Drop for Fence {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has this instruction.
        unsafe {
            std::arch::x86_64::_mm_sfence();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Stream;

    #[test]
    fn pieces_of_any_size_follow_each_other_at_any_alignment() {
        let bytes: Vec<u8> = (0..700).map(|at| (at % 251) as u8).collect();
        for (skew, size) in (0..64).flat_map(|skew| [1, 63, 64, 200, 700].map(|it| (skew, it))) {
            let mut out = vec![255; skew + bytes.len() + 1];
            Stream::over(&mut out[skew..], |out| bytes.chunks(size).for_each(|it| out.push(it)));
            assert_eq!(out, [&vec![255; skew][..], &bytes, &[255]].concat());
        }
    }
}
