//! Products of matrices, one for each row.

use jagcheck_types::{AnyTensor, Indices, Limits, Result, Rules};
use ndarray::{Array2, ArrayView2};

use super::bounded::Bounded;
use super::check;
use super::estimate::Estimate;
use super::format::float_array;
use super::precision::{Precision, largest_size};
use crate::cells::items;

/// Each row times its own matrix: `values [n, k]` and `weights [rows, k, m]` give `[n, m]`.
///
/// # Errors
/// For dtypes that differ or are no float, offsets that do not cover the values, shapes that do
/// not agree, or a result past the limits.
pub fn row_matmul(
    values: &AnyTensor,
    offsets: Indices,
    weights: &AnyTensor,
    rules: Rules,
    limits: &Limits,
) -> Result<Bounded> {
    let precision = check::floats("row_matmul", values, &[("weights", weights)], rules.grade)?;
    let [n, k] = check::rank(("values", values))?;
    let [matrices, depth, m] = check::rank(("weights", weights))?;
    let rows = check::rows(("offsets", offsets), ("values", values))?;
    check::size(("weights", weights), 0, rows.len())?;
    check::size(("weights", weights), 1, k)?;

    let (left, right) = (float_array(values, (n, k)), float_array(weights, (matrices, depth, m)));
    let rows = rows.into_iter().zip(right.outer_iter());
    Bounded::of_rows((values.dtype(), &[n, m]), limits, rows, |(row, matrix)| {
        product(items(&left, row), matrix, &precision)
    })
}

/// `aᵀb` for each row: `a [n, k]` and `b [n, m]` give `[rows, k, m]`. An empty row gives 0.
///
/// # Errors
/// For dtypes that differ or are no float, offsets that do not cover `a`, shapes that do not
/// agree, or a result past the limits.
pub fn row_contract(
    a: &AnyTensor,
    b: &AnyTensor,
    offsets: Indices,
    rules: Rules,
    limits: &Limits,
) -> Result<Bounded> {
    let precision = check::floats("row_contract", a, &[("b", b)], rules.grade)?;
    let ([n, k], [_, m]) = (check::rank(("a", a))?, check::rank(("b", b))?);
    let rows = check::rows(("offsets", offsets), ("a", a))?;
    check::size(("b", b), 0, n)?;

    let (left, right) = (float_array(a, (n, k)), float_array(b, (n, m)));
    Bounded::of_rows((a.dtype(), &[rows.len(), k, m]), limits, rows, |row| {
        product(items(&left, row.clone()).t(), items(&right, row), &precision)
    })
}

fn product(a: ArrayView2<f64>, b: ArrayView2<f64>, precision: &Precision) -> Array2<Estimate> {
    let shape = (a.nrows(), b.ncols());
    let is_judged = precision.can_sum(a.ncols(), largest_size(a) * largest_size(b));
    let (a, b) = (a.mapv(|it| precision.factor(it)), b.mapv(|it| precision.factor(it)));
    Array2::from_shape_fn(shape, |(i, j)| {
        precision
            .dot(a.row(i).iter().copied().zip(b.column(j).iter().copied()))
            .judged_if(is_judged)
    })
}
