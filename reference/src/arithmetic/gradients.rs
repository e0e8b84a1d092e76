//! The gradients of softmax and attention.

use std::iter::zip;
use std::ops::Range;

use jagcheck_types::{AnyTensor, AttentionOptions, Indices, Limits, NoKey, Result, Rules};
use ndarray::{Array2, Array3, ArrayRef3, ArrayView1, ArrayView2, ArrayView3, Axis};

use super::attention::Attention;
use super::bounded::Bounded;
use super::check;
use super::estimate::Estimate;
use super::format::float_array;
use super::precision::{Precision, Sum, largest_size};
use super::rows::row_softmax;
use crate::cells::items;

/// Past this error in its logarithm, a weight that is computed again could be anything.
const MAX_DRIFT: f64 = 0.5;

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
        Estimate::exact(cell.value).widened(cell.bound).rounded(precision.tensor)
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
        Estimate { value: own.value - mean.value, bound: error }.rounded(precision.term)
    };
    let mut gradients: Vec<_> = zip(weights, upstream).map(gradient).collect();
    // Through the maximum that was subtracted, the highest score also gets minus the sum of them
    // all, which is 0 but for their errors.
    let all_errors: f64 = gradients.iter().map(|it| it.bound).sum();
    let highest = weights.iter().map(|it| it.size()).fold(0.0, f64::max);
    for (gradient, _) in zip(&mut gradients, weights).filter(|(_, it)| it.ceiling() >= highest) {
        gradient.bound += all_errors;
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
            for (column, &b) in b.iter().enumerate() {
                // Parts of the sum, such as each head's, may be stored in the tensors' dtype.
                let (term, sum) =
                    ((b * a).rounded(precision.term), &mut sums[[item, head, column]]);
                *sum = sum.plus(term.widened(precision.tensor.epsilon * term.ceiling()));
            }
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
        // A weight may be computed again as exp(score - log-sum-exp), where no error cancels.
        let scores = keys.rows().into_iter().map(|key| self.score(query, key));
        let drift = scores.map(|it| 2.0 * it.bound + 4.0 * register.epsilon * it.size());
        let stretch = Some(drift.fold(0.0, f64::max)).filter(|&it| it <= MAX_DRIFT)?.exp_m1();
        let forward = self.weights(query, keys);
        let weights = forward.iter().map(|it| it.estimate.widened(stretch * it.estimate.ceiling()));
        let weights: Vec<_> = weights.collect();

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
        let mean = mean.widened(of_result.bound);

        let scale = Estimate::exact(self.options.scale);
        let scale = scale.widened(2.0 * register.epsilon * scale.size());
        let scaled =
            |it: Estimate| (it.rounded(*tensor) * scale).rounded(*tensor).truncated(*operand);
        let scores = through_softmax((&weights).into(), (&of_weights).into(), mean, precision);
        Some((weights, scores.into_iter().map(scaled).collect()))
    }
}
