use std::fmt;

/// What to make of each row. It parses from and prints as its lowercase name.
///
/// ```
/// use jagcheck_types::Reduction;
///
/// assert_eq!("mean".parse(), Ok(Reduction::Mean));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "lowercase"))]
pub enum Reduction {
    /// An empty row gives 0. Integers wrap.
    Sum,
    /// An empty row gives NaN. Integers have no mean.
    Mean,
    /// An empty row gives -inf, or the lowest integer.
    Max,
    /// An empty row gives +inf, or the highest integer.
    Min,
}

impl Reduction {
    /// All four.
    pub const ALL: &[Self] = &[Self::Sum, Self::Mean, Self::Max, Self::Min];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Max => "max",
            Self::Min => "min",
        }
    }
}

impl fmt::Display for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How attention scales its scores, and which keys a query sees.
///
/// Query `i` of a row stands at position `i + keys - queries`, so that the last query is level
/// with the last key.
///
/// ```text
/// keys       0 1 2 3        0 1 2 3        0 1 2 3
/// query 0    x x x x        x x x .        . x x .
/// query 1    x x x x        x x x x        . . x x
///            no mask        causal         causal, window 1
/// ```
///
/// ```
/// use jagcheck_types::AttentionOptions;
///
/// let options = AttentionOptions::new(0.125).with_causal(true).with_window(255);
/// assert_eq!(options.window, Some(255));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct AttentionOptions {
    /// What each product of a query and a key is multiplied by. It must be finite.
    pub scale: f64,
    /// Whether a query sees no key after its position.
    pub causal: bool,
    /// How many keys before its position a query sees, if not all.
    pub window: Option<usize>,
}

impl AttentionOptions {
    /// Every query sees every key of its row. The usual scale is one over the root of a head's size.
    pub fn new(scale: f64) -> Self {
        Self { scale, causal: false, window: None }
    }

    /// Hides, or shows, the keys after a query's position.
    #[must_use]
    pub fn with_causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }

    /// Hides the keys that are more than `window` before a query's position.
    #[must_use]
    pub fn with_window(self, window: impl Into<Option<usize>>) -> Self {
        Self { window: window.into(), ..self }
    }
}
