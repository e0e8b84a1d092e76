//! Running the kernels without the GIL, on threads that survive a fork.

use std::sync::Mutex;

use jagcheck::embed::lock;
use jagcheck_optimized::Kernels;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arguments::positive;
use crate::error::Result;

/// The pool, and the process that started it. It is locked only with the GIL, so never at a fork.
static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);

/// The most threads that a call may use.
#[derive(Clone, Copy)]
pub struct Threads(usize);

impl Threads {
    pub const ONE: Self = Self(1);

    pub fn new(threads: i64) -> Result<Self> {
        positive("threads", threads).map(Self)
    }

    pub fn run<R: Send>(
        self,
        py: Python,
        work: impl FnOnce(Kernels) -> jagcheck_optimized::Result<R> + Send,
    ) -> Result<R> {
        let mut kernels = Kernels::new();
        if self.0 > 1 {
            let pool = pool()?;
            kernels = kernels.with_pool(pool).with_threads(self.0.min(pool.current_num_threads()));
        }
        Ok(py.detach(|| work(kernels))?)
    }
}

/// A pool is never dropped. In a forked child it has no threads, and its locks may be held for ever.
fn pool() -> Result<&'static ThreadPool> {
    let (mut slot, process) = (lock(&POOL), std::process::id());
    if let Some((_, pool)) = slot.filter(|&(owner, _)| owner == process) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().build();
    let pool = pool.map_err(|error| PyErr::from(std::io::Error::other(error)))?;
    Ok(slot.insert((process, Box::leak(pool.into()))).1)
}
