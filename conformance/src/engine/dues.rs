//! Working out what a run was meant to judge.

use std::sync::Arc;

use crate::engine::settings::Check;
use crate::engine::target_run::TargetRun;
use crate::model::capabilities::Capabilities;
use crate::report::dues::{Due, Dues, OpDue};
use crate::spec::entry::Entry;

/// `drawn_within` is `None` if the cases were stored ones.
pub fn of_run(
    check: &Check,
    asked: &[Arc<Entry>],
    targets: &[TargetRun],
    drawn_within: Option<&Capabilities>,
) -> Dues {
    let is_named = !check.ops.is_empty();
    let due = |target: &TargetRun, op| {
        // Stored cases, and those drawn for other targets, may rightly be out of its reach.
        let are_its_own = drawn_within == Some(&target.under_test.capabilities.of_inputs());
        let cases = if are_its_own { target.offered(op) } else { target.admitted(op) };
        Due { cases, is_claimed: target.claims(op, is_named) }
    };
    let ops = asked.iter().map(|entry| OpDue {
        op: entry.name.into(),
        is_had: targets.iter().any(|it| it.under_test.capabilities.has_op(entry.name)),
        targets: targets.iter().map(|target| due(target, entry.name)).collect(),
    });
    Dues {
        is_named,
        has_turns: drawn_within.is_some() && check.shard.number(0) < check.cases_per_op(),
        min_judged: check.min_judged,
        ops: ops.collect(),
    }
}
