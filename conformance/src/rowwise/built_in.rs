//! The built-in ops as row-wise ones: those of arithmetic, and plain forms of padding and its inverse.

use jagcheck_reference::arithmetic::{Bounded, Format, read_floats};
use jagcheck_types::{AnyTensor, AttentionOptions, DType, Reduction};
use serde_json::{Value, json};

use crate::model::call::Call;
use crate::ops::arithmetic::operands::Operands;
use crate::ops::arithmetic::values::{Use, in_rows};
use crate::ops::attention::{Attention, draw as attention};
use crate::ops::built_in::built_in;
use crate::ops::row_products::{RowContract, RowMatmul, contract_tensors, matmul_tensors};
use crate::ops::row_reduce::RowReduce;
use crate::ops::row_scans::{RowCumsum, RowSoftmax};
use crate::rowwise::batch::Batch;
use crate::rowwise::edit::tensor_of;
use crate::rowwise::role::{Axis, Role};
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;
use crate::rowwise::sizes::Terms;
use crate::spec::bits::{highest_integer, is_signed};
use crate::spec::generate::source::Source;
use crate::spec::tensors::{count, from_lanes, gather_or, reshaped, take, zeros};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Reduce,
    Softmax,
    Cumsum,
    Matmul,
    Contract,
    Attention,
    Pad,
    Unpad,
}

impl Kind {
    pub const NAMED: [(&str, Self); 8] = [
        ("row_reduce", Self::Reduce),
        ("row_softmax", Self::Softmax),
        ("row_cumsum", Self::Cumsum),
        ("row_matmul", Self::Matmul),
        ("row_contract", Self::Contract),
        ("attention", Self::Attention),
        ("pad", Self::Pad),
        ("unpad", Self::Unpad),
    ];

    pub fn signature(self) -> Signature {
        let (packed, per_row) = (Role::packed, Role::per_row);
        let [values, dense] = [packed(&["n"]), per_row(&["width"])].map(|it| it.then(Axis::Inner));
        let (arguments, result) = match self {
            Self::Reduce => (vec![("values", values)], per_row(&[]).then(Axis::Inner)),
            Self::Softmax | Self::Cumsum => (vec![("values", values.clone())], values),
            Self::Matmul => (
                vec![("values", packed(&["n", "k"])), ("weights", per_row(&["k", "m"]))],
                packed(&["n", "m"]),
            ),
            Self::Contract => {
                (vec![("a", packed(&["n", "k"])), ("b", packed(&["n", "m"]))], per_row(&["k", "m"]))
            }
            Self::Attention => {
                let [k, v] = ["d", "e"].map(|last| packed(&["nk", "g", last]));
                (
                    vec![("q", packed(&["nq", "h", "d"])), ("k", k), ("v", v)],
                    packed(&["nq", "h", "e"]),
                )
            }
            Self::Pad => (vec![("values", values)], dense),
            Self::Unpad => (vec![("dense", dense)], values),
        };
        let arguments = arguments.into_iter().map(|(name, role)| (name.into(), role)).collect();
        Signature { arguments, returns: vec![result], differentiated: Vec::new() }
    }

    /// Each option, with its default. No scale means 1 / √d.
    pub fn options(self) -> Vec<(&'static str, Value)> {
        match self {
            Self::Reduce => vec![("reduction", json!("sum"))],
            Self::Attention => {
                vec![("scale", Value::Null), ("causal", json!(false)), ("window", Value::Null)]
            }
            Self::Pad => vec![("padding", json!(0))],
            _ => Vec::new(),
        }
    }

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

    pub fn takes_dtype(self, dtype: DType) -> bool {
        match self {
            Self::Pad | Self::Unpad => true,
            Self::Reduce | Self::Cumsum => dtype != DType::Bool,
            _ => Format::of(dtype).is_some(),
        }
    }

    /// `None` if it is the product of all the sizes.
    pub fn terms(self) -> Option<Terms> {
        match self {
            // An exponential costs about as much as 12 terms. Masks hide about half the scores.
            Self::Attention => {
                Some(|size| size([0, 1]) * (size([0, 2]) + size([2, 2]) + 12.0) / 2.0)
            }
            Self::Pad | Self::Unpad => Some(|_| 0.0),
            _ => None,
        }
    }

    /// The sizes that count heads.
    pub fn counts(self) -> &'static [&'static str] {
        if self == Self::Attention { &["h", "g"] } else { &[] }
    }

    /// Makes sizes that were drawn apart fit each other.
    pub fn fit_sizes(self, source: &mut Source, scope: &Scope, batch: &mut Batch) {
        let longest = batch.longest();
        let get = |name: &str| batch.sizes.get(name).copied();
        let (name, size) = match (self, get("width"), get("h").zip(get("g"))) {
            (Self::Pad, Some(_), _) if source.one_in(2) => {
                ("width", longest + source.pick(&[0, 0, 1, 3]))
            }
            (Self::Unpad, Some(width), _) => {
                ("width", width.max(longest + source.pick(&[0, 0, 1, 3])))
            }
            (Self::Attention, _, Some((heads, key_heads))) if heads % key_heads.max(1) != 0 => {
                let domain = scope.size_domain("g");
                match (1..key_heads).rfind(|&it| heads % it == 0 && domain.contains(it)) {
                    Some(fewer) => ("g", fewer),
                    None => ("h", key_heads * source.pick(&[1, 2])),
                }
            }
            _ => return,
        };
        let size = scope.size_domain(name).nearest(size);
        batch.sizes.insert(name.into(), size);
        if self == Self::Unpad {
            batch.lengths.values_mut().flatten().for_each(|it| *it = size.min(*it));
        }
    }

    pub fn draw_option(
        self,
        source: &mut Source,
        name: &str,
        (signature, batch): (&Signature, &Batch),
    ) -> Value {
        let dtype = batch.dtype;
        if self == Self::Attention {
            let sizes = attention_sizes(signature, batch);
            let options =
                attention::options(source, sizes.d, sizes.keys.into_iter().max().unwrap_or(0));
            return json!({"scale": options.scale, "causal": options.causal, "window": options.window})[name].take();
        }
        source.pick(&match (self, highest_integer(dtype)) {
            (Self::Reduce, None) => ["sum", "mean", "max", "min"].map(Value::from).to_vec(),
            (Self::Reduce, Some(_)) => ["sum", "max", "min"].map(Value::from).to_vec(),
            (_, None) if dtype == DType::Bool => vec![json!(true), json!(false)],
            (_, None) => vec![json!(-1.5), json!(0.0), json!(7.0), json!("-inf")],
            // A float does not hold the last.
            (_, Some(highest)) => {
                let all = [
                    if is_signed(dtype) { -100 } else { 100 },
                    0,
                    7,
                    highest.min((1 << 53) + 1) as i64,
                ];
                all.map(Value::from).to_vec()
            }
        })
    }

    /// Options that are one step simpler.
    pub fn simpler_options(batch: &Batch) -> Vec<Batch> {
        let mut steps = Vec::new();
        for (name, value) in &batch.options {
            let plainer = match &**name {
                "reduction" => vec![json!("sum")],
                "scale" => vec![json!(1.0), json!(0.5)],
                "causal" => vec![json!(false)],
                "window" => [Value::Null]
                    .into_iter()
                    .chain([0, 1, 2, 4, 8, 16, 32].map(Value::from))
                    .collect(),
                _ => vec![json!(0), json!(7)],
            };
            let is_plainer = |it: &Value| {
                it != value
                    && float_of(it)
                        .zip(float_of(value))
                        .is_none_or(|(a, b)| a != b && (name != "window" || a < b))
            };
            for plainer in plainer.into_iter().take_while(is_plainer) {
                steps.push(batch.clone());
                steps
                    .last_mut()
                    .into_iter()
                    .for_each(|it| _ = it.options.insert(name.clone(), plainer.clone()));
            }
        }
        steps
    }

    /// The arguments, from the families of values that show this op's faults.
    pub fn draw_tensors(
        self,
        source: &mut Source,
        (signature, batch): (&Signature, &Batch),
    ) -> Vec<AnyTensor> {
        let (dtype, lengths) =
            (batch.dtype, batch.lengths.values().next().map_or(&[][..], |it| it));
        let size = |at: usize, axis: usize| signature.arguments[at].1.axes[axis].size_in(batch);
        let purpose = match self {
            Self::Matmul => {
                return matmul_tensors(source, dtype, lengths, [size(0, 1), size(1, 2)]).into();
            }
            Self::Contract => {
                return contract_tensors(source, dtype, lengths, [size(0, 1), size(1, 1)]).into();
            }
            Self::Attention => {
                let sizes = attention_sizes(signature, batch);
                let scale = attention_options(batch, sizes.d).scale;
                return attention::tensors(source, dtype, &sizes, scale).into();
            }
            Self::Pad | Self::Unpad => {
                return vec![source.tensor(dtype, &signature.arguments[0].1.shape_in(batch))];
            }
            Self::Softmax => Use::Softmax,
            Self::Reduce if reduction(batch) == Reduction::Max => Use::Max,
            Self::Reduce if reduction(batch) == Reduction::Min => Use::Min,
            Self::Reduce | Self::Cumsum => Use::Sum,
        };
        vec![in_rows(source, (dtype, purpose), (lengths, batch.longest().max(1)), &batch.inner)]
    }

    /// For a batch whose tensors have their shapes.
    pub fn is_valid(self, (signature, batch): (&Signature, &Batch)) -> bool {
        let size = |at: usize| signature.arguments[at].1.axes[1].size_in(batch);
        batch.options.iter().all(|(name, value)| Self::is_option_value(name, value))
            && match self {
                Self::Reduce => {
                    reduction(batch) != Reduction::Mean || Format::of(batch.dtype).is_some()
                }
                Self::Attention => size(0).checked_rem(size(1)) == Some(0),
                Self::Pad => padding(batch).is_some(),
                Self::Unpad => size(0) >= batch.longest(),
                _ => true,
            }
    }

    /// The same input as a call of the op of arithmetic, unless this op only copies.
    pub fn arithmetic(self, (signature, batch): (&Signature, &Batch)) -> Option<Call> {
        let tensor = |at: usize| batch.tensor(&signature.arguments[at].0).clone();
        let offsets_of = |at: usize| Some(batch.offsets(signature.arguments[at].1.ragged_axis()?));
        let (values, offsets, index_dtype) = (tensor(0), offsets_of(0)?, batch.index_dtype);
        Some(match self {
            Self::Reduce => Call::new(
                built_in::<RowReduce>(),
                RowReduce { values, offsets, index_dtype, reduction: reduction(batch) },
            ),
            Self::Softmax => {
                Call::new(built_in::<RowSoftmax>(), RowSoftmax { values, offsets, index_dtype })
            }
            Self::Cumsum => {
                Call::new(built_in::<RowCumsum>(), RowCumsum { values, offsets, index_dtype })
            }
            Self::Matmul => Call::new(
                built_in::<RowMatmul>(),
                RowMatmul { values, offsets, index_dtype, weights: tensor(1) },
            ),
            Self::Contract => Call::new(
                built_in::<RowContract>(),
                RowContract { a: values, b: tensor(1), offsets, index_dtype },
            ),
            Self::Attention => {
                let options = attention_options(batch, values.shape()[2]);
                let operands = Operands::new(
                    [&values, &tensor(1), &tensor(2)],
                    [&offsets, &offsets_of(1)?],
                    index_dtype,
                );
                Call::new(built_in::<Attention>(), Attention::of(operands, options))
            }
            Self::Pad | Self::Unpad => return None,
        })
    }

    /// The result of an op that only copies.
    pub fn copied(self, (signature, batch): (&Signature, &Batch)) -> Bounded {
        let (source, shape) =
            (batch.tensor(&signature.arguments[0].0), signature.returns[0].shape_in(batch));
        exactly(match padding(batch) {
            Some(padding) if self == Self::Pad => padded(source, batch, &shape, &padding),
            _ => unpadded(source, batch),
        })
    }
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

fn attention_sizes(signature: &Signature, batch: &Batch) -> attention::Sizes {
    let role = |at: usize| &signature.arguments[at].1;
    let [queries, keys] =
        [0, 1].map(|at| batch.lengths[role(at).ragged_axis().unwrap_or_default()].clone());
    let [heads, key_heads, d, e] =
        [(0, 1), (1, 1), (0, 2), (2, 2)].map(|(at, axis)| role(at).axes[axis].size_in(batch));
    attention::Sizes { queries, keys, heads, key_heads, d, e }
}

/// JSON has no number that is not finite, so those are strings.
fn float_of(value: &Value) -> Option<f64> {
    let named = || value.as_str()?.parse().ok().filter(|it: &f64| !it.is_finite());
    value.as_f64().or(value.as_bool().map(f64::from)).or_else(named)
}

/// `None` if the dtype does not hold it.
fn padding(batch: &Batch) -> Option<AnyTensor> {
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

/// Each row cut or padded to the width in `shape`.
pub fn padded(
    values: &AnyTensor,
    batch: &Batch,
    shape: &[usize],
    padding: &AnyTensor,
) -> AnyTensor {
    let (offsets, item) = (batch.offsets("n"), shape[2..].iter().product::<usize>());
    let mut positions = (0..shape[0] * shape[1] * item).map(|at| {
        let (row, column) = (at / item / shape[1], at / item % shape[1]);
        let source = offsets[row] as usize + column;
        (source < offsets[row + 1] as usize).then_some(source * item + at % item)
    });
    gather_or(values, shape, &mut positions, padding)
}

/// The first items of each row of `dense`, and zeros for any that it is too narrow to have.
pub fn unpadded(dense: &AnyTensor, batch: &Batch) -> AnyTensor {
    let (width, inner) = (dense.shape()[1], &dense.shape()[2..]);
    let items = batch.rows() * width;
    let with_zeros = reshaped(dense, &[&[items + batch.longest()], inner].concat());
    let runs = batch.lengths["n"].iter().enumerate().flat_map(|(row, &length)| {
        [row * width..row * width + length.min(width), items..items + length.saturating_sub(width)]
    });
    take(&with_zeros, 0, &runs.collect::<Vec<_>>())
}

/// Any NaN is as good as another, and the sign of zero is not judged.
pub fn exactly(tensor: AnyTensor) -> Bounded {
    match Format::of(tensor.dtype()).filter(|_| count(&tensor) > 0) {
        Some(_) => Bounded::around(
            tensor.dtype(),
            tensor.shape(),
            read_floats(&tensor).into_iter().map(|it| (it, 0.0)),
        ),
        None => Bounded::exact(tensor),
    }
}
