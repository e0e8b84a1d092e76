//! Attention within each row.
//!
//! The symbols are those of `docs/bounds.md`.
//!
//! **A score** is a sum of d products, times the scale. Let M be the sum of the sizes of those terms. Four more
//! roundings allow for the scale itself, for applying it to a factor, for each product, and for the score. Both
//! factors may be cut. So the bound is
//!
//! > ((d + 4) · α + 4h + 2τ) · M.
//!
//! A term that is subnormal at any of those steps may be lost whole, and adds its size.
//!
//! **The weights** are the softmax of these scores, over the keys that the query sees. A kernel that splits the
//! keys among blocks joins the parts by their log-sum-exp, a float near the highest score m. Rounding it twice
//! adds 2 · min(ε · |m|, ln n) to the drift. The second limit holds because at worst the rounding loses all that
//! the sum adds to m. A query is not judged if that drift could carry a value past twice the dtype's largest. Each
//! weight may then be rounded to the tensors' dtype, and cut with τ.
//!
//! **The answer** y is the sum of each weight times its value vᵢ, bounded as any product is. That counts a shift
//! as costing shiftᵢ · |vᵢ|. But shifts only move weight between keys, so they add up to 0, and Σ shiftᵢ · vᵢ
//! equals Σ shiftᵢ · (vᵢ − y). The bound uses whichever of Σ shiftᵢ · |vᵢ| and Σ shiftᵢ · |vᵢ − y| is less.

use std::ops::Range;

use jagcheck_types::{
    AnyTensor, AttentionOptions, CausalAlignment, Error, Indices, Limits, NoKey, Result, Rules,
};
use ndarray::{Array3, ArrayView1, ArrayView3, Axis};

use super::bounded::Bounded;
use super::check;
use super::estimate::Estimate;
use super::format::float_array;
use super::precision::{Precision, largest_size, variance_of_additions};
use super::real::Real;
use super::softmax::{Weight, softmax};
use crate::cells::items;

/// Of a score, besides its sum: the scale, a factor times it, the product and the score itself.
pub(super) const SCORE_ROUNDINGS: f64 = 4.0;

/// `softmax(q kᵀ · scale) v` for each row and head: `q [nq, h, d]`, `k [nk, g, d]` and
/// `v [nk, g, e]` give `[nq, h, e]`. Head `i` reads key head `i / (h / g)`.
///
/// # Errors
/// For dtypes that differ or are no float, offsets that do not cover their tensors, shapes that do
/// not agree, heads that do not divide, a scale that is not finite, or a result past the limits.
pub fn attention(
    [q, k, v]: [&AnyTensor; 3],
    [q_offsets, k_offsets]: [Indices; 2],
    options: AttentionOptions,
    rules: Rules,
    limits: &Limits,
) -> Result<Bounded> {
    let precision = check::floats("attention", q, &[("k", k), ("v", v)], rules.grade)?;
    let [nq, heads, d] = check::rank(("q", q))?;
    let ([nk, key_heads, _], [_, _, e]) = (check::rank(("k", k))?, check::rank(("v", v))?);
    let q_rows = check::rows(("q_offsets", q_offsets), ("q", q))?;
    let k_rows = check::rows(("k_offsets", k_offsets), ("k", k))?;
    if k_rows.len() != q_rows.len() {
        let (expected, actual) = (q_offsets.len(), k_offsets.len());
        return Err(Error::ElementCount { argument: "k_offsets", expected, actual });
    }
    check::size(("k", k), 2, d)?;
    check::size(("v", v), 0, nk)?;
    check::size(("v", v), 1, key_heads)?;
    if heads.checked_rem(key_heads) != Some(0) {
        return Err(Error::HeadsDoNotDivide { heads, key_heads });
    }
    if !options.scale.is_finite() {
        return Err(Error::NotFinite { argument: "scale", value: options.scale });
    }

    let answer = (q.dtype(), &[nq, heads, e][..]);
    let q = float_array(q, (nq, heads, d));
    let (k, v) = (float_array(k, (nk, key_heads, d)), float_array(v, (nk, key_heads, e)));
    let attention = Attention { options, rules, precision };
    Bounded::of_rows(answer, limits, q_rows.into_iter().zip(k_rows), |(queries, keys)| {
        attention.row(items(&q, queries), items(&k, keys.clone()), items(&v, keys))
    })
}

pub(super) struct Attention {
    pub options: AttentionOptions,
    pub rules: Rules,
    pub precision: Precision,
}

impl Attention {
    fn row(&self, q: ArrayView3<f64>, k: ArrayView3<f64>, v: ArrayView3<f64>) -> Array3<Estimate> {
        let ((queries, heads, _), (keys, key_heads, e)) = (q.dim(), v.dim());
        let mut answer = Array3::from_elem((queries, heads, e), Estimate::open());
        let (is_judged, largest_value) = (self.stays_finite(q, k, v), largest_size(v));
        let v = v.mapv(|it| self.precision.factor(it));
        for (head, mut answers) in answer.axis_iter_mut(Axis(1)).enumerate() {
            let key_head = head / (heads / key_heads);
            let q = q.index_axis(Axis(1), head);
            let (k, v) = (k.index_axis(Axis(1), key_head), v.index_axis(Axis(1), key_head));
            for (query, mut cells) in answers.outer_iter_mut().enumerate() {
                let seen = self.seen(query, queries, keys);
                if !seen.is_empty() {
                    let scores = seen.clone().map(|key| self.score(q.row(query), k.row(key)));
                    let scores: Vec<_> = scores.collect();
                    let weights = self.weights(&scores);
                    // Weights that add up to far more than 1 could carry any result out of the dtype.
                    let reach = self.drift(&scores).exp() * largest_value / 2.0;
                    let is_judged = is_judged && reach <= self.precision.tensor.largest;
                    for (cell, values) in cells.iter_mut().zip(items(&v, seen).columns()) {
                        *cell = self.average(&weights, values).judged_if(is_judged);
                    }
                } else if self.rules.no_key == NoKey::Zero {
                    cells.fill(Estimate::exact(0.0).judged_if(is_judged));
                }
            }
        }
        answer
    }

    pub fn stays_finite(&self, q: ArrayView3<f64>, k: ArrayView3<f64>, v: ArrayView3<f64>) -> bool {
        let (keys, _, d) = k.dim();
        let [q, k, v] = [largest_size(q), largest_size(k), largest_size(v)];
        // The scale may come first or last, with log2(e) folded into it.
        let score = (d as f64 * q * k + q + k + 1.0) * (2.0 * self.options.scale.abs()).max(1.0);
        self.precision.can_sum(2, score) && self.precision.can_sum(keys, v)
    }

    /// The keys that a query sees.
    pub fn seen(&self, query: usize, queries: usize, keys: usize) -> Range<usize> {
        let position = match self.rules.causal_alignment {
            CausalAlignment::Start => query as i128,
            _ => query as i128 + keys as i128 - queries as i128,
        };
        let first = self.options.window.map_or(0, |window| position - window as i128);
        let end = if self.options.causal { position + 1 } else { keys as i128 };
        let within_row = |key: i128| key.clamp(0, keys as i128) as usize;
        within_row(first)..within_row(end)
    }

    /// The weights as factors of the second product, which any grade may round to the dtype.
    pub fn weights(&self, scores: &[Estimate]) -> Vec<Weight> {
        let Precision { tensor, operand, .. } = self.precision;
        let mut weights = softmax(scores, self.drift(scores), &self.precision);
        for weight in &mut weights {
            weight.estimate = weight.estimate.rounded(tensor).truncated(operand);
        }
        weights
    }

    /// A kernel that splits the keys joins the parts by their rounded log-sum-exp, which at worst loses
    /// all that the sum adds to the maximum.
    fn drift(&self, scores: &[Estimate]) -> f64 {
        let highest = scores.iter().map(|it| it.value.nearest()).fold(f64::MIN, f64::max);
        2.0 * (self.precision.register.epsilon * highest.abs()).min((scores.len() as f64).ln())
    }

    pub fn score(&self, query: ArrayView1<f64>, key: ArrayView1<f64>) -> Estimate {
        let Precision { tensor, accumulator, term, .. } = self.precision;
        let (scale, mut sum) = (self.options.scale.abs(), Real::default());
        let (mut magnitude, mut squares, mut underflow, mut flushed) = (0.0, 0.0, 0.0, 0.0);
        for (&q, &k) in query.iter().zip(key) {
            let (product, size) = ((q * k).abs(), (q * k).abs() * scale);
            sum = sum + Real::from(q) * k;
            (magnitude, squares) = (magnitude + size, squares + size * size);
            // Wherever the scale goes in, a subnormal number may lose the whole term.
            if q.abs().min(k.abs()).min(product).min(1.0) * scale.min(1.0) < tensor.least_normal {
                (underflow, flushed) = (underflow + size, flushed + size * size);
            }
        }
        let score = Estimate::exact(sum * self.options.scale);
        let bound = self.score_error(query.len()) * magnitude + magnitude.min(tensor.least_normal);
        // Half of the roundings are of each term, and half of the whole.
        let rounded = SCORE_ROUNDINGS / 2.0 * (squares + score.size().powi(2));
        let additions = variance_of_additions(accumulator, query.len(), score, magnitude);
        score
            .widened(bound + underflow)
            .noisier(rounded * term.relative_variance() + additions + flushed)
    }

    /// The most that a score of `d` terms is off, relative to the sum of their sizes.
    pub fn score_error(&self, d: usize) -> f64 {
        (d as f64 + SCORE_ROUNDINGS) * self.precision.accumulator.epsilon
            + SCORE_ROUNDINGS * self.precision.term_unit()
            + 2.0 * self.precision.operand.epsilon
    }

    pub fn average(&self, weights: &[Weight], values: ArrayView1<Estimate>) -> Estimate {
        let pairs = || weights.iter().zip(values.iter().copied());
        let sum = self.precision.dot(pairs().map(|(weight, value)| (weight.estimate, value)));
        // Weight that only moves between keys costs a value's distance from the average, where the
        // product counted the value's whole size.
        let distance = |value: Estimate| (value.value.nearest() - sum.value.nearest()).abs();
        let change = pairs().map(|(weight, value)| weight.shift * (distance(value) - value.size()));
        sum.widened(change.sum::<f64>().min(0.0))
    }
}
