use jagcheck_types::{Element, Error, Limits, Result};

use crate::memory;
use crate::simd::{Isa, Supported, UnsupportedIsa};
use crate::threads::Threads;

/// The operations on tensor data, and how to run them. It is cheap to make and to copy.
///
/// ```
/// use jagcheck_optimized::{Isa, Kernels};
///
/// let kernels = Kernels::new().with_isa(Isa::Scalar)?.with_threads(4);
/// assert_eq!(kernels.isa(), Isa::Scalar);
/// # Ok::<(), jagcheck_optimized::UnsupportedIsa>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Kernels {
    pub(crate) simd: Supported,
    pub(crate) limits: Limits,
    pub(crate) threads: Threads,
    bytes_per_thread: usize,
}

impl Default for Kernels {
    fn default() -> Self {
        Self::new()
    }
}

impl Kernels {
    /// Less output than this is done sooner than another thread can wake.
    pub const BYTES_PER_THREAD: usize = 2 << 20;

    /// The widest instruction set of this processor, on the calling thread.
    pub fn new() -> Self {
        let simd = Supported::widest();
        Self {
            simd,
            limits: Limits::DEFAULT,
            threads: Threads::ONE,
            bytes_per_thread: Self::BYTES_PER_THREAD,
        }
    }

    /// Uses exactly this instruction set.
    ///
    /// # Errors
    /// If this processor does not have it.
    pub fn with_isa(self, isa: Isa) -> Result<Self, UnsupportedIsa> {
        Ok(Self { simd: Supported::new(isa)?, ..self })
    }

    /// Spreads large outputs over at most this many threads: the caller's, and others of the
    /// current rayon pool. With 0 or 1, rayon is never touched.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: Threads { count: threads.max(1), ..self.threads }, ..self }
    }

    /// Takes the other threads from this pool. Calling inside its `install` does that too, but puts
    /// the caller to sleep, which costs as much as writing a few MB.
    #[must_use]
    pub fn with_pool(self, pool: &'static rayon::ThreadPool) -> Self {
        Self { threads: Threads { pool: Some(pool), ..self.threads }, ..self }
    }

    /// Gives a thread at least this many bytes of output; [`Self::BYTES_PER_THREAD`] unless set.
    ///
    /// Arithmetic counts the work that a thread does in place of its output. A few KiB or less also
    /// shrink the blocks that it works in, and padding writes past the caches from 16 times this size
    /// on. That lets small tests reach the paths of large inputs.
    #[must_use]
    pub fn with_bytes_per_thread(self, bytes: usize) -> Self {
        Self { bytes_per_thread: bytes.max(1), ..self }
    }

    /// Replaces [`Limits::DEFAULT`].
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The instruction set in use.
    pub fn isa(&self) -> Isa {
        self.simd.isa()
    }

    /// How many tasks an output of `bytes` is worth.
    pub(crate) fn task_count(&self, bytes: usize) -> usize {
        (bytes / self.bytes_per_thread).clamp(1, self.threads.most_tasks())
    }

    /// How much of an input arithmetic takes through all its passes at a time.
    pub(crate) fn block_bytes(&self) -> usize {
        const HALF_THE_FIRST_CACHE: usize = 16 << 10;
        self.bytes_per_thread.min(HALF_THE_FIRST_CACHE)
    }

    /// How to write a result of this size and these rows: by default from 32 MiB and 2 KiB on.
    pub(crate) fn stores(&self, bytes: usize, row_bytes: usize) -> Stores {
        match (bytes / 16 >= self.bytes_per_thread, row_bytes >= self.bytes_per_thread >> 10) {
            (false, _) => Stores::Cached,
            (true, false) => Stores::Prefetched,
            (true, true) => Stores::Streamed,
        }
    }

    /// The number of elements in a result of this shape, if a tensor can have that shape.
    pub(crate) fn element_count(&self, shape: &[usize]) -> Result<usize> {
        if shape.len() > self.limits.rank {
            return Err(Error::RankLimit { rank: shape.len(), limit: self.limits.rank });
        }
        let mut product = 1_u128;
        for &size in shape.iter().filter(|&&size| size > 0) {
            product *= size as u128;
            if product > i64::MAX as u128 {
                return Err(Error::TooManyElements { shape: Box::new(shape.into()) });
            }
        }
        Ok(if shape.contains(&0) { 0 } else { product as usize })
    }

    /// As [`Self::element_count`], if a result of this shape may also be allocated.
    pub(crate) fn allowed_count<T>(&self, shape: &[usize]) -> Result<usize> {
        let count = self.element_count(shape)?;
        within_output_limit(count as u128 * size_of::<T>() as u128, &self.limits)?;
        Ok(count)
    }

    pub(crate) fn allocate<T: Element>(&self, shape: &[usize]) -> Result<Vec<T>> {
        memory::zeroed(self.allowed_count::<T>(shape)?)
    }
}

/// How a result is written. It changes only the speed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stores {
    Cached,
    /// It is too large for the last cache.
    Prefetched,
    /// Its rows are also long enough to be written past the caches.
    Streamed,
}

pub(crate) fn within_output_limit(bytes: u128, limits: &Limits) -> Result<()> {
    match usize::try_from(bytes) {
        Ok(bytes) if bytes <= limits.output_bytes => Ok(()),
        _ => Err(Error::OutputLimit { bytes, limit: limits.output_bytes }),
    }
}

pub(crate) fn check_out_length(actual: usize, expected: usize) -> Result<()> {
    if actual == expected {
        Ok(())
    } else {
        Err(Error::ElementCount { argument: "out", expected, actual })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_gets_at_least_its_share() {
        let kernels = Kernels::new().with_threads(4).with_bytes_per_thread(100);
        assert_eq!(
            [0, 199, 200, 399, 9000].map(|bytes| kernels.task_count(bytes)),
            [1, 1, 2, 3, 16]
        );
        assert_eq!(kernels.with_threads(1).task_count(9000), 1);
        let by_default =
            [(4 << 20) - 1, 4 << 20].map(|it| Kernels::new().with_threads(4).task_count(it));
        assert_eq!(by_default, [1, 2]);
    }

    #[test]
    fn only_large_results_with_long_rows_are_streamed() {
        let sizes = [((32 << 20) - 1, 2048), (32 << 20, 2047), (32 << 20, 2048)];
        assert_eq!(
            sizes.map(|(bytes, row_bytes)| Kernels::new().stores(bytes, row_bytes)),
            [Stores::Cached, Stores::Prefetched, Stores::Streamed]
        );
    }
}
