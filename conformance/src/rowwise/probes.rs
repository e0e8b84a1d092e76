//! Small cases that each lay one trap for certain. A slow kernel gets too few cases for chance to.

use crate::model::layout::Layout;
use crate::rowwise::batch::{Batch, Repeat};
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;

const LAYOUTS: [Layout; 5] = [
    Layout::Stepped,
    Layout::Transposed(0),
    Layout::Sliced,
    Layout::Transposed(1),
    Layout::Broadcast(Some(0)),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Probe {
    /// The first, a middle and the last.
    EmptyRows,
    /// In the rows of this parity.
    Nan(usize),
    /// Each tensor has another layout, and over these probes it has them all.
    Layouts(usize),
    FarStrides,
    SpareRows,
    Repeat(Repeat),
}

impl Probe {
    /// Those that the scope has room for.
    pub fn all((signature, scope): (&Signature, &Scope)) -> Vec<Self> {
        let mut axes = signature.ragged_axes().into_iter();
        let has_empty_rows = axes.any(|axis| scope.length_domain(axis).contains(0));
        let mut all = Vec::from_iter(has_empty_rows.then_some(Self::EmptyRows));
        if scope.rows_domain().nearest(3) > 1 {
            all.extend([Self::Nan(1), Self::Nan(0)]);
        }
        let has_upstream = !signature.differentiated.is_empty();
        if scope.is_strided || (has_upstream && scope.has_strided_upstream) {
            all.extend((0..LAYOUTS.len()).map(Self::Layouts));
        }
        all.extend(scope.has_far_strides.then_some(Self::FarStrides));
        all.extend(scope.has_spare_rows.then_some(Self::SpareRows));
        all.extend(scope.repeats.iter().copied().map(Self::Repeat));
        all
    }

    /// The rows' lengths on the first ragged axis, or on a later one.
    pub fn lengths(self, is_first_axis: bool) -> &'static [usize] {
        match (self, is_first_axis) {
            (Self::EmptyRows, true) => &[0, 2, 0, 3, 0],
            (Self::EmptyRows, false) => &[2, 0, 0, 4, 0],
            (_, true) => &[2, 3, 1],
            (_, false) => &[3, 3, 2],
        }
    }

    /// That of the input at this position.
    pub fn layout(self, position: usize) -> Option<Layout> {
        match self {
            Self::Layouts(round) => Some(LAYOUTS[(round + position) % LAYOUTS.len()]),
            Self::FarStrides => Some(Layout::Far),
            _ => None,
        }
    }

    /// Whether a case that was aimed at it has kept it. One outside the capabilities is drawn anew.
    pub fn is_in(self, (signature, scope): (&Signature, &Scope), batch: &Batch) -> bool {
        match self {
            Self::EmptyRows => batch.has_empty_row(),
            Self::Nan(_) => batch.rows() > 1,
            Self::Layouts(_) => signature.inputs().iter().zip(0..).all(|((name, role), at)| {
                let may_vary = scope.may_stride(signature, at) && role.below.is_none();
                let suits = |layout: &Layout| may_vary && layout.suits(batch.tensor(name).shape());
                self.layout(at).filter(suits).unwrap_or_default() == batch.layout(name)
            }),
            Self::FarStrides => batch.layouts.values().any(|&it| it == Layout::Far),
            Self::SpareRows => batch.spare_rows > 0,
            Self::Repeat(repeat) => batch.repeat == Some(repeat),
        }
    }
}
