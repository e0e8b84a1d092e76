use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

/// What is known about the size of one axis.
///
/// `==` compares the descriptions: two [`Dim::Unknown`] are equal as values, though the sizes
/// they stand for need not be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Dim {
    /// Exactly this size.
    Known(u64),
    /// Any size, unrelated to every other.
    Unknown,
    /// Any size, but the same one wherever the name appears.
    Named(Arc<str>),
}

impl Dim {
    /// The size, if it is known.
    pub fn known(&self) -> Option<u64> {
        match *self {
            Self::Known(size) => Some(size),
            _ => None,
        }
    }
}

impl From<u64> for Dim {
    fn from(size: u64) -> Self {
        Self::Known(size)
    }
}

impl From<&str> for Dim {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

/// A partial shape: the set of concrete shapes that fit it. Up to rank 8 it lives on the stack.
///
/// It prints as TensorFlow's does, without names.
///
/// ```
/// use jagcheck_types::{Shape, shape};
///
/// assert_eq!(shape![2, _, "batch"].to_string(), "TensorShape([2, None, None])");
/// assert_eq!(Shape::UNKNOWN.rank(), None);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape(Option<SmallVec<[Dim; 8]>>);

impl Shape {
    /// The shape of unknown rank, which every concrete shape fits.
    pub const UNKNOWN: Self = Self(None);

    /// One entry per axis, if the rank is known.
    pub fn dims(&self) -> Option<&[Dim]> {
        self.0.as_deref()
    }

    /// The number of axes, if it is known.
    pub fn rank(&self) -> Option<usize> {
        self.dims().map(<[Dim]>::len)
    }
}

/// Writes a [`Shape`] of known rank: a number is a size, `_` an unknown, a string a named one.
///
/// ```
/// use jagcheck_types::{Dim, shape};
///
/// assert_eq!(shape![3, _].dims(), Some(&[Dim::Known(3), Dim::Unknown][..]));
/// ```
#[macro_export]
macro_rules! shape {
    (@dim _) => { $crate::Dim::Unknown };
    (@dim $dim:expr) => { $crate::Dim::from($dim) };
    ($($dim:tt),* $(,)?) => {
        <$crate::Shape as FromIterator<$crate::Dim>>::from_iter([$($crate::shape!(@dim $dim)),*])
    };
}

impl FromIterator<Dim> for Shape {
    fn from_iter<I: IntoIterator<Item = Dim>>(dims: I) -> Self {
        Self(Some(dims.into_iter().collect()))
    }
}

impl From<&[usize]> for Shape {
    fn from(sizes: &[usize]) -> Self {
        sizes.iter().map(|&size| Dim::Known(size as u64)).collect()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(dims) = self.dims() else { return f.write_str("TensorShape(None)") };
        let text = |dim: &Dim| dim.known().map_or("None".into(), |size| size.to_string());
        write!(f, "TensorShape([{}])", dims.iter().map(text).collect::<Vec<_>>().join(", "))
    }
}

/// A summary of how much a [`Shape`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShapeInfo {
    /// 0 if the rank is unknown, 1 if some size is unknown, 2 if all are known.
    pub level: u8,
    /// The number of axes.
    pub rank: Option<usize>,
    /// The product of all sizes, at level 2.
    pub num_elements: Option<u64>,
    /// The product of the known sizes; `None` if there is an unknown and no known size.
    pub partial_size: Option<u64>,
}

/// Python's `start:stop:step`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slice {
    /// The first index; negative counts from the end.
    pub start: Option<i64>,
    /// The index to stop before; negative counts from the end.
    pub stop: Option<i64>,
    /// The distance between indices, 1 if absent; negative walks backwards.
    pub step: Option<i64>,
}
