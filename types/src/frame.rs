/// How to cut a signal into windows.
///
/// ```
/// use jagcheck_types::Framing;
///
/// let framing = Framing::new(400, 160).with_axis(0).with_pad_end(0.0);
/// assert_eq!((framing.length, framing.pad_end), (400, Some(0.0)));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Framing<T> {
    /// The size of each window.
    pub length: usize,
    /// The distance between the starts of windows; at least 1.
    pub step: usize,
    /// The axis to cut; negative counts from the end.
    pub axis: i64,
    /// With a value, windows that overhang the signal are kept and filled with it.
    pub pad_end: Option<T>,
}

impl<T> Framing<T> {
    /// Whole windows only, along the last axis.
    pub fn new(length: usize, step: usize) -> Self {
        Self { length, step, axis: -1, pad_end: None }
    }

    /// Cuts another axis.
    #[must_use]
    pub fn with_axis(self, axis: i64) -> Self {
        Self { axis, ..self }
    }

    /// Keeps the windows that overhang the signal, and fills them with `pad_value`.
    #[must_use]
    pub fn with_pad_end(self, pad_value: T) -> Self {
        Self { pad_end: Some(pad_value), ..self }
    }
}
