//! A history buffer for GAN training: the discriminator sometimes sees an old sample.

use std::iter::zip;

use jagcheck_types::{Error, Leaf, Limits, Nest, PoolOptions, PoolRandom, Result};

use crate::nest::{check_same_structure, flatten, pack};

/// Keeps recent samples, and sometimes answers with one of those in place of the new one.
///
/// ```
/// use jagcheck_reference::tensor_pool::{Philox, TensorPool};
/// use jagcheck_reference::{AnyTensor, Limits, Nest, PoolOptions};
///
/// let options = PoolOptions { size: 1, probability: 1.0 };
/// let mut pool = TensorPool::new(options, Philox::new([1, 2], [1, 3]), Limits::DEFAULT)?;
/// let sample = |step: i32| Nest::Leaf(AnyTensor::from(vec![step]));
/// assert_eq!(pool.query(&sample(10))?, sample(10)); // Filling: passes through.
/// assert_eq!(pool.query(&sample(20))?, sample(10)); // Full: an old sample.
/// # Ok::<(), jagcheck_reference::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TensorPool<L, R = Philox> {
    options: PoolOptions,
    random: R,
    limits: Limits,
    entries: Vec<Nest<L>>,
}

impl<L: Leaf, R: PoolRandom> TensorPool<L, R> {
    /// An empty pool.
    ///
    /// # Errors
    /// If the probability is outside `[0, 1]`.
    pub fn new(options: PoolOptions, random: R, limits: Limits) -> Result<Self> {
        if !(0.0..=1.0).contains(&options.probability) {
            return Err(Error::Probability { probability: options.probability });
        }
        Ok(Self { options, random, limits, entries: Vec::new() })
    }

    /// Stores `sample`, and returns it or the entry that it displaced, in `sample`'s key order.
    ///
    /// # Errors
    /// If its structure or dtypes differ from those of earlier samples, or it cannot be
    /// [flattened](flatten). The pool is then as it was.
    pub fn query(&mut self, sample: &Nest<L>) -> Result<Nest<L>> {
        if self.options.size == 0 {
            return Ok(sample.clone());
        }
        self.check(sample)?;
        if self.entries.len() < self.options.size {
            self.entries.push(sample.clone());
            return Ok(sample.clone());
        }
        let position = self.random.removal(self.entries.len()) % self.entries.len();
        let removed = self.entries.swap_remove(position);
        self.entries.push(sample.clone());
        if self.random.coin() < self.options.probability as f32 {
            pack(sample, flatten(&removed, &self.limits)?, &self.limits)
        } else {
            Ok(sample.clone())
        }
    }

    fn check(&self, sample: &Nest<L>) -> Result<()> {
        let leaves = flatten(sample, &self.limits)?;
        let Some(earlier) = self.entries.first() else { return Ok(()) };
        check_same_structure(earlier, sample)?;
        for (index, (earlier, leaf)) in zip(flatten(earlier, &self.limits)?, leaves).enumerate() {
            let (expected, actual) = (earlier.dtype(), leaf.dtype());
            if actual != expected {
                let argument = format!("leaf {index}");
                return Err(Error::DTypeMismatch { argument, expected, actual });
            }
        }
        Ok(())
    }
}

/// The draws that TensorFlow's pool makes, bit for bit.
///
/// ```
/// use jagcheck_reference::PoolRandom;
/// use jagcheck_reference::tensor_pool::Philox;
///
/// // The first word of Philox4x32-10 for an all-zero key and counter is 0x6627e8d5.
/// assert_eq!(Philox::new([0, 0], [0, 0]).removal(1 << 32), 0x6627_e8d5);
/// ```
#[derive(Clone, Debug)]
pub struct Philox {
    queue_seed: [i64; 2],
    coin_seed: [i64; 2],
    removals: u64,
    coins: u64,
}

impl Philox {
    /// Takes the seed pairs of TensorFlow's shuffle queue and of its uniform draw.
    pub fn new(queue_seed: [i64; 2], coin_seed: [i64; 2]) -> Self {
        Self { queue_seed, coin_seed, removals: 0, coins: 0 }
    }
}

impl PoolRandom for Philox {
    fn removal(&mut self, length: usize) -> usize {
        let word = block(self.queue_seed, self.removals / 4)[self.removals as usize % 4];
        self.removals += 1;
        word as usize % length
    }

    fn coin(&mut self) -> f32 {
        let word = block(self.coin_seed, 256 * self.coins)[0];
        self.coins += 1;
        (word % (1 << 23)) as f32 / (1 << 23) as f32
    }
}

/// Philox4x32-10 (Salmon et al., 2011), keyed by `seed[0]`, of the counter `(number, seed[1])`.
fn block(seed: [i64; 2], number: u64) -> [u32; 4] {
    let halves = |wide: u64| [wide as u32, (wide >> 32) as u32];
    let [mut k0, mut k1] = halves(seed[0] as u64);
    let [[mut c0, mut c1], [mut c2, mut c3]] = [halves(number), halves(seed[1] as u64)];
    for _ in 0..10 {
        let [low0, high0] = halves(0xD251_1F53 * u64::from(c0));
        let [low2, high2] = halves(0xCD9E_8D57 * u64::from(c2));
        [c0, c1, c2, c3] = [high2 ^ c1 ^ k0, low2, high0 ^ c3 ^ k1, low0];
        [k0, k1] = [k0.wrapping_add(0x9E37_79B9), k1.wrapping_add(0xBB67_AE85)];
    }
    [c0, c1, c2, c3]
}
