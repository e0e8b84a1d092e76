//! Foreseeing how long a case will take, kernel and judge together, from those that have run.
//!
//! Nothing is known of the kernel. So each case is compared with the earlier one that is nearest in
//! size, on the assumption that time grows in step with each size, and at worst with the square of a
//! length. The sizes of a run rise in steps, which keeps that comparison short.

use std::iter::zip;
use std::time::Duration;

use crate::rowwise::batch::Batch;

/// The median of this many first cases, which are mostly small, is the cost of any call.
const FIRST_CASES: usize = 15;
/// Past this many, a case is remembered only if it is the largest so far in some way.
const MOST_REMEMBERED: usize = 256;
/// Even in a small case, at least this share of the time is taken to grow with the sizes.
const LEAST_GROWING_SHARE: f64 = 1.0 / 8.0;

/// The numbers with which the time of a case can grow. None is under 1.
#[derive(Clone, Debug)]
pub struct Extents {
    /// Time grows with one of these at most: the rows, the items, the pairs of items in a row, and
    /// the cells that padding would make.
    volumes: [f64; 4],
    /// It can grow with all of these at once.
    sizes: Vec<f64>,
}

impl Extents {
    pub fn of(batch: &Batch) -> Self {
        let pairs_in = |row: usize| -> f64 {
            let lengths = batch.lengths.values().map(|lengths| lengths[row] as f64);
            if batch.lengths.len() == 1 {
                lengths.map(|it| it * it).sum()
            } else {
                lengths.product()
            }
        };
        let (rows, items) = (batch.rows(), batch.lengths.values().flatten().sum::<usize>());
        let pairs: f64 = (0..rows).map(pairs_in).sum();
        let volumes = [rows as f64, items as f64, pairs, (rows * batch.longest()) as f64];
        let sizes = batch.sizes.values().copied().chain([batch.inner.iter().product()]);
        Self {
            volumes: volumes.map(|it| it.max(1.0)),
            sizes: sizes.map(|it| it.max(1) as f64).collect(),
        }
    }

    /// At most how many times as long a case of these takes as one of `earlier`.
    fn growth_from(&self, earlier: &Self) -> f64 {
        let ratio = |(own, earlier): (&f64, &f64)| (own / earlier).max(1.0);
        let of_volume = zip(&self.volumes, &earlier.volumes).map(ratio).fold(1.0, f64::max);
        of_volume * zip(&self.sizes, &earlier.sizes).map(ratio).product::<f64>()
    }
}

#[derive(Default)]
pub struct Costs {
    timed: Vec<(Extents, f64)>,
    /// What any case takes, in seconds.
    base: f64,
}

impl Costs {
    pub fn record(&mut self, extents: Extents, time: Duration) {
        let is_largest = || self.timed.iter().all(|(other, _)| extents.growth_from(other) > 1.0);
        if self.timed.len() < MOST_REMEMBERED || is_largest() {
            self.timed.push((extents, time.as_secs_f64()));
        }
        if self.timed.len() <= FIRST_CASES {
            let mut times: Vec<_> = self.timed.iter().map(|&(_, seconds)| seconds).collect();
            times.sort_by(f64::total_cmp);
            self.base = times[(times.len() - 1) / 2];
        }
    }

    /// How many seconds more than a small case it is likely to take.
    pub fn surplus(&self, extents: &Extents) -> f64 {
        let (mut nearest, mut ceiling) = ((f64::INFINITY, 0.0), f64::INFINITY);
        for (other, seconds) in &self.timed {
            let growth = extents.growth_from(other);
            if (growth, *seconds) < nearest {
                nearest = (growth, *seconds);
            }
            ceiling = ceiling.min(growth * seconds);
        }
        if self.timed.is_empty() {
            return 0.0;
        }
        // The nearest may have been slow only because it was compiled, and then the ceiling holds.
        let (growth, seconds) = nearest;
        ceiling.min(growth * (seconds - self.base).max(LEAST_GROWING_SHARE * self.base))
    }

    /// Whether its size adds no more than `share`, or than a kernel that is always slow takes anyway.
    pub fn affords(&self, extents: &Extents, share: Duration) -> bool {
        self.surplus(extents) <= share.as_secs_f64().max(2.0 * self.base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHARE: Duration = Duration::from_millis(2500);

    fn extents(length: usize, heads: usize) -> Extents {
        let mut batch = Batch::blank();
        batch.lengths.insert("n".into(), vec![2, length]);
        batch.sizes.insert("h".into(), heads);
        Extents::of(&batch)
    }

    /// Climbs through the heads, and gives the most that it could afford.
    fn most_heads(seconds: impl Fn(usize) -> f64) -> usize {
        let mut costs = Costs::default();
        let climb =
            [2, 1, 3, 4, 2, 17, 33, 65, 129, 257, 513, 1025].into_iter().take_while(|&heads| {
                let is_affordable = costs.affords(&extents(4, heads), SHARE);
                costs.record(extents(4, heads), Duration::from_secs_f64(seconds(heads)));
                is_affordable
            });
        climb.max().unwrap()
    }

    #[test]
    fn sizes_stop_rising_before_a_case_takes_more_than_its_share() {
        assert_eq!(most_heads(|heads| 0.03 * heads as f64), 65);
        assert_eq!(most_heads(|heads| 1e-4 * heads as f64), 1025);
    }

    #[test]
    fn a_cost_that_does_not_grow_rules_out_no_size() {
        assert_eq!(most_heads(|_| 30.0), 1025);
    }

    #[test]
    fn nor_does_one_compilation() {
        assert_eq!(most_heads(|heads| if heads == 4 { 60.0 } else { 1e-3 }), 1025);
    }
}
