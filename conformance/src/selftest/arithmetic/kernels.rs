//! The model kernel of each op, for valid input.

use std::iter::zip;
use std::ops::Range;

use jagcheck_types::{AnyTensor, DType, Reduction};

use crate::model::call::Call;
use crate::ops::{Attention, RowContract, RowCumsum, RowMatmul, RowReduce, RowSoftmax};
use crate::rowwise::batch::Batch;
use crate::selftest::arithmetic::machine::Machine;
use crate::selftest::arithmetic::machine::Mistake::*;

const FINITE_MASK: f64 = -1e4;

/// `None` for any other op.
pub fn run(call: &Call, machine: impl Fn(DType) -> Option<Machine>) -> Option<AnyTensor> {
    macro_rules! first_of {
        ($($op:ident $kernel:ident),*) => {$(
            if let Some(op) = call.args::<$op>() {
                let (machine, shape) = (machine(call.args::<Batch>()?.dtype)?, op.answer_shape()?);
                return Some(machine.store(&shape, $kernel(&machine, op)));
            }
        )*};
    }
    first_of!(RowReduce reduce, RowSoftmax softmax, RowCumsum cumsum);
    first_of!(RowMatmul matmul, RowContract contract, Attention attention);
    None
}

fn rows(offsets: &[i64]) -> impl Iterator<Item = Range<usize>> {
    offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
}

/// A tensor as a matrix, with its inner axes made into one.
struct Matrix {
    numbers: Vec<f64>,
    width: usize,
}

impl Matrix {
    fn load(machine: &Machine, tensor: &AnyTensor) -> Self {
        Self { numbers: machine.load(tensor), width: tensor.shape()[1..].iter().product() }
    }

    /// 0 past the end.
    fn at(&self, item: usize, column: usize) -> f64 {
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

fn reduce(m: &Machine, op: &RowReduce) -> Vec<f64> {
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

fn softmax(m: &Machine, op: &RowSoftmax) -> Vec<f64> {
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

fn weight(m: &Machine, score: f64, max: f64) -> f64 {
    m.term(m.exp(m.term(score - max)))
}

/// A softmax that takes a tile of scores at a time, and with it the weighted sums of some values.
struct Online {
    max: f64,
    total: f64,
    sums: Vec<f64>,
}

impl Online {
    fn over(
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
            let stored = |weight| if m.style.takes_shortcuts { m.narrow(weight) } else { weight };
            for (column, sum) in sums.iter_mut().enumerate() {
                let product = |(&weight, key)| m.product(stored(weight), value(key, column));
                *sum = update(*sum, !m.makes(NoRescale), &mut zip(&weights, first..).map(product));
            }
            max = new_max;
        }
        Self { max, total, sums }
    }
}

fn cumsum(m: &Machine, op: &RowCumsum) -> Vec<f64> {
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

fn matmul(m: &Machine, op: &RowMatmul) -> Vec<f64> {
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

fn contract(m: &Machine, op: &RowContract) -> Vec<f64> {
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

fn attention(m: &Machine, op: &Attention) -> Vec<f64> {
    let [q, k, v] = [&op.q, &op.k, &op.v].map(|tensor| Matrix::load(m, tensor));
    let (&[_, heads, d], &[_, key_heads, e]) = (op.q.shape(), op.v.shape()) else {
        return Vec::new();
    };
    let scale = m.round(if m.makes(UsualScale) { 1.0 / (d as f64).sqrt() } else { op.scale });
    let hidden = if m.makes(FiniteMask) { FINITE_MASK } else { f64::NEG_INFINITY };
    let mut out = Vec::new();
    for (queries, keys) in zip(rows(&op.q_offsets), rows(&op.k_offsets)) {
        for (query, head) in
            queries.clone().flat_map(|query| (0..heads).map(move |head| (query, head)))
        {
            let key_head =
                if m.makes(HeadModulo) { head % key_heads } else { head / (heads / key_heads) };
            let seen = seen(m, op, query - queries.start, queries.len(), keys.len());
            let score = |key: usize| {
                let pairs = (0..d).map(|at| {
                    (q.at(query, head * d + at), k.at(keys.start + key, key_head * d + at))
                });
                m.term(m.term(m.sum(pairs.map(|(q, k)| m.product(q, k)))) * scale)
            };
            let mut scores: Vec<_> = (0..keys.len())
                .map(|key| if seen.contains(&(key as i64)) { score(key) } else { hidden })
                .collect();
            if m.makes(MaskByProduct) && keys.len() % m.style.tile != 0 {
                scores.push(hidden);
            }
            if m.makes(LostLoneTile) && keys.len() > 1 && keys.len() % m.style.tile == 1 {
                scores.pop();
            }
            let sees_none = seen.end.min(keys.len() as i64) <= seen.start.max(0);
            if sees_none && !m.makes(NoKeyDivides) {
                out.resize(out.len() + e, 0.0);
                continue;
            }
            let value = |key, column| v.at(keys.start + key, key_head * e + column);
            let Online { total, sums, .. } = Online::over(m, &scores, e, value);
            out.extend(sums.into_iter().map(|sum| m.divide(sum, total)));
        }
    }
    out
}

/// The keys that a query sees, which may reach past either end of the row.
fn seen(m: &Machine, op: &Attention, query: usize, queries: usize, keys: usize) -> Range<i64> {
    let query = if m.makes(LocalQueryIndex) { query % 128 } else { query };
    let shift = if m.makes(StartAligned) { 0 } else { keys as i64 - queries as i64 };
    let position = query as i64 + shift;
    let window = op.window.map(|it| it as i64 - i64::from(m.makes(WindowOffByOne) && it > 0));
    let end = position + 1 + i64::from(m.makes(CausalOffByOne));
    let start = window.map_or(0, |window| position - window);
    let skips = m.makes(WindowSkipsTile) && window > Some(64) && start % 64 == 63;
    start + i64::from(skips)..if op.causal { end } else { keys as i64 }
}
