//! The limits that small cases only suggest: a grid that CUDA will refuse, and offsets that will wrap.
//!
//! The kernel is called on some rows and on twice as many, and then on a row and on one twice as long.
//! What has grown from the one call to the other will meet its limit in the end, at a size that
//! follows from the two. These calls are [hollow](Hollow), so one can also be made at that size.
//! A grid that is refused within the usual sizes is a failure, like any other there.

use jagcheck_types::IndexType;

use crate::embed::host::Reply;
use crate::embed::sample::{Workload, sample};
use crate::embed::simulation::{Observation, Question};
use crate::embed::target::Embedded;
use crate::memory::violation::item_bytes;
use crate::model::finding::{Finding, Symptom};
use crate::rowwise::batch::{Batch, Hollow};
use crate::rowwise::launch_schedule::LaunchSchedule;
use crate::rowwise::op::RowOp;

const MOST_PROGRAMS: u64 = 65_535;
const MOST_OFFSET: u64 = i32::MAX as u64;

/// The sizes of the smaller calls.
const ROWS: usize = 256;
const LENGTH: usize = 2048;
/// Each of many rows has the first of these lengths that the constraints allow.
const SHORT_LENGTHS: [usize; 2] = [256, 1];
/// Every other size is as near the first of these as it can be, if that is valid.
const OTHER_SIZES: [usize; 2] = [16, 1];
/// The offsets of more would take too much memory.
const MOST_ROWS: usize = 1 << 24;

#[derive(Clone, Copy)]
enum Extent {
    /// Of this length.
    Rows(usize),
    Length,
}

struct Limit {
    /// What it is to meet it.
    symptom: Symptom,
    /// The axis of a grid, or the line of a product.
    place: String,
    /// About the least rows that meet it, along each extent that it grows with.
    sizes: Vec<Hollow>,
}

pub struct Limits {
    /// The least batch of the op, which each call makes hollow.
    unit: Option<Batch>,
    all: Vec<Limit>,
    /// One of the smaller calls that was refused already.
    refused: Option<(Batch, Finding)>,
}

impl Limits {
    pub fn find(op: &RowOp, target: &mut Embedded) -> Self {
        let mut limits = Self { unit: unit_batch(op), all: Vec::new(), refused: None };
        let of_rows = SHORT_LENGTHS.map(Extent::Rows).into_iter();
        let of_rows = of_rows.filter(|it| limits.batch(op, it.hollow(op, ROWS)).is_some()).take(1);
        let extents: Vec<_> =
            of_rows.map(|it| (it, ROWS)).chain([(Extent::Length, LENGTH)]).collect();
        for (extent, size) in extents {
            let mut observe = |size| {
                let batch = limits.batch(op, extent.hollow(op, size))?;
                match target.ask(&batch, Question::Limits)? {
                    (Reply::Results(_), observation) => return Some(observation),
                    (Reply::Failed(finding), _) if finding.symptom == Symptom::RefusedLaunch => {
                        limits.refused = Some((batch, finding))
                    }
                    _ => {}
                }
                None
            };
            if let Some(large) = observe(2 * size)
                && let Some(small) = observe(size)
            {
                limits.add(op, (extent, size), [small, large]);
            }
        }
        // The first to be met comes first.
        limits.all.sort_by_key(|limit| limit.sizes.iter().map(|it| it.items()).min());
        limits
    }

    /// A phrase for each, as of something that was not tested.
    pub fn phrases(&self) -> Vec<String> {
        let phrase = |Limit { symptom, place, sizes }: &Limit| {
            let sizes: Vec<_> = sizes.iter().map(Hollow::to_string).collect();
            match symptom {
                Symptom::RefusedLaunch => {
                    format!("about {}, for which CUDA would refuse {place}", sizes.join(" or "))
                }
                _ => format!("offsets past 2^31, which would wrap in 32 bits at {place}"),
            }
        };
        self.all.iter().map(phrase).collect()
    }

    /// Calls the kernel past each limit that is due, and gives the first case that fails there. It forgets
    /// the limit of a grid that turns out to be clamped.
    pub fn confirm(
        &mut self,
        op: &RowOp,
        target: &mut Embedded,
        is_huge: bool,
    ) -> Option<(Batch, Finding)> {
        if self.refused.is_some() {
            return self.refused.take();
        }
        for limit in std::mem::take(&mut self.all) {
            let is_due = |size: &&Hollow| {
                is_huge || (limit.symptom == Symptom::RefusedLaunch && is_usual(op, **size))
            };
            let mut passes = 0;
            for batch in limit.sizes.iter().filter(is_due).filter_map(|&size| self.batch(op, size))
            {
                match target.ask(&batch, Question::Limits) {
                    Some((Reply::Failed(finding), _)) if finding.symptom == limit.symptom => {
                        return Some((batch, finding));
                    }
                    Some((Reply::Results(_), _)) => passes += 1,
                    _ => {}
                }
            }
            // A launch that is cut short may just not have come to a product's wrap.
            if limit.symptom == Symptom::WrappedOffset || passes < limit.sizes.len() {
                self.all.push(limit);
            }
        }
        None
    }

    /// From calls at `size` and at twice that.
    fn add(
        &mut self,
        op: &RowOp,
        (extent, size): (Extent, usize),
        [small, large]: [Observation; 2],
    ) {
        // Offsets are taken well past theirs, so that the last programs wrap in any case.
        let kinds = [
            (Symptom::RefusedLaunch, MOST_PROGRAMS + 1, small.grids, large.grids),
            (
                Symptom::WrappedOffset,
                MOST_OFFSET + MOST_OFFSET / 16,
                small.products,
                large.products,
            ),
        ];
        for (symptom, past, before, after) in kinds {
            for (place, value) in after {
                let growth = before.get(&place).map_or(0, |&before| value.saturating_sub(before));
                if 4 * growth <= value {
                    continue;
                }
                let more = (past.saturating_sub(value) * size as u64).div_ceil(growth);
                let hollow = extent.hollow(op, 2 * size + more as usize);
                match self.all.iter_mut().find(|limit| limit.place == place) {
                    _ if !is_allowed(op, hollow) => {}
                    Some(limit) => limit.sizes.push(hollow),
                    None => self.all.push(Limit { symptom, place, sizes: vec![hollow] }),
                }
            }
        }
    }

    /// The last programs run first, since they have the largest offsets.
    fn batch(&self, op: &RowOp, hollow: Hollow) -> Option<Batch> {
        let fits =
            |index_dtype| index_dtype == IndexType::Int64 || hollow.items() as u64 <= MOST_OFFSET;
        let narrowest_first = [IndexType::Int32, IndexType::Int64].into_iter();
        let index_dtype =
            narrowest_first.filter(|it| op.scope.index_dtypes.contains(it)).find(|&it| fits(it))?;
        let schedule = LaunchSchedule { order: 1, ..LaunchSchedule::default() };
        let batch = Batch { hollow: Some(hollow), index_dtype, schedule, ..self.unit.clone()? };
        let sizes = |name: &str| Some(batch.sizes.get(name).copied().unwrap_or(hollow.length));
        let is_valid = op.signature.constraints.iter().all(|constraint| constraint.holds(&sizes));
        (is_valid && is_allowed(op, hollow) && hollow.rows <= MOST_ROWS).then_some(batch)
    }
}

impl Extent {
    fn hollow(self, op: &RowOp, size: usize) -> Hollow {
        match self {
            Self::Rows(length) => {
                let axis = op.signature.ragged_axes()[0];
                Hollow { rows: size, length: op.scope.length_domain(axis).nearest(length) }
            }
            Self::Length => Hollow { rows: op.scope.rows_domain().nearest(1), length: size },
        }
    }
}

/// Whether the op's ordinary cases could have as many rows, and one as long.
fn is_usual(op: &RowOp, Hollow { rows, length }: Hollow) -> bool {
    let (scope, axis) = (&op.planner.scope, op.signature.ragged_axes()[0]);
    scope.rows_domain().contains(rows) && scope.length_domain(axis).contains(length)
}

/// Only a bound that the user has given rules a size out.
fn is_allowed(op: &RowOp, Hollow { rows, length }: Hollow) -> bool {
    let (scope, axis) = (&op.scope, op.signature.ragged_axes()[0]);
    let allows = |range: &Option<std::ops::RangeInclusive<usize>>, name: &str, size| match scope
        .only
        .get(name)
    {
        Some(only) => only.contains(&size),
        None => range.as_ref().is_none_or(|range| range.contains(&size)),
    };
    let allows_length =
        if op.signature.is_ragged() { allows(&scope.lengths, axis, length) } else { length == 1 };
    allows(&scope.rows, "rows", rows) && allows_length
}

/// It has the narrowest dtype, since even untouched memory is limited.
fn unit_batch(op: &RowOp) -> Option<Batch> {
    let mut op = op.clone();
    op.scope.dtypes.sort_by_key(|&dtype| item_bytes(dtype));
    let with = |size: usize| {
        let sizes = op.signature.sizes().into_iter().map(|name| (name.into(), size)).collect();
        sample(
            &op,
            &Workload { lengths: vec![1], sizes, inner: vec![size], ..Workload::default() },
            || 0.5,
        )
    };
    OTHER_SIZES.map(with).into_iter().find(|batch| op.takes(batch))
}
