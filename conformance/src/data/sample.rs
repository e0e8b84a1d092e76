//! Keeping a bounded sample of any number of rows, in one pass. It has the extreme rows too, which a
//! random sample would miss and kernels get wrong.
//!
//! Each row gets a random key, and those below a threshold are kept, with the extreme rows.
//! Whenever they come to too much, the threshold is lowered. So rows are equally likely to be kept
//! wherever they are in the data.

use jagcheck_types::{AnyTensor, ByteString, DType, with_element};

use crate::data::column::Totals;
use crate::data::rows::{bounds, concatenate, pick};
use crate::op::ragged::Ragged;
use crate::op::tensors;

/// How much of a column the command keeps. A row of any level, a number, and 8 bytes of a string
/// each count as one.
pub const BUDGET: usize = 1 << 20;

/// What an outermost row counts as at least. Some ops make an object of each.
const LEAST_ROW_SIZE: usize = 32;

pub struct Sampler {
    budget: usize,
    random: fastrand::Rng,
    /// `None` until the rows have come to more than the budget.
    threshold: Option<u64>,
    batches: Vec<Ragged>,
    /// One for each row of `batches`.
    keys: Vec<u64>,
    size: usize,
    thin_at: usize,
    /// That of the latest batch with an item that is not null, or else of the first.
    dtype: Option<DType>,
    totals: Totals,
}

impl Sampler {
    pub fn new(budget: usize, seed: u64) -> Self {
        let (random, totals) = (fastrand::Rng::with_seed(seed), Totals::default());
        Self {
            budget,
            random,
            threshold: None,
            batches: Vec::new(),
            keys: Vec::new(),
            size: 0,
            thin_at: budget,
            dtype: None,
            totals,
        }
    }

    /// The batches must be such as [`concatenate`] takes.
    pub fn add(&mut self, batch: Ragged, null_items: usize) {
        self.totals.add(&batch.layout, null_items);
        if self.dtype.is_none() || null_items < tensors::count(&batch.values) {
            self.dtype = Some(batch.values.dtype());
        }
        let keys = (0..batch.layout.count_at(0)).map(|_| self.random.u64(..)).collect();
        self.keep(batch, keys, false);
        if self.size > self.thin_at {
            self.thin();
            self.thin_at = 2 * self.size.max(self.budget);
        }
    }

    pub fn has_rows(&self) -> bool {
        self.totals.rows() > 0
    }

    /// The rows that were kept, in their order, and the totals of all. `None` if there were none.
    pub fn finish(mut self) -> Option<(Ragged, Totals)> {
        if self.threshold.is_some() {
            self.thin();
        }
        let dtype = self.dtype.filter(|_| self.has_rows())?;
        let all = concatenate(std::mem::take(&mut self.batches), dtype);
        let sizes = sizes(&all, &bounds(&all.layout));
        // Only the largest row can be past this.
        let Some(giant) = sizes.iter().position(|&size| size > self.room_for_extremes()) else {
            return Some((all, self.totals));
        };
        let parts = [
            all.batch(0..giant, usize::MAX),
            all.batch(giant..giant + 1, self.budget),
            all.batch(giant + 1..sizes.len(), usize::MAX),
        ];
        self.totals.is_largest_row_cut = true;
        Some((concatenate(parts.into(), dtype), self.totals))
    }

    fn room_for_extremes(&self) -> usize {
        self.budget.saturating_mul(3)
    }

    fn thin(&mut self) {
        let dtype = self.dtype.expect("there has been a batch");
        let all = concatenate(std::mem::take(&mut self.batches), dtype);
        let keys = std::mem::take(&mut self.keys);
        self.size = 0;
        self.keep(all, keys, true);
    }

    fn keep(&mut self, mut batch: Ragged, mut keys: Vec<u64>, is_everything: bool) {
        let bounds = bounds(&batch.layout);
        let mut sizes = sizes(&batch, &bounds);
        if is_everything {
            self.threshold = Some(self.lowered_threshold(&keys, &sizes));
        }
        if let Some(threshold) = self.threshold {
            let is_drawn = |&row: &usize| keys[row] < threshold && self.may_be_drawn(sizes[row]);
            let mut rows = self.affordable(extreme_rows(&batch, &bounds, &sizes), &sizes);
            rows.extend((0..sizes.len()).filter(is_drawn));
            rows.sort_unstable();
            rows.dedup();
            batch = pick(&batch, &bounds, &rows);
            (keys, sizes) = rows.iter().map(|&row| (keys[row], sizes[row])).unzip();
        }
        self.size += sizes.iter().map(|&size| size.max(LEAST_ROW_SIZE)).sum::<usize>();
        self.keys.append(&mut keys);
        self.batches.push(batch);
    }

    /// The highest at which the drawn rows fit the budget.
    fn lowered_threshold(&self, keys: &[u64], sizes: &[usize]) -> u64 {
        let (threshold, mut total) = (self.threshold.unwrap_or(u64::MAX), 0);
        let rows = keys.iter().copied().zip(sizes.iter().copied());
        let mut rows: Vec<_> = rows.filter(|&(_, size)| self.may_be_drawn(size)).collect();
        rows.sort_unstable();
        let first_left_out = rows.into_iter().find(|(_, size)| {
            total += *size.max(&LEAST_ROW_SIZE);
            total > self.budget
        });
        first_left_out.map_or(threshold, |(key, _)| key.min(threshold))
    }

    /// A larger row would push most others out.
    fn may_be_drawn(&self, size: usize) -> bool {
        size <= self.budget / 4
    }

    /// The first of these rows, however large, and those of the others that fit three more budgets.
    fn affordable(&self, rows: Vec<usize>, sizes: &[usize]) -> Vec<usize> {
        let (mut kept, mut room) = (Vec::new(), self.room_for_extremes());
        for row in rows {
            if kept.is_empty() {
                kept.push(row);
            } else if !kept.contains(&row) && sizes[row] <= room {
                room -= sizes[row];
                kept.push(row);
            }
        }
        kept
    }
}

/// How much of the budget each outermost row takes.
fn sizes(batch: &Ragged, bounds: &[Vec<usize>]) -> Vec<usize> {
    let (levels, values) = (&bounds[..bounds.len() - 1], &bounds[bounds.len() - 1]);
    let size = |row: usize| {
        let rows: usize = levels.iter().map(|starts| starts[row + 1] - starts[row]).sum();
        rows + batch.size_of(values[row]..values[row + 1])
    };
    (0..batch.layout.count_at(0)).map(size).collect()
}

/// The rows with the most and the least in them, with the longest row of each level, and with the
/// highest value, the lowest and a NaN. For strings it is the longest and the shortest.
///
/// `bounds` are those of [`crate::data::rows::bounds`], and `sizes` say how much each row has.
pub fn extreme_rows(batch: &Ragged, bounds: &[Vec<usize>], sizes: &[usize]) -> Vec<usize> {
    let row_of = |depth: usize, index: usize| bounds[depth].partition_point(|&it| it <= index) - 1;
    let mut rows: Vec<_> = extreme_positions(sizes.iter()).collect();
    for (level, lengths) in batch.layout.0.iter().enumerate() {
        rows.extend(extreme_positions(lengths.iter()).map(|it| row_of(level, it)));
    }
    let cell_elements: usize = batch.values.shape()[1..].iter().product();
    let values = extreme_elements(&batch.values).into_iter().map(|it| it / cell_elements);
    rows.extend(values.map(|it| row_of(bounds.len() - 1, it)));
    rows
}

fn extreme_elements(values: &AnyTensor) -> Vec<usize> {
    match values.dtype() {
        DType::String => {
            let strings = values.view::<ByteString>().into_iter().flat_map(|it| it.data());
            extreme_positions(strings.map(|it| it.len())).collect()
        }
        // No file holds complex numbers or bfloat16.
        dtype => with_element!(@arms dtype, T,
            extreme_positions(values.view::<T>().into_iter().flat_map(|it| it.data())).collect();
            Bool bool, Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32,
            UInt64 u64, Float16 jagcheck_types::f16, Float32 f32, Float64 f64),
    }
}

/// Those of the first highest, the first lowest and the first NaN.
fn extreme_positions<T: PartialOrd + Copy>(
    all: impl Iterator<Item = T>,
) -> impl Iterator<Item = usize> {
    let (mut highest, mut lowest, mut nan) = (None, None, None);
    all.enumerate().for_each(|(position, it)| {
        if it.partial_cmp(&it).is_none() {
            nan.get_or_insert(position);
            return;
        }
        if highest.is_none_or(|(_, most)| it > most) {
            highest = Some((position, it));
        }
        if lowest.is_none_or(|(_, least)| it < least) {
            lowest = Some((position, it));
        }
    });
    [highest, lowest].into_iter().flatten().map(|(position, _)| position).chain(nan)
}
