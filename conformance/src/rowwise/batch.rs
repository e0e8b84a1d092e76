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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeat: Option<Repeat>,
}

/// Another call of the kernel, on tensors of the same shapes, which must not change this one's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repeat {
    /// It comes after this one, before the results are read or the gradients are taken.
    CalledTwice,
    /// It comes first, on the very same tensors, which then get this one's contents.
    ReusedTensors,
}

impl Repeat {
    /// Its input class.
    pub fn class(self) -> &'static str {
        match self {
            Self::CalledTwice => "called-twice",
            Self::ReusedTensors => "reused-tensors",
        }
    }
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

    /// With no sizes and no tensors yet.
    pub(crate) fn blank() -> Self {
        Self {
            dtype: DType::Float32,
            index_dtype: IndexType::Int64,
            lengths: BTreeMap::new(),
            sizes: BTreeMap::new(),
            inner: Vec::new(),
            options: BTreeMap::new(),
            tensors: BTreeMap::new(),
            layouts: BTreeMap::new(),
            spare_rows: 0,
            repeat: None,
        }
    }

    pub(crate) fn has_empty_row(&self) -> bool {
        self.lengths.values().any(|lengths| lengths.contains(&0))
    }

    /// Where the last row that counts ends, on a ragged axis.
    pub(crate) fn items_reached(&self, axis: &str, counts: impl Fn(usize) -> bool) -> usize {
        let lengths = &self.lengths[axis];
        let last = (0..lengths.len()).rfind(|&row| lengths[row] > 0 && counts(row));
        last.map_or(0, |last| lengths[..=last].iter().sum())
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
