//! The input of a row-wise op.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{Not, Range};
use std::sync::{Arc, Mutex};

use jagcheck_reference::arithmetic::Bounded;
use jagcheck_types::{AnyTensor, DType, IndexType, Limits, Rules};
use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr};

use crate::model::layout::Layout;
use crate::rowwise::formula::Formula;
use crate::rowwise::launch_schedule::LaunchSchedule;
use crate::rowwise::options::{OpOption, Options};
use crate::rowwise::pool::Pool;

/// The tensors of one call, and the rows that they have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    /// That of each tensor whose role names no other.
    #[serde(with = "As::<DisplayFromStr>")]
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
    pub(crate) options: Options,
    /// The arguments, and any upstream gradients.
    pub(crate) tensors: BTreeMap<String, AnyTensor>,
    /// Of those that are not contiguous.
    #[serde(default)]
    pub(crate) layouts: BTreeMap<String, Layout>,
    /// How many items each packed tensor runs on for, past its last row.
    #[serde(default)]
    pub(crate) spare_rows: usize,
    /// The tensors that a kernel gets in pages or slots.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) pools: Vec<Pool>,
    /// The rows that only fill the batch up. They have no place in a pool that skips them, and their
    /// results are not judged.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) padding_rows: BTreeSet<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeat: Option<Repeat>,
    #[serde(default, skip_serializing_if = "LaunchSchedule::is_plain")]
    pub(crate) schedule: LaunchSchedule,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hollow: Option<Hollow>,
    /// Its floats were drawn independently around 0, so their roundings are independent too.
    #[serde(default, rename = "random", skip_serializing_if = "Not::not")]
    pub(crate) is_random: bool,
    /// For each ragged axis whose offsets give no lengths, those offsets.
    #[serde(skip)]
    pub(crate) flawed_offsets: BTreeMap<String, Vec<i64>>,
    #[serde(skip)]
    pub(crate) known_ranges: KnownRanges,
}

/// Rows of zeros that a Triton kernel gets in place of a batch's own, to show how it meets a limit.
/// Their memory is never touched but by the kernel, each launch is cut short, and no result is
/// judged. So they can be of any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hollow {
    pub rows: usize,
    pub length: usize,
}

impl Hollow {
    pub fn items(self) -> usize {
        self.rows.saturating_mul(self.length)
    }
}

impl fmt::Display for Hollow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rows {
            1 => write!(f, "a row of {} items", self.length),
            rows if self.length == 1 => write!(f, "{rows} rows of one item"),
            rows => write!(f, "{rows} rows of {} items", self.length),
        }
    }
}

/// The ranges that have been worked out for a batch, so that all targets share them. A copy of the
/// batch is made in order to be changed, and so starts with none.
#[derive(Default)]
pub struct KnownRanges(pub Mutex<Vec<(Rules, Limits, Arc<Bounded>)>>);

impl Clone for KnownRanges {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for KnownRanges {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for KnownRanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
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
        if let Some(flawed) = self.flawed_offsets.get(axis) {
            return flawed.clone();
        }
        let lengths = self.lengths.get(axis);
        offsets_of(lengths.unwrap_or_else(|| panic!("the op has no ragged axis {axis:?}")))
    }

    /// The size of this name.
    ///
    /// # Panics
    /// If the op has none.
    pub fn size(&self, name: &str) -> usize {
        *self.sizes.get(name).unwrap_or_else(|| panic!("the op has no size {name:?}"))
    }

    /// That of a size, or this row's length on a ragged axis.
    pub(crate) fn size_in_row(&self, name: &str, row: usize) -> Option<usize> {
        self.sizes.get(name).or_else(|| self.lengths.get(name)?.get(row)).copied()
    }

    pub(crate) fn lengths_on(&self, axis: &Formula) -> Cow<'_, [usize]> {
        match axis.name() {
            Some(name) => Cow::Borrowed(&self.lengths[name]),
            None => {
                (0..self.rows()).map(|row| axis.size(&|it| self.size_in_row(it, row))).collect()
            }
        }
    }

    pub(crate) fn option<T: OpOption>(&self) -> T {
        let given = self.options.get(T::NAME).and_then(|value| T::deserialize(value).ok());
        given.unwrap_or_else(T::usual)
    }

    /// Whether some pool has far pages.
    pub(crate) fn is_far(&self) -> bool {
        self.pools.iter().any(|pool| pool.arrangement.gap > 0)
    }

    pub(crate) fn pool_of(&self, name: &str) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.tensors.contains_key(name))
    }

    /// They need not be valid.
    pub(crate) fn set_offsets(&mut self, axis: &str, offsets: Vec<i64>) {
        self.flawed_offsets.remove(axis);
        let lengths = if offsets.first() == Some(&0) && offsets.is_sorted() {
            lengths_of(&offsets).map(|length| length as usize).collect()
        } else {
            self.flawed_offsets.insert(axis.into(), offsets);
            Vec::new()
        };
        self.lengths.insert(axis.into(), lengths);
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
            pools: Vec::new(),
            padding_rows: BTreeSet::new(),
            repeat: None,
            hollow: None,
            schedule: LaunchSchedule::default(),
            is_random: false,
            flawed_offsets: BTreeMap::new(),
            known_ranges: KnownRanges::default(),
        }
    }

    /// Its sizes, and what else decides which kernels are launched.
    pub(crate) fn outline(&self) -> Self {
        Self {
            dtype: self.dtype,
            index_dtype: self.index_dtype,
            lengths: self.lengths.clone(),
            sizes: self.sizes.clone(),
            inner: self.inner.clone(),
            options: self.options.clone(),
            schedule: self.schedule,
            ..Self::blank()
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

/// The offsets of rows of these lengths.
pub fn offsets_of(lengths: &[usize]) -> Vec<i64> {
    let ends = lengths.iter().scan(0, |end, &length| {
        *end += length as i64;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

/// The number and the items of each row that has any. The offsets must be valid.
pub fn filled_rows(offsets: &[i64]) -> impl Iterator<Item = (usize, Range<usize>)> {
    let rows = offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize);
    rows.enumerate().filter(|(_, items)| !items.is_empty())
}

/// The length of each row. Offsets that fall give negative ones.
pub fn lengths_of(offsets: &[i64]) -> impl Iterator<Item = i64> {
    offsets.windows(2).map(|pair| pair[1].saturating_sub(pair[0]))
}
