//! The sizes of a case before its rows are drawn, and an estimate of the work that it takes.

use std::collections::BTreeMap;
use std::iter::zip;

use crate::rowwise::batch::Batch;
use crate::rowwise::domain::Domain;
use crate::rowwise::formula::Formula;
use crate::rowwise::role::{Axis, Role};
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;
use crate::rowwise::solver::{Unknown, solve};

/// Work is counted in the terms that a reference would add up.
const ELEMENT_WORK: f64 = 4.0;
/// An interpreter takes milliseconds over each row, and over each head of it.
const ROW_WORK: f64 = 512.0;

/// Past these, a case would need many gigabytes, or minutes.
const MOST_ELEMENTS: f64 = (1 << 26) as f64;
const MOST_ROWS: usize = 1 << 19;
const MOST_WORK: f64 = (1_u64 << 34) as f64;

/// The terms for one item, or for one pair of items, given the size of any argument's axis.
pub type TermCount = fn(&dyn Fn([usize; 2]) -> f64) -> f64;

/// What the work of an op depends on, besides its signature.
#[derive(Clone, Debug)]
pub struct Workload {
    /// `None` if it is the product of all the sizes.
    pub terms: Option<TermCount>,
    /// It is 2 where one ragged axis has both the queries and the keys.
    pub length_power: i32,
    /// How many times the work it is to judge the gradients too.
    pub gradient_factor: f64,
    /// The sizes that count heads. They multiply all the work, and so stay small.
    pub heads: Vec<String>,
    /// Up to this, they are tried at the edges of blocks.
    pub most_heads: usize,
}

impl Workload {
    /// For an op whose steps are not known. In `[n, h, d]`, h is taken to count heads, unless it is
    /// the last size that some other tensor names.
    pub fn guessed(signature: &Signature) -> Self {
        let roles = || signature.arguments.iter().map(|it| &it.1);
        let is_last = |name: &&str| {
            let mut last = roles().filter_map(|role| role.named_sizes().last());
            last.any(|it| it == *name)
        };
        let has_items = |role: &&Role| match signature.is_ragged() {
            true => role.ragged_axis().is_some(),
            false => !role.is_shared(),
        };
        let packed = roles().filter(has_items);
        let heads = packed.flat_map(Role::named_sizes).filter(|name| !is_last(name));
        let heads = heads.map(Into::into).collect();
        Self { terms: None, length_power: 1, gradient_factor: 3.0, heads, most_heads: 129 }
    }
}

/// One of the sizes of a case.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Rows,
    /// The length of the rows other than the longest.
    Typical,
    Longest(String),
    Size(String),
    Inner(usize),
}

impl Place {
    /// What a constraint calls it.
    pub fn name(&self) -> Option<&str> {
        if let Self::Longest(name) | Self::Size(name) = self { Some(name) } else { None }
    }

    /// It is 0 if the batch has none.
    pub fn size_in(&self, batch: &Batch) -> usize {
        match self {
            Self::Rows => Some(batch.rows()),
            Self::Typical => None,
            Self::Longest(axis) => batch.lengths[axis].iter().copied().max(),
            Self::Size(name) => batch.sizes.get(name).copied(),
            Self::Inner(axis) => batch.inner.get(*axis).copied(),
        }
        .unwrap_or(0)
    }
}

#[derive(Clone)]
pub struct Dimension {
    pub place: Place,
    pub domain: Domain,
    pub size: usize,
    /// The case is aimed at this size, so it is not drawn.
    pub is_fixed: bool,
}

/// Its longest row and its sizes meet the op's constraints.
#[derive(Clone)]
pub struct Draft<'a> {
    signature: &'a Signature,
    /// The position and the largest page size of each argument that is in a pool.
    pages: Vec<(usize, usize)>,
    pub workload: &'a Workload,
    pub dimensions: Vec<Dimension>,
}

impl<'a> Draft<'a> {
    /// Every size as near 2 as it can be, the least at which one axis can be taken for another.
    /// `None` if no sizes meet the constraints.
    pub fn least(
        (signature, scope): (&'a Signature, &Scope),
        workload: &'a Workload,
        inner: &[Option<usize>],
    ) -> Option<Self> {
        let any = Domain::Range(1..=usize::MAX);
        let mut places = vec![(Place::Rows, scope.rows_domain()), (Place::Typical, any)];
        let axes = signature.ragged_axes().into_iter();
        places.extend(axes.map(|it| (Place::Longest(it.into()), scope.length_domain(it))));
        let sizes = signature.sizes().into_iter();
        places.extend(sizes.map(|it| (Place::Size(it.into()), scope.size_domain(it))));
        let inner = inner.iter().enumerate().filter(|_| signature.has_inner_axes());
        places.extend(inner.map(|(at, &size)| (Place::Inner(at), scope.inner_domain(size))));
        let least = |(place, domain): (_, Domain)| {
            let size = domain.nearest(2);
            Dimension { place, domain, size, is_fixed: false }
        };
        let (dimensions, kinds) =
            (places.into_iter().map(least).collect(), scope.pool_kinds(signature));
        let pages = signature.arguments.iter().enumerate().filter_map(|(position, (name, _))| {
            let kind = kinds.iter().find(|kind| kind.plainest.tensors.contains_key(name))?;
            Some((position, kind.largest_page()))
        });
        Self { signature, pages: pages.collect(), workload, dimensions }.fitted(None)
    }

    /// With its sizes moved until the constraints hold. A fixed one stays, and the one at `kept` moves least.
    fn fitted(mut self, kept: Option<usize>) -> Option<Self> {
        if self.signature.constraints.is_empty() {
            return Some(self);
        }
        let mut order: Vec<_> = (0..self.dimensions.len()).collect();
        order.retain(|&at| self.dimensions[at].place.name().is_some());
        order.sort_by_key(|&at| (!self.dimensions[at].is_fixed, Some(at) != kept));
        let unknown = |&at: &usize| {
            let Dimension { place, domain, size, is_fixed } = &self.dimensions[at];
            let domain = if *is_fixed { Domain::only(*size) } else { domain.clone() };
            Unknown { name: place.name().unwrap_or_default(), wanted: *size, domain }
        };
        let sizes =
            solve(&self.signature.constraints, &order.iter().map(unknown).collect::<Vec<_>>())?;
        zip(order, sizes).for_each(|(at, size)| self.dimensions[at].size = size);
        Some(self)
    }

    pub fn get(&self, place: &Place) -> &Dimension {
        self.dimensions.iter().find(|it| it.place == *place).expect("the op has this size")
    }

    /// The longest row of each ragged axis.
    pub fn ragged_places(&self) -> Vec<Place> {
        self.signature.ragged_axes().into_iter().map(|axis| Place::Longest(axis.into())).collect()
    }

    /// With this size fixed, if it can have it.
    pub fn with(mut self, place: &Place, size: usize) -> Option<Self> {
        let dimension = self.dimensions.iter_mut().find(|it| it.place == *place)?;
        (dimension.size, dimension.is_fixed) = (size, true);
        dimension.domain.contains(size).then_some(self)?.fitted(None)
    }

    /// The least size from this one on, and under twice it, that the constraints allow in a place.
    pub fn next_size(mut self, place: &Place, size: usize) -> Option<usize> {
        let at = self.dimensions.iter().position(|it| it.place == *place)?;
        let dimension = &mut self.dimensions[at];
        (dimension.size, dimension.domain) = (size, dimension.domain.within(size..=2 * size - 1));
        Some(self.fitted(Some(at))?.dimensions[at].size)
    }

    /// Gives a dimension this size, or the nearest that the constraints allow. It stays as it is if it
    /// is fixed, cannot have the size, or the work would grow past `most_work`.
    pub fn try_size(&mut self, at: usize, size: usize, most_work: f64) {
        if self.dimensions[at].is_fixed || !self.dimensions[at].domain.contains(size) {
            return;
        }
        let before = self.dimensions[at].size;
        if self.signature.constraints.is_empty() {
            self.dimensions[at].size = size;
            if size > before && self.work() > most_work {
                self.dimensions[at].size = before;
            }
            return;
        }
        let mut other = self.clone();
        other.dimensions[at].size = size;
        // A size that grows takes others with it. One that falls must not undo those drawn before it.
        let kept = (size > before).then_some(at);
        if let Some(other) = other.fitted(kept).filter(|it| it.work() <= most_work.max(self.work()))
        {
            *self = other;
        }
    }

    pub fn is_aimed(&self) -> bool {
        self.dimensions.iter().any(|it| it.is_fixed)
    }

    pub fn counts_heads(&self, place: &Place) -> bool {
        matches!(place, Place::Size(name) if self.workload.heads.contains(name))
    }

    /// A batch with these sizes and no tensors. Its last row is the longest.
    pub fn outline(&self) -> Batch {
        let (rows, mut batch) = (self.get(&Place::Rows).size, Batch::blank());
        for dimension @ Dimension { place, size, .. } in &self.dimensions {
            match place {
                Place::Longest(axis) => {
                    let mut lengths = vec![self.typical_length(dimension); rows];
                    lengths.iter_mut().rev().take(1).for_each(|last| *last = *size);
                    batch.lengths.insert(axis.clone(), lengths);
                }
                Place::Size(name) => _ = batch.sizes.insert(name.clone(), *size),
                Place::Inner(_) => batch.inner.push(*size),
                Place::Rows | Place::Typical => {}
            }
        }
        batch
    }

    pub fn can_be_drawn(&self) -> bool {
        let (work, elements) = self.work_and_elements();
        work <= MOST_WORK && elements <= MOST_ELEMENTS && self.get(&Place::Rows).size <= MOST_ROWS
    }

    /// With as few heads as it can have, unless they are aimed at.
    pub fn with_fewest_heads(mut self) -> Self {
        for at in 0..self.dimensions.len() {
            let Dimension { place, domain, .. } = &self.dimensions[at];
            if self.counts_heads(place) {
                self.try_size(at, domain.nearest(1), 0.0);
            }
        }
        self
    }

    pub fn work(&self) -> f64 {
        self.work_and_elements().0
    }

    fn work_and_elements(&self) -> (f64, f64) {
        let Self { signature, workload, .. } = self;
        let rows = self.get(&Place::Rows).size;
        // Each length is that of the longest row, and then that of the others.
        let (mut lengths, mut sizes) = (BTreeMap::new(), BTreeMap::new());
        let (mut longest, mut longest_pairs, mut typical_pairs, mut inner) = (0, 1.0, 1.0, 1.0);
        for dimension @ Dimension { place, size, .. } in &self.dimensions {
            match place {
                Place::Longest(axis) => {
                    let typical = self.typical_length(dimension);
                    lengths.insert(&**axis, [*size, typical]);
                    longest = longest.max(*size);
                    longest_pairs *= (*size as f64).powi(workload.length_power);
                    typical_pairs *= (typical as f64).powi(workload.length_power);
                }
                Place::Size(name) => _ = sizes.insert(&**name, *size),
                Place::Inner(_) => inner *= *size as f64,
                Place::Rows | Place::Typical => {}
            }
        }
        let in_row = |formula: &Formula, row: usize| {
            formula.size(&|name| sizes.get(name).copied().or_else(|| Some(lengths.get(name)?[row])))
                as f64
        };
        let size = |axis: &Axis| match axis {
            Axis::Ragged(formula) => {
                in_row(formula, 0) + rows.saturating_sub(1) as f64 * in_row(formula, 1)
            }
            Axis::Rows => rows as f64,
            Axis::Size(formula) => in_row(formula, 0),
            Axis::Longest => longest as f64,
            Axis::Inner => inner,
        };
        let cells = |axes: &[Axis]| axes.iter().map(size).product::<f64>();
        let roles = signature.arguments.iter().map(|it| &it.1).chain(&signature.returns);
        // Each row may leave most of a page unused.
        let unused = |&(position, page): &(usize, usize)| {
            ((rows + 1) * page) as f64 * cells(&signature.arguments[position].1.axes[1..])
        };
        let elements: f64 =
            roles.map(|it| cells(&it.axes)).chain(self.pages.iter().map(unused)).sum();
        let pairs = longest_pairs + rows.saturating_sub(1) as f64 * typical_pairs;
        let terms = match workload.terms {
            Some(terms) => terms(&|[at, axis]| size(&signature.arguments[at].1.axes[axis])),
            None => inner * sizes.values().map(|&size| size as f64).product::<f64>(),
        };
        let factor =
            if signature.differentiated.is_empty() { 1.0 } else { workload.gradient_factor };
        let heads = workload.heads.iter().filter_map(|name| sizes.get(&**name));
        let programs = rows as f64 * heads.copied().fold(1, usize::max) as f64;
        (factor * (pairs * terms + ELEMENT_WORK * elements) + ROW_WORK * programs, elements)
    }

    fn typical_length(&self, longest: &Dimension) -> usize {
        longest.domain.nearest(self.get(&Place::Typical).size).min(longest.size)
    }
}
