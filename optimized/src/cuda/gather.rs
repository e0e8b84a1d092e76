//! Preparing the launch of a copying kernel: its padding, and the width of its offsets.

use jagcheck_types::Result;

use super::arguments::{Divisor, Fill};
use super::job::Job;
use super::region::{Region, VECTOR_BYTES, skew};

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
        format!("{kernel}_{}", if self.is_narrow(buffers) { 32 } else { 64 })
    }

    /// Whether offsets of 32 bits will do.
    pub fn is_narrow(&self, buffers: [Region; 2]) -> bool {
        !self.gpu.has_wide_offsets && buffers.iter().all(|it| i32::try_from(it.bytes).is_ok())
    }
}
