//! The input of a row-wise op.

use std::collections::BTreeMap;

use jagcheck_types::{AnyTensor, DType, IndexType};
use serde::{Deserialize, Serialize};

use crate::model::json::by_name;
use crate::model::layout::Layout;
use crate::ops::arithmetic::operands::offsets_of;

/// The tensors of one call, and the rows that they have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    /// That of each tensor whose role names no other.
    #[serde(with = "by_name")]
    pub(crate) dtype: DType,
    pub(crate) index_dtype: IndexType,
    /// Of each row, on each ragged axis.
    pub(crate) lengths: BTreeMap<String, Vec<usize>>,
    #[serde(default)]
    pub(crate) sizes: BTreeMap<String, usize>,
    /// The shape that `…` stands for.
    #[serde(default)]
    pub(crate) inner: Vec<usize>,
    /// One that is absent has its default.
    #[serde(default)]
    pub(crate) options: BTreeMap<String, serde_json::Value>,
    /// The arguments, and any upstream gradients.
    pub(crate) tensors: BTreeMap<String, AnyTensor>,
    /// Of those that are not contiguous.
    #[serde(default)]
    pub(crate) layouts: BTreeMap<String, Layout>,
    /// How many items each packed tensor runs on for, past its last row.
    #[serde(default)]
    pub(crate) spare_rows: usize,
}

impl Batch {
    /// The argument of this name, in row-major order.
    ///
    /// # Panics
    /// If the op has none.
    pub fn tensor(&self, name: &str) -> &AnyTensor {
        self.tensors.get(name).unwrap_or_else(|| panic!("the op has no argument {name:?}"))
    }

    /// Where each row starts on this ragged axis, and where the last ends.
    ///
    /// # Panics
    /// If the op has no such axis.
    pub fn offsets(&self, axis: &str) -> Vec<i64> {
        let lengths = self.lengths.get(axis);
        offsets_of(lengths.unwrap_or_else(|| panic!("the op has no ragged axis {axis:?}")))
    }

    pub(crate) fn rows(&self) -> usize {
        self.lengths.values().next().map_or(0, Vec::len)
    }

    pub(crate) fn longest(&self) -> usize {
        self.lengths.values().flatten().copied().max().unwrap_or(0)
    }

    pub(crate) fn layout(&self, name: &str) -> Layout {
        self.layouts.get(name).copied().unwrap_or_default()
    }
}
