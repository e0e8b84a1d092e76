//! The inner loops. Each is compiled once for each instruction set and each type of number.

pub mod copy;
pub mod dots;
pub mod exp;
pub mod exponentials;
pub mod fold;
pub mod packs;
pub mod pairs;
pub mod rebase;
pub mod scan;
pub mod spread;
pub mod staggered;
pub mod tile;
pub mod transpose;
pub mod weigh;

/// Rows of items that have `width` elements each. Row `i` is the items `bounds[i]..bounds[i + 1]`.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub bounds: &'a [usize],
    pub width: usize,
}

impl Rows<'_> {
    pub fn items(self) -> usize {
        self.bounds[self.bounds.len() - 1]
    }

    /// The number of elements that one item for each row makes.
    pub fn columns(self) -> usize {
        (self.bounds.len() - 1) * self.width
    }
}
