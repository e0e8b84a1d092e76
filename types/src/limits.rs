/// The sizes past which an operation refuses its input, before allocating for it.
///
/// They bind the operations whose result can be far larger than their input.
///
/// ```
/// use jagcheck_types::Limits;
///
/// let mut limits = Limits::DEFAULT;
/// limits.output_bytes = 64 << 30;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most axes of a tensor that an operation produces, ragged ones included.
    pub rank: usize,
    /// The most containers around any part of a nest.
    pub nest_depth: usize,
    /// The most bytes that one call allocates for its result.
    pub output_bytes: usize,
}

impl Limits {
    /// TensorFlow's highest rank, 254; nests 256 deep; results of 4 GiB.
    pub const DEFAULT: Self = Self { rank: 254, nest_depth: 256, output_bytes: 4 << 30 };
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}
