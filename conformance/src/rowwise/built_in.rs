//! The built-in ops as row-wise ones: those of arithmetic, and plain forms of padding and its inverse.

use jagcheck_reference::arithmetic::{Bounded, Format};
use jagcheck_types::{DType, Reduction};
use serde_json::{Value, json};

use crate::model::call::Call;
use crate::ops::arithmetic::operands::Operands;
use crate::ops::attention::Attention;
use crate::ops::built_in::built_in;
use crate::ops::row_products::{RowContract, RowMatmul};
use crate::ops::row_reduce::RowReduce;
use crate::ops::row_scans::{RowCumsum, RowSoftmax};
use crate::rowwise::batch::Batch;
use crate::rowwise::draft::Workload;
use crate::rowwise::options::{attention_options, is_option_value, padding, reduction};
use crate::rowwise::padding::{exactly, padded, unpadded};
use crate::rowwise::role::{Axis, Role};
use crate::rowwise::signature::Signature;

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
        Signature { arguments, returns: vec![result], differentiated: Vec::new(), has_out: false }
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

    pub fn takes_dtype(self, dtype: DType) -> bool {
        match self {
            Self::Pad | Self::Unpad => true,
            Self::Reduce | Self::Cumsum => dtype != DType::Bool,
            _ => Format::of(dtype).is_some(),
        }
    }

    pub fn workload(self, signature: &Signature) -> Workload {
        let heads = self.heads().iter().map(|&it| it.into()).collect();
        let usual = Workload { heads, most_heads: 0, ..Workload::guessed(signature) };
        match self {
            // An exponential costs about as much as 12 terms.
            Self::Attention => Workload {
                terms: Some(|size| size([0, 1]) * (size([0, 2]) + size([2, 2]) + 12.0)),
                length_power: if signature.ragged_axes().len() == 1 { 2 } else { 1 },
                gradient_factor: 6.0,
                ..usual
            },
            Self::Pad | Self::Unpad => Workload { terms: Some(|_| 0.0), ..usual },
            _ => usual,
        }
    }

    /// The sizes that count heads.
    pub fn heads(self) -> &'static [&'static str] {
        if self == Self::Attention { &["h", "g"] } else { &[] }
    }

    /// For a batch whose tensors have their shapes.
    pub fn is_valid(self, (signature, batch): (&Signature, &Batch)) -> bool {
        let size = |at: usize| signature.arguments[at].1.axes[1].size_in(batch);
        batch.options.iter().all(|(name, value)| is_option_value(name, value))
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
