//! A history buffer for GAN training: the discriminator sometimes sees an old sample.

mod philox;

use jagcheck_types::{Error, Leaf, Limits, Nest, PoolOptions, PoolRandom, Result};

pub use self::philox::Philox;
use crate::nest::{Mark, Outline, rebuild};

/// Keeps recent samples, and sometimes answers with one of those in place of the new one.
///
/// It holds handles, so a step costs the same whatever the size of the tensors.
///
/// ```
/// use jagcheck_optimized::tensor_pool::{Philox, TensorPool};
/// use jagcheck_optimized::{AnyTensor, Limits, Nest, PoolOptions};
///
/// let options = PoolOptions { size: 1, probability: 1.0 };
/// let mut pool = TensorPool::new(options, Philox::new([1, 2], [1, 3]), Limits::DEFAULT)?;
/// let [old, new] = [0.5_f32, 0.25].map(|pixel| Nest::Leaf(AnyTensor::from(vec![pixel; 784])));
/// pool.query(&old)?;
/// assert_eq!(pool.query(&new)?, old);
/// # Ok::<(), jagcheck_optimized::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TensorPool<L, R = Philox> {
    size: usize,
    probability: f32,
    random: R,
    limits: Limits,
    /// The structure of the first sample, and so of all.
    marks: Vec<Mark<'static>>,
    /// The leaves of each stored sample.
    entries: Vec<Vec<L>>,
}

impl<L: Leaf, R: PoolRandom> TensorPool<L, R> {
    /// An empty pool.
    ///
    /// # Errors
    /// If the probability is outside `[0, 1]`.
    pub fn new(options: PoolOptions, random: R, limits: Limits) -> Result<Self> {
        let PoolOptions { size, probability } = options;
        if probability.clamp(0.0, 1.0) != probability {
            return Err(Error::Probability { probability });
        }
        let (marks, entries) = (Vec::new(), Vec::new());
        Ok(Self { size, probability: probability as f32, random, limits, marks, entries })
    }

    /// Stores `sample`, and returns it or the entry that it displaced, in `sample`'s key order.
    ///
    /// # Errors
    /// If its structure or dtypes differ from those of earlier samples, or it cannot be
    /// [flattened](crate::nest::flatten). The pool is then as it was.
    pub fn query(&mut self, sample: &Nest<L>) -> Result<Nest<L>> {
        if self.size > 0 {
            let outline = Outline::of(sample, &self.limits)?;
            self.admit(&outline)?;
            let stored = self.entries.len();
            self.entries.push(outline.leaves.into_iter().cloned().collect());
            if stored == self.size {
                // The hole is filled by the entry that was last before this sample came.
                self.entries.swap(self.random.removal(stored) % stored, stored - 1);
                let removed = self.entries.swap_remove(stored - 1);
                if self.random.coin() < self.probability {
                    return Ok(rebuild(sample, &mut removed.into_iter()));
                }
            }
        }
        Ok(sample.clone())
    }

    /// The [flattened](crate::nest::flatten) samples that it holds. Querying an empty pool with them,
    /// in this order, makes no draw and leaves it holding the same.
    pub fn stored(&self) -> impl ExactSizeIterator<Item = &[L]> {
        self.entries.iter().map(Vec::as_slice)
    }

    fn admit(&mut self, outline: &Outline<L>) -> Result<()> {
        let Some(earlier) = self.entries.last() else {
            self.marks = outline.marks.iter().map(Mark::to_static).collect();
            return Ok(());
        };
        // Marks give lengths, so no structure's marks are a prefix of another's.
        if let Some((expected, actual)) =
            self.marks.iter().zip(&outline.marks).find(|(a, b)| a != b)
        {
            let (expected, actual) = (expected.to_string(), actual.to_string());
            return Err(Error::StructureMismatch { expected, actual });
        }
        let dtypes = earlier.iter().zip(&outline.leaves).map(|(a, b)| (a.dtype(), b.dtype()));
        match dtypes.enumerate().find(|(_, (a, b))| a != b) {
            Some((leaf, (expected, actual))) => {
                Err(Error::DTypeMismatch { argument: format!("leaf {leaf}"), expected, actual })
            }
            None => Ok(()),
        }
    }
}
