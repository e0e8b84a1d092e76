//! What a case says of tensors that lie in a pool. It has no index: those follow from it at the call.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr};

use crate::rowwise::formula::Formula;

/// The cells before the first far page. An offset that wraps there lands among them, and not on a page.
pub const FAR_CELLS: usize = 3 << 30;

/// With so many columns to spare, a table has room for any tile that starts in a row.
pub const AMPLE_COLUMNS: usize = 16;

/// Some tensors that share their indices. One with an entry for each row has pages of one entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// Each by name, with the number that its unused slots hold where that is not NaN.
    pub tensors: BTreeMap<String, f64>,
    /// `None` if they have an entry for each row.
    #[serde(with = "As::<Option<DisplayFromStr>>")]
    pub axis: Option<Formula>,
    pub page_size: usize,
    /// The index that stands for padding.
    pub skip: Option<i64>,
    #[serde(default)]
    pub arrangement: Arrangement,
}

/// The default is the plainest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Arrangement {
    /// Pages are handed out in rising order with 0, and in falling order with 1. Any other seeds a shuffle.
    pub order: u64,
    /// Unused pages, besides the one that unused entries of the table point at.
    pub spare_pages: usize,
    /// How much wider the table is than the longest row needs.
    pub spare_columns: usize,
    /// Whether unused slots hold NaN.
    pub has_nan: bool,
    /// Whether rows that start with the same pages have them only once.
    pub shares_pages: bool,
    /// Whether the pages at the start of a row that no result needs are unused.
    pub frees_pages: bool,
    /// How many cells come before the first of these pages, and are never touched.
    pub gap: usize,
}

impl Arrangement {
    pub fn simpler(self) -> impl Iterator<Item = Self> {
        let orders = (0..self.order.min(2)).map(move |order| Self { order, ..self });
        let others = [
            Self { gap: 0, ..self },
            Self { shares_pages: false, ..self },
            Self { frees_pages: false, ..self },
            Self { has_nan: false, ..self },
            Self { spare_pages: 0, ..self },
            Self { spare_columns: 0, ..self },
            Self { spare_columns: self.spare_columns.min(1), ..self },
        ];
        orders.chain(others)
    }
}

impl Pool {
    /// Each input class, and whether it is in it.
    pub fn classes(&self) -> [(bool, &'static str); 6] {
        let Arrangement { order, spare_columns, has_nan, shares_pages, frees_pages, gap, .. } =
            self.arrangement;
        [
            (order > 0, "shuffled-pages"),
            (self.axis.is_some() && spare_columns < AMPLE_COLUMNS, "tight-table"),
            (has_nan, "nan-in-pool"),
            (shares_pages, "shared-pages"),
            (frees_pages, "freed-pages"),
            (gap > 0, "far-pages"),
        ]
    }
}
