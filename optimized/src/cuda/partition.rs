//! Validating row partitions on the device.

#![allow(unsafe_code)]

use jagcheck_types::PartitionType::{self, *};
use jagcheck_types::{Error, IndexType, Result};

use super::buffer::{Buffer, Bytes};
use super::gpu::Gpu;
use super::job::Job;
use super::operand::IndexInput;
use super::region::Region;
use crate::arithmetic::checks::Cover;
use crate::partition::{Entry, Extent, Ordered, Stack, stack};

/// As in `cuda/partition.cuh`.
const GROUP: usize = 16;

/// Row partitions known to describe a ragged tensor. Using them again costs no wait.
#[derive(Debug)]
pub struct DevicePartitions<'a> {
    pub(super) levels: Stack<DeviceLevel<'a>>,
}

impl DevicePartitions<'_> {
    /// The size of the outermost axis.
    pub fn row_count(&self) -> usize {
        self.levels[0].extent.rows
    }

    /// The number of ragged levels.
    pub fn ragged_rank(&self) -> usize {
        self.levels.len()
    }

    /// The size that the first axis of the values must have.
    pub fn value_count(&self) -> usize {
        self.innermost().items
    }

    pub(super) fn innermost(&self) -> &Extent {
        &self.innermost_level().extent
    }

    pub(super) fn innermost_level(&self) -> &DeviceLevel<'_> {
        &self.levels[self.levels.len() - 1]
    }
}

#[derive(Debug)]
pub(super) struct DeviceLevel<'a> {
    extent: Extent,
    ascending: Ascending<'a>,
    survey: Survey,
}

impl Ordered for DeviceLevel<'_> {
    fn extent(&self) -> &Extent {
        &self.extent
    }

    fn extent_mut(&mut self) -> &mut Extent {
        &mut self.extent
    }

    fn longest_row(&self) -> usize {
        let Survey { longest, last, .. } = self.survey;
        match self.extent.entry.kind {
            // Starts have no step out of the last row.
            RowStarts => longest.max(self.extent.items as i64 - last) as usize,
            _ => longest as usize,
        }
    }
}

impl DeviceLevel<'_> {
    pub fn read_in<'a>(&'a self, job: &mut Job<'a>) -> Result<Level> {
        let Extent { entry, rows, items } = self.extent;
        let encoding = match entry.kind {
            RowLimits => Encoding::Limits,
            ValueRowIds => Encoding::RowIds,
            _ => Encoding::Starts,
        };
        Ok(Level { indices: job.read_indices(self.ascending.input())?, encoding, rows, items })
    }

    /// The row splits, which are made first if the level has another type.
    pub fn splits_in<'a>(&'a self, job: &mut Job<'a>) -> Result<Indices> {
        let level = self.read_in(job)?;
        if let Some(splits) = level.splits() {
            return Ok(splits);
        }
        let out = job.scratch(level.rows + 1)?;
        let args = SplitsArgs { level, out: out.address };
        // SAFETY: the level is valid, and `out` has room for its splits.
        unsafe { job.launch("row_splits", level.rows + 1, args)? };
        Ok(Indices::int64(out))
    }
}

/// The numbers that must be non-negative and in order, where kernels can reach them.
#[derive(Debug)]
enum Ascending<'a> {
    Given(IndexInput<'a>),
    /// A copy of indices on the host, or the running totals of row lengths.
    Made {
        buffer: Buffer,
        count: usize,
        index_type: IndexType,
    },
}

impl Ascending<'_> {
    fn input(&self) -> IndexInput<'_> {
        match *self {
            Self::Given(input) => input,
            Self::Made { ref buffer, count, index_type } => {
                IndexInput { bytes: buffer.bytes(), count, index_type }
            }
        }
    }
}

/// What the kernel of that name reports.
#[derive(Clone, Copy, Debug)]
struct Survey {
    is_disordered: bool,
    longest: i64,
    first: i64,
    last: i64,
}

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub(super) struct Indices {
    pub address: u64,
    pub count: usize,
    is_int64: u64,
}

impl Indices {
    pub fn int64(Region { address, bytes }: Region) -> Self {
        Self { address, count: bytes / size_of::<i64>(), is_int64: 1 }
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u64)]
enum Encoding {
    Starts,
    Limits,
    RowIds,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Level {
    indices: Indices,
    encoding: Encoding,
    rows: usize,
    items: usize,
}

impl Level {
    /// The indices, if they are row splits.
    pub fn splits(self) -> Option<Indices> {
        (self.encoding == Encoding::Starts && self.indices.count > self.rows)
            .then_some(self.indices)
    }
}

#[repr(C)]
struct SurveyArgs {
    indices: Indices,
    are_row_ids: u64,
    report: u64,
}

#[repr(C)]
struct SumGroupsArgs {
    lengths: Indices,
    out: u64,
}

#[repr(C)]
struct TotalsArgs {
    lengths: Indices,
    group_totals: u64,
    out: u64,
}

#[repr(C)]
struct SplitsArgs {
    level: Level,
    out: u64,
}

impl Gpu {
    /// As [`Kernels::validate`](crate::Kernels::validate). It waits once, for all the levels.
    ///
    /// # Errors
    /// Unless every level starts at 0, never decreases and covers exactly the items below it.
    pub fn validate<'a>(
        &self,
        partitions: &[(PartitionType, IndexInput<'a>)],
        value_count: usize,
    ) -> Result<DevicePartitions<'a>> {
        self.read_levels(partitions, Some(value_count))
    }

    /// As [`Self::validate`], for row splits. The last split is the number of values.
    ///
    /// # Errors
    /// As [`Self::validate`].
    pub fn validate_splits<'a>(&self, levels: &[IndexInput<'a>]) -> Result<DevicePartitions<'a>> {
        self.read_levels(&levels.iter().map(|&level| (RowSplits, level)).collect::<Vec<_>>(), None)
    }

    /// As [`Self::validate_splits`], with the errors of the arithmetic over rows.
    pub(super) fn validate_offsets<'a>(
        &self,
        given: IndexInput<'a>,
        cover: Cover,
    ) -> Result<DeviceLevel<'a>> {
        let levels = [(RowSplits, self.ascending(RowSplits, given)?)];
        let (survey, [(kind, ascending)]) = (self.survey(&levels)?[0], levels);
        if survey.is_disordered {
            return Err(cover.disorder(self.fetch_indices(given)?));
        }
        cover.check_ends((given.count > 0).then_some((survey.first, survey.last)))?;
        let entry = Entry { position: 0, kind, count: given.count };
        let extent = Extent { entry, rows: given.count - 1, items: cover.size };
        Ok(DeviceLevel { extent, ascending, survey })
    }

    fn read_levels<'a>(
        &self,
        partitions: &[(PartitionType, IndexInput<'a>)],
        value_count: Option<usize>,
    ) -> Result<DevicePartitions<'a>> {
        let ascending =
            partitions.iter().map(|&(kind, given)| Ok((kind, self.ascending(kind, given)?)));
        let ascending = ascending.collect::<Result<Vec<_>>>()?;
        let surveys = self.survey(&ascending)?;
        let mut unread = ascending.into_iter().filter(|(kind, _)| *kind != FirstDimSize);
        let read = |entry: Entry, rows| {
            let survey = surveys[entry.position];
            if survey.is_disordered {
                return Err(entry.disorder(self.fetch_indices(partitions[entry.position].1)?));
            }
            let extent = Extent::new(entry, rows, [survey.first, survey.last])?;
            let (_, ascending) = unread.next().ok_or(Error::NoLevels)?;
            Ok(DeviceLevel { extent, ascending, survey })
        };
        let entries = partitions.iter().map(|(kind, given)| (*kind, given.count));
        Ok(DevicePartitions { levels: stack(entries, || surveys[0].first, value_count, read)? })
    }

    fn ascending<'a>(&self, kind: PartitionType, given: IndexInput<'a>) -> Result<Ascending<'a>> {
        let IndexInput { bytes, count, index_type } = given;
        Ok(match bytes {
            _ if kind == RowLengths => {
                let mut buffer = self.allocate((count + 1) * size_of::<i64>())?;
                self.run(|job| {
                    let (lengths, out) = (job.read_indices(given)?, job.write_buffer(&mut buffer)?);
                    job.write_totals(lengths, out)
                })?;
                Ascending::Made { buffer, count: count + 1, index_type: IndexType::Int64 }
            }
            Bytes::Host(bytes) if self.driver().is_some() => {
                Ascending::Made { buffer: self.copy_in(bytes)?, count, index_type }
            }
            _ => Ascending::Given(given),
        })
    }

    fn survey(&self, levels: &[(PartitionType, Ascending)]) -> Result<Vec<Survey>> {
        const NUMBERS: usize = 4;
        let numbers: Vec<i64> = self.run(|job| {
            let reports = job.report(NUMBERS * levels.len())?;
            let addresses = (reports.address..).step_by(size_of::<[i64; NUMBERS]>());
            for ((kind, level), report) in levels.iter().zip(addresses) {
                let indices = job.read_indices(level.input())?;
                let args =
                    SurveyArgs { indices, are_row_ids: (*kind == ValueRowIds).into(), report };
                // SAFETY: whatever the indices are, it reads only them and writes only its report.
                unsafe { job.launch("survey", indices.count, args)? };
            }
            job.fetch(reports)
        })?;
        let survey = |&[disorder, longest, first, last]: &[i64; NUMBERS]| Survey {
            is_disordered: disorder != 0,
            longest,
            first,
            last,
        };
        Ok(numbers.as_chunks().0.iter().map(survey).collect())
    }

    /// The device only detects disorder. To word the error, the level is copied to the host.
    #[cold]
    fn fetch_indices(&self, given: IndexInput) -> Result<Box<dyn Iterator<Item = i64>>> {
        self.run::<Box<dyn Iterator<Item = i64>>>(|job| {
            let region = job.read(given.bytes)?;
            Ok(match given.index_type {
                IndexType::Int32 => Box::new(job.fetch::<i32>(region)?.into_iter().map(i64::from)),
                IndexType::Int64 => Box::new(job.fetch(region)?.into_iter()),
            })
        })
    }
}

impl<'a> Job<'a> {
    pub(super) fn read_indices(&mut self, input: IndexInput<'a>) -> Result<Indices> {
        let is_int64 = (input.index_type == IndexType::Int64).into();
        Ok(Indices { address: self.read(input.bytes)?.address, count: input.count, is_int64 })
    }

    /// Fills `out` with 0 and then each running total. One that wraps is negative, and so refused.
    fn write_totals(&mut self, lengths: Indices, out: Region) -> Result<()> {
        let (groups, mut group_totals) = (lengths.count / GROUP, Region::default());
        if groups > 0 {
            let sums = self.scratch(groups)?;
            // SAFETY: it reads the lengths, and `sums` has room for each whole group.
            unsafe {
                self.launch("sum_groups", groups, SumGroupsArgs { lengths, out: sums.address })?
            };
            group_totals = self.scratch(groups + 1)?;
            self.write_totals(Indices::int64(sums), group_totals)?;
        }
        let args = TotalsArgs { lengths, group_totals: group_totals.address, out: out.address };
        // SAFETY: `out` and `group_totals` each have room for one more than what they total.
        unsafe { self.launch("totals", lengths.count + 1, args) }
    }
}
