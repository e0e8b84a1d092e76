//! Tensors whose numbers are written as the hexadecimal of their little-endian bytes.

use jagcheck_types::AnyTensor;
use serde::{Deserialize, Serialize};

use crate::jsonl::replace_flat_objects;
use crate::tensors;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RawTensor {
    dtype: String,
    shape: Vec<usize>,
    hex: String,
}

/// `json` with `hex` in place of `data` in each tensor of numbers.
pub fn from_lists(json: &str) -> String {
    replace_flat_objects(json, |object| {
        let tensor: AnyTensor = serde_json::from_str(object).ok()?;
        let (dtype, shape) = (tensor.dtype().to_string(), tensor.shape().into());
        let hex = hex::encode(tensor.as_bytes()?);
        serde_json::to_string(&RawTensor { dtype, shape, hex }).ok()
    })
}

/// The inverse.
pub fn to_lists(json: &str) -> Result<String, String> {
    let mut flaw = None;
    let lists = replace_flat_objects(json, |object| {
        let tensor = read(&serde_json::from_str(object).ok()?);
        serde_json::to_string(&tensor.map_err(|error| flaw = Some(error)).ok()?).ok()
    });
    flaw.map_or(Ok(lists), Err)
}

fn read(RawTensor { dtype, shape, hex }: &RawTensor) -> Result<AnyTensor, String> {
    let read = || tensors::from_bytes(dtype.parse().ok()?, shape, &hex::decode(hex).ok()?);
    read().ok_or_else(|| format!("its hex is not the bytes of {dtype} {shape:?}"))
}
