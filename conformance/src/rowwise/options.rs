//! The options of the built-in ops, which a batch holds as JSON.

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{AnyTensor, AttentionOptions, Reduction};
use serde_json::{Value, json};

use crate::rowwise::batch::Batch;
use crate::rowwise::edit::tensor_of;
use crate::spec::bits::{highest_integer, is_signed};
use crate::spec::tensors::{from_lanes, zeros};

/// Whether an option can have this value in some dtype.
pub fn is_option_value(name: &str, value: &Value) -> bool {
    match name {
        "reduction" => value.as_str().is_some_and(|it| it.parse::<Reduction>().is_ok()),
        "scale" => value.is_null() || value.is_number(),
        "causal" => value.is_boolean(),
        "window" => value.is_null() || value.is_u64(),
        _ => float_of(value).is_some(),
    }
}

/// Options that are one step simpler.
pub fn simpler_options(batch: &Batch) -> Vec<Batch> {
    let mut steps = Vec::new();
    for (name, value) in &batch.options {
        let plainer = match &**name {
            "reduction" => vec![json!("sum")],
            "scale" => vec![json!(1.0), json!(0.5)],
            "causal" => vec![json!(false)],
            "window" => {
                [Value::Null].into_iter().chain([0, 1, 2, 4, 8, 16, 32].map(Value::from)).collect()
            }
            _ => vec![json!(0), json!(7)],
        };
        let is_plainer = |it: &Value| {
            it != value
                && float_of(it)
                    .zip(float_of(value))
                    .is_none_or(|(a, b)| a != b && (name != "window" || a < b))
        };
        for plainer in plainer.into_iter().take_while(is_plainer) {
            let mut step = batch.clone();
            step.options.insert(name.clone(), plainer);
            steps.push(step);
        }
    }
    steps
}

pub fn reduction(batch: &Batch) -> Reduction {
    batch
        .options
        .get("reduction")
        .and_then(|it| it.as_str()?.parse().ok())
        .unwrap_or(Reduction::Sum)
}

pub fn attention_options(batch: &Batch, d: usize) -> AttentionOptions {
    let option = |name| batch.options.get(name).unwrap_or(&Value::Null);
    AttentionOptions::new(option("scale").as_f64().unwrap_or(1.0 / (d.max(1) as f64).sqrt()))
        .with_causal(option("causal") == true)
        .with_window(option("window").as_u64().map(|it| it as usize))
}

/// `None` if the dtype does not hold it.
pub fn padding(batch: &Batch) -> Option<AnyTensor> {
    let (dtype, Some(value)) = (batch.dtype, batch.options.get("padding")) else {
        return Some(zeros(batch.dtype, &[]));
    };
    if let Some(format) = Format::of(dtype) {
        let number = float_of(value).filter(|it| !it.is_finite() || it.abs() <= format.largest)?;
        return Some(tensor_of(dtype, &[], [number]));
    }
    let whole = value.as_number().and_then(|it| it.as_i128());
    let whole = whole.or(float_of(value).filter(|it| it.fract() == 0.0).map(|it| it as i128))?;
    let highest = highest_integer(dtype).unwrap_or(1);
    let lowest = if is_signed(dtype) { -highest - 1 } else { 0 };
    (lowest..=highest).contains(&whole).then(|| from_lanes(dtype, &[], &mut || whole as u64))
}

/// JSON has no number that is not finite, so those are strings.
fn float_of(value: &Value) -> Option<f64> {
    let named = || value.as_str()?.parse().ok().filter(|it: &f64| !it.is_finite());
    value.as_f64().or(value.as_bool().map(f64::from)).or_else(named)
}
