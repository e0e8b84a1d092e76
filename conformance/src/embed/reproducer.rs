//! All that a script needs to show a failure: its calls, and what is wrong with their results.

use std::time::Duration;

use serde_json::{Value, json};

use crate::embed::host::Payload;
use crate::embed::kernel::BoundKernel;
use crate::embed::launch::Packer;
use crate::memory::allocator::{Fence, GuardedAllocator};
use crate::model::caller::{Criterion, WrongCell};
use crate::model::escape::printable_lines;
use crate::model::layout::Layout;
use crate::op::tensors::unravel;
use crate::report::failure::Failure;
use crate::rowwise::batch::Batch;
use crate::rowwise::input::Input;

/// `None` if memory runs out.
pub fn reproducer(
    kernel @ BoundKernel { op, binding, capabilities, .. }: &BoundKernel,
    failure: &Failure,
    timeout: Option<Duration>,
    is_simulated: bool,
) -> Option<Payload> {
    let mut allocator = GuardedAllocator::new(Fence::Canaries, 0);
    let mut packer = Packer::new(&mut allocator);
    let launches = failure.cases().map(|case| packer.launch(op, binding, case.call.args()?));
    let launches = launches.collect::<Option<Vec<_>>>()?;
    let batch: &Batch = failure.case.call.args()?;
    let forms = op.signature.results().into_iter().enumerate().map(|(result, (_, role))| {
        let pool = op.input(batch).pool_of_result(result);
        let shape = pool.map_or_else(|| role.shape_in(batch), |pool| pool.whole_shape());
        json!({"dtype": role.dtype_in(batch).to_string(), "shape": shape})
    });
    let cell = match &failure.cell {
        Some(cell) => wrong_cell(&mut packer, kernel, batch, cell)?,
        None => Value::Null,
    };
    Some(packer.seal(&json!({
        "title": failure.title(),
        "symptom": failure.symptom,
        "cause": failure.cause,
        "detail": printable_lines(&failure.detail).trim_end(),
        "is_simulated": is_simulated,
        "second_schedule": capabilities.repeatable.then(|| batch.schedule.reordered()),
        "launches": launches,
        "forms": forms.collect::<Vec<_>>(),
        "cell": cell,
        "timeout": timeout.map(|it| it.as_secs_f64()),
    })))
}

/// The index of a wrong cell, in the tensor that the kernel has.
pub fn index_of(input: Input, cell: &WrongCell) -> Vec<usize> {
    match (input.pool_of_result(cell.result), &cell.criterion) {
        (Some(pool), Criterion::Unchanged(_)) => pool.index_of(cell.position),
        (Some(pool), _) => pool.index_of(pool.position_of(cell.position)),
        (None, _) => unravel(cell.position, cell.actual.shape()),
    }
}

/// The same, of some positions in the rows of a result.
fn indices(
    input: Input,
    result: usize,
    positions: impl IntoIterator<Item = usize>,
) -> Vec<Vec<usize>> {
    let (shape, pool) =
        (input.signature.results()[result].1.shape_in(input.batch), input.pool_of_result(result));
    let index = |position| match &pool {
        Some(pool) => pool.index_of(pool.position_of(position)),
        None => unravel(position, &shape),
    };
    positions.into_iter().map(index).collect()
}

fn wrong_cell(
    packer: &mut Packer,
    BoundKernel { op, binding, .. }: &BoundKernel,
    batch: &Batch,
    wrong @ &WrongCell { result, .. }: &WrongCell,
) -> Option<Value> {
    let input = op.input(batch);
    let mut cell = json!({"result": result, "index": index_of(input, wrong)});
    match &wrong.criterion {
        Criterion::Range(range) | Criterion::Unchanged(range) => {
            cell["range"] = packer.input("range", range, Layout::Contiguous)?
        }
        Criterion::Noise(excess) => {
            cell["noise"] = json!(excess);
            cell["noise"]["indices"] =
                json!(indices(input, result, excess.positions.iter().copied()));
        }
        Criterion::Refused(row) => {
            let cells = row.iter().enumerate().map(|(result, (positions, values))| {
                // JSON has no number that is not finite.
                let values: Vec<_> = values.iter().map(f64::to_string).collect();
                json!({"indices": indices(input, result, positions.clone()), "values": values})
            });
            cell["refused"] = cells.collect();
        }
        Criterion::Poison => {}
        Criterion::Peer { input, position, allowance } => {
            let other: &Batch = input.downcast_ref()?;
            cell["peer"] = json!({
                "launch": packer.launch(op, binding, other)?,
                "index": indices(op.input(other), result, [*position])[0],
                "allowance": allowance.min(f64::MAX),
            });
        }
    }
    Some(cell)
}
