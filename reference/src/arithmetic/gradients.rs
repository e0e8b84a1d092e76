//! The gradients of softmax and attention.

use std::iter::zip;
use std::ops::Range;

use jagcheck_types::{AnyTensor, AttentionOptions, Indices, Limits, NoKey, Result, Rules};
use ndarray::{Array2, Array3, ArrayRef3, ArrayView1, ArrayView2, ArrayView3, Axis, Zip};

use super::attention::{Attention, SCORE_ROUNDINGS};
use super::bounded::Bounded;
use super::check;
use super::estimate::Estimate;
use super::format::float_array;
use super::precision::{Precision, Sum, largest_size};
use super::rows::row_softmax;
use super::softmax::Weight;
use crate::cells::items;

/// The most that rounding scores to fewer bits excuses, in the logarithm of a weight that is computed
/// again. A kernel whose two passes differ by more has gradients that are far off.
const NARROW_DRIFT: f64 = 1.0;

/// The gradient of `row_softmax` by its values, given that of its result.
///
/// # Errors
/// As `row_softmax`.
///
/// # Panics
/// If `upstream` does not have the shape of `values`.
pub fn row_softmax_gradient(
    [values, upstream]: [&AnyTensor; 2],
    offsets: Indices,
    rules: Rules,
    limits: &Limits,
) -> Result<Bounded> {
    let precision = check::floats("row_softmax", values, &[("upstream", upstream)], rules.grade)?;
    let rows = check::rows(("offsets", offsets), ("values", values))?;
    let result = row_softmax(values, offsets, rules, limits)?;
    let sizes = (values.shape()[0], values.shape()[1..].iter().product());
    // The backward pass may read the result as it was stored.
    let weights = Array2::from_shape_fn(sizes, |(item, column)| {
        let cell = result.cells()[item * sizes.1 + column];
        let weight = Estimate::exact(cell.value).widened(cell.bound).rounded(precision.tensor);
        Estimate { variance: cell.variance, ..weight }
    });
    let upstream = float_array(upstream, sizes).mapv(|it| precision.input(it));
    Bounded::of_rows((values.dtype(), values.shape()), limits, rows, |row| {
        let (weights, upstream) = (items(&weights, row.clone()), items(&upstream, row));
        let mut gradient = Array2::from_elem(weights.dim(), Estimate::open());
        for (column, cells) in gradient.columns_mut().into_iter().enumerate() {
            let [weights, upstream] = [weights.column(column), upstream.column(column)];
            if weights.iter().all(|it| it.bound.is_finite()) {
                let mean = precision.dot(zip(weights, upstream).map(|(&w, &g)| (w, g)));
                let scores = through_softmax(weights, upstream, mean, &precision);
                zip(cells, scores).for_each(|(cell, score)| *cell = score);
            }
        }
        gradient
    })
}

/// Each weight times how far its upstream gradient lies above their weighted `mean`.
fn through_softmax(
    weights: ArrayView1<Estimate>,
    upstream: ArrayView1<Estimate>,
    mean: Estimate,
    precision: &Precision,
) -> Vec<Estimate> {
    let unit = 2.0 * (precision.register.epsilon + precision.term_unit());
    let gradient = |(&weight, &own): (&Estimate, &Estimate)| {
        let [own, mean] = [own, mean].map(|it| weight * it.rounded(precision.term));
        let error = own.bound + mean.bound + unit * (own.ceiling() + mean.ceiling());
        let variance = own.variance + mean.variance;
        Estimate { value: own.value - mean.value, bound: error, variance }.rounded(precision.term)
    };
    let mut gradients: Vec<_> = zip(weights, upstream).map(gradient).collect();
    // Through the maximum that was subtracted, the highest score also gets minus the sum of them
    // all, which is 0 but for their errors.
    let all_errors: f64 = gradients.iter().map(|it| it.bound).sum();
    let terms =
        zip(weights, upstream).map(|(weight, own)| weight.size() * (own.size() + mean.size()));
    let all_noise: f64 = terms.map(|it| 2.0 * precision.term.variance_at(it)).sum();
    let highest = weights.iter().map(|it| it.size()).fold(0.0, f64::max);
    for (gradient, weight) in zip(&mut gradients, weights) {
        if weight.ceiling() >= highest {
            gradient.bound += all_errors;
        }
        if weight.size() + 2.0 * weight.variance.sqrt() >= highest {
            gradient.variance += all_noise;
        }
    }
    gradients
}

/// The gradients of `attention` by `q`, `k` and `v`, given that of its result.
///
/// # Errors
/// For dtypes that differ, ranks other than 3, or offsets that do not cover their tensors.
///
/// # Panics
/// If the input is invalid for `attention` in another way, or `upstream` is not as its result.
pub fn attention_gradients(
    [q, k, v, upstream]: [&AnyTensor; 4],
    [q_offsets, k_offsets]: [Indices; 2],
    options: AttentionOptions,
    rules: Rules,
    limits: &Limits,
) -> Result<Vec<Bounded>> {
    let others = [("k", k), ("v", v), ("upstream", upstream)];
    let precision = check::floats("attention", q, &others, rules.grade)?;
    let q_rows = check::rows(("q_offsets", q_offsets), ("q", q))?;
    let k_rows = check::rows(("k_offsets", k_offsets), ("k", k))?;
    let array = |name, tensor| check::rank::<3>((name, tensor)).map(|it| float_array(tensor, it));
    let arrays = [array("q", q)?, array("k", k)?, array("v", v)?, array("upstream", upstream)?];

    let attention = Attention { options, rules, precision };
    let row = |(queries, keys): (Range<usize>, Range<usize>)| {
        let ranges = [&queries, &keys, &keys, &queries];
        let row = [0, 1, 2, 3].map(|at| items(&arrays[at], ranges[at].clone()));
        let open = || [0, 1, 2].map(|at| row[at].mapv(|_| Estimate::open()));
        attention.row_gradients(row).unwrap_or_else(open)
    };
    let rows: Vec<_> = zip(q_rows, k_rows).map(row).collect();
    let joined = |(at, tensor): (usize, &AnyTensor)| {
        Bounded::of_rows((tensor.dtype(), tensor.shape()), limits, &rows, |row| row[at].clone())
    };
    [q, k, v].into_iter().enumerate().map(joined).collect()
}

/// One head of one item.
fn vector<T>(array: &ArrayRef3<T>, [item, head]: [usize; 2]) -> ArrayView1<'_, T> {
    array.index_axis(Axis(0), item).index_axis_move(Axis(0), head)
}

impl Attention {
    /// `None` if the row is not judged.
    fn row_gradients(&self, row: [ArrayView3<f64>; 4]) -> Option<[Array3<Estimate>; 3]> {
        let ([q, k, v, upstream], precision) = (row, &self.precision);
        let ((queries, heads, _), (keys, key_heads, e)) = (q.dim(), v.dim());
        let score = 4.0 * e as f64 * largest_size(upstream) * largest_size(v);
        let term = (score + 1.0)
            * largest_size(q.iter().chain(k)).max(1.0)
            * self.options.scale.abs().max(1.0);
        if !self.stays_finite(q, k, v) || !precision.can_sum(queries * heads + keys, term) {
            return None;
        }
        let [queried, keyed, valued, upstream] = row.map(|it| it.mapv(|it| precision.factor(it)));
        let [mut dq, mut dk, mut dv] = [q, k, v].map(|it| it.mapv(|_| Sum::new(precision)));
        let add = |sums: &mut Array3<Sum>, [item, head]: [usize; 2], a, b: ArrayView1<Estimate>| {
            let sums = sums.index_axis_mut(Axis(0), item).index_axis_move(Axis(0), head);
            Zip::from(sums).and(b).for_each(|sum, &b| {
                // Parts of the sum, such as each head's, may be stored in the tensors' dtype.
                let term = (b * a).rounded(precision.term);
                let stored = term.widened(precision.tensor.epsilon * term.ceiling());
                sum.add(stored.noisier(precision.tensor.variance_at(term.size())));
            });
        };
        for (query, head) in (0..queries).flat_map(|it| (0..heads).map(move |head| (it, head))) {
            let (seen, key_head) = (self.seen(query, queries, keys), head / (heads / key_heads));
            if seen.is_empty() && self.rules.no_key == NoKey::Open {
                return None;
            } else if seen.is_empty() {
                continue;
            }
            let (own, keys) = ([query, head], k.index_axis(Axis(1), key_head));
            let values = valued.index_axis(Axis(1), key_head);
            let (weights, scores) = self.query_gradients(
                (vector(&q, own), items(&keys, seen.clone())),
                items(&values, seen.clone()),
                vector(&upstream, own),
            )?;
            for (key, (weight, score)) in zip(seen, zip(weights, scores)) {
                let other = [key, key_head];
                add(&mut dq, own, score, vector(&keyed, other));
                add(&mut dk, other, score, vector(&queried, own));
                add(&mut dv, other, weight, vector(&upstream, own));
            }
        }
        Some([dq, dk, dv].map(|sums| sums.mapv(Sum::total)))
    }

    /// A query's weights, and the gradients of its products with the keys.
    fn query_gradients(
        &self,
        (query, keys): (ArrayView1<f64>, ArrayView2<f64>),
        values: ArrayView2<Estimate>,
        upstream: ArrayView1<Estimate>,
    ) -> Option<(Vec<Estimate>, Vec<Estimate>)> {
        let precision @ Precision { tensor, register, operand, .. } = &self.precision;
        let scores: Vec<_> = keys.rows().into_iter().map(|key| self.score(query, key)).collect();
        let (forward, stretch) = (self.weights(&scores), self.stretch(&scores, query.len())?);
        let again = |(Weight { estimate, .. }, score): (&Weight, &Estimate)| {
            let variance = score.variance * estimate.size().powi(2);
            estimate.widened(stretch * estimate.ceiling()).noisier(variance)
        };
        let weights: Vec<_> = zip(&forward, &scores).map(again).collect();

        let with_upstream = |numbers: &mut dyn Iterator<Item = Estimate>| {
            precision.dot(zip(upstream.iter().copied(), numbers))
        };
        let of_weights = values.rows().into_iter();
        let of_weights: Vec<_> =
            of_weights.map(|it| with_upstream(&mut it.iter().copied())).collect();
        // Their mean may also be taken from the result, as it was stored.
        let result = values.columns().into_iter().map(|it| self.average(&forward, it));
        let of_result = with_upstream(&mut result.map(|it| it.rounded(*tensor)));
        let mean = precision.dot(zip(weights.iter().copied(), of_weights.iter().copied()));
        let variance = mean.variance.max(of_result.variance);
        let mean = Estimate { variance, ..mean.widened(of_result.bound) };

        let scale = Estimate::exact(self.options.scale);
        let scale = scale.widened(2.0 * register.epsilon * scale.size());
        let scaled =
            |it: Estimate| (it.rounded(*tensor) * scale).rounded(*tensor).truncated(*operand);
        let scores = through_softmax((&weights).into(), (&of_weights).into(), mean, precision);
        Some((weights, scores.into_iter().map(scaled).collect()))
    }

    /// The relative error of a weight that is computed again as exp(score - log-sum-exp), where no
    /// error cancels. `None` if the register's own rounding could make it overflow.
    fn stretch(&self, scores: &[Estimate], d: usize) -> Option<f64> {
        let Precision { tensor, register, .. } = self.precision;
        let bound = scores.iter().map(|it| it.bound).fold(0.0, f64::max);
        // The most that the sizes of a score's terms add up to.
        let (magnitude, most) = (bound / self.score_error(d), tensor.largest.ln() / 2.0);
        let wide = |terms: usize| {
            2.0 * (terms as f64 + SCORE_ROUNDINGS + 2.0) * register.epsilon * magnitude
        };
        let drift = (2.0 * bound + 4.0 * register.epsilon * magnitude).min(wide(d) + NARROW_DRIFT);
        (wide(1) <= most).then(|| drift.min(most).exp_m1())
    }
}
