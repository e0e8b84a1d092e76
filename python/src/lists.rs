//! Finding the rows and the dtype of nested containers, without gathering their items.

mod axes;
mod dtype;
mod survey;

use std::ops::Range;

use jagcheck_optimized::{RowPartition, Shape};
use pyo3::prelude::*;

use self::axes::Axes;
use self::survey::Survey;
pub use self::survey::{Container, Node};
use crate::array::Descr;
use crate::claims::Claim;
use crate::error::Result;

pub struct Lists<'py> {
    /// Declared first, so that it is dropped before the rows can be freed.
    _claim: Claim,
    pub splits: Vec<Vec<i64>>,
    /// The containers of the items, in order. Were the values gathered, each would be one run of
    /// their elements, starting at its `position`.
    leaves: Vec<Node<'py>>,
    /// The shape that the values would have.
    pub values_shape: Vec<usize>,
    /// `None` if nothing has one. Strings are objects.
    pub dtype: Option<Descr<'py>>,
    /// The empty string of the items' type, if they are strings.
    pub empty_text: Option<Bound<'py, PyAny>>,
    pub first_row_with_null: Option<usize>,
}

impl<'py> Lists<'py> {
    /// `shape` is the one requested for the result, and `out` the addresses that it will have.
    pub fn read(
        values: &Bound<'py, PyAny>,
        shape: &Shape,
        ragged_rank: Option<usize>,
        out: Option<Range<usize>>,
    ) -> Result<Self> {
        let survey = Survey::of(values, out)?;
        let axes = Axes::of(&survey, shape, ragged_rank)?;
        let (dtype, empty_text) = dtype::of(values.py(), &survey, axes.rank())?;
        let first_row_with_null =
            survey.first_row_with_null(axes.ragged_rank, axes.rank(), empty_text.is_some());
        let mut leaves = survey.nodes;
        let splits = axes.lay_out(&mut leaves)?;
        leaves.retain(|it| it.rank() == axes.rank() && it.element_count() > 0);
        let value_count = splits.last().and_then(|level| level.last()).map_or(0, |&it| it as usize);
        Ok(Self {
            _claim: Claim::reading(leaves.iter().filter_map(Node::extent))?,
            values_shape: [&[value_count], axes.inner()].concat(),
            splits,
            leaves,
            dtype,
            empty_text,
            first_row_with_null,
        })
    }

    pub fn partitions(&self) -> Vec<RowPartition<'_>> {
        self.splits.iter().map(|level| RowPartition::row_splits(level)).collect()
    }

    /// What each outermost row spans of the next level.
    pub fn outer_rows(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.splits[0].windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }

    /// The containers that hold some of these elements of the values, each with which of its own.
    /// An element that no container holds is null.
    pub fn holders(&self, all: Range<usize>) -> impl Iterator<Item = (&Node<'py>, Range<usize>)> {
        let first = self.leaves.partition_point(|it| it.position <= all.start).saturating_sub(1);
        let leaves = self.leaves[first..].iter().take_while(move |it| it.position < all.end);
        let own = move |it: &Node| {
            all.start.saturating_sub(it.position)..(all.end - it.position).min(it.element_count())
        };
        leaves.map(move |it| (it, own(it))).filter(|(_, own)| !own.is_empty())
    }
}
