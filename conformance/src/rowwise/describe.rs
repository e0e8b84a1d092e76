//! A batch in words: its input classes, and its lines in a report.

use std::iter::{repeat, zip};

use jagcheck_reference::arithmetic::{Format, read_floats};
use jagcheck_types::AnyTensor;

use crate::model::classes::Classes;
use crate::model::shown::Shown;
use crate::op::ragged::RowLayout;
use crate::rowwise::batch::{Batch, Repeat};
use crate::rowwise::definition::Definition;
use crate::rowwise::input::Input;
use crate::rowwise::pages::Pages;
use crate::rowwise::pool::{Arrangement, Pool};
use crate::rowwise::role::dtype_of;
use crate::rowwise::stored::StoredIn;

/// Those that only row-wise ops have.
pub const CLASSES: &[&str] = &[
    "broadcast",
    "called-twice",
    "causal",
    "far-pages",
    "far-strides",
    "fractions",
    "freed-pages",
    "grouped-heads",
    "inner>32",
    "inner>1024",
    "inner>65535",
    "integer-overflow",
    "large-values",
    "last-row-empty",
    "more-keys",
    "more-queries",
    "nan-in-pool",
    "negative-infinity",
    "no-key",
    "padding-rows",
    "reduction:max",
    "reduction:mean",
    "reduction:min",
    "reduction:sum",
    "reused-tensors",
    "scaled",
    "several-rows",
    "shared-pages",
    "shuffled-pages",
    "sliced",
    "spare-rows",
    "stepped",
    "strided",
    "strided-upstream",
    "tight-table",
    "timing-loop",
    "transposed",
    "two-inner-axes",
    "window",
];

/// Past this, e to a number leaves float32.
const LARGE: f64 = 88.0;

/// The batch need not be valid.
pub fn classify(input @ Input { signature, batch }: Input, classes: &mut Classes) {
    classes.index_type(batch.index_dtype);
    classes.add(format!("dtype:{}", batch.dtype));
    for (name, tensor) in &batch.tensors {
        classes.special_values(tensor);
        let Some(class) = batch.layout(name).class() else { continue };
        if signature.arguments.iter().any(|(own, _)| own == name) {
            classes.add("strided");
            classes.add(class);
        } else {
            classes.add("strided-upstream");
        }
    }
    classes.add_if(batch.spare_rows > 0, "spare-rows");
    classes.add_if(!batch.padding_rows.is_empty(), "padding-rows");
    for (is_in, class) in batch.pools.iter().flat_map(Pool::classes) {
        classes.add_if(is_in, class);
    }
    classes.add_if(batch.schedule.tuning, "timing-loop");
    batch.repeat.into_iter().for_each(|repeat| classes.add(repeat.class()));
    if !input.has_shapes() {
        return;
    }
    for lengths in batch.lengths.values() {
        classes.layout(&RowLayout(vec![lengths.clone()]));
        classes.add_if(lengths.iter().all(|&length| length == 0), "no-values");
        classes.add_if(lengths.last() == Some(&0), "last-row-empty");
        // The other call has the rows in the opposite order.
        classes.add_if(batch.repeat.is_some() && lengths.first() == Some(&0), "last-row-empty");
    }
    for &size in batch.sizes.values().chain(&batch.inner) {
        classes.size("inner", size);
        classes.add_if(size == 0, "zero-size");
    }
    classes.add_if(batch.rows() > 1, "several-rows");
    classes.add_if(!batch.inner.is_empty(), "inner-axes");
    classes.add_if(batch.inner.len() > 1, "two-inner-axes");
}

/// Adds what arithmetic can find special in the values of the arguments.
pub fn classify_numbers<'a>(
    tensors: impl IntoIterator<Item = &'a AnyTensor>,
    classes: &mut Classes,
) {
    for tensor in tensors {
        classes.add(format!("dtype:{}", tensor.dtype()));
        classes.add_if(tensor.shape().contains(&0), "no-values");
        classes.add_if(tensor.shape().len() > 8, "rank>8");
        if Format::of(tensor.dtype()).is_some() {
            let numbers = read_floats(tensor);
            let mut finite = numbers.iter().filter(|it| it.is_finite());
            classes.add_if(finite.clone().any(|it| it.abs() > LARGE), "large-values");
            classes.add_if(finite.any(|it| it.fract() != 0.0), "fractions");
            classes.add_if(numbers.contains(&f64::NEG_INFINITY), "negative-infinity");
        }
    }
}

/// For a batch whose shapes agree.
pub fn lines(
    Input { signature, batch }: Input,
    definition: Option<&dyn Definition>,
) -> Vec<(String, Shown)> {
    let (mut lines, axes) = (Vec::new(), signature.ragged_axes());
    for (name, role) in signature.inputs() {
        let tensor = batch.tensor(&name);
        let mut form = format!("of shape {:?}", tensor.shape());
        if let Some(layout) = batch.layouts.get(&name) {
            form += &format!(" and strides {:?}", layout.strides(tensor.shape()).steps);
        }
        if let Some(pool) = StoredIn::of(batch, &name) {
            form += &format!(", in a pool of shape {:?}", pool.whole_shape());
        }
        let lists = match role.ragged_axis() {
            Some(axis) => Shown::rows(&RowLayout(vec![batch.lengths_on(axis).into()]), tensor),
            None => Shown::value(tensor.clone()),
        };
        lines.extend([(name, lists), (String::new(), Shown::text(form))]);
    }
    for &axis in axes.iter().filter(|_| signature.is_ragged()) {
        let mut named = definition.iter().flat_map(|definition| definition.offsets());
        let label = match named.find(|(_, own)| *own == axis) {
            _ if axes.len() == 1 => "offsets".into(),
            Some((name, _)) => (*name).into(),
            None => format!("{axis} offsets"),
        };
        lines.push((
            label,
            Shown::text(batch.index_dtype).then(Shown::indices(&batch.offsets(axis))),
        ));
    }
    lines
        .extend(signature.unseen_sizes().map(|name| (name.into(), Shown::text(batch.sizes[name]))));
    lines.extend(batch.options.iter().map(|(name, value)| (name.clone(), Shown::text(value))));
    lines.extend(batch.pools.iter().flat_map(|pool| pool_lines(batch, pool)));
    if batch.spare_rows > 0 {
        let count = format!("{}, past the last offset", batch.spare_rows);
        lines.push(("spare rows".into(), Shown::text(count)));
    }
    if !batch.schedule.is_plain() {
        lines.push(("schedule".into(), Shown::text(batch.schedule)));
    }
    let hollow = batch.hollow.map(|rows| format!("{rows}, all 0, in place of the rows above"));
    lines.extend(hollow.map(|text| ("hollow".into(), Shown::text(text))));
    let other_call = batch.repeat.map(|repeat| match repeat {
        Repeat::CalledTwice => {
            ("next call", "on other tensors, before this one's results are used")
        }
        Repeat::ReusedTensors => {
            ("call before", "on these same tensors, with their contents reversed")
        }
    });
    lines.extend(other_call.map(|(label, text)| (label.into(), Shown::text(text))));
    lines
}

/// The indices are shown only if the plainest would not do.
fn pool_lines(batch: &Batch, pool: &Pool) -> Vec<(String, Shown)> {
    let (pages, arrangement) = (Pages::new(batch, pool), pool.arrangement);
    let Arrangement { order, spare_columns, has_nan, shares_pages, frees_pages, gap, .. } =
        arrangement;
    let names = pool.tensors.keys().cloned().collect::<Vec<_>>().join(" and ");
    let is_plain = order == 0 && gap == 0 && !shares_pages;
    let (label, indices) = match &pool.axis {
        Some(_) => ("pages", format!("{:?}", pages.lists())),
        None => ("slots", format!("{:?}", pages.slots())),
    };
    let indices = if is_plain { "in order".into() } else { indices };
    let padding = Vec::from_iter(&batch.padding_rows);
    let remarks = [
        Some(format!("of {names}: {} {indices}", dtype_of(batch.index_dtype))),
        (spare_columns > 0).then(|| format!("the table is {spare_columns} wider than it need be")),
        frees_pages.then(|| "those before the window are freed".into()),
        has_nan.then(|| "whatever is unused holds NaN".into()),
        pool.skip
            .filter(|_| !padding.is_empty())
            .map(|skip| format!("rows {padding:?} are padding, with the slot {skip}")),
    ];
    let labels = [label].into_iter().chain(repeat(""));
    zip(labels, remarks.into_iter().flatten())
        .map(|(label, text)| (label.into(), Shown::text(text)))
        .collect()
}
