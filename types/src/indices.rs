use std::fmt;

use crate::dtype::Element;

/// The width of the integers in a row partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "lowercase"))]
pub enum IndexType {
    /// `int32`
    Int32,
    /// `int64`
    #[default]
    Int64,
}

impl fmt::Display for IndexType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Int32 => "int32",
            Self::Int64 => "int64",
        })
    }
}

/// `i32` or `i64`.
pub trait Index: Element + Copy + Into<i64> {
    /// Moves the width from the type into the value.
    fn indices(data: &[Self]) -> Indices<'_>;
}

impl Index for i32 {
    fn indices(data: &[Self]) -> Indices<'_> {
        Indices::Int32(data)
    }
}

impl Index for i64 {
    fn indices(data: &[Self]) -> Indices<'_> {
        Indices::Int64(data)
    }
}

/// A borrowed list of indices of either width. Lists of different widths are never equal.
///
/// ```
/// use jagcheck_types::Indices;
///
/// assert_eq!(Indices::Int32(&[0, 2]).iter().collect::<Vec<i64>>(), [0, 2]);
/// assert_ne!(Indices::Int32(&[0, 2]), Indices::Int64(&[0, 2]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indices<'a> {
    /// 32 bits each.
    Int32(&'a [i32]),
    /// 64 bits each.
    Int64(&'a [i64]),
}

impl Indices<'_> {
    /// The width.
    pub fn index_type(self) -> IndexType {
        match self {
            Self::Int32(_) => IndexType::Int32,
            Self::Int64(_) => IndexType::Int64,
        }
    }

    /// The number of indices.
    pub fn len(self) -> usize {
        match self {
            Self::Int32(data) => data.len(),
            Self::Int64(data) => data.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The index at `position`.
    ///
    /// # Panics
    /// If `position` is out of bounds.
    #[inline]
    pub fn at(self, position: usize) -> i64 {
        match self {
            Self::Int32(data) => data[position].into(),
            Self::Int64(data) => data[position],
        }
    }

    /// Every index, widened.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = i64> + ExactSizeIterator {
        (0..self.len()).map(move |position| self.at(position))
    }
}

impl<'a, I: Index> From<&'a [I]> for Indices<'a> {
    fn from(data: &'a [I]) -> Self {
        I::indices(data)
    }
}

impl<'a, I: Index, const N: usize> From<&'a [I; N]> for Indices<'a> {
    fn from(data: &'a [I; N]) -> Self {
        I::indices(data)
    }
}

impl<'a, I: Index> From<&'a Vec<I>> for Indices<'a> {
    fn from(data: &'a Vec<I>) -> Self {
        I::indices(data)
    }
}
