//! A pool, with all that it takes to store it and go on.

use jagcheck_optimized::tensor_pool::{self, Philox};
use jagcheck_optimized::{Limits, Nest, PoolOptions, nest};

use super::samples::Handle;
use crate::error::{Raised, Result};

#[derive(Clone, Debug)]
pub struct State {
    pub pool: tensor_pool::TensorPool<Handle>,
    pub options: PoolOptions,
    pub seeds: [[i64; 2]; 2],
    /// The number of queries that found the pool full, each of which made two draws.
    pub draws: u64,
    /// That of every sample, once there has been one.
    pub structure: Option<Nest<()>>,
}

impl State {
    pub fn new(options: PoolOptions, seeds: [[i64; 2]; 2], draws: u64) -> Result<Self> {
        let random = Philox::resumed(seeds[0], seeds[1], draws);
        let pool = tensor_pool::TensorPool::new(options, random, Limits::DEFAULT)?;
        Ok(Self { pool, options, seeds, draws, structure: None })
    }

    pub fn query(&mut self, sample: &Nest<Handle>) -> Result<Nest<Handle>> {
        let leaves = nest::flatten(sample, &Limits::DEFAULT)?;
        let earlier = self.pool.stored().next().filter(|it| it.len() == leaves.len());
        let mut pairs = earlier.unwrap_or_default().iter().zip(&leaves).enumerate();
        if let Some((leaf, (expected, actual))) = pairs.find(|(_, (a, b))| a.dtype != b.dtype) {
            // If the structure differs too, that is the error to report.
            self.pool.clone().query(sample)?;
            let (expected, actual) = (&expected.dtype, &actual.dtype);
            return Err(Raised::kind(format!(
                "leaf {leaf} has dtype {actual}, expected {expected}"
            )));
        }
        let was_full = self.pool.stored().len() == self.options.size;
        let answer = self.pool.query(sample)?;
        self.draws = self.draws.wrapping_add(was_full.into());
        if self.structure.is_none() {
            self.structure = Some(nest::pack(sample, vec![(); leaves.len()], &Limits::DEFAULT)?);
        }
        Ok(answer)
    }
}
