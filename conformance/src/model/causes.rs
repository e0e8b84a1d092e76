//! The input class of each reason for which an input can be invalid.
//!
//! Users store these names, so they are spelled out here and do not follow the code's.

use jagcheck_types::{Error, PartitionFault as Fault};

macro_rules! causes {
    ($($error:pat => $name:literal,)*) => {
        pub const CAUSES: &[&str] = &[$(concat!("invalid:", $name)),*];

        pub fn cause_of(error: &Error) -> Option<&'static str> {
            match error {
                $($error => Some(concat!("invalid:", $name)),)*
                _ => None,
            }
        }
    };
}

causes! {
    Error::DTypeMismatch { .. } => "dtype-mismatch",
    Error::UnsupportedDType { .. } => "unsupported-dtype",
    Error::ElementCount { .. } => "element-count",
    Error::RankMismatch { .. } => "rank-mismatch",
    Error::RankTooLow { .. } => "rank-too-low",
    Error::SizeMismatch { .. } => "size-mismatch",
    Error::NotBroadcastable { .. } => "not-broadcastable",
    Error::DefaultShape { .. } => "default-shape",
    Error::ValuesShapeMismatch { .. } => "values-shape-mismatch",
    Error::UnknownRank => "unknown-rank",
    Error::AxisOutOfRange { .. } => "axis-out-of-range",
    Error::NoPieces => "no-pieces",
    Error::SizeCount { .. } => "size-count",
    Error::NegativeSize { .. } => "negative-size",
    Error::TwoRests { .. } => "two-rests",
    Error::SizesOverflow => "sizes-overflow",
    Error::SizesSum { .. } => "sizes-sum",
    Error::NoLevels => "no-levels",
    Error::IndexOverflow { .. } => "index-overflow",
    Error::WidthNotMultiple { .. } => "width-not-multiple",
    Error::WidthPastMaximum { .. } => "width-past-maximum",
    Error::NullItem { .. } => "null-item",
    Error::NotRagged { .. } => "not-ragged",
    Error::NoInputs => "no-inputs",
    Error::RaggedRankMismatch { .. } => "ragged-rank-mismatch",
    Error::IndexTypeMismatch { .. } => "index-type-mismatch",
    Error::SplitsMismatch { .. } => "splits-mismatch",
    Error::MalformedEncoding { .. } => "malformed-encoding",
    Error::Probability { .. } => "probability",
    Error::DuplicateKey { .. } => "duplicate-key",
    Error::StructureMismatch { .. } => "structure-mismatch",
    Error::OutOfRange { .. } => "out-of-range",
    Error::UnknownName { .. } => "unknown-name",
    Error::TooManyElements { .. } => "too-many-elements",
    Error::RankLimit { .. } => "rank-limit",
    Error::DepthLimit { .. } => "depth-limit",
    Error::OutputLimit { .. } => "output-limit",
    Error::OutOfMemory { .. } => "out-of-memory",
    Error::Device { .. } => "device",
    Error::HeadsDoNotDivide { .. } => "heads-do-not-divide",
    Error::NotFinite { .. } => "not-finite",
    Error::Partition { fault: Fault::Empty, .. }
        | Error::Offsets { fault: Fault::Empty, .. } => "empty",
    Error::Partition { fault: Fault::NonZeroStart { .. }, .. }
        | Error::Offsets { fault: Fault::NonZeroStart { .. }, .. } => "non-zero-start",
    Error::Partition { fault: Fault::Decreasing { .. }, .. }
        | Error::Offsets { fault: Fault::Decreasing { .. }, .. } => "decreasing",
    Error::Partition { fault: Fault::Negative { .. }, .. }
        | Error::Offsets { fault: Fault::Negative { .. }, .. } => "negative",
    Error::Partition { fault: Fault::Overflow, .. } => "overflow",
    Error::Partition { fault: Fault::Coverage { .. }, .. } | Error::OffsetsEnd { .. } => "coverage",
    Error::Partition { fault: Fault::NoSuchRow { .. }, .. } => "no-such-row",
    Error::Partition { fault: Fault::NoRowCount, .. } => "no-row-count",
    Error::Partition { fault: Fault::StartsAboveRowIds, .. } => "starts-above-row-ids",
    Error::Partition { fault: Fault::NotFirst, .. } => "not-first",
    Error::Partition { fault: Fault::NotOneNumber { .. }, .. } => "not-one-number",
    Error::Partition { fault: Fault::RowCount { .. }, .. } => "row-count",
}
