//! Taking a ragged tensor apart into its rows, and putting rows together.

use std::ops::Range;

use jagcheck_types::{
    Element, Error, Indices, RaggedVariant, Result, Splits, Tensor, TensorView, with_element,
    with_view,
};

use super::checks::{all_equal, first_of_one_dtype};
use crate::kernels::Kernels;
use crate::shape::{PerAxis, Sizes};

/// A part of a valid variant, without a copy of it.
pub struct Part<'a> {
    /// Each level's splits, which still count from the start of the whole.
    pub splits: PerAxis<Indices<'a>>,
    pub shape: Sizes,
    /// Where its elements are among those of the whole.
    pub elements: Range<usize>,
}

impl<'a> Part<'a> {
    pub fn whole(variant: &'a RaggedVariant) -> Self {
        let shape = Sizes::from_slice(variant.values.shape());
        Self {
            splits: variant.splits.levels().collect(),
            elements: 0..shape.iter().product(),
            shape,
        }
    }

    fn row(variant: &'a RaggedVariant, row: usize) -> Self {
        let mut span = row..row + 1;
        let narrowed = variant.splits.levels().map(|level| {
            let own = span.start..span.end + 1;
            span = level.at(span.start) as usize..level.at(span.end) as usize;
            match level {
                Indices::Int32(splits) => Indices::Int32(&splits[own]),
                Indices::Int64(splits) => Indices::Int64(&splits[own]),
            }
        });
        let mut splits: PerAxis<_> = narrowed.collect();
        splits.remove(0);
        let mut shape = Sizes::from_slice(variant.values.shape());
        shape[0] = span.len();
        let cell: usize = shape[1..].iter().product();
        Self { splits, shape, elements: span.start * cell..span.end * cell }
    }
}

/// A part's splits as they are when it stands alone.
pub fn rebased(splits: Indices<'_>) -> impl Iterator<Item = i64> {
    let base = splits.at(0);
    splits.iter().map(move |split| split - base)
}

impl Kernels {
    pub(super) fn rows_of<'a>(
        &self,
        input: &'a RaggedVariant,
    ) -> Result<impl ExactSizeIterator<Item = Part<'a>> + use<'a>> {
        let partitions = self.validate_indices(input.splits.levels(), &[])?;
        partitions.innermost().extent.inner_shape(input.values.shape())?;
        Ok((0..partitions.row_count()).map(|row| Part::row(input, row)))
    }

    /// One variant per row, a ragged level lower, with splits that start again from 0.
    ///
    /// # Errors
    /// If there are no splits, or they are invalid.
    ///
    /// ```
    /// use jagcheck_optimized::{Kernels, RaggedVariant, Splits};
    ///
    /// let ragged = RaggedVariant::new(vec![1, 2, 3], vec![vec![0_i64, 2, 3]]);
    /// let rows = Kernels::new().variant_batch(&ragged)?;
    /// assert_eq!(rows[0], RaggedVariant::new(vec![1, 2], Splits::default()));
    /// assert_eq!(Kernels::new().variant_stack(&rows)?, ragged);
    /// # Ok::<(), jagcheck_optimized::Error>(())
    /// ```
    pub fn variant_batch(&self, input: &RaggedVariant) -> Result<Vec<RaggedVariant>> {
        let copy = |row: Part| {
            let levels = row.splits.iter().map(|&level| rebased(level).collect()).collect();
            let values = with_view!(input.values, all => {
                Tensor::new(&row.shape, all.data()[row.elements].into())?.into()
            });
            Ok(RaggedVariant { values, splits: Splits::new(input.splits.index_type(), levels)? })
        };
        self.rows_of(input)?.map(copy).collect()
    }

    /// The inverse of [`Self::variant_batch`]. Inputs with no splits give int64 splits.
    ///
    /// # Errors
    /// If there are no inputs; if one is invalid or a scalar; if their dtypes, ragged ranks,
    /// index types or inner shapes differ; if a split of the result does not fit the index type.
    pub fn variant_stack(&self, inputs: &[RaggedVariant]) -> Result<RaggedVariant> {
        let first = first_of_one_dtype(inputs)?;
        let shape = self.stacked_shape(inputs)?;
        let values =
            with_element!(first.values.dtype(), T => concatenate::<T>(inputs, &shape)?.into());
        // No total below can overflow: the last is a size of `values`, the others count splits.
        let mut levels = vec![vec![0]; 1 + first.splits.ragged_rank()];
        for input in inputs {
            let mut own = input.splits.levels().peekable();
            let rows = own.peek().map_or(input.values.shape()[0], |outer| outer.len() - 1);
            append(&mut levels[0], Indices::Int64(&[0, rows as i64]));
            levels[1..].iter_mut().zip(own).for_each(|(level, splits)| append(level, splits));
        }
        Ok(RaggedVariant { values, splits: Splits::new(first.splits.index_type(), levels)? })
    }

    fn stacked_shape(&self, inputs: &[RaggedVariant]) -> Result<Sizes> {
        all_equal(inputs.iter().map(|it| it.splits.ragged_rank()), |input, expected, actual| {
            Error::RaggedRankMismatch { input, expected, actual }
        })?;
        all_equal(inputs.iter().map(|it| it.splits.index_type()), |input, expected, actual| {
            Error::IndexTypeMismatch { input, expected, actual }
        })?;
        let mut count = 0_usize;
        for input in inputs {
            self.validate_variant(input)?;
            let scalar = Error::RankTooLow { argument: "values", least: 1, actual: 0 };
            count = count.saturating_add(*input.values.shape().first().ok_or(scalar)?);
        }
        let shape_of = |input: usize| inputs[input].values.shape();
        all_equal((0..inputs.len()).map(|input| &shape_of(input)[1..]), |input, _, _| {
            let (expected, actual) = (shape_of(0).into(), shape_of(input).into());
            Error::ValuesShapeMismatch { input, expected, actual }
        })?;
        let mut shape = Sizes::from_slice(shape_of(0));
        shape[0] = count;
        Ok(shape)
    }
}

fn concatenate<T: Element>(inputs: &[RaggedVariant], shape: &[usize]) -> Result<Tensor<T>> {
    let views = inputs.iter().map(|it| it.values.view()).collect::<Result<Vec<TensorView<T>>>>()?;
    let mut data = Vec::with_capacity(views.iter().map(|view| view.data().len()).sum());
    views.iter().for_each(|view| data.extend_from_slice(view.data()));
    Tensor::new(shape, data)
}

fn append(level: &mut Vec<i64>, splits: Indices) {
    let end = level.pop().unwrap_or_default();
    level.extend(splits.iter().map(|split| end + split));
}
