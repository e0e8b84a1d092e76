//! Padding and its inverse on the device.

#![allow(unsafe_code)]

use std::iter::{once, zip};

use jagcheck_types::{Element, Padding, Result, Side, Sides};

use super::arguments::{Divisor, Fill};
use super::gpu::Gpu;
use super::job::Job;
use super::operand::{Input, Output};
use super::partition::{DevicePartitions, Indices, Level};
use super::region::{Region, VECTOR_BYTES, skew, vector_count};
use super::tensor::DeviceTensor;
use crate::kernels::check_out_length;
use crate::partition::Ordered;
use crate::ragged_to_dense::{default_period, dense_sizes, flat_sizes};

/// As in `cuda/ragged_to_dense.cuh`.
const LANDMARK_BYTES: usize = 256;

/// In longer rows, most of the output is far from an end and the search for its row is short.
const SHORT_ROW_BYTES: usize = 256;
const WORD_BYTES: usize = 4;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Spans {
    bounds: Indices,
    are_pairs: u64,
}

#[repr(C)]
struct DescendArgs {
    above: Spans,
    rows_per_span: Divisor,
    level: Level,
    dense_rows: usize,
    out: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Matrix {
    spans: Spans,
    row_bytes: Divisor,
    rows: usize,
    width: usize,
    cell_bytes: usize,
    pads_left: u64,
    cuts_left: u64,
}

#[repr(C)]
struct PadArgs {
    values: Region,
    out: Region,
    matrix: Matrix,
    fill: Fill,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct UnpadArgs {
    dense: Region,
    out: Region,
    matrix: Matrix,
    landmarks: u64,
}

impl UnpadArgs {
    /// Whether `unpad_short` serves. It writes only the values of rows that have a dense row, and
    /// one thread clears all that was cut from each.
    fn has_short_rows(&self, partitions: &DevicePartitions, dense: &[usize]) -> bool {
        let Matrix { width, cell_bytes, .. } = self.matrix;
        let longest_rows = partitions.levels.iter().map(Ordered::longest_row);
        let mut natural_sizes = once(partitions.row_count()).chain(longest_rows);
        let has_every_row = zip(&dense[..partitions.ragged_rank()], &mut natural_sizes)
            .all(|(&size, natural)| size >= natural);
        let (row_bytes, longest) = (width * cell_bytes, natural_sizes.next().unwrap_or(usize::MAX));
        has_every_row
            && row_bytes <= SHORT_ROW_BYTES
            && longest.saturating_mul(cell_bytes) <= 4 * SHORT_ROW_BYTES
            && (skew(self.dense), row_bytes % VECTOR_BYTES) == (0, 0)
            && (skew(self.out) % WORD_BYTES, cell_bytes % WORD_BYTES) == (0, 0)
    }
}

impl Gpu {
    /// As [`Kernels::ragged_to_dense`](crate::Kernels::ragged_to_dense). The default is on the host.
    ///
    /// # Errors
    /// As that.
    pub fn ragged_to_dense<'a, T: Element>(
        &self,
        values: impl Into<Input<'a, T>>,
        partitions: &DevicePartitions,
        padding: &Padding<T>,
    ) -> Result<DeviceTensor<T>> {
        let values = values.into();
        let mut out =
            self.unwritten_within_limits(&partitions.dense_shape(values.shape(), padding)?)?;
        self.ragged_to_dense_into(values, partitions, padding, &mut out)?;
        Ok(out)
    }

    /// As [`Self::ragged_to_dense`], into a buffer of the size that
    /// [`DevicePartitions::dense_shape`] gives.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn ragged_to_dense_into<'a, 'o, T: Element>(
        &self,
        values: impl Into<Input<'a, T>>,
        partitions: &DevicePartitions,
        padding: &Padding<T>,
        out: impl Into<Output<'o, T>>,
    ) -> Result<()> {
        let (values, out) = (values.into(), out.into());
        let shape = dense_sizes(values.shape(), &partitions.levels, padding)?;
        check_out_length(out.len(), self.host.element_count(&shape)?)?;
        self.run(|job| {
            let (from, out) = (job.read(values.bytes()?)?, job.write(out.bytes()?)?);
            if out.bytes == 0 {
                return Ok(());
            }
            let period = default_period(&padding.default_value(), &values.shape()[1..]);
            let fill = job.padding(T::as_bytes(&period).unwrap_or_default(), out)?;
            let matrix = job.matrix(partitions, &shape, size_of::<T>(), padding.sides())?;
            let kernel = if padding.sides() == Sides::RIGHT { "pad" } else { "pad_left" };
            // SAFETY: the partitions are valid for these values, and `out` is the whole matrix.
            unsafe {
                job.launch(
                    &job.sized(kernel, [from, out]),
                    vector_count(out),
                    PadArgs { values: from, out, matrix, fill },
                )
            }
        })
    }

    /// As [`Kernels::dense_to_ragged`](crate::Kernels::dense_to_ragged).
    ///
    /// # Errors
    /// As that.
    pub fn dense_to_ragged<'a, T: Element>(
        &self,
        dense: impl Into<Input<'a, T>>,
        partitions: &DevicePartitions,
        sides: Sides,
    ) -> Result<DeviceTensor<T>> {
        let dense = dense.into();
        let mut out =
            self.unwritten_within_limits(&flat_sizes(dense.shape(), &partitions.levels)?)?;
        self.dense_to_ragged_into(dense, partitions, sides, &mut out)?;
        Ok(out)
    }

    /// As [`Self::dense_to_ragged`], into a buffer with room for exactly the values.
    ///
    /// # Errors
    /// Also if `out` has another size.
    pub fn dense_to_ragged_into<'a, 'o, T: Element>(
        &self,
        dense: impl Into<Input<'a, T>>,
        partitions: &DevicePartitions,
        sides: Sides,
        out: impl Into<Output<'o, T>>,
    ) -> Result<()> {
        let (dense, out) = (dense.into(), out.into());
        let shape = flat_sizes(dense.shape(), &partitions.levels)?;
        check_out_length(out.len(), self.host.element_count(&shape)?)?;
        self.run(|job| {
            let (from, out) = (job.read(dense.bytes()?)?, job.write(out.bytes()?)?);
            if from.bytes == 0 || out.bytes == 0 {
                return job.fill(out, 0);
            }
            let matrix = job.matrix(partitions, dense.shape(), size_of::<T>(), sides)?;
            let args = UnpadArgs { dense: from, out, matrix, landmarks: 0 };
            if sides == Sides::RIGHT
                && job.is_narrow([from, out])
                && args.has_short_rows(partitions, dense.shape())
            {
                // SAFETY: the partitions are valid for `out`, and the input is the whole matrix.
                return unsafe { job.launch("unpad_short", vector_count(from), args) };
            }
            let landmark_count = out.bytes.div_ceil(LANDMARK_BYTES);
            let args = UnpadArgs { landmarks: job.scratch(landmark_count)?.address, ..args };
            let kernel = if sides == Sides::RIGHT { "unpad" } else { "unpad_left" };
            // SAFETY: the partitions are valid for `out`, the input is the whole matrix, and there
            // is room for each landmark.
            unsafe {
                job.launch(&job.sized("place_landmarks", [from, out]), landmark_count, args)?;
                job.launch(&job.sized(kernel, [from, out]), vector_count(out), args)
            }
        })
    }
}

impl DevicePartitions<'_> {
    /// The shape that padding values of shape `values` gives, for sizing a buffer.
    ///
    /// # Errors
    /// As [`Gpu::ragged_to_dense`], limits aside.
    pub fn dense_shape<T>(&self, values: &[usize], padding: &Padding<T>) -> Result<Vec<usize>> {
        Ok(dense_sizes(values, &self.levels, padding)?.into_vec())
    }
}

impl<'a> Job<'a> {
    /// Finds the values of each row of a `dense` shape that is not empty.
    pub(super) fn matrix(
        &mut self,
        partitions: &'a DevicePartitions,
        dense: &[usize],
        element_bytes: usize,
        sides: Sides,
    ) -> Result<Matrix> {
        let (mut spans, mut rows) = (Spans::default(), 1);
        for (axis, (level, &size)) in partitions.levels.iter().zip(dense).enumerate() {
            let level = level.read_in(self)?;
            rows *= size;
            spans = match level.splits() {
                Some(bounds) if axis == 0 => Spans { bounds, are_pairs: 0 },
                _ => {
                    let (pairs, rows_per_span) = (self.scratch(2 * rows)?, Divisor::new(size));
                    let args = DescendArgs {
                        above: spans,
                        rows_per_span,
                        level,
                        dense_rows: rows,
                        out: pairs.address,
                    };
                    // SAFETY: the spans above are within this level's rows, since both levels are
                    // valid; and there is room for a pair per dense row.
                    unsafe { self.launch("descend", rows, args)? };
                    Spans { bounds: Indices::int64(pairs), are_pairs: 1 }
                }
            };
        }
        let (width, inner) =
            (dense[partitions.ragged_rank()], &dense[partitions.ragged_rank() + 1..]);
        let cell_bytes = inner.iter().product::<usize>() * element_bytes;
        let [pads_left, cuts_left] = [sides.pad, sides.cut].map(|it| (it == Side::Left).into());
        let row_bytes = Divisor::new(width * cell_bytes);
        Ok(Matrix { spans, row_bytes, rows, width, cell_bytes, pads_left, cuts_left })
    }
}
