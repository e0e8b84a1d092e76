//! What a report says in the words of the keywords: what was left out, and what to declare.

use std::collections::BTreeMap;

use jagcheck_types::DType;

use crate::model::finding::Symptom;
use crate::report::failure::Failure;
use crate::rowwise::batch::Batch;
use crate::rowwise::built_in::Kind;
use crate::rowwise::judge::Meaning;
use crate::rowwise::op::RowOp;

/// The names of these two hold a space, which no size of the user's can.
const ROWS: &str = "all rows";
const LENGTH: &str = "a row";

/// The most that each size has been, in a call that was answered.
pub type Reach = BTreeMap<String, usize>;

pub fn extend(reach: &mut Reach, batch: &Batch) {
    let named = batch.sizes.iter().map(|(name, &size)| (&**name, size));
    let inner = batch.inner.iter().map(|&size| ("an inner size", size));
    for (name, size) in named.chain(inner).chain([(ROWS, batch.rows()), (LENGTH, batch.longest())])
    {
        let most = reach.entry(name.into()).or_default();
        *most = size.max(*most);
    }
}

fn beyond(reach: &Reach) -> Option<String> {
    let (rows, length) = (reach.get(ROWS)?, reach.get(LENGTH)?);
    let sizes = reach.iter().filter(|(name, _)| ![ROWS, LENGTH].contains(&name.as_str()));
    let sizes: String = sizes.map(|(name, most)| format!(", {name} over {most}")).collect();
    Some(format!("more than {rows} rows, a row longer than {length}{sizes}"))
}

pub fn untested(op: &RowOp, reach: &Reach, without: &[String]) -> Vec<String> {
    let (scope, mut all) = (&op.scope, Vec::new());
    if matches!(op.meaning, Meaning::Unknown) {
        all.push("whether its values are right, since the op has no reference".into());
    }
    let dtypes: Vec<_> = scope.dtypes.iter().map(ToString::to_string).collect();
    all.push(format!("dtypes other than {}", dtypes.join(", ")));
    if let [only] = scope.index_dtypes[..] {
        all.push(format!("indices other than {only}"));
    }
    for (name, default) in op.kind().map(Kind::options).unwrap_or_default() {
        match scope.options.get(name) {
            Some(Some(only)) => {
                all.push(format!("{name} other than {}", serde_json::Value::from(only.clone())))
            }
            None => {
                let default =
                    if default.is_null() { "its default".into() } else { default.to_string() };
                all.push(format!("{name} other than {default}, since the kernel does not name it"));
            }
            Some(None) => {}
        }
    }
    all.extend(scope.only.iter().map(|(name, only)| format!("{name} other than {only:?}")));
    let least = scope.lengths.as_ref().map(|it| *it.start()).filter(|&it| it > 0);
    all.extend(least.map(|least| format!("a row shorter than {least}")));
    all.extend(beyond(reach));
    all.extend(without.iter().map(|class| format!("cases of the class {class}")));
    let switches = [
        (!scope.is_strided, "strided tensors"),
        (!scope.has_spare_rows, "spare rows"),
        (op.signature.differentiated.is_empty(), "gradients"),
    ];
    let off: Vec<_> = switches.into_iter().filter(|it| it.0).map(|it| it.1).collect();
    all.extend((!off.is_empty()).then(|| off.join(", ")));
    all
}

/// What to declare if the shrunk case is one that the kernel was never meant to take.
pub fn hints(op: &RowOp, failure: &Failure) -> Vec<&'static str> {
    let has = |class: &str| failure.classes.iter().any(|it| it == class);
    let is_refused = failure.symptom == Symptom::Refused;
    let has_empty_row = failure
        .case
        .call
        .args::<Batch>()
        .is_some_and(|it| it.lengths.values().flatten().any(|&it| it == 0));
    let all = [
        (has("strided"), "if it takes only contiguous tensors, say contiguous=True"),
        (has("cut"), "if it takes no row longer than the width, say without=[\"cut\"]"),
        (
            has_empty_row && failure.symptom != Symptom::OutOfBounds,
            "if it takes no empty row, say so with lengths=(1, …)",
        ),
        (
            is_refused && op.signature.has_inner_axes() && op.scope.inner.len() > 1,
            "if it takes only some shapes of item, list them, as in inner=[(), (None,), (4, 64)]",
        ),
        (
            !has("dtype:float32") && op.scope.dtypes.contains(&DType::Float32),
            "it shrank to a dtype other than float32; if it takes only some, list them in dtypes",
        ),
        (
            failure.symptom == Symptom::WrongForm && op.kind().is_none(),
            "if its result is as you meant, change returns; a role takes a dtype",
        ),
    ];
    all.into_iter().filter(|it| it.0).map(|it| it.1).collect()
}
