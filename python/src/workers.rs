//! Running the kernels without the GIL, on threads that survive a fork.

use std::sync::{Arc, Mutex, PoisonError};

use jagcheck_optimized::{Error, Kernels};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;

/// The pool, and the process that started it. It is locked only with the GIL, so never at a fork.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// The most threads that a call may use.
#[derive(Clone, Copy)]
pub struct Workers(usize);

impl Workers {
    pub fn new(threads: i64) -> Result<Self> {
        let too_few =
            Error::OutOfRange { argument: "threads", value: threads, requirement: "at least 1" };
        Ok(Self(usize::try_from(threads).ok().filter(|&it| it > 0).ok_or(too_few)?))
    }

    /// Does `work`, which writes about `bytes`.
    pub fn run<R: Send>(
        self,
        py: Python,
        bytes: usize,
        work: impl FnOnce(Kernels) -> jagcheck_optimized::Result<R> + Send,
    ) -> Result<R> {
        // Entering the pool takes a thread's waking too, so it needs twice the usual work.
        if self.0 == 1 || bytes < 4 * Kernels::BYTES_PER_THREAD {
            return Ok(py.detach(|| work(Kernels::new()))?);
        }
        let pool = pool()?;
        let kernels = Kernels::new().with_threads(self.0.min(pool.current_num_threads()));
        Ok(py.detach(|| pool.install(|| work(kernels)))?)
    }
}

fn pool() -> Result<Arc<ThreadPool>> {
    let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = slot.as_ref().filter(|(owner, _)| *owner == std::process::id()) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new().build();
    let pool = Arc::new(pool.map_err(|error| PyErr::from(std::io::Error::other(error)))?);
    // A parent's pool has no threads here, and its locks may be held for ever.
    std::mem::forget(slot.replace((std::process::id(), pool.clone())));
    Ok(pool)
}
