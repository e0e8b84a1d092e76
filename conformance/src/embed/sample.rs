//! A batch of given sizes, to time a kernel on or to see how its launches grow.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::op::tensors::tensor_of;
use crate::rowwise::batch::Batch;
use crate::rowwise::constraints::fitted;
use crate::rowwise::op::RowOp;

/// That of any size which a workload does not name.
const USUAL_SIZE: usize = 128;

#[derive(Default, Deserialize)]
pub struct Workload {
    pub lengths: Vec<usize>,
    pub sizes: BTreeMap<String, usize>,
    pub inner: Vec<usize>,
    pub options: BTreeMap<String, Value>,
}

/// The workload, with each size and option as near to it as the op's scope allows. `fraction` says
/// where each value lies in its range.
pub fn sample(op: &RowOp, workload: &Workload, mut fraction: impl FnMut() -> f64) -> Batch {
    let (signature, scope) = (&op.signature, &op.scope);
    let rows = scope
        .rows
        .as_ref()
        .map_or(workload.lengths.len(), |_| scope.rows_domain().nearest(workload.lengths.len()));
    let lengths = |axis: &str| {
        let domain = scope.length_domain(axis);
        let all = workload.lengths.iter().cycle().take(rows).map(|&it| domain.nearest(it));
        (axis.into(), all.collect())
    };
    let size = |name: &str| {
        let size = workload.sizes.get(name).copied().unwrap_or(USUAL_SIZE);
        let is_limited = scope.only.contains_key(name);
        (name.into(), if is_limited { scope.size_domain(name).nearest(size) } else { size })
    };
    let shapes = scope.inner.iter().map(|shape| {
        let mut free = workload.inner.iter().copied();
        shape.iter().map(|it| it.or_else(|| free.next()).unwrap_or(1)).collect::<Vec<_>>()
    });
    let elements = |shape: &[usize]| shape.iter().product::<usize>();
    let distance = |it: &Vec<usize>| (elements(it).abs_diff(elements(&workload.inner)), it.len());
    let defaults: BTreeMap<_, _> =
        signature.options.iter().map(|it| (it.name(), it.usual())).collect();
    let option = |(name, only): (&String, &Option<Vec<Value>>)| {
        let wanted = workload.options.get(name).unwrap_or(&defaults[&**name]);
        let other = only.as_ref().filter(|it| !it.contains(wanted)).map(|it| &it[0]);
        (name.clone(), other.unwrap_or(wanted).clone())
    };
    let mut batch = Batch {
        dtype: scope.dtypes[0],
        index_dtype: scope.index_dtypes[0],
        lengths: signature.ragged_axes().into_iter().map(lengths).collect(),
        sizes: signature.sizes().into_iter().map(size).collect(),
        inner: shapes
            .filter(|_| signature.has_inner_axes())
            .min_by_key(distance)
            .unwrap_or_default(),
        options: scope.options.iter().map(option).collect(),
        pools: scope.pool_kinds(signature).into_iter().map(|kind| kind.plainest).collect(),
        ..Batch::blank()
    };
    let domain = |name: &str, _| scope.domain_of(signature, name);
    batch = fitted(&signature.constraints, batch.clone(), &signature.ragged_axes(), domain)
        .unwrap_or(batch);
    for (name, role) in signature.inputs() {
        let [low, high] = match (&role.below, role.within) {
            (Some(below), _) => [0.0, below.size_in(&batch) as f64],
            (None, Some([low, high])) if low.is_finite() => {
                [low, if high.is_finite() { high } else { low + 2.0 }]
            }
            (None, Some([_, high])) if high.is_finite() => [high - 2.0, high],
            _ => [-1.0, 1.0],
        };
        let (dtype, shape) = (role.dtype_in(&batch), role.shape_in(&batch));
        let numbers = (0..elements(&shape)).map(|_| low + (high - low) * fraction());
        batch.tensors.insert(name, tensor_of(dtype, &shape, numbers));
    }
    batch = op.input(&batch).settled(batch.clone());
    // A kernel that names the scale expects a number.
    if let (Some(definition), Some(None)) = (op.definition(), scope.options.get("scale")) {
        batch.options.extend(definition.resolve_options(op.input(&batch)).remove_entry("scale"));
    }
    batch
}
