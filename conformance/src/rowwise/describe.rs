//! A batch in words: its input classes, and its lines in a report.

use std::sync::LazyLock;

use crate::model::classes::Classes;
use crate::ops::arithmetic::classes::NAMES;
use crate::rowwise::batch::{Batch, Repeat};
use crate::rowwise::signature::Signature;
use crate::spec::render;
use crate::spec::row_layout::RowLayout;

pub static CLASSES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let layouts = ["strided", "sliced", "stepped", "transposed", "broadcast", "far-strides"];
    let repeats = [Repeat::CalledTwice, Repeat::ReusedTensors].map(Repeat::class);
    [NAMES, &layouts, &repeats, &["strided-upstream", "spare-rows", "two-inner-axes"]].concat()
});

/// The batch need not be valid.
pub fn classify(signature: &Signature, batch: &Batch, classes: &mut Classes) {
    classes.index_type(batch.index_dtype);
    classes.add(format!("dtype:{}", batch.dtype));
    for (name, tensor) in &batch.tensors {
        classes.special_values(tensor);
        let Some(class) = batch.layout(name).class() else { continue };
        if signature.arguments.iter().any(|it| it.0 == *name) {
            classes.add("strided");
            classes.add(class);
        } else {
            classes.add("strided-upstream");
        }
    }
    for lengths in batch.lengths.values() {
        classes.layout(&RowLayout(vec![lengths.clone()]));
        classes.add_if(lengths.iter().all(|&it| it == 0), "no-values");
        classes.add_if(lengths.last() == Some(&0), "last-row-empty");
        // The other call has the rows in the opposite order.
        classes.add_if(batch.repeat.is_some() && lengths.first() == Some(&0), "last-row-empty");
    }
    batch.sizes.values().chain(&batch.inner).for_each(|&size| classes.size("inner", size));
    classes.add_if(batch.rows() > 1, "several-rows");
    classes.add_if(!batch.inner.is_empty(), "inner-axes");
    classes.add_if(batch.inner.len() > 1, "two-inner-axes");
    classes.add_if(batch.spare_rows > 0, "spare-rows");
    batch.repeat.into_iter().for_each(|repeat| classes.add(repeat.class()));
}

pub fn lines(signature: &Signature, batch: &Batch) -> Vec<(String, String)> {
    let (mut lines, axes) = (Vec::new(), signature.ragged_axes());
    for (name, role) in signature.inputs() {
        let tensor = batch.tensor(&name);
        let mut form = format!("of shape {:?}", tensor.shape());
        if let Some(layout) = batch.layouts.get(&name) {
            form += &format!(" and strides {:?}", layout.strides(tensor.shape()).steps);
        }
        let lists =
            match role.ragged_axis().map(|axis| RowLayout(vec![batch.lengths[axis].clone()])) {
                Some(rows) => format!("{} {}", tensor.dtype(), render::rows(&rows, tensor)),
                None => render::value(&tensor.clone().into()),
            };
        lines.extend([(name, lists), (String::new(), form)]);
    }
    for axis in &axes {
        let label = if axes.len() > 1 { format!("{axis} offsets") } else { "offsets".into() };
        lines.push((label, format!("{} {:?}", batch.index_dtype, batch.offsets(axis))));
    }
    let is_shown = |name: &str| {
        signature.arguments.iter().flat_map(|it| &it.1.axes).any(|it| it.to_string() == name)
    };
    let sizes = batch.sizes.iter().filter(|it| !is_shown(it.0));
    lines.extend(sizes.map(|(name, size)| (name.clone(), size.to_string())));
    lines.extend(batch.options.iter().map(|(name, value)| (name.clone(), value.to_string())));
    if batch.spare_rows > 0 {
        lines.push(("spare rows".into(), format!("{}, past the last offset", batch.spare_rows)));
    }
    lines.extend(batch.repeat.map(|repeat| match repeat {
        Repeat::CalledTwice => {
            ("next call".into(), "on other tensors, before this one's results are used".into())
        }
        Repeat::ReusedTensors => {
            ("call before".into(), "on these same tensors, with their contents reversed".into())
        }
    }));
    lines
}
