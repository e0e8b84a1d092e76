//! The arguments that the copying kernels have in common.

#![allow(unsafe_code)]

use jagcheck_types::Result;

use super::buffer::Region;
use super::job::Job;

pub const VECTOR_BYTES: usize = 16;

/// The number of aligned vectors that hold a byte of `out`.
pub fn vector_count(out: Region) -> usize {
    if out.bytes == 0 { 0 } else { (skew(out) + out.bytes).div_ceil(VECTOR_BYTES) }
}

pub fn skew(region: Region) -> usize {
    region.address as usize % VECTOR_BYTES
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Divisor {
    value: usize,
    reciprocal: usize,
}

impl Divisor {
    pub fn new(value: usize) -> Self {
        Self { value, reciprocal: usize::MAX / value }
    }
}

/// The padding, as it falls on the aligned vectors of one output. By default, zeros.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Fill {
    vector: [u8; VECTOR_BYTES],
    tile: Region,
    period: Divisor,
}

#[repr(C)]
struct FillArgs {
    out: Region,
    fill: Fill,
}

impl Job<'_> {
    /// Repeats `period` from the start of `out`. An empty period stands for zeros.
    pub fn padding(&mut self, period: &[u8], out: Region) -> Result<Fill> {
        if period.is_empty() {
            return Ok(Fill::default());
        }
        let before_out = period.len() - skew(out) % period.len();
        let mut bytes = period.iter().copied().cycle().skip(before_out);
        if VECTOR_BYTES.is_multiple_of(period.len()) {
            let vector = std::array::from_fn(|_| bytes.next().unwrap_or_default());
            return Ok(Fill { vector, ..Fill::default() });
        }
        // An unaligned load from the end of the period takes two vectors.
        let tile = self.constant(bytes.take(period.len() + 2 * VECTOR_BYTES).collect())?;
        Ok(Fill { tile, period: Divisor::new(period.len()), ..Fill::default() })
    }

    /// The name of the form of a copying kernel whose offsets are wide enough for these buffers.
    pub fn sized(&self, kernel: &str, buffers: [Region; 2]) -> String {
        let is_small = buffers.iter().all(|buffer| i32::try_from(buffer.bytes).is_ok());
        format!("{kernel}_{}", if is_small && !self.gpu.has_wide_offsets { 32 } else { 64 })
    }

    /// Sets every byte of a region that is this job's to write.
    pub fn fill(&mut self, out: Region, byte: u8) -> Result<()> {
        let fill = self.padding(&[byte], out)?;
        // SAFETY: the kernel writes `out` and reads nothing.
        unsafe { self.launch("fill", vector_count(out), FillArgs { out, fill }) }
    }
}
