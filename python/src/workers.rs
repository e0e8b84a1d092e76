//! Running the kernels without the GIL, on threads that survive a fork.

use std::sync::{Arc, Mutex, PoisonError};

use jagcheck_optimized::Kernels;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Raised, Result};

/// The pool, and the process that started it. It is locked only with the GIL, so never at a fork.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

pub fn run<R: Send>(
    py: Python,
    threads: usize,
    work: impl FnOnce(Kernels) -> R + Send,
) -> Result<R> {
    match threads {
        0 => Err(Raised::value("threads is 0, but must be at least 1")),
        1 => Ok(py.detach(|| work(Kernels::new()))),
        _ => {
            let pool = pool()?;
            let kernels = Kernels::new().with_threads(threads.min(pool.current_num_threads()));
            Ok(py.detach(|| pool.install(|| work(kernels))))
        }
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
