//! The `args` of a built-in op's case: each argument by name, as a program gets them.
//!
//! The conditions of the call, any upstream gradient, and whether the values are random, are further
//! keys where a case has them.

use serde::de::{DeserializeOwned, Error};
use serde_json::Result;
use serde_json::value::RawValue;

use crate::model::json::{Object, parse_deep, raw};
use crate::rowwise::batch::Batch;
use crate::rowwise::definition::Definition;
use crate::rowwise::input::Input;
use crate::rowwise::role::is_real;

const UPSTREAM: &str = "grad_out";

pub fn write(definition: &dyn Definition, input @ Input { batch, .. }: Input) -> Box<RawValue> {
    let (whole, mut fields) = (definition.signature(), Vec::new());
    let mut add = |name: &str, json| fields.push((name.to_owned(), json));
    whole.arguments.iter().for_each(|(name, _)| add(name, raw(batch.tensor(name))));
    definition.offsets().iter().for_each(|(name, axis)| add(name, raw(&input.offsets(axis))));
    add("index_dtype", raw(&batch.index_dtype));
    for name in whole.unseen_sizes() {
        add(name, raw(&whole.measure(batch.clone()).sizes[name]));
    }
    definition.resolve_options(input).iter().for_each(|(name, value)| add(name, raw(value)));
    if let Some(upstream) = batch.tensors.get(UPSTREAM) {
        add(UPSTREAM, raw(upstream));
    }
    if !batch.layouts.is_empty() {
        add("layouts", raw(&batch.layouts));
    }
    if batch.spare_rows > 0 {
        add("spare_rows", raw(&batch.spare_rows));
    }
    if !batch.pools.is_empty() {
        add("pools", raw(&batch.pools));
    }
    if !batch.padding_rows.is_empty() {
        add("padding_rows", raw(&batch.padding_rows));
    }
    if let Some(repeat) = batch.repeat {
        add("repeat", raw(&repeat));
    }
    if !batch.schedule.is_plain() {
        add("schedule", raw(&batch.schedule));
    }
    if let Some(hollow) = batch.hollow {
        add("hollow", raw(&hollow));
    }
    if batch.is_random {
        add("random", raw(&true));
    }
    raw(&Object(fields))
}

/// A batch under the op's whole signature, with every option. It need not be valid.
///
/// At version 1, `check()` saved these cases as those of any other row-wise op, which is read too.
pub fn read(definition: &dyn Definition, args: &str) -> Result<Batch> {
    let (signature, mut fields) = (&definition.signature(), Fields(parse_deep(args)?));
    let batch =
        if fields.has("tensors") { parse_deep(args)? } else { by_name(definition, &mut fields)? };
    if let Some((name, _)) =
        signature.arguments.iter().find(|(name, _)| !batch.tensors.contains_key(name))
    {
        return Err(missing(name));
    }
    let total = |lengths: &Vec<usize>| lengths.iter().map(|&length| length as u128).sum::<u128>();
    if batch.lengths.values().any(|lengths| total(lengths) > i64::MAX as u128) {
        return Err(Error::custom("the lengths add up to more than an offset can be"));
    }
    for (name, value) in &batch.options {
        let option = signature.options.iter().find(|option| option.name() == name);
        option.ok_or_else(|| unknown(name))?.is_valid(value)?;
    }
    let batch = signature.measure(batch);
    Ok(Batch { options: definition.resolve_options(Input { signature, batch: &batch }), ..batch })
}

/// The batch for a target that gets only its arguments, and what that leaves out.
pub fn read_plain(definition: &dyn Definition, args: &str) -> Result<(Batch, Vec<&'static str>)> {
    let mut batch = read(definition, args)?;
    let conditions = [
        (!std::mem::take(&mut batch.layouts).is_empty(), "strides"),
        (std::mem::take(&mut batch.spare_rows) > 0, "spare rows"),
        (!std::mem::take(&mut batch.pools).is_empty(), "pools"),
        (!std::mem::take(&mut batch.padding_rows).is_empty(), "padding"),
        (batch.repeat.take().is_some(), "a second call"),
        (!std::mem::take(&mut batch.schedule).is_plain(), "a schedule"),
        (batch.hollow.take().is_some(), "hollow rows"),
        (batch.tensors.remove(UPSTREAM).is_some(), "gradients"),
    ];
    Ok((batch, conditions.into_iter().filter_map(|(had, what)| had.then_some(what)).collect()))
}

/// The same, for an op that `check()` alone has, and which so has no answer for invalid input.
pub fn read_valid(definition: &dyn Definition, args: &str) -> Result<(Batch, Vec<&'static str>)> {
    let (batch, left_out) = read_plain(definition, args)?;
    if !is_real(batch.dtype)
        || !(Input { signature: &definition.signature(), batch: &batch }).has_shapes()
    {
        let name = definition.name();
        return Err(Error::custom(format!(
            "{name} takes only real numbers, with offsets that fit them"
        )));
    }
    Ok((batch, left_out))
}

fn by_name(definition: &dyn Definition, fields: &mut Fields) -> Result<Batch> {
    let (signature, mut batch) = (definition.signature(), Batch::blank());
    for (name, _) in &signature.arguments {
        batch.tensors.insert(name.clone(), fields.required(name)?);
    }
    for (name, axis) in definition.offsets() {
        batch.set_offsets(axis, fields.required(name)?);
    }
    batch.index_dtype = fields.required("index_dtype")?;
    for name in signature.unseen_sizes() {
        batch.sizes.insert(name.into(), fields.required(name)?);
    }
    for option in &signature.options {
        let value =
            fields.optional(option.name())?.or(Some(option.usual()).filter(|it| it.is_null()));
        batch.options.insert(option.name().into(), value.ok_or_else(|| missing(option.name()))?);
    }
    batch.tensors.extend(fields.optional(UPSTREAM)?.map(|tensor| (UPSTREAM.into(), tensor)));
    batch.layouts = fields.optional("layouts")?.unwrap_or_default();
    batch.spare_rows = fields.optional("spare_rows")?.unwrap_or_default();
    batch.pools = fields.optional("pools")?.unwrap_or_default();
    batch.padding_rows = fields.optional("padding_rows")?.unwrap_or_default();
    batch.repeat = fields.optional("repeat")?;
    batch.schedule = fields.optional("schedule")?.unwrap_or_default();
    batch.hollow = fields.optional("hollow")?;
    batch.is_random = fields.optional("random")?.unwrap_or_default();
    fields.0.0.first().map_or(Ok(batch), |(name, _)| Err(unknown(name)))
}

/// Those that have not been read yet.
struct Fields(Object);

impl Fields {
    fn has(&self, name: &str) -> bool {
        self.0.0.iter().any(|(own, _)| own == name)
    }

    fn optional<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let Self(Object(fields)) = self;
        let Some(at) = fields.iter().position(|(own, _)| own == name) else { return Ok(None) };
        let (_, json) = fields.remove(at);
        if self.has(name) {
            return Err(Error::custom(format!("duplicate field `{name}`")));
        }
        parse_deep(json.get()).map(Some)
    }

    fn required<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| missing(name))
    }
}

fn missing(name: &str) -> serde_json::Error {
    Error::custom(format!("missing field `{name}`"))
}

fn unknown(name: &str) -> serde_json::Error {
    Error::custom(format!("unknown field `{name}`"))
}
