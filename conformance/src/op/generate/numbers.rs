//! The values of a case of arithmetic. A bound on a long row of random numbers is wide, so each
//! family is aimed at the faults that such rows hide.

use std::f64::consts::TAU;
use std::iter::repeat_with;

use fastrand::Rng;
use jagcheck_reference::arithmetic::{Format, write_floats};
use jagcheck_types::{AnyTensor, DType};

use crate::op::generate::source::{Source, Values};

/// The product of two such numbers leaves float16.
const LARGE: f64 = 300.0;

/// The elements of a tensor in rows, before they are rounded to its dtype.
pub struct Numbers {
    /// Each row's elements, item by item.
    pub rows: Vec<Vec<f64>>,
    /// The number of elements in an item.
    pub width: usize,
}

impl Numbers {
    pub fn new(lengths: &[usize], width: usize, mut number: impl FnMut() -> f64) -> Self {
        let row = |length: &usize| repeat_with(&mut number).take(length * width).collect();
        Self { rows: lengths.iter().map(row).collect(), width }
    }

    /// Gives `change` the items of each row that has any.
    pub fn change_rows(&mut self, mut change: impl FnMut(&mut [&mut [f64]])) {
        for row in self.rows.iter_mut().filter(|row| !row.is_empty()) {
            change(&mut row.chunks_mut(self.width).collect::<Vec<_>>());
        }
    }

    pub fn elements(&mut self) -> impl Iterator<Item = &mut f64> {
        self.rows.iter_mut().flatten()
    }
}

/// Every whole number up to this is exact in the narrowest accumulator of a sound kernel.
fn exact_total(dtype: DType) -> f64 {
    2_f64.powi(if dtype == DType::Float64 { 53 } else { 24 }) - 1.0
}

fn format_of(dtype: DType) -> Format {
    Format::of(dtype).expect("the families are of floats")
}

impl Source<'_> {
    /// A float that the target takes, or sometimes an integer.
    pub(crate) fn number_dtype(&mut self, takes_integers: bool) -> DType {
        use DType::*;
        let floats = [Float32, Float16, BFloat16, Float64, Float32, Float16, BFloat16, Float32];
        let integers = [Int32, Int64, Int8, UInt8, Int16, UInt16, UInt32, UInt64];
        let [floats, integers] = [floats, integers].map(|dtypes| -> Vec<_> {
            dtypes.into_iter().filter(|it| self.capabilities.dtypes.contains(it)).collect()
        });
        if takes_integers && !integers.is_empty() && (floats.is_empty() || self.one_in(6)) {
            return self.pick(&integers);
        }
        if floats.is_empty() { Float32 } else { self.pick(&floats) }
    }

    /// Terms for sums of up to `count`.
    pub(crate) fn terms(
        &mut self,
        dtype: DType,
        lengths: &[usize],
        width: usize,
        count: usize,
    ) -> Numbers {
        let (most, mut bulk) = (format_of(DType::Float16).largest / 2.0, self.bulk());
        let style = match self.values {
            Values::Random => return self.fractions(lengths, width),
            Values::Large => {
                return Numbers::new(lengths, width, || most * (0.5 + bulk.f64() / 2.0));
            }
            Values::Swamped => return self.swamped(lengths, width, most / 2.0),
            Values::LastItemCounts => 0,
            Values::Any | Values::Sound => self.below(8),
        };
        match style {
            0..4 => self.wholes(dtype, lengths, width, exact_total(dtype) / count.max(1) as f64),
            4 => self.scores(dtype, lengths, width, 1e4),
            _ => self.fractions(lengths, width),
        }
    }

    /// The two sides of a product whose sums have up to `count` terms. Each is given as its rows'
    /// lengths and its items' width.
    pub(crate) fn factors(
        &mut self,
        dtype: DType,
        sides: [(&[usize], usize); 2],
        count: usize,
    ) -> [Numbers; 2] {
        if self.has_planned_fractions() || (self.one_in(3) && !self.last_item_counts()) {
            return sides.map(|(lengths, width)| self.fractions(lengths, width));
        }
        // A product that the dtype holds is exact even where terms are rounded to it.
        let product =
            (exact_total(dtype) / count.max(1) as f64).min(format_of(dtype).largest_whole());
        let small = self.pick(&[4.0, 1.0, 1.0, product.sqrt()]);
        let mut largest = [product / small, small];
        largest.rotate_left(self.below(2));
        [0, 1].map(|side| self.wholes(dtype, sides[side].0, sides[side].1, largest[side]))
    }

    /// Whole numbers up to `largest`, whose sums are exact, so that one lost term shows.
    pub(crate) fn wholes(
        &mut self,
        dtype: DType,
        lengths: &[usize],
        width: usize,
        largest: f64,
    ) -> Numbers {
        let held = Format::of(dtype).map_or(largest, Format::largest_whole);
        let largest = largest.min(held).min(self.pick(&[9.0, 1.0, f64::MAX, f64::MAX])).max(1.0);
        let (signs, mut bulk) =
            (self.pick(&[[1.0; 2], [1.0, -1.0], [1.0, -1.0], [-1.0; 2]]), self.bulk());
        Numbers::new(lengths, width, || {
            bulk.u64(1..=largest as u64) as f64 * signs[bulk.usize(..2)]
        })
    }

    /// Numbers that use every bit of the dtype, so that lost precision shows.
    pub(crate) fn fractions(&mut self, lengths: &[usize], width: usize) -> Numbers {
        let (style, mut bulk) = (self.below(6), self.bulk());
        if self.values == Values::Random {
            // Small scores have the least noise, and large ones show a wrong scale.
            let scale = self.pick(&[1.0, 0.5]);
            return Numbers::new(lengths, width, || scale * normal(&mut bulk));
        } else if self.values == Values::Large {
            return Numbers::new(lengths, width, || LARGE * normal(&mut bulk));
        }
        let (scale, constant) = (self.pick(&[1.0, 1.0, 1.0, 0.05, 12.0]), 1.0 + bulk.f64());
        Numbers::new(lengths, width, || {
            scale
                * match style {
                    0..3 => normal(&mut bulk),
                    3 => 0.5 + bulk.f64(),
                    // Its roundings all go one way, and add up.
                    4 => constant,
                    _ => normal(&mut bulk) * (2.0 * normal(&mut bulk)).exp2(),
                }
        })
    }

    /// Whether the plan asks for a family that [`Self::fractions`] gives.
    fn has_planned_fractions(&self) -> bool {
        matches!(self.values, Values::Random | Values::Large)
    }

    /// Each column is constant, but that its first or its last item is about `largest`, which is
    /// several times the sum of the others.
    pub(crate) fn swamped(&mut self, lengths: &[usize], width: usize, largest: f64) -> Numbers {
        let (mut numbers, mut bulk) = (Numbers::new(lengths, width, || 0.0), self.bulk());
        numbers.change_rows(|items| {
            let count = items.len();
            for column in 0..width {
                let rest = largest / count as f64 * log_uniform(&mut bulk, 0.02, 0.25);
                items.iter_mut().for_each(|item| item[column] = rest);
                // Just past a power of 2, a rounding loses the most. Few kernels start from the end.
                let heavy = largest.log2().floor().exp2() * (1.0 + bulk.f64() / 8.0);
                items[if column % 4 == 3 { count - 1 } else { 0 }][column] = heavy;
            }
        });
        numbers
    }

    /// Numbers to take a softmax or a maximum of, with sizes up to about `reach`.
    pub(crate) fn scores(
        &mut self,
        dtype: DType,
        lengths: &[usize],
        width: usize,
        reach: f64,
    ) -> Numbers {
        if self.values == Values::Random {
            return self.fractions(lengths, width);
        }
        let reach = reach.min(format_of(dtype).largest / 4.0);
        let (spread, mut bulk) = (self.pick(&[1.0, 1.0, 0.0, 0.1, 4.0, 30.0]), self.bulk());
        let spread = if self.last_item_counts() { 1.0 } else { spread };
        let mut scores = Numbers::new(lengths, width, || spread * normal(&mut bulk));
        if self.last_item_counts() {
            scores.change_rows(|items| items[items.len() - 1].fill(reach.min(120.0)));
            return scores;
        }
        match self.below(6) {
            0..2 => {}
            // The first or last item that a mask lets through outweighs the rest.
            2 => {
                let step = self.pick(&[1.0, -1.0]) * self.pick(&[1.0, 0.05, 3.0, 8.0_f64]);
                scores.change_rows(|items| {
                    let step = step.clamp(-reach / items.len() as f64, reach / items.len() as f64);
                    items
                        .iter_mut()
                        .zip(0..)
                        .for_each(|(item, at)| add(item, step * f64::from(at)));
                });
            }
            _ => {
                let (lead, place) = (log_uniform(&mut bulk, 3.0, 200.0).min(reach), self.below(4));
                let lead =
                    self.pick(&[lead, lead, lead, -lead, reach.min(120.0), reach.min(120.0)]);
                scores.change_rows(|items| add(items[spot(&mut bulk, place, items.len())], lead));
            }
        }
        // Past 89, e to the score leaves float32, and past 746 float64.
        if self.one_in(3) {
            let far = self.pick(&[120.0, 20.0, 1000.0, 1.2e4, 2e9, 1e12_f64]).min(reach);
            let far = far * self.pick(&[-1.0, -1.0, 1.0]);
            scores.elements().for_each(|score| *score += far);
        }
        scores
    }

    /// Puts an infinity through the start of each row, through its end, or here and there.
    pub(crate) fn mask(&mut self, numbers: &mut Numbers, infinity: f64) {
        let (style, block, mut bulk) = (self.below(6), self.block_edge(1025), self.bulk());
        numbers.change_rows(|items| {
            let count = items.len();
            let start = if block < count { block } else { bulk.usize(..count) };
            let is_masked = |&(at, _): &(usize, _)| match style {
                0 => at < start,
                1 | 2 => at + 1 < count,
                3 => at > start,
                4 => bulk.bool(),
                _ => start % 2 == 0,
            };
            items
                .iter_mut()
                .enumerate()
                .filter(is_masked)
                .for_each(|(_, item)| item.fill(infinity));
        });
    }

    /// The tensors, in which one row is sometimes made a bad neighbour: a kernel that reads it for
    /// another row is found even if it multiplies what it read by 0.
    pub(crate) fn float_tensors<const N: usize>(
        &mut self,
        dtype: DType,
        mut all: [(Numbers, Vec<usize>); N],
    ) -> [AnyTensor; N] {
        let (format, rows) = (format_of(dtype), all[0].0.rows.len());
        if rows > 1 && self.one_in(4) && self.values == Values::Any {
            let huge = format.largest.min(1e30) / 4.0;
            let filler = self.pick(&[f64::NAN, f64::NAN, f64::NAN, f64::INFINITY, huge]);
            let (row, stride) = (self.position(rows), self.pick(&[rows, rows, 2, 3]));
            for (numbers, _) in &mut all {
                numbers
                    .rows
                    .iter_mut()
                    .skip(row % stride)
                    .step_by(stride)
                    .for_each(|it| it.fill(filler));
            }
        }
        let (oddity, mut bulk) = (self.below(48), self.bulk());
        let odd = match oddity {
            _ if self.values != Values::Any => None,
            44 => Some(-0.0),
            45 => Some(format.least_normal / 4.0),
            46 => Some(f64::NAN),
            47 => Some(format.largest),
            _ => None,
        };
        all.map(|(numbers, shape)| {
            let numbers = numbers.rows.into_iter().flatten();
            let numbers = numbers.map(|it| odd.filter(|_| bulk.u8(..8) == 0).unwrap_or(it));
            self.capabilities.fit_tensor(write_floats(dtype, &shape, numbers))
        })
    }
}

fn add(item: &mut [f64], amount: f64) {
    item.iter_mut().for_each(|number| *number += amount);
}

/// The last of `count` items, the first, one at the edge of a block, or any.
fn spot(bulk: &mut Rng, place: usize, count: usize) -> usize {
    match place {
        0 => count - 1,
        1 => 0,
        2 if count > 16 => (1 << bulk.u32(4..=(count - 1).ilog2())) - bulk.usize(..2),
        _ => bulk.usize(..count),
    }
}

/// By the Box-Muller transform.
pub fn normal(bulk: &mut Rng) -> f64 {
    (-2.0 * (1.0 - bulk.f64()).ln()).sqrt() * (TAU * bulk.f64()).cos()
}

fn log_uniform(bulk: &mut Rng, least: f64, most: f64) -> f64 {
    least * (most / least).powf(bulk.f64())
}
