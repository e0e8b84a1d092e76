//! The things that a run sets out to judge, each in at least one case.

use std::iter::zip;

use jagcheck_reference::arithmetic::read_floats;
use jagcheck_types::{DType, IndexType, f16};
use serde_json::Value;

use crate::model::layout::Layout;
use crate::op::generate::source::Values;
use crate::op::tensors::numbers_of;
use crate::rowwise::batch::{Batch, Repeat};
use crate::rowwise::draft::Place;
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;
use crate::rowwise::storage::PoolKind;

#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    DType(DType),
    IndexType(IndexType),
    /// Unless the scope lists the option's values, one number stands for them all.
    Option(String, Value),
    /// A shape of `…`.
    Inner(Vec<Option<usize>>),
    /// One of the results and gradients, by position.
    Result(usize),
    Probe(Probe),
    /// This size, in all of these places at once.
    Size(Vec<Place>, usize),
    /// More than this many items on a ragged axis, in all its rows.
    Total(String, usize),
    /// A family of values that shows faults in this 16-bit dtype, with a row of these lengths on the
    /// ragged axes.
    Values(Values, DType, Vec<usize>),
}

impl Goal {
    pub fn fixes_size(&self, name: &str) -> bool {
        matches!(self, Self::Size(places, _) if places.contains(&Place::Size(name.into())))
    }

    pub fn probe(&self) -> Option<Probe> {
        if let Self::Probe(probe) = self { Some(*probe) } else { None }
    }

    pub fn pool_probe(&self) -> Option<PoolProbe> {
        if let Self::Probe(Probe::Pool(probe)) = self { Some(*probe) } else { None }
    }

    pub fn is_about_sizes(&self) -> bool {
        matches!(self, Self::Size(..) | Self::Total(..) | Self::Values(..))
    }

    /// Other cases have it only by chance, where it makes no difference.
    pub fn needs_own_case(&self) -> bool {
        matches!(self, Self::Probe(_) | Self::Values(..))
    }

    /// Whether the batch has it, in the rows that count.
    pub fn is_in(
        &self,
        (signature, scope): (&Signature, &Scope),
        batch: &Batch,
        counts: impl Fn(usize) -> bool,
    ) -> bool {
        let has_size = |place: &Place, size: usize| match place {
            Place::Rows => batch.rows() == size && (size == 0 || counts(size - 1)),
            Place::Longest(axis) if size == 0 => batch.lengths[axis].iter().all(|&it| it == 0),
            Place::Longest(axis) => {
                batch.lengths[axis].iter().zip(0..).any(|(&it, row)| it == size && counts(row))
            }
            Place::Size(name) => batch.sizes[name] == size,
            Place::Inner(axis) => batch.inner.get(*axis) == Some(&size),
            Place::Typical => false,
        };
        match self {
            Self::DType(dtype) => batch.dtype == *dtype,
            Self::IndexType(index_type) => batch.index_dtype == *index_type,
            Self::Option(name, value) => {
                let (actual, is_listed) = (&batch.options[name], scope.options[name].is_some());
                actual == value || (!is_listed && actual.is_number() && value.is_number())
            }
            Self::Inner(shape) => scope.has_inner(shape, &batch.inner),
            Self::Result(_) => true,
            Self::Probe(probe) => probe.is_in((signature, scope), batch),
            Self::Size(places, size) => places.iter().all(|place| has_size(place, *size)),
            Self::Total(axis, items) => batch.items_reached(axis, &counts) > *items,
            // A case outside the capabilities is drawn anew, with other values.
            Self::Values(values, dtype, lengths) => {
                let mut numbers = batch.tensors.values().flat_map(read_floats);
                let has_values = match values {
                    Values::Random => batch.is_random,
                    Values::Large => numbers.any(|it| it * it > f16::MAX.to_f64()),
                    _ => true,
                };
                batch.dtype == *dtype && lengths.contains(&batch.longest()) && has_values
            }
        }
    }
}

const LAYOUTS: [Layout; 5] = [
    Layout::Stepped,
    Layout::Transposed(0),
    Layout::Sliced,
    Layout::Transposed(1),
    Layout::Broadcast(Some(0)),
];

/// A small case that lays one trap for certain. A slow kernel gets too few cases for chance to.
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
    /// The [further values](crate::rowwise::Role::also) of each role: scattered, or filling some rows.
    Also {
        fills_rows: bool,
    },
    Pool(PoolProbe),
}

/// A number is the place of a page size in its list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PoolProbe {
    /// The last row ends with a page, and with the table.
    Tight(usize),
    /// There are spare pages and columns, and rows that are far longer than a window.
    Loose(usize),
    SharedPages,
    Padding,
    Far,
}

impl PoolProbe {
    fn all((signature, scope): (&Signature, &Scope)) -> Vec<Self> {
        let (kinds, has_rows) = (scope.pool_kinds(signature), scope.rows_domain().nearest(3) > 1);
        let sizes = 0..kinds.iter().map(|kind| kind.page_sizes.len()).max().unwrap_or(0);
        let others = [
            (Self::Padding, has_rows && scope.has_padding_rows()),
            (Self::Far, scope.has_far_pages && kinds.iter().any(PoolKind::can_be_far)),
            (Self::SharedPages, has_rows && kinds.iter().any(PoolKind::can_share)),
        ];
        let others = others.into_iter().filter_map(|(probe, has_room)| has_room.then_some(probe));
        sizes.flat_map(|at| [Self::Tight(at), Self::Loose(at)]).chain(others).collect()
    }

    pub fn page_size(self, kind: &PoolKind) -> usize {
        let (Self::Tight(at) | Self::Loose(at)) = self else { return kind.page_sizes[0] };
        kind.page_sizes[at % kind.page_sizes.len()]
    }

    /// The rows' lengths on an axis that is in pages.
    pub fn lengths(self, page: usize) -> [usize; 3] {
        match self {
            Self::Tight(_) => [page + 1, 3, 4 * page],
            Self::Loose(_) => [2 * page + 3, 5 * page - 1, page / 2 + 2],
            Self::SharedPages => [2 * page + 1, 3 * page, page + 2],
            Self::Padding | Self::Far => [3, page + 2, 2],
        }
    }

    fn is_in(self, kinds: &[PoolKind], batch: &Batch) -> bool {
        let mut pools = zip(kinds, &batch.pools);
        match self {
            Self::Tight(_) | Self::Loose(_) => {
                pools.all(|(kind, pool)| pool.page_size == self.page_size(kind))
            }
            Self::SharedPages => pools.any(|(_, pool)| pool.arrangement.shares_pages),
            Self::Padding => !batch.padding_rows.is_empty(),
            Self::Far => batch.is_far(),
        }
    }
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
        all.extend(PoolProbe::all((signature, scope)).into_iter().map(Self::Pool));
        if signature.arguments.iter().any(|(_, role)| !role.also.is_empty()) {
            all.extend([false, true].map(|fills_rows| Self::Also { fills_rows }));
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
            Self::Layouts(_) => signature.inputs().iter().zip(0..).all(|((name, _), at)| {
                let shape = batch.tensor(name).shape();
                let is_allowed =
                    |&it: &Layout| it.suits(shape) && scope.allows_layout(signature, at, it, shape);
                self.layout(at).filter(is_allowed).unwrap_or_default() == batch.layout(name)
            }),
            Self::FarStrides => batch.layouts.values().any(|&it| it == Layout::Far),
            Self::SpareRows => batch.spare_rows > 0,
            Self::Repeat(repeat) => batch.repeat == Some(repeat),
            Self::Also { .. } => signature.arguments.iter().any(|(name, role)| {
                let tensor = batch.tensor(name);
                numbers_of(tensor).into_iter().any(role.is_also(tensor.dtype()))
            }),
            Self::Pool(probe) => probe.is_in(&scope.pool_kinds(signature), batch),
        }
    }
}
