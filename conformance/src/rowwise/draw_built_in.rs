//! Drawing what is particular to a built-in op: sizes that must fit, options and values.

use jagcheck_types::{AnyTensor, DType, Reduction};
use serde_json::{Value, json};

use crate::ops::arithmetic::values::{Use, in_rows};
use crate::ops::attention::draw as attention;
use crate::ops::row_products::{contract_tensors, matmul_tensors};
use crate::rowwise::batch::Batch;
use crate::rowwise::built_in::Kind;
use crate::rowwise::goal::Goal;
use crate::rowwise::options::{attention_options, reduction};
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;
use crate::spec::bits::{highest_integer, is_signed};
use crate::spec::generate::source::Source;

impl Kind {
    /// Makes sizes that were drawn apart fit each other, and keeps those of the goal.
    pub fn fit_sizes(
        self,
        source: &mut Source,
        (scope, goal): (&Scope, Option<&Goal>),
        batch: &mut Batch,
    ) {
        let is_fixed = |name| goal.is_some_and(|goal| goal.fixes_size(name));
        let get = |name: &str| batch.sizes.get(name).copied();
        let wide_enough = |source: &mut Source| batch.longest() + source.pick(&[0, 0, 1, 3]);
        let (name, size) = match (self, get("width"), get("h").zip(get("g"))) {
            (_, Some(width), _) if is_fixed("width") => ("width", width),
            // The end of a row that is cut is not judged.
            (Self::Pad, Some(_), _)
                if goal.is_some_and(Goal::is_about_sizes) || source.one_in(2) =>
            {
                ("width", wide_enough(source))
            }
            (Self::Unpad, Some(width), _) => ("width", width.max(wide_enough(source))),
            (Self::Attention, _, Some((heads, key_heads))) if heads % key_heads.max(1) != 0 => {
                let domain = scope.size_domain("g");
                match (1..key_heads).rfind(|&it| heads % it == 0 && domain.contains(it)) {
                    Some(fewer) if !is_fixed("g") => ("g", fewer),
                    _ => ("h", key_heads * source.pick(&[1, 2])),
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
}

fn attention_sizes(signature: &Signature, batch: &Batch) -> attention::Sizes {
    let role = |at: usize| &signature.arguments[at].1;
    let [queries, keys] =
        [0, 1].map(|at| batch.lengths[role(at).ragged_axis().unwrap_or_default()].clone());
    let [heads, key_heads, d, e] =
        [(0, 1), (1, 1), (0, 2), (2, 2)].map(|(at, axis)| role(at).axes[axis].size_in(batch));
    attention::Sizes { queries, keys, heads, key_heads, d, e }
}
