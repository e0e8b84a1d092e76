//! How a tensor of a row-wise op belongs to the rows.

use std::fmt;
use std::ops::Range;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{DType, IndexType};

use crate::rowwise::batch::Batch;

/// The axes of an argument or a result, and the values that it can hold.
///
/// An axis is a name, or a fixed size in digits. Axes of one name have one size.
#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub(crate) axes: Vec<Axis>,
    /// For indices, the size that they lie under.
    pub(crate) below: Option<Axis>,
    pub(crate) within: Option<[f64; 2]>,
    pub(crate) dtype: Option<DType>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Axis {
    /// All rows, end to end. Only a first axis can be this, or the next.
    Ragged(String),
    Rows,
    Size(String),
    Fixed(usize),
    /// The length of the longest row.
    Longest,
    /// Any number of last axes.
    Inner,
}

impl Role {
    /// All rows end to end along the first axis, which is the ragged one.
    pub fn packed(axes: &[&str]) -> Self {
        let mut role = Self::shared(axes);
        match role.axes.first_mut() {
            Some(first) => *first = Axis::Ragged(first.to_string()),
            None => role.axes.push(Axis::Ragged(String::new())),
        }
        role
    }

    /// One entry with these axes for each row.
    pub fn per_row(axes: &[&str]) -> Self {
        let mut role = Self::shared(axes);
        role.axes.insert(0, Axis::Rows);
        role
    }

    /// One tensor for all the rows.
    pub fn shared(axes: &[&str]) -> Self {
        let axes = axes.iter().map(|it| Axis::named(it)).collect();
        Self { axes, below: None, within: None, dtype: None }
    }

    /// Packed integers, with repeats, under the size `below`.
    pub fn indices(axes: &[&str], below: &str) -> Self {
        Self { below: Some(Axis::named(below)), ..Self::packed(axes) }
    }

    /// Keeps its values from `low` to `high`, either of which may be infinite.
    pub fn within(self, low: f64, high: f64) -> Self {
        Self { within: Some([low, high]), ..self }
    }

    /// Gives it a dtype of its own.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    pub(crate) fn then(mut self, axis: Axis) -> Self {
        self.axes.push(axis);
        self
    }

    pub(crate) fn ragged_axis(&self) -> Option<&str> {
        if let Some(Axis::Ragged(name)) = self.axes.first() { Some(name) } else { None }
    }

    pub(crate) fn named_sizes(&self) -> impl Iterator<Item = &str> {
        self.axes
            .iter()
            .filter_map(|it| if let Axis::Size(name) = it { Some(&**name) } else { None })
    }

    pub(crate) fn is_shared(&self) -> bool {
        !matches!(self.axes.first(), Some(Axis::Ragged(_) | Axis::Rows))
    }

    /// Whether it is a float whenever the op's own dtype is.
    pub(crate) fn can_be_float(&self) -> bool {
        self.below.is_none() && self.dtype.is_none_or(|it| Format::of(it).is_some())
    }

    pub(crate) fn dtype_in(&self, batch: &Batch) -> DType {
        self.dtype.unwrap_or(match self.below {
            Some(_) => dtype_of(batch.index_dtype),
            None => batch.dtype,
        })
    }

    pub(crate) fn shape_in(&self, batch: &Batch) -> Vec<usize> {
        let sizes = |axis: &Axis| match axis {
            Axis::Inner => batch.inner.clone(),
            _ => vec![axis.size_in(batch)],
        };
        self.axes.iter().flat_map(sizes).collect()
    }

    /// The positions of each row's elements. Every row has all of a shared tensor.
    pub(crate) fn parts_in(&self, batch: &Batch) -> Vec<Range<usize>> {
        let shape = self.shape_in(batch);
        if self.is_shared() {
            return vec![0..shape.iter().product(); batch.rows()];
        }
        let (item, ones) = (shape[1..].iter().product::<usize>(), vec![1; batch.rows()]);
        let lengths = self.ragged_axis().map_or(&ones, |axis| &batch.lengths[axis]);
        let part =
            |end: &mut usize, length| Some(std::mem::replace(end, *end + length * item)..*end);
        lengths.iter().scan(0, part).collect()
    }

    /// The same, but none of a shared tensor, which is no row's own.
    pub(crate) fn own_parts_in(&self, batch: &Batch) -> Vec<Range<usize>> {
        if self.is_shared() { Vec::new() } else { self.parts_in(batch) }
    }

    /// Its shape as the reference for one row sees it.
    pub(crate) fn row_shape_in(&self, batch: &Batch, row: usize) -> Vec<usize> {
        let sizes = |axis: &Axis| match axis {
            Axis::Ragged(name) => Some(batch.lengths[name][row]),
            Axis::Rows => None,
            _ => Some(axis.size_in(batch)),
        };
        self.axes.iter().filter_map(sizes).collect()
    }
}

impl Axis {
    fn named(name: &str) -> Self {
        name.parse().map_or_else(|_| Self::Size(name.into()), Self::Fixed)
    }

    pub fn size_in(&self, batch: &Batch) -> usize {
        match self {
            Self::Ragged(name) => batch.lengths[name].iter().sum(),
            Self::Rows => batch.rows(),
            Self::Size(name) => batch.sizes[name],
            Self::Fixed(size) => *size,
            Self::Longest => batch.longest(),
            Self::Inner => batch.inner.iter().product(),
        }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ragged(name) | Self::Size(name) => name.fmt(f),
            Self::Rows => f.write_str("rows"),
            Self::Fixed(size) => size.fmt(f),
            Self::Longest => f.write_str("the longest row"),
            Self::Inner => f.write_str("…"),
        }
    }
}

pub fn dtype_of(index_type: IndexType) -> DType {
    if index_type == IndexType::Int32 { DType::Int32 } else { DType::Int64 }
}
