//! The limits that small cases only suggest: a grid that CUDA will refuse, and offsets that will wrap.
//!
//! The kernel is called on some rows and on twice as many, and then on a row and on one twice as long.
//! What has grown from the one call to the other will meet its limit in the end.

use std::collections::BTreeMap;

use crate::embed::coverage::{LENGTH, ROWS};
use crate::embed::host::Reply;
use crate::embed::sample::{Workload, sample};
use crate::embed::simulation::{Observation, Question};
use crate::embed::target::Embedded;
use crate::model::finding::{Finding, Symptom};
use crate::report::part::Coverage;
use crate::rowwise::batch::Batch;
use crate::rowwise::op::RowOp;

const MOST_PROGRAMS: u64 = 65_535;
/// A case of more is too large to save.
const MOST_ELEMENTS: u64 = 1 << 24;

#[derive(Clone, Copy)]
enum Extent {
    Rows,
    Length,
}

#[derive(Default)]
pub struct Limits {
    /// For each axis of a grid, each extent with which it grows and the size at which it is refused.
    grids: BTreeMap<String, Vec<(Extent, u64)>>,
    /// The lines of 32-bit products that grow.
    products: Vec<String>,
}

impl Limits {
    /// It tries no size beyond those that were judged, nor any extent that the user has bounded.
    pub fn find(op: &RowOp, target: &mut Embedded, coverage: &Coverage) -> Self {
        let mut limits = Self::default();
        for (extent, name, bound) in
            [(Extent::Rows, ROWS, &op.scope.rows), (Extent::Length, LENGTH, &op.scope.lengths)]
        {
            let reach = coverage.reach.get(name).copied().unwrap_or(0);
            let Some(size) = (reach / 2).checked_ilog2().map(|bits| 1 << bits) else { continue };
            let mut observe = |size| {
                let batch = extent.batch(op, size).filter(|batch| op.takes(batch))?;
                let (reply, observation) = target.ask(&batch, Question::Limits)?;
                matches!(reply, Reply::Results(_)).then_some(observation)
            };
            let is_bounded =
                bound.as_ref().is_some_and(|range| (*range.end() as u64) <= MOST_PROGRAMS);
            if !is_bounded
                && let Some(small) = observe(size)
                && let Some(large) = observe(2 * size)
            {
                limits.add(extent, size, [small, large]);
            }
        }
        limits
    }

    /// A phrase for each, as of something that was not tested.
    pub fn phrases(&self) -> Vec<String> {
        let grids = self.grids.iter().map(|(axis, sizes)| {
            let sizes: Vec<_> = sizes.iter().map(|&(extent, size)| extent.phrase(size)).collect();
            format!("{}, for which CUDA would refuse {axis}", sizes.join(" or "))
        });
        let wraps = |line| format!("offsets past 2^31, which would wrap in 32 bits at {line}");
        grids.chain(self.products.iter().map(wraps)).collect()
    }

    /// Calls the kernel at the limit of each grid. Gives the first case that is refused, and forgets
    /// the limits that turn out to be none.
    pub fn confirm(&mut self, op: &RowOp, target: &mut Embedded) -> Option<(Batch, Finding)> {
        let mut unbounded = op.clone();
        for (axis, sizes) in std::mem::take(&mut self.grids) {
            let &(extent, size) = sizes.iter().min_by_key(|(_, size)| size)?;
            let bound = match extent {
                Extent::Rows => &mut unbounded.scope.rows,
                Extent::Length => &mut unbounded.scope.lengths,
            };
            *bound = Some(
                bound.as_ref().map_or(0, |it| *it.start())
                    ..=bound.as_ref().map_or(usize::MAX, |it| *it.end()),
            );
            let batch = extent.batch(&unbounded, size);
            match batch.as_ref().and_then(|batch| target.ask(batch, Question::Limits)) {
                Some((Reply::Failed(finding), _)) if finding.symptom == Symptom::RefusedLaunch => {
                    return batch.zip(Some(finding));
                }
                Some((Reply::Results(_), _)) => {}
                _ => _ = self.grids.insert(axis, sizes),
            }
        }
        None
    }

    /// From calls at `size` and at twice that.
    fn add(&mut self, extent: Extent, size: u64, [small, large]: [Observation; 2]) {
        let growth = |before: Option<&u64>, after: u64| {
            before.map(|&before| after.saturating_sub(before)).filter(|&growth| 4 * growth > after)
        };
        for (axis, programs) in large.grids {
            if let Some(growth) = growth(small.grids.get(&axis), programs) {
                let more = ((MOST_PROGRAMS + 1).saturating_sub(programs) * size).div_ceil(growth);
                self.grids.entry(axis).or_default().push((extent, 2 * size + more));
            }
        }
        for (line, product) in large.products {
            if growth(small.products.get(&line), product).is_some()
                && !self.products.contains(&line)
            {
                self.products.push(line);
            }
        }
    }
}

impl Extent {
    /// With all else as small as it can be, and equal values, which keep a script short. `None` if it
    /// would be too large.
    fn batch(self, op: &RowOp, size: u64) -> Option<Batch> {
        let with = |lengths, other_size: usize| {
            let sizes =
                op.signature.sizes().into_iter().map(|name| (name.into(), other_size)).collect();
            sample(
                op,
                &Workload { lengths, sizes, inner: vec![other_size], ..Workload::default() },
                || 0.75,
            )
        };
        let least_rows = op.scope.rows_domain().nearest(1);
        // Triton folds a size of 1 into the kernel, and with it any product by that size.
        let unit = [2, 1].map(|other_size| (other_size, with(vec![1; least_rows], other_size)));
        let (other_size, unit) = unit.into_iter().find(|(_, batch)| op.takes(batch))?;
        let elements = unit.tensors.values().map(|tensor| tensor.shape().iter().product::<usize>());
        let lengths = match self {
            _ if size.saturating_mul(elements.sum::<usize>() as u64) > MOST_ELEMENTS => {
                return None;
            }
            Self::Rows => vec![1; size as usize],
            Self::Length => vec![size as usize; least_rows],
        };
        Some(with(lengths, other_size))
    }

    fn phrase(self, size: u64) -> String {
        match self {
            Self::Rows => format!("about {size} rows"),
            Self::Length => format!("a row of about {size} items"),
        }
    }
}
