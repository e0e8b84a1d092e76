//! What a run sets out to judge: each dtype and option, each trap, and sizes at the edges of blocks.

use jagcheck_types::{DType, IndexType};
use serde_json::Value;

use crate::rowwise::batch::Batch;
use crate::rowwise::draft::Place;
use crate::rowwise::probes::Probe;
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;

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
}

impl Goal {
    pub fn fixes_size(&self, name: &str) -> bool {
        matches!(self, Self::Size(places, _) if places.contains(&Place::Size(name.into())))
    }

    pub fn probe(&self) -> Option<Probe> {
        if let Self::Probe(probe) = self { Some(*probe) } else { None }
    }

    pub fn is_about_sizes(&self) -> bool {
        matches!(self, Self::Size(..) | Self::Total(..))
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
        }
    }
}
