//! The gradients of reductions, scans and products. Most are other ops, with those ops' bounds.
//!
//! Each function takes a valid input of its op, and `upstream`, the gradient of the op's result.

use std::iter::zip;

use jagcheck_types::{AnyTensor, Indices, Limits, Reduction, Result, Rules};
use ndarray::Axis;

use super::bounded::Bounded;
use super::check;
use super::format::{float_array, read_floats, write_floats};
use super::products::{row_contract, row_matmul};
use super::rows::{for_each_row, row_reduce, running_sums};

/// Of a mean's gradient: the length, its reciprocal and the product, with one to spare.
const MEAN_UNITS: f64 = 4.0;

/// The gradient of `row_reduce` by its values.
///
/// Items that tie for a maximum may share its gradient in any way, so the last must have what the
/// others leave. `claimed` is the gradient under test, which says how much that is.
///
/// # Errors
/// As `row_reduce`, and for integers.
pub fn row_reduce_gradient(
    [values, upstream, claimed]: [&AnyTensor; 3],
    offsets: Indices,
    reduction: Reduction,
    rules: Rules,
    limits: &Limits,
) -> Result<Bounded> {
    let format = check::floats("row_reduce", values, &[], rules.grade)?.tensor;
    let rows = check::rows(("offsets", offsets), ("values", values))?;
    let results = row_reduce(values, offsets, reduction, rules, limits)?;
    let width: usize = values.shape()[1..].iter().product();
    let [numbers, upstream, claimed] = [values, upstream, claimed].map(read_floats);

    // Each cell has a value and a bound, and at first is not judged.
    let mut cells = vec![(f64::NAN, f64::INFINITY); numbers.len()];
    for (position, (result, upstream)) in zip(results.cells(), upstream).enumerate() {
        if !result.is_judged() || !result.value.is_finite() {
            continue;
        }
        let items = rows[position / width].clone();
        let column: Vec<_> = items.map(|item| item * width + position % width).collect();
        let error = |share: f64| MEAN_UNITS * format.gap_at(share);
        let mean = upstream / column.len() as f64;
        match reduction {
            Reduction::Sum => column.iter().for_each(|&at| cells[at] = (upstream, 0.0)),
            Reduction::Mean => column.iter().for_each(|&at| cells[at] = (mean, error(mean))),
            Reduction::Max | Reduction::Min => {
                column.iter().for_each(|&at| cells[at] = (0.0, 0.0));
                let mut ties = column;
                ties.retain(|&at| result.allows(numbers[at]));
                let Some(last) = ties.pop() else { continue };
                ties.iter().for_each(|&at| cells[at] = (upstream / 2.0, upstream.abs() / 2.0));
                let taken: f64 = ties.iter().map(|&at| claimed[at]).sum();
                let flushed = ties.len() as f64 * format.gap_at(0.0);
                let bound = if ties.is_empty() { 0.0 } else { error(upstream) + flushed };
                cells[last] = (upstream - taken, bound);
            }
        }
    }
    // A whole column has one error, so no more can be said of its noise than of its bound.
    let cells = cells.into_iter().map(|(value, bound)| [value, bound, bound * bound]);
    Ok(Bounded::around(values.dtype(), values.shape(), cells))
}

/// The gradient of `row_cumsum`: the running sum of `upstream` from the end of each row.
///
/// # Errors
/// As `row_cumsum`, and for integers.
pub fn row_cumsum_gradient(
    upstream: &AnyTensor,
    offsets: Indices,
    rules: Rules,
    limits: &Limits,
) -> Result<Bounded> {
    let precision = check::floats("row_cumsum", upstream, &[], rules.grade)?;
    let rows = check::rows(("offsets", offsets), ("upstream", upstream))?;
    for_each_row(upstream, rows, upstream.shape(), limits, |mut row| {
        row.invert_axis(Axis(0));
        let mut sums = running_sums(row, &precision);
        sums.invert_axis(Axis(0));
        sums
    })
}

/// The gradients of `row_matmul` by its values and by its weights.
///
/// # Errors
/// As `row_matmul`.
pub fn row_matmul_gradients(
    [values, weights, upstream]: [&AnyTensor; 3],
    offsets: Indices,
    rules: Rules,
    limits: &Limits,
) -> Result<Vec<Bounded>> {
    Ok(vec![
        row_matmul(upstream, offsets, &transposed(("weights", weights))?, rules, limits)?,
        row_contract(values, upstream, offsets, rules, limits)?,
    ])
}

/// The gradients of `row_contract` by `a` and by `b`.
///
/// # Errors
/// As `row_contract`.
pub fn row_contract_gradients(
    [a, b, upstream]: [&AnyTensor; 3],
    offsets: Indices,
    rules: Rules,
    limits: &Limits,
) -> Result<Vec<Bounded>> {
    Ok(vec![
        row_matmul(b, offsets, &transposed(("upstream", upstream))?, rules, limits)?,
        row_matmul(a, offsets, upstream, rules, limits)?,
    ])
}

/// With each row's matrix transposed.
fn transposed(named @ (_, matrices): check::Named) -> Result<AnyTensor> {
    let swapped = float_array(matrices, check::rank::<3>(named)?).permuted_axes([0, 2, 1]);
    Ok(write_floats(matrices.dtype(), swapped.shape(), swapped.iter().copied()))
}

#[cfg(test)]
mod tests {
    use jagcheck_types::Tensor;

    use super::*;

    fn tensor(shape: &[usize], numbers: &[f32]) -> AnyTensor {
        Tensor::new(shape, numbers.to_vec()).unwrap().into()
    }

    #[test]
    fn a_scan_runs_backward_within_each_row() {
        let upstream = tensor(&[3, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
        let gradient =
            row_cumsum_gradient(&upstream, (&[0, 2, 3]).into(), Rules::default(), &Limits::DEFAULT);
        assert_eq!(*gradient.unwrap().nearest(), tensor(&[3, 2], &[4.0, 6.0, 3.0, 4.0, 5.0, 6.0]));
    }

    #[test]
    fn a_product_goes_back_through_the_transpose() {
        let (values, upstream) =
            (tensor(&[1, 2], &[1.0, 2.0]), tensor(&[1, 3], &[1.0, 10.0, 100.0]));
        let weights = tensor(&[1, 2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
        let (tensors, rules) = ([&values, &weights, &upstream], Rules::default());
        let both =
            row_matmul_gradients(tensors, (&[0, 1]).into(), rules, &Limits::DEFAULT).unwrap();
        assert_eq!(*both[0].nearest(), tensor(&[1, 2], &[321.0, 654.0]));
        assert_eq!(*both[1].nearest(), tensor(&[1, 2, 3], &[1.0, 10.0, 100.0, 2.0, 20.0, 200.0]));
    }

    #[test]
    fn items_that_tie_share_the_whole_gradient() {
        let (values, upstream) = (tensor(&[3], &[5.0, 1.0, 5.0]), tensor(&[1], &[8.0]));
        let is_right = |claimed: [f32; 3]| {
            let tensors = [&values, &upstream, &tensor(&[3], &claimed)];
            let (offsets, rules) = ((&[0, 3]).into(), Rules::default());
            let ranges =
                row_reduce_gradient(tensors, offsets, Reduction::Max, rules, &Limits::DEFAULT);
            zip(ranges.unwrap().cells(), claimed).all(|(cell, own)| cell.allows(own.into()))
        };
        assert!(
            is_right([8.0, 0.0, 0.0]) && is_right([4.0, 0.0, 4.0]) && is_right([0.0, 0.0, 8.0])
        );
        assert!(!is_right([8.0, 0.0, 8.0]) && !is_right([4.0, 4.0, 0.0]));
    }
}
