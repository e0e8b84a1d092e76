//! The model kernel of attention, forward and backward.

use std::iter::zip;
use std::ops::Range;

use jagcheck_types::AnyTensor;

use crate::ops::Attention;
use crate::selftest::arithmetic::kernels::{FINITE_MASK, Matrix, Online, rows};
use crate::selftest::arithmetic::machine::Mistake::*;
use crate::selftest::arithmetic::machine::{Backward, Machine, Quantity::*};

pub struct Heads<'a> {
    m: &'a Machine,
    op: &'a Attention,
    q: Matrix,
    k: Matrix,
    v: Matrix,
    /// Of the queries, and of the keys.
    heads: [usize; 2],
    d: usize,
    e: usize,
    scale: f64,
}

/// One head of one query.
struct Query {
    item: usize,
    head: usize,
    key_head: usize,
    /// Its row's keys, and those of them that it sees.
    keys: Range<usize>,
    seen: Range<i64>,
}

impl Query {
    fn sees_none(&self) -> bool {
        self.seen.end.min(self.keys.len() as i64) <= self.seen.start.max(0)
    }
}

impl<'a> Heads<'a> {
    pub fn load(m: &'a Machine, op: &'a Attention) -> Self {
        let [q, k, v] = [&op.q, &op.k, &op.v].map(|tensor| Matrix::load(m, tensor));
        let (heads, d, e) = ([op.q.shape()[1], op.v.shape()[1]], op.q.shape()[2], op.v.shape()[2]);
        let scale = if m.makes(UsualScale) { 1.0 / (d as f64).sqrt() } else { op.scale };
        Self { m, op, q, k, v, heads, d, e, scale: m.round(m.off(Scale, scale)) }
    }

    pub fn forward(&self) -> Vec<f64> {
        let result = |query: Query| match query.sees_none() && !self.m.makes(NoKeyDivides) {
            true => vec![0.0; self.e],
            false => self.attend(&query, &self.scores(&query)).0,
        };
        self.queries().flat_map(result).collect()
    }

    /// The gradients of `q`, `k` and `v`.
    pub fn backward(&self, upstream: &AnyTensor) -> [Vec<f64>; 3] {
        let (&Self { m, op, d, e, heads, .. }, upstream) = (self, Matrix::load(self.m, upstream));
        let [mut dq, mut dk, mut dv] =
            [&op.q, &op.k, &op.v].map(|it| vec![0.0; it.shape().iter().product()]);
        for query @ Query { item, head, key_head, .. } in
            self.queries().filter(|it| !it.sees_none())
        {
            let own = |column| upstream.at(item, head * e + column);
            let (weights, scores) = self.score_gradients(&query, own);
            let count = query.keys.len();
            for (key, (weight, score)) in zip(query.keys.start.., zip(weights, scores)) {
                let is_stored = key < query.keys.end;
                let (of_query, of_key) = (item * heads[0] + head, key * heads[1] + key_head);
                for at in 0..d {
                    let k = if is_stored { self.k.at(key, key_head * d + at) } else { 0.0 };
                    let sum = &mut dq[of_query * d + at];
                    *sum = match () {
                        () if m.makes(NoQueryGradient) && count > 128 => 0.0,
                        () if m.makes(NegatedQueryGradient) && count > 64 => {
                            *sum - m.product(score, k)
                        }
                        () if m.makes(NarrowQueryGradient) => m.narrow(*sum + m.product(score, k)),
                        () => m.accumulate(*sum + m.product(score, k)),
                    };
                }
                for at in (0..d).filter(|_| is_stored) {
                    let (sum, q) = (&mut dk[of_key * d + at], self.q.at(item, head * d + at));
                    *sum = m.accumulate(*sum + m.product(score, q));
                }
                for column in (0..e).filter(|_| is_stored) {
                    let sum = &mut dv[of_key * e + column];
                    *sum = m.accumulate(*sum + m.product(m.operand(weight), own(column)));
                }
            }
        }
        [dq, dk, dv]
    }

    fn queries(&self) -> impl Iterator<Item = Query> {
        let (&Self { m, op, heads: [heads, key_heads], .. }, mut all) = (self, Vec::new());
        for (queries, keys) in zip(rows(&op.q_offsets), rows(&op.k_offsets)) {
            for item in queries.clone() {
                let seen = seen(m, op, item - queries.start, queries.len(), keys.len());
                all.extend((0..heads).map(|head| {
                    let key_head = if m.makes(HeadModulo) {
                        head % key_heads
                    } else {
                        head / (heads / key_heads)
                    };
                    Query { item, head, key_head, keys: keys.clone(), seen: seen.clone() }
                }));
            }
        }
        all.into_iter()
    }

    fn scores(&self, query: &Query) -> Vec<f64> {
        let (&Self { m, d, scale, .. }, count) = (self, query.keys.len());
        let hidden = if m.makes(FiniteMask) { FINITE_MASK } else { f64::NEG_INFINITY };
        let score = |key: usize| {
            if !query.seen.contains(&(key as i64)) || (m.makes(LostKey256) && key == 256) {
                return hidden;
            }
            let q = |at| self.q.at(query.item, query.head * d + at);
            let k = |at| self.k.at(query.keys.start + key, query.key_head * d + at);
            match m.style.scales_first {
                true => m.term(m.sum((0..d).map(|at| m.product(m.term(q(at) * scale), k(at))))),
                false => m.term(m.term(m.sum((0..d).map(|at| m.product(q(at), k(at))))) * scale),
            }
        };
        let mut scores: Vec<_> = (0..count).map(score).collect();
        if m.makes(MaskByProduct) && count % m.style.tile != 0 {
            scores.push(hidden);
        }
        if m.makes(LostLoneTile) && count > 1 && count % m.style.tile == 1 {
            scores.pop();
        }
        scores
    }

    fn value(&self, query: &Query, key: usize, column: usize) -> f64 {
        self.v.at(query.keys.start + key, query.key_head * self.e + column)
    }

    /// The result, and the log-sum-exp of the scores.
    fn attend(&self, query: &Query, scores: &[f64]) -> (Vec<f64>, f64) {
        let (m, size) = (self.m, scores.len().div_ceil(self.m.style.parts).max(1));
        let finish = |Online { max, total, sums }| {
            let result = sums.into_iter().map(|sum| m.divide_by_total(sum, total, max));
            (result.collect::<Vec<_>>(), m.round(max + m.round(f64::ln(total))))
        };
        let part = |scores, first| {
            finish(Online::over(m, scores, self.e, |key, column| {
                self.value(query, first + key, column)
            }))
        };
        if size >= scores.len() {
            return part(scores, 0);
        }
        let parts = zip(scores.chunks(size), (0..).step_by(size))
            .map(|(scores, first)| part(scores, first));
        let (results, weights): (Vec<_>, Vec<_>) =
            parts.filter(|it| it.1 > f64::NEG_INFINITY).unzip();
        let (_, log_total) = finish(Online::over(m, &weights, 0, |_, _| 0.0));
        let share = |own: &f64| m.exp(m.round(own - log_total));
        let joined = |column: usize| {
            m.sum(
                zip(&weights, &results)
                    .map(|(own, part)| m.round(share(own) * m.term(part[column]))),
            )
        };
        ((0..self.e).map(joined).collect(), log_total)
    }

    /// A query's weights, and the gradients of its products with the keys.
    fn score_gradients(
        &self,
        query: &Query,
        upstream: impl Fn(usize) -> f64,
    ) -> (Vec<f64>, Vec<f64>) {
        let (m, mut scores) = (self.m, self.scores(query));
        let (result, mut log_total) = self.attend(query, &scores);
        if m.makes(NarrowLogTotal) {
            log_total = m.narrow(log_total);
        } else if m.makes(UnmaskedPadding) {
            scores.resize(scores.len().next_multiple_of(16), 0.0);
        }
        let with_upstream = |numbers: &dyn Fn(usize) -> f64| {
            m.term(m.sum((0..self.e).map(|column| m.product(upstream(column), numbers(column)))))
        };
        let value =
            |key, column| if key < query.keys.len() { self.value(query, key, column) } else { 0.0 };
        let of_weights: Vec<_> =
            (0..scores.len()).map(|key| with_upstream(&|it| value(key, it))).collect();
        let (weights, mean): (Vec<_>, _) = match m.style.backward {
            Some(Backward::FromWeights) => {
                let Online { max, total, .. } = Online::over(m, &scores, 0, |_, _| 0.0);
                let weight = |&score: &f64| m.operand(m.divide(m.exp(m.round(score - max)), total));
                let weights: Vec<_> = scores.iter().map(weight).collect();
                let mean =
                    m.sum(zip(&weights, &of_weights).map(|(weight, own)| m.term(weight * own)));
                (weights, mean)
            }
            _ => (
                scores.iter().map(|score| m.exp(m.round(score - log_total))).collect(),
                with_upstream(&|column| m.operand(result[column])),
            ),
        };
        let gradient = |(weight, own): (&f64, f64)| {
            m.operand(m.term(weight * m.round(own - mean)) * self.scale)
        };
        let gradients = zip(&weights, of_weights).map(gradient).collect();
        (weights, gradients)
    }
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
