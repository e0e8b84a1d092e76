//! Padding each chunk into its own rows of the dense tensor.

use std::ops::Range;

use jagcheck_types::{Element, Padding, Result, Side, Sides, Tensor, with_element};

use super::ArrowRagged;
use super::chunk::Chunk;
use super::items::Items;
use super::ranges::outside;
use crate::kernels::{Kernels, check_out_length};
use crate::memory::ByteLoan;
use crate::ragged_to_dense::plan::{Kept, Plan, Run, Runs};
use crate::ragged_to_dense::{default_period, pad, ragged_sizes};
use crate::rows::Source;
use crate::shape::Sizes;

impl Kernels {
    /// As [`Self::ragged_to_dense`], for Arrow arrays.
    ///
    /// # Errors
    /// As that, or if the items have another dtype than the default.
    pub fn arrow_to_dense<T: Element>(
        &self,
        ragged: &ArrowRagged,
        padding: &Padding<T>,
    ) -> Result<Tensor<T>> {
        ragged.check_dtype::<T>()?;
        let shape = ragged.dense_sizes(padding)?;
        let mut out = self.allocate(&shape)?;
        self.arrow_to_dense_into(ragged, padding, &mut out)?;
        Tensor::new(&shape, out)
    }

    /// As [`Self::arrow_to_dense`], into a buffer of the size that [`ArrowRagged::dense_shape`] gives.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn arrow_to_dense_into<T: Element>(
        &self,
        ragged: &ArrowRagged,
        padding: &Padding<T>,
        out: &mut [T],
    ) -> Result<()> {
        ragged.check_dtype::<T>()?;
        let shape = ragged.dense_sizes(padding)?;
        check_out_length(out.len(), self.element_count(&shape)?)?;
        if out.is_empty() {
            return Ok(());
        }
        let period = default_period(&padding.default_value(), &ragged.chunks[0].inner);
        ragged.for_each_plan(&shape, padding.sides(), |chunk, plan, rows| {
            let row_elements = plan.fit.width * plan.cell_elements;
            let out = &mut out[rows.start * row_elements..rows.end * row_elements];
            if let (Items::Numbers(_, values), Some(fill), false) =
                (chunk.items, T::as_bytes(&period), chunk.has_blanks())
            {
                let source = Source { values, fill, element_bytes: size_of::<T>() };
                return pad::pad(self, source, plan, ByteLoan::new(out).bytes());
            }
            out.iter_mut().zip(period.iter().cycle()).for_each(|(to, from)| to.clone_from(from));
            chunk.for_each_kept(plan, |at, items| chunk.items.copy(items, &mut out[at..]));
        });
        Ok(())
    }

    /// As [`Self::mask`]. A null item counts as a value.
    ///
    /// # Errors
    /// As that.
    pub fn arrow_mask(
        &self,
        dense: &[usize],
        ragged: &ArrowRagged,
        pad: Side,
    ) -> Result<Tensor<bool>> {
        let cells = ragged_sizes(dense, ragged.ragged_rank())?;
        let mut mask = self.allocate(cells)?;
        ragged.for_each_plan(cells, Sides { pad, ..Sides::RIGHT }, |_, plan, rows| {
            let own = &mut mask[rows.start * plan.fit.width..rows.end * plan.fit.width];
            pad::mask(self, plan, ByteLoan::new(own).bytes());
        });
        Tensor::new(cells, mask)
    }

    /// As [`Self::lengths`].
    ///
    /// # Errors
    /// As that.
    pub fn arrow_lengths(&self, dense: &[usize], ragged: &ArrowRagged) -> Result<Tensor<i64>> {
        let cells = ragged_sizes(dense, ragged.ragged_rank())?;
        let shape = &cells[..ragged.ragged_rank()];
        let mut lengths = self.allocate(shape)?;
        ragged.for_each_plan(cells, Sides::RIGHT, |_, plan, rows| {
            plan.for_each_row(|row, kept| lengths[rows.start + row] = kept.count as i64);
        });
        Tensor::new(shape, lengths)
    }

    /// Lends `place` each string that padding keeps, with its row-major position in the result.
    /// This is for callers with a string type of their own; other items are not visited.
    ///
    /// # Errors
    /// As [`ArrowRagged::dense_shape`].
    pub fn place_arrow_strings<T>(
        &self,
        ragged: &ArrowRagged,
        padding: &Padding<T>,
        mut place: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        self.for_each_kept_run(ragged, padding, |position, all, run| {
            if let Items::Strings(strings) = all {
                let string = |at| strings.get(at).unwrap_or_default();
                (position..).zip(run).for_each(|(to, at)| place(to, string(at)));
            }
        })
    }

    /// Lends `place` the bytes of each run of numbers that padding keeps, with the row-major position
    /// of its first. This is for callers that convert them. A boolean is a byte, in a run of its own.
    ///
    /// # Errors
    /// As [`ArrowRagged::dense_shape`].
    pub fn place_arrow_numbers<T>(
        &self,
        ragged: &ArrowRagged,
        padding: &Padding<T>,
        mut place: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        self.for_each_kept_run(ragged, padding, |position, all, run| match all {
            Items::Numbers(dtype, bytes) => {
                let size = with_element!(dtype, T => size_of::<T>());
                place(position, &bytes[run.start * size..run.end * size]);
            }
            Items::Bits(bits) => {
                (position..).zip(run).for_each(|(to, at)| place(to, &[bits.value(at).into()]))
            }
            Items::Strings(_) | Items::Nulls => {}
        })
    }

    fn for_each_kept_run<T>(
        &self,
        ragged: &ArrowRagged,
        padding: &Padding<T>,
        mut visit: impl FnMut(usize, Items, Range<usize>),
    ) -> Result<()> {
        let shape = ragged.dense_sizes(padding)?;
        self.element_count(&shape)?;
        ragged.for_each_plan(&shape, padding.sides(), |chunk, plan, rows| {
            let first = rows.start * plan.fit.width * plan.cell_elements;
            chunk.for_each_kept(plan, |at, run| visit(first + at, chunk.items, run));
        });
        Ok(())
    }
}

impl ArrowRagged<'_> {
    /// Visits each chunk that has cells in `dense`, with its rows of the last ragged axis. The last
    /// chunk also has any that are all padding.
    fn for_each_plan(
        &self,
        dense: &[usize],
        sides: Sides,
        mut visit: impl FnMut(&Chunk, &Plan, Range<usize>),
    ) {
        let (mut own, mut outer_left, mut done) = (Sizes::from_slice(dense), dense[0], 0);
        for (position, chunk) in self.chunks.iter().enumerate() {
            let is_last = position + 1 == self.chunks.len();
            own[0] = if is_last { outer_left } else { chunk.row_count().min(outer_left) };
            outer_left -= own[0];
            if !own.contains(&0) {
                let trim = |level: usize, runs| without(runs, &chunk.rows[level].holes);
                let plan = Plan::with_holes(&chunk.levels, &own, sides, trim);
                visit(chunk, &plan, done..done + plan.dense_rows);
                done += plan.dense_rows;
            }
        }
    }
}

impl Chunk<'_> {
    /// Visits the runs of items that are kept and not null, each with its position in the output.
    fn for_each_kept(&self, plan: &Plan, mut visit: impl FnMut(usize, Range<usize>)) {
        plan.for_each_row(|row, Kept { first_value, count, column }| {
            let first = (row * plan.fit.width + column) * plan.cell_elements;
            self.for_each_present(first_value..first_value + count, |at, items| {
                visit(first + at, items)
            });
        });
    }
}

fn without(runs: Runs, holes: &[Range<usize>]) -> Runs {
    if holes.is_empty() {
        return runs;
    }
    let parts = runs.into_iter().flat_map(|run| {
        outside(holes, run.ragged_rows()).map(move |part| Run {
            ragged: part.start,
            dense: run.dense + (part.start - run.ragged),
            count: part.len(),
        })
    });
    parts.collect()
}
