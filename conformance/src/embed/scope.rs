//! Narrowing an op to the inputs that its kernel is to get.

use std::collections::BTreeMap;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::DType;
use serde::Deserialize;
use serde_json::Value;

use crate::embed::binding::{Binding, PagesForm, Parameter, Supply, tells_keys_apart};
use crate::embed::description::{Described, dtype_named};
use crate::embed::keywords::Keywords;
use crate::model::capabilities::Capabilities;
use crate::rowwise::batch::Repeat;
use crate::rowwise::formula::Constraint;
use crate::rowwise::role::Axis;
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;
use crate::rowwise::storage::{PoolKind, Storage};

/// On a device each new size may be a compilation. These, and one past each block, are all.
const FEW_SIZES: [usize; 6] = [1, 2, 16, 33, 64, 80];
const FEW_HEADS: [usize; 3] = [1, 2, 4];

type Only = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(untagged)]
enum Gradients {
    All(bool),
    Of(Vec<String>),
}

#[derive(Deserialize)]
struct StorageForm {
    page_sizes: Option<Vec<usize>>,
    skip: Option<i32>,
}

/// Ties the axes that the kernel cannot tell apart, and finds its parameters and its inputs.
pub fn narrow(
    op: &mut Described,
    mut parameters: Vec<Parameter>,
    capabilities: &Capabilities,
    request: &Keywords,
) -> Result<(Binding, Scope), String> {
    let mut only: Only =
        request.get("only", "a dict from names of sizes or options to lists")?.unwrap_or_default();
    for (name, sizes) in &op.listed_sizes {
        only.entry(name.clone()).or_insert(sizes.clone());
        // It is still given as an option is.
        parameters.iter_mut().filter(|it| it.name == *name).for_each(|it| it.has_default = false);
    }
    tie(op, &parameters, &mut only)?;
    // Most kernels that serve say this, and drawing again until a case complies would lose the long ones.
    if op.name == "attention"
        && op.signature.ragged_axes().len() > 1
        && !capabilities.takes_class("more-queries")
    {
        op.signature.constraints.extend(Constraint::parse("nq <= nk")?);
    }
    let (binding, storage) = bind(op, &parameters, request)?;
    op.signature.differentiated = differentiated(op, &binding, request)?;
    op.signature.has_out = binding.0.iter().any(|(_, supply)| *supply == Supply::Out);

    let mut scope = Scope {
        dtypes: dtypes(op, request)?,
        storage,
        rules: capabilities.rules(),
        ..Scope::default()
    };
    let wanted = "a list with int32, int64 or both";
    let index_dtypes = request.get("index_dtypes", wanted)?;
    scope.index_dtypes = index_dtypes.map_or_else(|| request.given("usual_integers"), Ok)?;
    let range = |name| request.get(name, "a pair of whole numbers: the least and the most");
    let range = |name| range(name).map(|it| it.map(|[least, most]: [usize; 2]| least..=most));
    (scope.rows, scope.lengths) = (range("rows")?, range("lengths")?);
    scope.blocks = request.get("blocks", "a list of whole numbers")?.unwrap_or_default();
    if let Some(inner) = request.get("inner", "a list of shapes, as [(), (80,)]")? {
        if !op.signature.has_inner_axes() {
            let sizes = op.signature.sizes().join(", ");
            return Err(format!(
                "inner is given, but this op names all its sizes; give only a list for any of {sizes}"
            ));
        }
        scope.inner = inner;
    }
    scope.options = options(&op.signature, &binding, &mut only)?;
    for (name, sizes) in only {
        let parsed = Deserialize::deserialize(&sizes);
        let complaint = |_| {
            format!(
                "only has {sizes} for {name:?}, which is no option of this op; a size takes a list of whole numbers"
            )
        };
        scope.only.insert(name.clone(), parsed.map_err(complaint)?);
    }

    let has_layouts = request.flag("has_layouts")?;
    if !has_layouts && op.signature.updated().next().is_some() {
        return Err(
            "this framework's arrays cannot change; leave out updates, and return the new values"
                .into(),
        );
    }
    scope.has_dense_last_axis = request
        .get("contiguous", "text")
        .is_ok_and(|it: Option<String>| it.as_deref() == Some("last"));
    let wanted = "True, False or \"last\"";
    let is_contiguous =
        !scope.has_dense_last_axis && request.get("contiguous", wanted)?.unwrap_or(false);
    scope.is_strided = has_layouts && !is_contiguous;
    scope.has_strided_upstream = has_layouts;
    scope.has_far_strides = scope.is_strided && request.flag("huge")?;
    // Only the CPU has address space that takes no memory.
    scope.has_far_pages =
        has_layouts && (!request.flag("is_on_device")? || request.flag("huge")?);
    scope.has_spare_rows = request.flag("spare_rows")?;
    scope.has_schedules = request.flag("has_schedules")?;
    scope.has_padded_width = op.has_width();
    // Where tensors have no layouts, as in JAX, they cannot be given new contents either.
    scope.repeats = vec![Repeat::CalledTwice];
    scope.repeats.extend(has_layouts.then_some(Repeat::ReusedTensors));
    if request.flag("is_on_device")? {
        let past_blocks = scope.blocks.iter().map(|it| it.saturating_add(1));
        scope.few_sizes = Some(FEW_SIZES.into_iter().chain(past_blocks).collect());
        let sizes = op.signature.sizes();
        let heads = op.definition.iter().flat_map(|it| it.workload(&op.signature).heads);
        for name in heads.filter(|name| sizes.contains(&&**name)) {
            scope.only.entry(name).or_insert(FEW_HEADS.into());
        }
    }
    Ok((binding, scope))
}

fn bind(
    Described { name, signature, .. }: &Described,
    parameters: &[Parameter],
    request: &Keywords,
) -> Result<(Binding, BTreeMap<String, Storage>), String> {
    let wanted =
        "a dict of Paged and Pooled, whose sizes are whole numbers and whose skip fits int32";
    let forms: BTreeMap<String, StorageForm> = request.get("storage", wanted)?.unwrap_or_default();
    let mut storage = BTreeMap::new();
    for (argument, StorageForm { page_sizes, skip }) in forms {
        let own = page_sizes.map_or_else(Storage::pooled, |sizes| Storage::paged(&sizes));
        own.check(signature, &argument)?;
        storage.insert(argument, skip.into_iter().fold(own, Storage::skip));
    }
    let pools = PoolKind::all(signature, &storage);
    let binding = Binding::new((signature, &pools), name, parameters)?;
    // Only its slots can tell a kernel that a row is padding.
    for pool in pools.iter().filter(|pool| !binding.has(PagesForm::Slots, pool)) {
        let own = storage.iter_mut().filter(|(name, _)| pool.plainest.tensors.contains_key(*name));
        own.for_each(|(_, storage)| storage.skip = None);
    }
    Ok((binding, storage))
}

fn tie(op: &mut Described, parameters: &[Parameter], only: &mut Only) -> Result<(), String> {
    let signature = &mut op.signature;
    for (name, other) in only.extract_if(.., |_, it| it.is_string()).collect::<Vec<_>>() {
        let (other, sizes) = (other.as_str().unwrap_or_default(), signature.sizes());
        if !sizes.contains(&&*name) || !sizes.contains(&other) {
            return Err(format!(
                "only has {other:?} for {name:?}; give it a list, or to make two sizes equal, name two of {sizes:?}"
            ));
        }
        signature.tie(&name, other);
    }
    let names = |name: &str| parameters.iter().any(|it| it.name == name);
    match &*op.name {
        "attention" if !tells_keys_apart(parameters) => {
            signature.tie("nk", "nq");
        }
        "pad" if !names("width") && !names("out") && !only.contains_key("width") => {
            signature.returns[0].axes[1] = Axis::Longest;
        }
        _ => {}
    }
    Ok(())
}

fn differentiated(
    op @ Described { signature, .. }: &Described,
    binding: &Binding,
    request: &Keywords,
) -> Result<Vec<usize>, String> {
    let arguments = signature.arguments.iter().enumerate();
    let floats = arguments
        .filter(|(_, (name, role))| role.can_be_float() && !role.is_updated && binding.names(name));
    let floats: Vec<_> = floats.map(|(at, (name, _))| (at, name)).collect();
    let names = match request.get("gradients", "True, or a list of names of arguments")? {
        None | Some(Gradients::All(false)) => return Ok(Vec::new()),
        Some(Gradients::All(true)) => floats.iter().map(|it| it.1.clone()).collect(),
        Some(Gradients::Of(names)) => names,
    };
    if let Some(name) = names.iter().find(|name| floats.iter().all(|it| it.1 != *name)) {
        return Err(format!(
            "gradients has {name:?}, which is no float argument of the kernel that it only reads"
        ));
    } else if names.is_empty() || !signature.returned().iter().any(|it| it.can_be_float()) {
        return Err("gradients needs a float argument and a float result".into());
    } else if op.has_accepts && !op.has_reference {
        return Err("accepts judges no gradient; give the op a reference too".into());
    }
    Ok(floats.into_iter().filter(|it| names.contains(it.1)).map(|it| it.0).collect())
}

fn dtypes(op: &Described, request: &Keywords) -> Result<Vec<DType>, String> {
    let has_gradients = !op.signature.differentiated.is_empty();
    let asked: Option<Vec<String>> = request.get("dtypes", "a list of dtypes")?;
    let mut names = asked.clone().map_or_else(|| request.given("usual_floats"), Ok)?;
    if asked.is_none() && op.has_width() && !has_gradients {
        names.extend(request.given::<Vec<String>>("usual_integers")?);
    }
    let dtypes = names.iter().map(|it| dtype_named(it)).collect::<Result<Vec<_>, _>>()?;
    for &dtype in &dtypes {
        if op
            .definition
            .is_some_and(|definition| dtype.is_float8() || !definition.takes_dtype(dtype))
        {
            return Err(format!("{} takes no {dtype}; leave it out of dtypes", op.name));
        } else if has_gradients && Format::of(dtype).is_none() {
            return Err(format!("{dtype} has no gradients; leave it out of dtypes"));
        }
    }
    Ok(dtypes)
}

/// Takes the options out of `only`. One that the kernel does not name can have a single value.
fn options(
    signature: &Signature,
    binding: &Binding,
    only: &mut Only,
) -> Result<BTreeMap<String, Option<Vec<Value>>>, String> {
    let mut options = BTreeMap::new();
    for option in &signature.options {
        let name = option.name();
        let Some(given) = only.remove(name) else {
            options.extend(binding.names(name).then(|| (name.into(), option.listed().cloned())));
            continue;
        };
        let is_valid = |all: &&Vec<_>| all.iter().all(|it| option.takes(it));
        let values = given.as_array().filter(|it| !it.is_empty()).filter(is_valid);
        let values = values.ok_or(format!(
            "only has {given} for {name}; give it a list of values that {name} can have"
        ))?;
        if values.len() > 1 && !binding.names(name) {
            return Err(format!(
                "only has several values for {name}, but the kernel has no parameter of that name; add one, or keep one value"
            ));
        }
        options.insert(name.into(), Some(values.clone()));
    }
    Ok(options)
}
