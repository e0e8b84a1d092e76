//! What the operations share: their arguments without types, and their way onto threads.

use std::ops::Range;

use bytemuck::Pod;
use jagcheck_types::{DType, Element, Indices, Result, Tensor, TensorView};

use super::checks::Cover;
use super::passes::rebase::Rebase;
use crate::kernels::{Kernels, check_out_length};
use crate::memory::ByteLoan;
use crate::shape::Sizes;
use crate::simd::Supported;

/// A tensor whose dtype is a value, so that the kernels are compiled here and not in each caller.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    bytes: &'a [u8],
}

impl<'a> Operand<'a> {
    pub fn new<T: Element>(tensor: &'a TensorView<T>) -> Self {
        let bytes = T::as_bytes(tensor.data()).unwrap_or_default();
        Self { dtype: T::DTYPE, shape: tensor.shape(), bytes }
    }

    pub fn data<T: Pod>(self) -> &'a [T] {
        bytemuck::cast_slice(self.bytes)
    }
}

/// Offsets that start at 0, never fall, and end with the axis that they cover.
#[derive(Clone, Copy)]
pub struct Offsets<'a>(Indices<'a>);

impl<'a> Offsets<'a> {
    pub fn new(kernels: &Kernels, offsets: Indices<'a>, cover: Cover) -> Result<Self> {
        cover.check(kernels.simd, offsets).map(|()| Self(offsets))
    }

    pub fn rows(self) -> usize {
        self.0.len() - 1
    }

    #[inline]
    pub fn start(self, row: usize) -> usize {
        self.0.at(row) as usize
    }

    pub fn items(self, row: usize) -> Range<usize> {
        self.start(row)..self.start(row + 1)
    }

    /// The row that has `item`, or the number of rows if none has.
    pub fn row_of(self, item: usize) -> usize {
        first_where(0..self.rows(), |row| self.start(row + 1) > item)
    }

    /// Each row that has some of `items`, with those that it has.
    pub fn rows_over(self, items: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        (self.row_of(items.start)..self.rows())
            .map(move |row| (row, self.items(row)))
            .take_while(move |(_, all)| all.start < items.end)
            .map(move |(row, all)| (row, all.start.max(items.start)..all.end.min(items.end)))
            .filter(|(_, some)| !some.is_empty())
    }

    /// Replaces `bounds` with the offsets around `rows`, counted from the first.
    pub fn rebase(self, simd: Supported, rows: Range<usize>, bounds: &mut Vec<usize>) {
        bounds.resize(rows.len() + 1, 0);
        match self.0 {
            Indices::Int32(all) => simd.run(Rebase { offsets: &all[rows.start..], bounds }),
            Indices::Int64(all) => simd.run(Rebase { offsets: &all[rows.start..], bounds }),
        }
    }
}

/// The first of `range` from which on `holds`, or its end.
pub fn first_where(mut range: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle) { range.start..middle } else { middle + 1..range.end };
    }
    range.start
}

/// `range` in runs of `length`, but for the last. Unlike `step_by`, this takes no division.
#[inline]
pub fn runs(mut range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let run = range.start..range.end.min(range.start + length);
        range.start = run.end;
        (!run.is_empty()).then_some(run)
    })
}

/// An operation whose arguments are valid. Its result is a list of *parts*, such as rows, that can
/// be written apart. Only [`Self::shape`] is asked of a job whose result is empty.
pub trait Job: Sync {
    fn shape(&self) -> Sizes;

    /// The parts at which each task's share starts, and then the number of parts.
    fn cuts(&self, kernels: &Kernels) -> Cuts;

    fn elements_before(&self, part: usize) -> usize;

    fn write(&self, kernels: &Kernels, parts: Range<usize>, out: &mut [u8]);
}

pub type Cuts = smallvec::SmallVec<[usize; 4]>;

/// A core does about this many multiplications in the time that it moves a byte.
pub const PRODUCTS_PER_BYTE: usize = 4;

impl Kernels {
    /// Cuts `parts` into shares of about equal cost, in bytes moved or work that takes as long.
    pub(super) fn even_cuts(&self, parts: usize, cost_before: &dyn Fn(usize) -> usize) -> Cuts {
        let total = cost_before(parts);
        let tasks = self.task_count(total).min(parts);
        let start = |task| first_where(0..parts, |part| cost_before(part) >= total / tasks * task);
        let mut cuts: Cuts = [0].into_iter().chain((1..tasks).map(start)).chain([parts]).collect();
        cuts.dedup();
        cuts
    }

    pub(super) fn run_job<T: Element>(&self, job: &dyn Job) -> Result<Tensor<T>> {
        let shape = job.shape();
        let mut out = self.allocate(&shape)?;
        self.run_job_into(job, &mut out)?;
        Tensor::new(&shape, out)
    }

    pub(super) fn run_job_into<T: Element>(&self, job: &dyn Job, out: &mut [T]) -> Result<()> {
        check_out_length(out.len(), self.element_count(&job.shape())?)?;
        if !out.is_empty() {
            self.share_out(job, size_of::<T>(), ByteLoan::new(out).bytes());
        }
        Ok(())
    }

    fn share_out(&self, job: &dyn Job, element_bytes: usize, mut out: &mut [u8]) {
        let cuts = job.cuts(self);
        let shares = cuts.array_windows().map(|&[start, end]| {
            let bytes = (job.elements_before(end) - job.elements_before(start)) * element_bytes;
            (start..end, out.split_off_mut(..bytes).expect("the parts make up the result"))
        });
        self.threads.run(shares, |(parts, out)| job.write(self, parts, out));
    }
}
