//! Timing work on a stream, as a share of the bandwidth of a device-to-device copy.

use std::sync::Arc;
use std::time::Instant;

use jagcheck_optimized::cuda::cudarc::driver::CudaStream;

use crate::Result;

const BATCHES: usize = 7;
const CALLS_PER_BATCH: u32 = 10;

pub struct Timer {
    stream: Arc<CudaStream>,
    /// Bytes read and written per second.
    copy_bandwidth: f64,
}

impl Timer {
    /// Measures the copy, and prints the head of the table.
    pub fn new(stream: Arc<CudaStream>, bytes: usize) -> Result<Self> {
        let (from, mut to) = (stream.alloc_zeros::<u8>(bytes)?, stream.alloc_zeros(bytes)?);
        let seconds = median_seconds(&stream, || Ok(stream.memcpy_dtod(&from, &mut to)?))?;
        let copy_bandwidth = 2.0 * bytes as f64 / seconds;
        println!(
            "{}: a device copy moves {:.0} GB/s\n",
            stream.context().name()?,
            copy_bandwidth / 1e9
        );
        println!(
            "{:<18}{:<12}{:>9}{:>9}{:>7}{:>9}",
            "op", "workload", "MB moved", "µs", "GB/s", "of copy"
        );
        Ok(Self { stream, copy_bandwidth })
    }

    /// Prints a row for `call`, which has to read and write `moved` bytes, and gives its seconds.
    pub fn time(
        &self,
        op: &str,
        workload: &str,
        moved: usize,
        mut call: impl FnMut() -> jagcheck_optimized::Result<()>,
    ) -> Result<f64> {
        let seconds = median_seconds(&self.stream, || Ok(call()?))?;
        let (megabytes, bandwidth) = (moved as f64 / 1e6, moved as f64 / seconds);
        let (micros, share) = (seconds * 1e6, 100.0 * bandwidth / self.copy_bandwidth);
        println!(
            "{op:<18}{workload:<12}{megabytes:>9.0}{micros:>9.0}{:>7.0}{share:>8.0}%",
            bandwidth / 1e9
        );
        Ok(seconds)
    }
}

/// By the host's clock, so launches and waits count.
fn median_seconds(stream: &CudaStream, mut call: impl FnMut() -> Result) -> Result<f64> {
    let mut batches = [0.0; BATCHES];
    for seconds in &mut batches {
        stream.synchronize()?;
        let started = Instant::now();
        (0..CALLS_PER_BATCH).try_for_each(|_| call())?;
        stream.synchronize()?;
        *seconds = (started.elapsed() / CALLS_PER_BATCH).as_secs_f64();
    }
    batches.sort_by(f64::total_cmp);
    Ok(batches[BATCHES / 2])
}
