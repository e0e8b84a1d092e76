//! Named classes of input, which show what a run covered and key expected failures, and the profile
//! in which an op lists its own.
//!
//! Users store these names, so one that has been released keeps its meaning, and none comes from a
//! name in the code.

use std::borrow::Cow;
use std::collections::BTreeSet;

use jagcheck_types::{Error, PartitionFault as Fault};

pub type Class = Cow<'static, str>;

/// The classes that one input is in, such as `empty-row` or `dtype:float16`.
///
/// Failures in unlike classes are reported apart, and targets and expected failures name them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Classes(pub(crate) BTreeSet<Class>);

impl Classes {
    /// Puts the input in `class`, which the op's [`Profile`](crate::kit::Profile) should list.
    pub fn add(&mut self, class: impl Into<Cow<'static, str>>) {
        self.0.insert(class.into());
    }

    /// As [`Self::add`], if `condition` holds.
    pub fn add_if(&mut self, condition: bool, class: &'static str) {
        if condition {
            self.add(class);
        }
    }

    pub(crate) fn has_all(&self, classes: &[String]) -> bool {
        classes.iter().all(|class| self.0.contains(class.as_str()))
    }
}

/// Whether shrinking moves towards a class, which then says nothing about a failure's cause.
pub fn is_plain(class: &str, profile: &Profile) -> bool {
    let defaults = ["valid", "index:int64", "partition:ROW_SPLITS", "ragged-rank:1"];
    let leasts =
        ["no-values", "no-rows", "no-leaves", "empty-row", "empty-piece", "zero-size", "scalar"];
    [&defaults[..], &leasts, profile.plain_classes].iter().any(|classes| classes.contains(&class))
}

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

/// Facts about an op. Start from the default and set fields.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// How many sizes of the input can be the long one.
    ///
    /// A case has at most one long size, which keeps it quick, and the harness tries each of them
    /// around every power of two. By default they are [those of a ragged
    /// tensor](crate::kit::Ragged::LONG_SIZES). Number any more after those, and draw them with
    /// [`Source::size`](crate::kit::Source::size).
    pub long_sizes: usize,
    /// Whether the generator calls [`Source::ragged`](crate::kit::Source::ragged), and so can use
    /// the real rows of `--data`.
    pub takes_data: bool,
    /// The input classes that it adds to those of the kit.
    pub classes: &'static [&'static str],

    /// The order of its checks is specified, so the kind of error is too.
    pub(crate) orders_errors: bool,
    /// It works on partial shapes, not on tensors.
    pub(crate) infers_shapes: bool,
    /// Named sizes are its point, so every target gets them.
    pub(crate) always_has_names: bool,
    /// Refusing too many elements is its point, so that is no corner case.
    pub(crate) counts_elements: bool,
    pub(crate) has_padding_options: bool,
    pub(crate) is_random: bool,
    /// It takes only integers and floats, and does not keep their bits.
    pub(crate) is_arithmetic: bool,
    /// The classes that its shrinking moves towards, besides those of every op.
    pub(crate) plain_classes: &'static [&'static str],
}

impl Profile {
    pub(crate) fn of_inference() -> Self {
        Self { long_sizes: 0, infers_shapes: true, ..Self::default() }
    }

    pub(crate) fn of_data(long_sizes: usize) -> Self {
        Self { long_sizes, takes_data: true, ..Self::default() }
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            long_sizes: RAGGED_LONG_SIZES,
            takes_data: false,
            classes: &[],
            orders_errors: false,
            infers_shapes: false,
            always_has_names: false,
            counts_elements: false,
            has_padding_options: false,
            is_random: false,
            is_arithmetic: false,
            plain_classes: &["dtype:int32"],
        }
    }
}

/// The number of rows, a row's length, an inner size and an outer row's length.
pub const RAGGED_LONG_SIZES: usize = 4;
