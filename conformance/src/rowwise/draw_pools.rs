//! Drawing how the pools of a batch are arranged. A trap that the target has declined by its class is
//! left out, so that no case is drawn in vain.

use crate::op::generate::source::Source;
use crate::op::tensors::take;
use crate::rowwise::batch::{Batch, offsets_of};
use crate::rowwise::goal::{Goal, PoolProbe};
use crate::rowwise::pool::{AMPLE_COLUMNS, Arrangement, FAR_CELLS, Pool};
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;
use crate::rowwise::storage::{PoolKind, far_width};

/// A far case costs three calls, and a wrapper that copies its pool declines it.
const FAR_PERIOD: usize = 24;

/// Gives a batch that has its tensors its pools, and perhaps rows of padding.
///
/// `first_needed` gives the first item that any result depends on, in an argument and a row.
pub fn pools(
    source: &mut Source,
    (signature, scope): (&Signature, &Scope),
    goal: Option<&Goal>,
    first_needed: &dyn Fn(&Batch, &str, usize) -> usize,
    batch: &mut Batch,
) {
    let (probe, capabilities) = (goal.and_then(Goal::pool_probe), source.capabilities());
    // A case that is aimed at something else should not be declined, or lose a row, by chance.
    let has = |source: &mut Source, wanted: PoolProbe, class: &str, period: usize| {
        let by_chance = goal.is_none() && source.one_in(period);
        capabilities.takes_class(class) && (probe == Some(wanted) || by_chance)
    };
    let is_first = source.turn == Some(0);
    for kind in scope.pool_kinds(signature) {
        let page_size =
            probe.map_or_else(|| source.pick(&kind.page_sizes), |it| it.page_size(&kind));
        let mut pool = Pool { page_size, ..kind.plainest.clone() };
        let can_free = !kind.is_updated
            && (0..batch.rows()).any(|row| {
                pool.tensors.keys().all(|name| first_needed(batch, name, row) >= page_size)
            });
        let may_be_far =
            scope.has_far_pages && kind.can_be_far() && far_width(&pool, batch).is_some();
        let is_far = may_be_far && has(source, PoolProbe::Far, "far-pages", FAR_PERIOD);
        let may_share = kind.can_share() && has(source, PoolProbe::SharedPages, "shared-pages", 4);
        pool.arrangement = Arrangement {
            frees_pages: can_free && capabilities.takes_class("freed-pages"),
            shares_pages: may_share && copy_prefixes(source, &pool, batch),
            gap: if is_far { FAR_CELLS } else { 0 },
            ..usual_arrangement(source, &kind, probe, is_first)
        };
        batch.pools.push(pool);
    }
    if scope.has_padding_rows()
        && batch.rows() > 1
        && has(source, PoolProbe::Padding, "padding-rows", 3)
    {
        let (rows, mut bulk) = (batch.rows(), source.bulk());
        batch.padding_rows = match source.below(3) {
            _ if probe.is_some() => [1].into(),
            // A server pads its batch at the end.
            0 => (bulk.usize(1..rows)..rows).collect(),
            _ => {
                (0..bulk.usize(1..rows).min(rows.div_ceil(3))).map(|_| bulk.usize(..rows)).collect()
            }
        };
    }
}

fn usual_arrangement(
    source: &mut Source,
    kind: &PoolKind,
    probe: Option<PoolProbe>,
    is_first: bool,
) -> Arrangement {
    let (is_loose, is_stale) = match probe {
        Some(PoolProbe::Tight(_)) => (false, false),
        Some(_) => (true, true),
        None => (source.one_in(2), source.one_in(2)),
    };
    // The first case should fail only if the kernel is wrong on the plainest input.
    let is_shuffled = !is_first && source.capabilities().takes_class("shuffled-pages");
    Arrangement {
        order: if is_shuffled { source.within(2..=u16::MAX.into()) as u64 } else { 0 },
        spare_pages: if is_loose { source.pick(&[1, 2, 5]) } else { 0 },
        spare_columns: match is_loose {
            _ if !source.capabilities().takes_class("tight-table") => AMPLE_COLUMNS,
            true => source.pick(&[1, 2, AMPLE_COLUMNS]),
            false => 0,
        },
        // NaN stays NaN whatever is added to it, and so hides a stray update.
        has_nan: !(kind.is_updated && is_stale) && source.capabilities().takes_class("nan-in-pool"),
        ..Arrangement::default()
    }
}

/// Starts rows with some pages of the longest. Says whether any row had room for one.
fn copy_prefixes(source: &mut Source, pool: &Pool, batch: &mut Batch) -> bool {
    let Some(axis) = &pool.axis else { return false };
    let (lengths, mut bulk) = (batch.lengths_on(axis).into_owned(), source.bulk());
    let Some(longest) = (0..lengths.len()).max_by_key(|&row| lengths[row]) else { return false };
    let starts: Vec<_> = offsets_of(&lengths).into_iter().map(|offset| offset as usize).collect();
    let (mut runs, mut is_shared) = (Vec::new(), false);
    for (row, length) in lengths.iter().enumerate() {
        let shared = match length / pool.page_size {
            pages @ 1.. if row != longest => bulk.usize(1..=pages) * pool.page_size,
            _ => 0,
        };
        runs.extend([
            starts[longest]..starts[longest] + shared,
            starts[row] + shared..starts[row + 1],
        ]);
        is_shared |= shared > 0;
    }
    for name in pool.tensors.keys() {
        batch.tensors.insert(name.clone(), take(batch.tensor(name), 0, &runs));
    }
    batch.is_random &= !is_shared;
    is_shared
}
