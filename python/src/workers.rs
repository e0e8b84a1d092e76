//! Running the kernels without the GIL, on threads that survive a fork.

use std::sync::{Arc, Mutex};

use jagcheck::embed::lock;
use jagcheck_optimized::Kernels;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arguments::positive;
use crate::error::Result;

/// The pool, and the process that started it. It is locked only with the GIL, so never at a fork.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// The most threads that a call may use.
#[derive(Clone, Copy)]
pub struct Workers(usize);

impl Workers {
    pub const ONE: Self = Self(1);

    pub fn new(threads: i64) -> Result<Self> {
        positive("threads", threads).map(Self)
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
    let mut slot = lock(&POOL);
    if let Some((_, pool)) = slot.as_ref().filter(|(owner, _)| *owner == std::process::id()) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new().build();
    let pool = Arc::new(pool.map_err(|error| PyErr::from(std::io::Error::other(error)))?);
    // A parent's pool has no threads here, and its locks may be held for ever.
    std::mem::forget(slot.replace((std::process::id(), pool.clone())));
    Ok(pool)
}
