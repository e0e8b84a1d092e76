//! Kernels that know nothing of jagcheck. `tests/conformance.rs` checks them.

/// Pads or cuts each row to `width`. Rows of `out` past the last are all padding.
pub fn pad(values: &[f32], splits: &[i64], width: usize, fill: f32, out: &mut [f32]) {
    out.fill(fill);
    for (cells, bounds) in out.chunks_mut(width.max(1)).zip(splits.windows(2)) {
        let row = &values[bounds[0] as usize..bounds[1] as usize];
        let kept = row.len().min(width);
        cells[..kept].copy_from_slice(&row[..kept]);
    }
}

/// The length of the longest row.
pub fn longest_row(splits: &[i64]) -> usize {
    splits.windows(2).map(|bounds| (bounds[1] - bounds[0]) as usize).max().unwrap_or(0)
}
