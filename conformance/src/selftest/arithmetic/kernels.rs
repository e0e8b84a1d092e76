//! The model kernels of reductions, scans and products, for valid input.

use std::iter::zip;
use std::ops::Range;

use jagcheck_types::{AnyTensor, Reduction};

use crate::op::tensors::gather;
use crate::ops::{RowContract, RowCumsum, RowMatmul, RowReduce, RowSoftmax};
use crate::selftest::arithmetic::machine::Machine;
use crate::selftest::arithmetic::machine::Mistake::*;
use crate::selftest::arithmetic::machine::Quantity::Exponent;

pub const FINITE_MASK: f64 = -1e4;

pub fn rows(offsets: &[i64]) -> impl Iterator<Item = Range<usize>> {
    offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
}

/// A tensor as a matrix, with its inner axes made into one.
pub struct Matrix {
    numbers: Vec<f64>,
    pub width: usize,
}

impl Matrix {
    pub fn load(machine: &Machine, tensor: &AnyTensor) -> Self {
        Self { numbers: machine.load(tensor), width: tensor.shape()[1..].iter().product() }
    }

    /// 0 past the end.
    pub fn at(&self, item: usize, column: usize) -> f64 {
        self.numbers.get(item * self.width + column).copied().unwrap_or(0.0)
    }

    fn column(&self, items: &Range<usize>, column: usize) -> impl Iterator<Item = f64> + use<'_> {
        items.clone().map(move |item| self.at(item, column))
    }

    /// Replaces each column of each row.
    fn map_columns(
        &self,
        offsets: &[i64],
        map: impl Fn(&Range<usize>, usize) -> Vec<f64>,
    ) -> Vec<f64> {
        let mut out = self.numbers.clone();
        for (items, column) in
            rows(offsets).flat_map(|it| (0..self.width).map(move |at| (it.clone(), at)))
        {
            zip(items.clone(), map(&items, column))
                .for_each(|(item, it)| out[item * self.width + column] = it);
        }
        out
    }
}

pub fn reduce(m: &Machine, op: &RowReduce) -> Vec<f64> {
    let (values, mut out) = (Matrix::load(m, &op.values), Vec::new());
    for items in rows(&op.offsets) {
        if m.makes(StaleEmptyRow) && items.is_empty() && !out.is_empty() {
            out.extend_from_within(out.len() - values.width..);
            continue;
        }
        out.extend((0..values.width).map(|column| {
            let column = if m.makes(WidthCap) { column % 128 } else { column };
            let own = values.column(&items, column);
            let stray = m.makes(MaskByProduct).then(|| values.at(items.end, column) * 0.0);
            match op.reduction {
                Reduction::Sum => m.sum(own.chain(stray)),
                Reduction::Mean if m.makes(OverflowingTerms) => {
                    m.divide(m.narrow(m.sum(own)), items.len() as f64)
                }
                Reduction::Mean => m.divide(m.sum(own), items.len() as f64),
                _ if items.is_empty() && op.reduction == Reduction::Min => f64::INFINITY,
                _ if items.is_empty() => f64::NEG_INFINITY,
                Reduction::Max => own.fold(m.least(), f64::max),
                Reduction::Min => own.fold(-m.least(), f64::min),
            }
        }));
    }
    out
}

pub fn softmax(m: &Machine, op: &RowSoftmax) -> Vec<f64> {
    let values = Matrix::load(m, &op.values);
    values.map_columns(&op.offsets, |items, column| {
        let mut scores: Vec<_> = values.column(items, column).collect();
        if m.makes(FiniteMask) {
            scores.resize(scores.len().next_multiple_of(16), FINITE_MASK);
        }
        let Online { max, total, .. } = Online::over(m, &scores, 0, |_, _| 0.0);
        values.column(items, column).map(|score| m.divide(weight(m, score, max), total)).collect()
    })
}

pub fn weight(m: &Machine, score: f64, max: f64) -> f64 {
    m.term(m.exp(m.term(m.off(Exponent, score - max))))
}

/// A softmax that takes a tile of scores at a time, and with it the weighted sums of some values.
pub struct Online {
    pub max: f64,
    pub total: f64,
    pub sums: Vec<f64>,
}

impl Online {
    pub fn over(
        m: &Machine,
        scores: &[f64],
        width: usize,
        value: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let (mut max, mut total, mut sums) = (m.least(), 0.0, vec![0.0; width]);
        for (tile, first) in zip(scores.chunks(m.style.tile), (0..).step_by(m.style.tile)) {
            let new_max = match () {
                () if m.makes(NoMax) => 0.0,
                () if m.makes(MaxOfFirstBlock) && first >= 128 => max,
                () => tile.iter().copied().fold(max, f64::max),
            };
            if new_max == f64::NEG_INFINITY && !m.makes(InfinityMinusInfinity) {
                continue;
            }
            let factor = m.exp(m.round(max - new_max));
            let weights: Vec<_> = tile.iter().map(|&score| weight(m, score, new_max)).collect();
            let update = |sum: f64, is_rescaled: bool, terms: &mut dyn Iterator<Item = f64>| {
                let rescaled = if is_rescaled { m.accumulate(sum * factor) } else { sum };
                m.sum([rescaled].into_iter().chain(terms))
            };
            total = update(total, width > 0 || !m.makes(NoRescale), &mut weights.iter().copied());
            for (column, sum) in sums.iter_mut().enumerate() {
                let product = |(&weight, key)| m.product(m.operand(weight), value(key, column));
                *sum = update(*sum, !m.makes(NoRescale), &mut zip(&weights, first..).map(product));
                if m.makes(NarrowBetweenTiles) {
                    *sum = m.narrow(*sum);
                }
            }
            max = new_max;
        }
        Self { max, total, sums }
    }
}

/// `weights` is the result, as it was stored.
pub fn softmax_gradient(
    m: &Machine,
    op: &RowSoftmax,
    [weights, upstream]: [&AnyTensor; 2],
) -> Vec<f64> {
    let [weights, upstream] = [weights, upstream].map(|tensor| Matrix::load(m, tensor));
    weights.map_columns(&op.offsets, |items, column| {
        let pairs = || zip(weights.column(items, column), upstream.column(items, column));
        let counted = if m.makes(ShortMean) { 256 } else { usize::MAX };
        let mean = m.term(m.sum(pairs().take(counted).map(|(weight, own)| m.term(weight * own))));
        pairs().map(|(weight, own)| m.round(weight * m.term(own - mean))).collect()
    })
}

pub fn cumsum(m: &Machine, op: &RowCumsum) -> Vec<f64> {
    let values = Matrix::load(m, &op.values);
    if m.makes(GlobalScan) {
        let whole = [0, op.offsets[op.offsets.len() - 1]];
        let numbers =
            values.map_columns(&whole, |items, column| scan(m, values.column(items, column)));
        let global = Matrix { numbers, width: values.width };
        return global.map_columns(&op.offsets, |items, column| {
            let start = items.start.checked_sub(1).map_or(0.0, |item| global.at(item, column));
            global.column(items, column).map(|sum| m.round(sum - start)).collect()
        });
    }
    values.map_columns(&op.offsets, |items, column| scan(m, values.column(items, column)))
}

/// Each tile is scanned from 0, and has the carry from those before it added.
fn scan(m: &Machine, numbers: impl Iterator<Item = f64>) -> Vec<f64> {
    let tile = if m.makes(LostCarry) { 256 } else { m.style.tile };
    let (mut sums, mut carry) = (numbers.collect::<Vec<_>>(), 0.0);
    for tile in sums.chunks_mut(tile) {
        let (mut own, mut sum) = (0.0, 0.0);
        for number in tile {
            own = m.accumulate(own + *number);
            sum = m.accumulate(carry + own);
            *number = sum;
        }
        carry = if m.makes(LostCarry) { own } else { sum };
        if m.makes(NarrowBetweenBlocks) {
            carry = m.narrow(carry);
        }
    }
    sums
}

pub fn matmul(m: &Machine, op: &RowMatmul) -> Vec<f64> {
    let (values, weights) = (Matrix::load(m, &op.values), Matrix::load(m, &op.weights));
    let (depth, width, mut out) = (values.width, op.weights.shape()[2], Vec::new());
    let rows = rows(&op.offsets).filter(|items| !(m.makes(SkippedEmptyRow) && items.is_empty()));
    for (row, items) in rows.enumerate() {
        for (item, column) in items.flat_map(|item| (0..width).map(move |column| (item, column))) {
            let products = (0..depth)
                .map(|k| m.product(values.at(item, k), weights.at(row, k * width + column)));
            let stray = m.makes(MaskByProduct).then(|| weights.at(row + 1, column) * 0.0);
            out.push(m.sum(products.chain(stray)));
        }
    }
    out
}

pub fn matmul_gradients(m: &Machine, op: &RowMatmul, upstream: &AnyTensor) -> [Vec<f64>; 2] {
    let &[rows, depth, width] = op.weights.shape() else { return Default::default() };
    let swapped =
        |at: usize| at / (depth * width) * depth * width + at % depth * width + at / depth % width;
    let weights =
        gather(&op.weights, &[rows, width, depth], &mut (0..rows * depth * width).map(swapped));
    let RowMatmul { values: a, offsets, index_dtype, .. } = op.clone();
    [
        matmul(m, &RowMatmul { values: upstream.clone(), weights, ..op.clone() }),
        contract(m, &RowContract { a, b: upstream.clone(), offsets, index_dtype }),
    ]
}

pub fn contract(m: &Machine, op: &RowContract) -> Vec<f64> {
    let (a, b, mut out) = (Matrix::load(m, &op.a), Matrix::load(m, &op.b), Vec::new());
    for items in rows(&op.offsets) {
        if m.makes(StaleEmptyRow) && items.is_empty() && !out.is_empty() {
            out.extend_from_within(out.len() - a.width * b.width..);
            continue;
        }
        for (i, j) in (0..a.width).flat_map(|i| (0..b.width).map(move |j| (i, j))) {
            let products =
                zip(a.column(&items, i), b.column(&items, j)).map(|(a, b)| m.product(a, b));
            out.push(
                m.sum(products.chain(m.makes(MaskByProduct).then(|| b.at(items.end, j) * 0.0))),
            );
        }
    }
    out
}
