//! What attention is given for one row.

use super::sight::Sight;

/// The heads of a tensor, and their sizes.
#[derive(Clone, Copy)]
pub struct Sharing {
    pub key_heads: usize,
    /// The heads of a query that share a key head.
    pub group: usize,
    pub key_size: usize,
    pub value_size: usize,
}

/// Some of the queries of a row. `q` and `out` start with the first of them, and `k` and `v` with the
/// row's first key.
pub struct Row<'a, T> {
    pub q: &'a [T],
    pub k: &'a [T],
    pub v: &'a [T],
    pub out: &'a mut [T],
    pub queries: usize,
    pub sight: Sight,
}
