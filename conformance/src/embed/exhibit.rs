//! A failure as plain data, from which the other language writes a script.

use std::time::Duration;

use serde_json::{Value, json};

use crate::embed::binding::Binding;
use crate::embed::host::Parcel;
use crate::embed::launch::Packer;
use crate::model::escape::printable;
use crate::model::examination::{Evidence, Standard};
use crate::model::layout::Layout;
use crate::report::failure::Failure;
use crate::rowwise::batch::Batch;
use crate::rowwise::op::RowOp;
use crate::spec::tensors::unravel;
use crate::traps::lender::{Fence, Lender};

/// `None` if memory runs out.
pub fn exhibit(
    (op, binding): (&RowOp, &Binding),
    failure: &Failure,
    timeout: Option<Duration>,
) -> Option<Parcel> {
    let mut lender = Lender::new(Fence::Canaries, 0);
    let mut packer = Packer::new(&mut lender);
    let launches = failure.cases().map(|case| packer.launch(op, binding, case.call.args()?));
    let launches = launches.collect::<Option<Vec<_>>>()?;
    let batch: &Batch = failure.case.call.args()?;
    let forms = op.signature.results().into_iter().map(|(_, role)| {
        json!({"dtype": role.dtype_in(batch).to_string(), "shape": role.shape_in(batch)})
    });
    let cell = match &failure.evidence {
        Some(evidence) => wrong_cell(&mut packer, (op, binding), evidence)?,
        None => Value::Null,
    };
    Some(packer.seal(&json!({
        "title": failure.title(),
        "symptom": failure.symptom,
        "detail": printable(&failure.detail),
        "launches": launches,
        "forms": forms.collect::<Vec<_>>(),
        "cell": cell,
        "timeout": timeout.map(|it| it.as_secs_f64()),
    })))
}

fn wrong_cell(
    packer: &mut Packer,
    (op, binding): (&RowOp, &Binding),
    Evidence { result, position, actual, standard, .. }: &Evidence,
) -> Option<Value> {
    let mut cell = json!({"result": result, "index": unravel(*position, actual.shape())});
    match standard {
        Standard::Range(range) => {
            cell["range"] = packer.input("range", range, Layout::Contiguous)?
        }
        Standard::Poison => {}
        Standard::Peer { input, position, allowance } => {
            let batch: &Batch = input.downcast_ref()?;
            let shape = op.signature.results()[*result].1.shape_in(batch);
            cell["peer"] = json!({
                "launch": packer.launch(op, binding, batch)?,
                "index": unravel(*position, &shape),
                "allowance": allowance.min(f64::MAX),
            });
        }
    }
    Some(cell)
}
