//! How much a column holds, which can be more than was kept of it.

use crate::spec::row_layout::RowLayout;

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub levels: Vec<Level>,
    pub values: usize,
    pub null_items: usize,
    pub is_largest_row_cut: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub rows: usize,
    pub longest: usize,
}

impl Totals {
    pub fn rows(&self) -> usize {
        self.levels.first().map_or(0, |it| it.rows)
    }

    /// `layout` is at least as deep as the earlier ones. If it is deeper, their items were all null,
    /// and turn out to be rows.
    pub fn add(&mut self, layout: &RowLayout, null_items: usize) {
        while self.levels.len() < layout.0.len() {
            self.levels.push(Level { rows: self.values, longest: 0 });
            (self.values, self.null_items) = (0, 0);
        }
        for (level, lengths) in self.levels.iter_mut().zip(&layout.0) {
            level.rows += lengths.len();
            level.longest = lengths.iter().copied().fold(level.longest, usize::max);
        }
        self.values += layout.value_count();
        self.null_items += null_items;
    }
}
