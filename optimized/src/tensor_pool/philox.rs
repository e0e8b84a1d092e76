use jagcheck_types::PoolRandom;

/// TensorFlow reserves this many blocks for each coin.
const COIN_BLOCKS: u128 = 256;

/// The draws that TensorFlow's pool makes, bit for bit: two streams of Philox4x32-10.
#[derive(Clone, Debug)]
pub struct Philox {
    queue: Stream,
    coin: Stream,
    /// What is left of the queue's last block.
    unused: std::array::IntoIter<u32, 4>,
}

impl Philox {
    /// Takes the seed pairs of TensorFlow's shuffle queue and of its uniform draw.
    pub fn new(queue_seed: [i64; 2], coin_seed: [i64; 2]) -> Self {
        let (queue, coin) = (Stream::new(queue_seed), Stream::new(coin_seed));
        Self { queue, coin, unused: Default::default() }
    }

    /// As [`Self::new`], after the draws of this many queries of a full pool.
    ///
    /// ```
    /// use jagcheck_optimized::{PoolRandom, tensor_pool::Philox};
    ///
    /// let mut first = Philox::new([1, 2], [3, 4]);
    /// for queries in 0..10 {
    ///     let mut resumed = Philox::resumed([1, 2], [3, 4], queries);
    ///     assert_eq!((resumed.removal(999), resumed.coin()), (first.removal(999), first.coin()));
    /// }
    /// ```
    pub fn resumed(queue_seed: [i64; 2], coin_seed: [i64; 2], queries: u64) -> Self {
        let mut random = Self::new(queue_seed, coin_seed);
        random.coin.advance(COIN_BLOCKS * u128::from(queries));
        random.queue.advance(u128::from(queries / 4));
        for _ in 0..queries % 4 {
            random.removal(1);
        }
        random
    }
}

impl PoolRandom for Philox {
    fn removal(&mut self, length: usize) -> usize {
        loop {
            match self.unused.next() {
                Some(word) => return word as usize % length,
                None => self.unused = self.queue.advance(1).into_iter(),
            }
        }
    }

    fn coin(&mut self) -> f32 {
        // TensorFlow makes the mantissa of a float in [1, 2).
        let [word, ..] = self.coin.advance(COIN_BLOCKS);
        f32::from_bits(1_f32.to_bits() + (word << 9 >> 9)) - 1.0
    }
}

#[derive(Clone, Debug)]
struct Stream {
    key: [u32; 2],
    counter: u128,
}

impl Stream {
    fn new([key, high]: [i64; 2]) -> Self {
        Self { key: bytemuck::cast(key), counter: u128::from(high as u64) << 64 }
    }

    /// The current block; the next will be `blocks` further on.
    fn advance(&mut self, blocks: u128) -> [u32; 4] {
        const MULTIPLIERS: [u64; 2] = [3_528_531_795, 3_449_720_151];
        const KEY_STEPS: [u32; 2] = [2_654_435_769, 3_144_134_277];
        let start: [u32; 4] = bytemuck::cast(self.counter);
        self.counter = self.counter.wrapping_add(blocks);
        (0..10).fold(start, |words, round| {
            let key = |at: usize| self.key[at].wrapping_add(KEY_STEPS[at].wrapping_mul(round));
            let products = [MULTIPLIERS[1] * words[2] as u64, MULTIPLIERS[0] * words[0] as u64];
            let [low_a, high_a, low_b, high_b]: [u32; 4] = bytemuck::cast(products);
            [high_a ^ words[1] ^ key(0), low_a, high_b ^ words[3] ^ key(1), low_b]
        })
    }
}
