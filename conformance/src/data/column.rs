//! A column of nested lists from a file of real data.

use std::fmt;

use jagcheck_types::{DType, IndexType, RaggedVariant};

use crate::model::classes::Profile;
use crate::op::ragged::{Ragged, RowLayout};

/// Real rows to draw cases from. It prints as a summary of what was read.
///
/// A null row is empty, and a null item is zero. In JSON, whole numbers are int32 if all fit, else
/// int64 or uint64; other numbers are float64.
#[derive(Clone, Debug)]
pub struct Column {
    pub(super) name: Option<String>,
    pub(crate) ragged: Ragged,
    /// Those of all that was read, of which `ragged` may be a sample.
    pub(super) totals: Totals,
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command says it"))]
    pub(crate) files: usize,
}

impl Column {
    /// The column that was read; `None` if each line was a bare list.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub(crate) fn is_sample(&self) -> bool {
        self.ragged.layout.count_at(0) < self.totals.rows()
    }

    /// Whether an op's cases can be made of it. Arithmetic needs numbers.
    pub(crate) fn suits(&self, op: &Profile) -> bool {
        let values = &self.ragged.values;
        let has_numbers = values.dtype() != DType::String && !values.shape().contains(&0);
        op.takes_data && (has_numbers || !op.is_arithmetic)
    }

    /// The whole column, or [its sample](Self::sample), with int64 splits.
    pub fn to_variant(&self) -> RaggedVariant {
        self.ragged.variant(IndexType::Int64)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Ragged { layout, values }, totals) = (&self.ragged, &self.totals);
        write!(f, "{} rows, {} {} values", totals.rows(), totals.values, values.dtype())?;
        if totals.null_items > 0 {
            write!(f, " ({} null, read as zero)", totals.null_items)?;
        }
        for (number, level) in totals.levels.iter().enumerate() {
            write!(f, "; level {number} has {} rows, the longest {}", level.rows, level.longest)?;
        }
        if self.is_sample() {
            let (rows, values) = (layout.count_at(0), layout.value_count());
            write!(
                f,
                "; the cases come from a sample of {rows} rows, with {values} values: the extreme rows, and others at random"
            )?;
        }
        if totals.is_largest_row_cut {
            write!(f, "; the cases have only the start of the largest row")?;
        }
        Ok(())
    }
}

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
