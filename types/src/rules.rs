//! What a kernel of arithmetic is held to, where sound kernels differ.

use std::fmt;

macro_rules! choices {
    ($($(#[$doc:meta])* $choice:ident { $($(#[$about:meta])* $variant:ident $name:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
        #[non_exhaustive]
        pub enum $choice {
            $($(#[$about])* #[cfg_attr(feature = "json", serde(rename = $name))] $variant,)*
        }

        impl $choice {
            /// Every choice, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl fmt::Display for $choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }
    )*};
}

choices! {
    /// How much precision a kernel may give up. Each grade allows all that the one before does.
    Grade {
        /// float32 or wider throughout, and one rounding at the end.
        Strict "strict",
        /// Also a few roundings of each term to the tensors' dtype.
        #[default]
        Mixed "mixed",
        /// Also float32 operands of a product cut to 10 bits.
        Tf32 "tf32",
        /// Also accumulators in the tensors' dtype.
        Narrow "narrow",
    }

    /// The maximum of an empty row. The minimum mirrors it.
    EmptyMax {
        /// -inf, or the lowest integer.
        #[default]
        Infinity "infinity",
        /// The lowest finite number.
        Lowest "lowest",
        /// 0.
        Zero "zero",
    }

    /// The mean of an empty row.
    EmptyMean {
        /// NaN.
        #[default]
        Nan "nan",
        /// 0.
        Zero "zero",
    }

    /// The maximum or minimum of a row that holds NaN.
    NanInMax {
        /// Anything.
        #[default]
        Open "open",
        /// NaN.
        Nan "nan",
    }

    /// Where a row's queries stand among its keys, for a causal mask or a window.
    CausalAlignment {
        /// The last query is level with the last key.
        #[default]
        End "end",
        /// The first query is level with the first key.
        Start "start",
    }

    /// The answer to a query that sees no key.
    NoKey {
        /// 0.
        #[default]
        Zero "zero",
        /// Anything.
        Open "open",
    }
}

/// A grade, and a choice for each convention on which libraries disagree.
///
/// ```
/// use jagcheck_types::{Grade, Rules};
///
/// let mut rules = Rules::default();
/// assert_eq!(rules.grade, Grade::Mixed);
/// rules.grade = Grade::Strict;
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each field's type documents it")]
pub struct Rules {
    pub grade: Grade,
    pub empty_max: EmptyMax,
    pub empty_mean: EmptyMean,
    pub nan_in_max: NanInMax,
    pub causal_alignment: CausalAlignment,
    pub no_key: NoKey,
}
