//! The input of a row-wise op. It holds options as plain values, which the op reads as its own types.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Not, Range};
use std::sync::{Arc, Mutex};

use jagcheck_reference::arithmetic::Bounded;
use jagcheck_types::{AnyTensor, DType, IndexType, Limits, Rules};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{As, DisplayFromStr};

use crate::model::layout::Layout;
use crate::rowwise::launch_schedule::LaunchSchedule;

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
            repeat: None,
            hollow: None,
            schedule: LaunchSchedule::default(),
            is_random: false,
            flawed_offsets: BTreeMap::new(),
            known_ranges: KnownRanges::default(),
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

pub type Options = BTreeMap<String, Value>;

/// The type of one option.
pub trait OpOption: Serialize + DeserializeOwned {
    const NAME: &str;

    /// What a kernel that does not name the option is held to.
    fn usual() -> Self;

    /// Values that every run must judge.
    fn goals() -> Vec<Self> {
        Vec::new()
    }

    /// Values that are each one step simpler, boldest step first.
    fn simpler(&self) -> Vec<Self>;

    /// Whether some input can be valid with it.
    fn is_valid(&self) -> bool {
        true
    }

    fn entry(self) -> (String, Value) {
        (Self::NAME.into(), plain(self))
    }
}

/// An [`OpOption`] without its type.
#[derive(Debug)]
pub struct AnyOption {
    pub name: &'static str,
    pub usual: fn() -> Value,
    pub goals: fn() -> Vec<Value>,
    pub simpler: fn(&Value) -> Vec<Value>,
    /// It fails if the value is not of the option's type.
    pub is_valid: fn(&Value) -> serde_json::Result<bool>,
}

impl AnyOption {
    pub const fn of<T: OpOption>() -> Self {
        Self {
            name: T::NAME,
            usual: || plain(T::usual()),
            goals: || T::goals().into_iter().map(plain).collect(),
            simpler: |value| T::deserialize(value).iter().flat_map(T::simpler).map(plain).collect(),
            is_valid: |value| Ok(T::deserialize(value)?.is_valid()),
        }
    }

    pub fn takes(&self, value: &Value) -> bool {
        (self.is_valid)(value).unwrap_or(false)
    }
}

impl Batch {
    pub(crate) fn option<T: OpOption>(&self) -> T {
        let given = self.options.get(T::NAME).and_then(|value| T::deserialize(value).ok());
        given.unwrap_or_else(T::usual)
    }
}

fn plain(option: impl Serialize) -> Value {
    serde_json::to_value(option).expect("an option has no keys")
}
