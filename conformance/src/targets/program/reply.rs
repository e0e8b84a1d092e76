//! Reading a program's answer.

use jagcheck_types::{AnyTensor, Limits};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::model::answer::{Answer, ErrorForm};
use crate::model::call::Call;
use crate::model::error::HarnessError;
use crate::model::finding::{Finding, Symptom};
use crate::model::json::{check_depth, parse_line, raw, rewrite};
use crate::op::tensors;
use crate::targets::program::hello::Hello;
use crate::targets::program::launch::excerpt;

#[derive(Deserialize)]
#[serde(expecting = "an object with id, and ok or error")]
struct ReplyForm<'a> {
    id: serde_json::Value,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    ok: Option<&'a RawValue>,
    error: Option<ErrorForm>,
    unsupported: Option<String>,
    failed: Option<Finding>,
}

/// The answer in `line` to the request `id`, or why there is none.
pub fn read(line: &[u8], id: &str, call: &Call, hello: &Hello) -> Result<Answer, HarnessError> {
    let malformed = HarnessError::Malformed;
    let line = str::from_utf8(line).map_err(|_| malformed("the line is not UTF-8".into()))?;
    check_depth(line, &Limits::DEFAULT)?;
    let reply: ReplyForm = parse_line(line)?;
    if reply.id != id {
        return Err(malformed(format!("the answer's id is not {id:?}")));
    }
    match (reply.ok, reply.error, reply.unsupported, reply.failed) {
        (None, None, None, Some(finding)) => Ok(Answer::Failed(finding)),
        (Some(value), None, None, None) => Ok(result(value, call, hello)),
        (None, Some(refusal), None, None) if hello.error_kinds => Ok(refusal.into()),
        (None, Some(refusal), None, None) => Ok(ErrorForm { kind: ().into(), ..refusal }.into()),
        (None, None, Some(reason), None) => Ok(Answer::Unsupported(reason)),
        _ => Err(malformed("an answer has exactly one of ok, error and unsupported".into())),
    }
}

/// A line with the right id shows that the program is in step, so a bad value costs no restart.
fn result(json: &RawValue, call: &Call, hello: &Hello) -> Answer {
    let lists = if hello.raw_bytes { to_lists(json) } else { Ok(json.to_owned()) };
    let value = lists.and_then(|it| {
        call.0.read_answer(it.get()).map_err(|it| HarnessError::from(it).to_string())
    });
    let wrong = |why| Symptom::WrongForm.with(format!("{why}: {}", excerpt(json.get().as_bytes())));
    value.map_or_else(|why| Answer::Failed(wrong(why)), Answer::Ok)
}

/// `null` is a value: the shape of unknown rank.
fn even_if_null<'de, D: Deserializer<'de>>(input: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(input).map(Some)
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RawTensor {
    dtype: String,
    shape: Vec<usize>,
    hex: String,
}

/// `json` with `hex` in place of `data` in each tensor of numbers.
pub fn from_lists(json: &RawValue) -> Box<RawValue> {
    rewrite(json, &mut |_, value| {
        let tensor = tensors::from_json(value)?;
        let (dtype, shape) = (tensor.dtype().to_string(), tensor.shape().into());
        Some(raw(&RawTensor { dtype, shape, hex: hex::encode(tensor.as_bytes()?) }))
    })
}

/// The inverse.
pub fn to_lists(json: &RawValue) -> Result<Box<RawValue>, String> {
    let mut flaw = None;
    let lists = rewrite(json, &mut |_, value| {
        let object = Some(value.get()).filter(|text| text.starts_with('{'))?;
        let tensor = decode(&serde_json::from_str(object).ok()?);
        Some(raw(&tensor.map_err(|error| flaw = Some(error)).ok()?))
    });
    flaw.map_or(Ok(lists), Err)
}

fn decode(RawTensor { dtype, shape, hex }: &RawTensor) -> Result<AnyTensor, String> {
    let read = || tensors::from_bytes(dtype.parse().ok()?, shape, &hex::decode(hex).ok()?);
    read().ok_or_else(|| format!("its hex is not the bytes of {dtype} {shape:?}"))
}
