//! The shapes and sizes of results that have to be allocated before a kernel is called.

use jagcheck_optimized::split_v::split_v_shape;
use jagcheck_optimized::{Dim, Error, Limits, Result, Shape};

use crate::error::Raised;

/// The shapes of the results of `split`.
pub fn pieces(whole: &[usize], sizes: &[i64], axis: i64) -> Result<Vec<Vec<usize>>> {
    let known = |piece: &Shape| {
        let sizes = piece.dims().unwrap_or_default().iter().filter_map(Dim::known);
        sizes.map(|size| size as usize).collect()
    };
    let pieces =
        split_v_shape(&whole.into(), Some(sizes), Some(axis), sizes.len(), &Limits::DEFAULT)?;
    Ok(pieces.iter().map(known).collect())
}

/// The shape of the result of `from_dense`.
pub fn flat(dense: &[usize], ragged_rank: usize, value_count: usize) -> Result<Vec<usize>> {
    let (least, actual) = (ragged_rank + 1, dense.len());
    let inner = dense.get(least..).ok_or(Error::RankTooLow { argument: "dense", least, actual })?;
    Ok([&[value_count], inner].concat())
}

/// Refuses a `dense` shape that padding without a cut cannot have given. `needed` is the number of
/// rows, and then the longest row of each level.
pub fn check_uncut(dense: &[usize], needed: &[usize]) -> std::result::Result<(), Raised> {
    if dense[0] != needed[0] {
        return Err(Raised::value(format!(
            "dense has {} rows, but the splits have {}. If they are its own, give cut_side",
            dense[0], needed[0]
        )));
    }
    match (1..needed.len()).find(|&axis| dense[axis] < needed[axis]) {
        None => Ok(()),
        Some(axis) => Err(Raised::value(format!(
            "dense has size {} on axis {axis}, but the splits have a row of {}. If it was cut, give cut_side, and the values that it lost will be zero",
            dense[axis], needed[axis]
        ))),
    }
}

pub fn byte_count(shape: &[usize], item_bytes: usize) -> u128 {
    shape.iter().map(|&size| size as u128).fold(item_bytes as u128, u128::saturating_mul)
}

pub fn check_limit(shape: &[usize], item_bytes: usize) -> Result<()> {
    let (bytes, limit) = (byte_count(shape, item_bytes), Limits::DEFAULT.output_bytes);
    if bytes > limit as u128 { Err(Error::OutputLimit { bytes, limit }) } else { Ok(()) }
}
