//! Reductions, softmax and scans, which treat each column of a row on its own.

use std::ops::Range;

use jagcheck_types::{
    AnyTensor, EmptyMax, EmptyMean, Error, Indices, Limits, NanInMax, Reduction, Result, Rules,
};
use ndarray::{Array2, ArrayView1, ArrayView2};

use super::bounded::Bounded;
use super::check;
use super::estimate::Estimate;
use super::format::float_array;
use super::integers::Integers;
use super::precision::{Precision, Sum, largest_size};
use super::real::Real;
use super::softmax::softmax;
use crate::cells::items;

/// The sum, mean, maximum or minimum of each row: `[n, ...]` becomes `[rows, ...]`.
///
/// # Errors
/// For a dtype that is no float or integer, a mean of integers, a scalar, offsets that do not
/// cover the values, or a result past the limits.
pub fn row_reduce(
    values: &AnyTensor,
    offsets: Indices,
    reduction: Reduction,
    rules: Rules,
    limits: &Limits,
) -> Result<Bounded> {
    let read_rows = || {
        let rows = check::rows(("offsets", offsets), ("values", values))?;
        Ok::<_, Error>(([&[rows.len()], &values.shape()[1..]].concat(), rows))
    };
    if let Some(integers) = Integers::read(values) {
        if reduction == Reduction::Mean {
            return Err(Error::UnsupportedDType { operation: "mean", dtype: values.dtype() });
        }
        let (shape, rows) = read_rows()?;
        let how = (reduction, rules.empty_max);
        return integers.reduce(&rows, how, &shape, limits).map(Bounded::exact);
    }
    let precision = check::floats("row_reduce", values, &[], rules.grade)?;
    let (shape, rows) = read_rows()?;
    for_each_row(values, rows, &shape, limits, |row| {
        let is_judged = match reduction {
            Reduction::Sum | Reduction::Mean => precision.can_sum(row.nrows(), largest_size(row)),
            Reduction::Max | Reduction::Min => {
                rules.nan_in_max == NanInMax::Nan || !row.iter().any(|it| it.is_nan())
            }
        };
        by_column(row, 1, is_judged, |column| match reduction {
            Reduction::Sum => [precision.sum(column.iter().map(|&it| precision.input(it)))],
            Reduction::Mean => [mean(column, rules.empty_mean, &precision)],
            Reduction::Max => [Estimate::exact(maximum(column, rules.empty_max, &precision))],
            Reduction::Min => {
                [Estimate::exact(-maximum((-&column).view(), rules.empty_max, &precision))]
            }
        })
    })
}

/// The softmax along each row. An element of -inf gives 0.
///
/// # Errors
/// For a dtype that is no float, a scalar, offsets that do not cover the values, or a result past
/// the limits.
pub fn row_softmax(
    values: &AnyTensor,
    offsets: Indices,
    rules: Rules,
    limits: &Limits,
) -> Result<Bounded> {
    let precision = check::floats("row_softmax", values, &[], rules.grade)?;
    let rows = check::rows(("offsets", offsets), ("values", values))?;
    let is_seen = |score: &&f64| **score != f64::NEG_INFINITY;
    for_each_row(values, rows, values.shape(), limits, |row| {
        // A kernel subtracts two scores, and multiplies by log2(e).
        let is_judged =
            4.0 * largest_size(row.iter().filter(is_seen)) <= precision.register.largest;
        by_column(row, row.nrows(), is_judged, |column| {
            let seen: Vec<_> =
                column.iter().filter(is_seen).map(|&it| precision.input(it)).collect();
            if seen.is_empty() {
                return vec![Estimate::open(); column.len()];
            }
            let mut weights = softmax(&seen, 0.0, &precision).into_iter().map(|it| it.estimate);
            let weigh = |score| if is_seen(&score) { weights.next() } else { None };
            column.iter().map(weigh).map(Option::unwrap_or_default).collect()
        })
    })
}

/// The sum of each item and those before it in its row.
///
/// # Errors
/// For a dtype that is no float or integer, a scalar, offsets that do not cover the values, or a
/// result past the limits.
pub fn row_cumsum(
    values: &AnyTensor,
    offsets: Indices,
    rules: Rules,
    limits: &Limits,
) -> Result<Bounded> {
    let read_rows = || check::rows(("offsets", offsets), ("values", values));
    if let Some(integers) = Integers::read(values) {
        return integers.cumsum(&read_rows()?, values.shape(), limits).map(Bounded::exact);
    }
    let precision = check::floats("row_cumsum", values, &[], rules.grade)?;
    for_each_row(values, read_rows()?, values.shape(), limits, |row| running_sums(row, &precision))
}

pub(super) fn running_sums(row: ArrayView2<f64>, precision: &Precision) -> Array2<Estimate> {
    by_column(row, row.nrows(), precision.can_sum(row.nrows(), largest_size(row)), |column| {
        let mut sum = Sum::new(precision);
        let prefix = |&number| {
            sum.add(precision.input(number));
            sum.total()
        };
        column.iter().map(prefix).collect::<Vec<_>>()
    })
}

fn mean(column: ArrayView1<f64>, if_empty: EmptyMean, precision: &Precision) -> Estimate {
    if column.is_empty() {
        return Estimate::exact(if if_empty == EmptyMean::Zero { 0.0 } else { f64::NAN });
    }
    // A kernel may divide each term or the sum, and do so by a rounded reciprocal.
    let reciprocal = Estimate::exact(Real::from(1.0) / column.len() as f64);
    let error = 2.0 * (precision.accumulator.epsilon + precision.term_unit()) * reciprocal.size();
    let variance = precision.variance_of_divisor(column.len()) * reciprocal.size().powi(2);
    let reciprocal = reciprocal.widened(error).noisier(variance);
    let terms = column.iter().map(|&it| precision.input(it) * reciprocal);
    precision.sum(terms.map(|term| term.rounded(precision.term)))
}

fn maximum(column: ArrayView1<f64>, if_empty: EmptyMax, precision: &Precision) -> f64 {
    let larger = |a: f64, b: f64| if a.is_nan() || a > b { a } else { b };
    column.iter().copied().reduce(larger).unwrap_or(match if_empty {
        EmptyMax::Zero => 0.0,
        EmptyMax::Lowest => -precision.tensor.largest,
        _ => f64::NEG_INFINITY,
    })
}

/// Gives `estimate` each row as a matrix, with the inner axes made into one.
pub(super) fn for_each_row(
    values: &AnyTensor,
    rows: Vec<Range<usize>>,
    shape: &[usize],
    limits: &Limits,
    estimate: impl Fn(ArrayView2<f64>) -> Array2<Estimate>,
) -> Result<Bounded> {
    let sizes = (values.shape()[0], values.shape()[1..].iter().product());
    let matrix = float_array(values, sizes);
    Bounded::of_rows((values.dtype(), shape), limits, rows, |row| estimate(items(&matrix, row)))
}

/// The matrix of this height whose columns are what `estimate` makes of the row's.
fn by_column<Column: IntoIterator<Item = Estimate>>(
    row: ArrayView2<f64>,
    height: usize,
    is_judged: bool,
    estimate: impl Fn(ArrayView1<f64>) -> Column,
) -> Array2<Estimate> {
    let mut answer = Array2::from_elem((height, row.ncols()), Estimate::open());
    for (mut cells, column) in answer.columns_mut().into_iter().zip(row.columns()) {
        cells
            .iter_mut()
            .zip(estimate(column))
            .for_each(|(cell, it)| *cell = it.judged_if(is_judged));
    }
    answer
}
