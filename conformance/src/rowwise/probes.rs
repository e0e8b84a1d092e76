//! Small cases that each lay one trap for certain. A slow kernel gets too few cases for chance to.

use crate::model::layout::Layout;
use crate::rowwise::scope::Scope;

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
}

impl Probe {
    pub fn all(scope: &Scope, has_gradients: bool) -> Vec<Self> {
        let mut all = vec![Self::EmptyRows, Self::Nan(1), Self::Nan(0)];
        let has_layouts = scope.is_strided || (has_gradients && scope.has_strided_upstream);
        all.extend((0..LAYOUTS.len()).filter(|_| has_layouts).map(Self::Layouts));
        all.extend(scope.has_far_strides.then_some(Self::FarStrides));
        all.extend(scope.has_spare_rows.then_some(Self::SpareRows));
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
}
