//! What the harness needs to know about an op before it draws any input.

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
    /// It judges a target by its own `examine`, and not by a comparison with its reference.
    pub(crate) examines: bool,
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
            examines: false,
            plain_classes: &["dtype:int32"],
        }
    }
}

/// The number of rows, a row's length, an inner size and an outer row's length.
pub const RAGGED_LONG_SIZES: usize = 4;
