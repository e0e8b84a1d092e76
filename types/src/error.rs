mod kind;
mod partition;

pub use kind::ErrorKind;
pub use partition::PartitionFault;

use crate::dtype::DType;
use crate::indices::IndexType;
use crate::partition::PartitionType;
use crate::shape::Shape;

/// The result of any operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation refused its input. Axes, levels, indices and inputs count from 0.
///
/// ```
/// use jagcheck_types::{Error, ErrorKind};
///
/// let error = Error::AxisOutOfRange { argument: "axis", axis: -3, rank: 2 };
/// assert_eq!(error.to_string(), "axis -3 is out of range for rank 2");
/// assert_eq!(error.kind(), ErrorKind::InvalidAxis);
/// ```
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant and fields")]
pub enum Error {
    #[error("{argument} has dtype {actual}, expected {expected}")]
    DTypeMismatch { argument: String, expected: DType, actual: DType },
    #[error("{operation} does not support dtype {dtype}")]
    UnsupportedDType { operation: &'static str, dtype: DType },

    #[error("{argument} has {actual} elements, expected {expected}")]
    ElementCount { argument: &'static str, expected: usize, actual: usize },
    #[error("{argument} has rank {actual}, expected {expected}")]
    RankMismatch { argument: &'static str, expected: usize, actual: usize },
    #[error("{argument} has rank {actual}, expected at least {least}")]
    RankTooLow { argument: &'static str, least: usize, actual: usize },
    #[error("{argument} has size {actual} on axis {axis}, expected {expected}")]
    SizeMismatch { argument: &'static str, axis: usize, expected: u64, actual: u64 },
    #[error("sizes {a} and {b} on axis {axis} do not broadcast")]
    NotBroadcastable { axis: usize, a: u64, b: u64 },
    #[error("default of shape {default} does not broadcast to {cell}")]
    DefaultShape { default: Box<Shape>, cell: Box<Shape> },
    #[error("input {input} has values of shape {actual:?}, but input 0 has {expected:?}")]
    ValuesShapeMismatch { input: usize, expected: Vec<usize>, actual: Vec<usize> },
    #[error("a shape of unknown rank cannot be indexed or sliced")]
    UnknownRank,
    #[error("{argument} {axis} is out of range for rank {rank}")]
    AxisOutOfRange { argument: &'static str, axis: i64, rank: usize },

    #[error("there must be at least one piece")]
    NoPieces,
    #[error("there are {actual} sizes, but num_split is {expected}")]
    SizeCount { expected: usize, actual: usize },
    #[error("size {size} at index {index} is below -1")]
    NegativeSize { index: usize, size: i64 },
    #[error("sizes {first} and {second} are both -1, but only one can be the rest")]
    TwoRests { first: usize, second: usize },
    #[error("the sum of the sizes overflows int64")]
    SizesOverflow,
    #[error("the sizes sum to {sum}, but the axis has size {axis_size}")]
    SizesSum { sum: u64, axis_size: u64 },

    #[error("there must be at least one ragged level")]
    NoLevels,
    #[error("level {level} {} {fault}", kind.noun())]
    Partition { level: usize, kind: PartitionType, fault: PartitionFault },
    #[error("index {index} does not fit int32")]
    IndexOverflow { index: i64 },

    #[error("{argument} is {width}, which is not a multiple of {multiple}")]
    WidthNotMultiple { argument: &'static str, width: usize, multiple: usize },
    #[error("the requested width is {width}, but max_width is {max_width}")]
    WidthPastMaximum { width: usize, max_width: usize },
    #[error("row {row} holds a null item; to pad over those, ask for nulls as the default")]
    NullItem { row: usize },
    #[error("expected lists of numbers, booleans or strings, but found {found}")]
    NotRagged { found: String },

    #[error("there must be at least one input")]
    NoInputs,
    #[error("input {input} has ragged rank {actual}, but input 0 has {expected}")]
    RaggedRankMismatch { input: usize, expected: usize, actual: usize },
    #[error("input {input} has {actual} splits, but input 0 has {expected}")]
    IndexTypeMismatch { input: usize, expected: IndexType, actual: IndexType },
    #[error("level {level} splits of input {input} differ from those of input 0 at index {index}")]
    SplitsMismatch { input: usize, level: usize, index: usize },
    #[error("the bytes are not a ragged variant: {reason}")]
    MalformedEncoding { reason: String },

    #[error("probability {probability} is outside [0, 1]")]
    Probability { probability: f64 },
    #[error("dict key {key:?} appears twice")]
    DuplicateKey { key: String },
    #[error("the sample has {actual} where earlier samples have {expected}")]
    StructureMismatch { expected: String, actual: String },

    #[error("{argument} is {value}, but must be {requirement}")]
    OutOfRange { argument: &'static str, value: i64, requirement: &'static str },
    #[error("{name:?} is not a {what}")]
    UnknownName { what: &'static str, name: String },

    #[error("the sizes of {shape} multiply past int64")]
    TooManyElements { shape: Box<Shape> },
    #[error("rank {rank} is past the limit of {limit}")]
    RankLimit { rank: usize, limit: usize },
    #[error("the nest is deeper than the limit of {limit}")]
    DepthLimit { limit: usize },
    #[error("the result needs {bytes} bytes, past the limit of {limit}")]
    OutputLimit { bytes: u128, limit: usize },
    #[error("could not allocate {bytes} bytes")]
    OutOfMemory { bytes: u128 },
    #[error("{reason}")]
    Device { reason: String },

    #[error("{argument} {fault}")]
    Offsets { argument: &'static str, fault: PartitionFault },
    #[error("{offsets} end at {end}, but {tensor} has size {size} on axis 0")]
    OffsetsEnd { offsets: &'static str, end: usize, tensor: &'static str, size: usize },
    #[error("q has {heads} heads, which cannot be shared evenly among the {key_heads} of k")]
    HeadsDoNotDivide { heads: usize, key_heads: usize },
    #[error("{argument} is {value}, but must be finite")]
    NotFinite { argument: &'static str, value: f64 },
    #[error("there is no answer, since {reason}")]
    NoAnswer { reason: String },
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::DTypeMismatch { .. } => ErrorKind::DTypeMismatch,
            Self::UnsupportedDType { .. } | Self::NotRagged { .. } => ErrorKind::UnsupportedDType,
            Self::ElementCount { .. }
            | Self::RankMismatch { .. }
            | Self::RankTooLow { .. }
            | Self::SizeMismatch { .. }
            | Self::NotBroadcastable { .. }
            | Self::DefaultShape { .. }
            | Self::ValuesShapeMismatch { .. }
            | Self::HeadsDoNotDivide { .. }
            | Self::UnknownRank => ErrorKind::ShapeMismatch,
            Self::AxisOutOfRange { .. } => ErrorKind::InvalidAxis,
            Self::NoPieces
            | Self::SizeCount { .. }
            | Self::NegativeSize { .. }
            | Self::TwoRests { .. }
            | Self::SizesOverflow
            | Self::SizesSum { .. } => ErrorKind::InvalidSizes,
            Self::NoLevels
            | Self::Partition { .. }
            | Self::Offsets { .. }
            | Self::OffsetsEnd { .. } => ErrorKind::InvalidPartition,
            Self::RaggedRankMismatch { .. } => ErrorKind::RaggedRankMismatch,
            Self::IndexTypeMismatch { .. } | Self::SplitsMismatch { .. } => {
                ErrorKind::SplitsMismatch
            }
            Self::MalformedEncoding { .. } => ErrorKind::MalformedEncoding,
            Self::StructureMismatch { .. } => ErrorKind::StructureMismatch,
            Self::NoInputs
            | Self::WidthNotMultiple { .. }
            | Self::WidthPastMaximum { .. }
            | Self::NullItem { .. }
            | Self::Probability { .. }
            | Self::DuplicateKey { .. }
            | Self::OutOfRange { .. }
            | Self::NotFinite { .. }
            | Self::NoAnswer { .. }
            | Self::UnknownName { .. } => ErrorKind::InvalidArgument,
            Self::IndexOverflow { .. }
            | Self::TooManyElements { .. }
            | Self::RankLimit { .. }
            | Self::DepthLimit { .. }
            | Self::OutputLimit { .. } => ErrorKind::TooLarge,
            Self::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Self::Device { .. } => ErrorKind::Device,
        }
    }
}
