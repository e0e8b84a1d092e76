//! The tensor pool, over Python's containers.

mod samples;
mod state;

use std::sync::Mutex;

use jagcheck::embed::lock;
use jagcheck_optimized::{Limits, PoolOptions, nest};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

use self::samples::{copy_of, in_plain_containers, sparing, write};
use self::state::State;
use crate::arguments::{count, integer};
use crate::error::{Raised, Result};

/// The format of a pickled pool.
const STATE_VERSION: u32 = 1;

#[derive(FromPyObject)]
pub enum Seed {
    One(i64),
    QueueAndCoin([[i64; 2]; 2]),
}

/// A history buffer for GAN training: `query` sometimes returns an old sample for the new one.
///
/// A sample is arrays or tensors in lists, tuples and dicts. The pool keeps a detached copy, so
/// an old sample comes back with the values that it had, and with no graph. `seed` is a number, or
/// TensorFlow's pairs for the queue and the coin. Threads may share a pool. A copy or a pickle goes on
/// with the same draws.
#[pyclass(frozen, module = "jagcheck")]
#[derive(Debug)]
pub struct TensorPool(Mutex<State>);

#[pymethods]
impl TensorPool {
    #[new]
    #[pyo3(signature = (pool_size=50, probability=0.5, *, seed=None))]
    fn new(
        py: Python,
        #[pyo3(from_py_with = integer)] pool_size: i64,
        probability: f64,
        seed: Option<Seed>,
    ) -> Result<Self> {
        let fresh = || py.import("secrets")?.call_method1("randbits", (63,))?.extract();
        let seeds = match seed.map_or_else(fresh, Ok)? {
            Seed::One(seed) => [[seed, 0], [seed, 1]],
            Seed::QueueAndCoin(pairs) => pairs,
        };
        let options = PoolOptions { size: count("pool_size", pool_size)?, probability };
        Ok(Self(Mutex::new(State::new(options, seeds, 0)?)))
    }

    /// Stores a copy of `sample`. It returns `sample` itself, or an older one in containers of the
    /// same types.
    ///
    /// Its structure and dtypes must be those of the first sample; its shapes need not be.
    fn query<'py>(&self, sample: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        let copy = copy_of(sample, 0)?;
        let answer = self.locked(|state| state.query(&copy))?;
        Ok(if answer == copy { sample.clone() } else { write(answer, sample)? })
    }

    fn __reduce__<'py>(
        this: &Bound<'py, Self>,
    ) -> Result<(Bound<'py, PyType>, Bound<'py, PyTuple>, Stored<'py>)> {
        let py = this.py();
        let State { pool, options, seeds, draws, structure } = this.get().locked(|it| it.clone());
        let samples = pool.stored().zip(structure.iter().cycle()).map(|(leaves, structure)| {
            Ok(in_plain_containers(py, nest::pack(structure, leaves.to_vec(), &Limits::DEFAULT)?)?)
        });
        let stored = Stored {
            version: STATE_VERSION,
            pool_size: options.size,
            probability: options.probability,
            seed: seeds,
            draws,
            samples: samples.collect::<Result<_>>()?,
        };
        Ok((this.get_type(), PyTuple::empty(py), stored))
    }

    fn __setstate__(&self, stored: &Bound<PyAny>) -> Result<()> {
        let version = stored.get_item("version")?;
        if !version.eq(STATE_VERSION)? {
            return Err(Raised::value(format!(
                "the pool was stored in format {version:?}, but this jagcheck reads only {STATE_VERSION}"
            )));
        }
        let Stored { pool_size, probability, seed, draws, samples, .. } = stored.extract()?;
        if samples.len() > pool_size {
            return Err(Raised::value(format!(
                "a pool of {pool_size} cannot hold {} samples",
                samples.len()
            )));
        }
        let mut state = State::new(PoolOptions { size: pool_size, probability }, seed, draws)?;
        samples.iter().try_for_each(|sample| state.query(&copy_of(sample, 0)?).map(drop))?;
        self.locked(|it| *it = state);
        Ok(())
    }
}

impl TensorPool {
    /// No Python code runs under the lock, so no thread waits for it and no fork inherits it.
    fn locked<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        sparing(|| work(&mut lock(&self.0)))
    }
}

/// What a pickle holds, as a dict.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Stored<'py> {
    version: u32,
    pool_size: usize,
    probability: f64,
    seed: [[i64; 2]; 2],
    draws: u64,
    samples: Vec<Bound<'py, PyAny>>,
}
