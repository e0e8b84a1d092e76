//! Plain padding, as `check()` in Python has it: one ragged axis, and one number to fill the gaps.

use jagcheck_reference::arithmetic::{Bounded, Format};
use jagcheck_types::PartitionType::RowSplits;
use jagcheck_types::{AnyTensor, DType, Limits, Result, Rules};
use serde::de::Error;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::call::Call;
use crate::model::case::{Case, Setup};
use crate::model::classes::Classes;
use crate::op::generate::source::Source;
use crate::op::ragged::{Ragged, RowLayout};
use crate::op::tensors::{from_lanes, highest_integer, is_signed, tensor_of};
use crate::ops::built_in::{AskReference, built_in};
use crate::ops::dense_to_ragged::DenseToRagged;
use crate::ops::ragged_to_dense::arguments::RaggedToDense;
use crate::rowwise::batch::Batch;
use crate::rowwise::definition::{Definition, TypedInput};
use crate::rowwise::draft::Workload;
use crate::rowwise::form;
use crate::rowwise::goal::Goal;
use crate::rowwise::input::Input;
use crate::rowwise::options::{AnyOption, OpOption, Options};
use crate::rowwise::role::Role;
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;

/// A number or a bool. One that is not finite is a string, since JSON has none.
#[derive(Serialize, Deserialize)]
struct Padding(Value);

impl Padding {
    fn as_float(&self) -> Option<f64> {
        let named = || self.0.as_str()?.parse().ok().filter(|it: &f64| !it.is_finite());
        self.0.as_f64().or(self.0.as_bool().map(f64::from)).or_else(named)
    }

    /// `None` if the dtype does not hold it.
    fn as_scalar(&self, dtype: DType) -> Option<AnyTensor> {
        let number = self.as_float()?;
        if let Some(format) = Format::of(dtype) {
            let fits = !number.is_finite() || number.abs() <= format.largest;
            return fits.then(|| tensor_of(dtype, &[], [number]));
        }
        let whole = self.0.as_number().and_then(|it| it.as_i128());
        let whole = whole.or((number.fract() == 0.0).then_some(number as i128))?;
        let highest = highest_integer(dtype).unwrap_or(1);
        let lowest = if is_signed(dtype) { -highest - 1 } else { 0 };
        (lowest..=highest).contains(&whole).then(|| from_lanes(dtype, &[], &mut || whole as u64))
    }
}

impl OpOption for Padding {
    const NAME: &str = "padding";

    fn usual() -> Self {
        Self(0.into())
    }

    fn simpler(&self) -> Vec<Self> {
        let plain = [0, 7].map(|number| Self(number.into()));
        plain.into_iter().take_while(|other| other.as_float() != self.as_float()).collect()
    }

    fn is_valid(&self) -> bool {
        self.as_float().is_some()
    }
}

pub struct PadOp;

impl Definition for PadOp {
    fn name(&self) -> &'static str {
        "pad"
    }

    fn signature(&self) -> Signature {
        const OPTIONS: &[AnyOption] = &[AnyOption::of::<Padding>()];
        let values = Role::packed(&["n"]).with_inner();
        Signature::of([("values", values)], Role::per_row(&["width"]).with_inner(), OPTIONS)
    }

    fn typed(&self, input: Input) -> Box<dyn TypedInput> {
        Box::new(Pad::of(input))
    }

    fn takes_dtype(&self, _: DType) -> bool {
        true
    }

    fn workload(&self, signature: &Signature) -> Workload {
        Workload { terms: Some(|_| 0.0), heads: Vec::new(), ..Workload::guessed(signature) }
    }

    fn fit_sizes(
        &self,
        source: &mut Source,
        scope: &Scope,
        goal: Option<&Goal>,
        batch: &mut Batch,
    ) {
        let is_free =
            batch.sizes.contains_key("width") && !goal.is_some_and(|it| it.fixes_size("width"));
        // The end of a row that is cut is not judged.
        if is_free && (goal.is_some_and(Goal::is_about_sizes) || source.one_in(2)) {
            let width = batch.longest() + source.pick(&[0, 0, 1, 3]);
            batch.sizes.insert("width".into(), scope.size_domain("width").nearest(width));
        }
    }

    fn draw_options(
        &self,
        source: &mut Source,
        Input { batch, .. }: Input,
        _: Option<&Goal>,
    ) -> Options {
        let choices = match highest_integer(batch.dtype) {
            None if batch.dtype == DType::Bool => vec![json!(true), json!(false)],
            None => vec![json!(-1.5), json!(0.0), json!(7.0), json!("-inf")],
            Some(highest) => {
                let ignored_label = if is_signed(batch.dtype) { -100 } else { 100 };
                let held_by_no_float = highest.min((1 << 53) + 1) as i64;
                [ignored_label, 0, 7, held_by_no_float].map(Value::from).into()
            }
        };
        [Padding(source.pick(&choices)).entry()].into()
    }

    fn draw_tensors(
        &self,
        source: &mut Source,
        Input { signature, batch }: Input,
    ) -> Vec<AnyTensor> {
        vec![source.tensor(batch.dtype, &signature.arguments[0].1.shape_in(batch))]
    }
}

struct Pad {
    lengths: Vec<usize>,
    width: usize,
    /// `None` if the dtype does not hold the padding.
    args: Option<RaggedToDense>,
}

impl Pad {
    fn of(input @ Input { signature, batch }: Input) -> Self {
        let (lengths, shape) = (input.lengths("n").to_vec(), signature.returns[0].shape_in(batch));
        let args = batch.option::<Padding>().as_scalar(batch.dtype).map(|default| {
            let ragged =
                Ragged { layout: RowLayout(vec![lengths.clone()]), values: input.tensor("values") };
            let plain = RaggedToDense::plain(ragged, &[RowSplits], shape[..].into());
            RaggedToDense { default, index_dtype: batch.index_dtype, ..plain }
        });
        Self { lengths, width: shape[1], args }
    }

    fn args(&self) -> Result<&RaggedToDense> {
        let reason = || "the dtype does not hold the padding".into();
        self.args.as_ref().ok_or_else(|| jagcheck_types::Error::NoAnswer { reason: reason() })
    }
}

impl TypedInput for Pad {
    fn ranges(&self, _: Rules, limits: &Limits) -> Result<Bounded> {
        self.args()?.reference(limits).map(Bounded::exact)
    }

    fn gradients(&self, upstream: &AnyTensor, _: &AnyTensor, _: Rules) -> Result<Vec<Bounded>> {
        let RaggedToDense { partitions, index_dtype, .. } = self.args()?;
        let inverse =
            DenseToRagged::plain(upstream.clone(), vec![partitions[0].data.clone()], *index_dtype);
        Ok(vec![Bounded::exact(inverse.reference(&Limits::DEFAULT)?)])
    }

    fn is_valid(&self) -> bool {
        self.args.is_some()
    }

    fn classify(&self, classes: &mut Classes) {
        classes.add_if(self.lengths.iter().any(|&length| length > self.width), "cut");
    }
}

/// A case that `check()` saved, as one of `ragged_to_dense`.
pub fn as_ragged_to_dense(args: &str) -> serde_json::Result<Case> {
    let (batch, left_out) = form::read_valid(&PadOp, args)?;
    let pad = Pad::of(Input { signature: &PadOp.signature(), batch: &batch });
    let args = pad.args().map_err(Error::custom)?.clone();
    Ok(Case {
        left_out,
        ..Case::new((), Call::new(built_in::<RaggedToDense>(), args), Setup::default())
    })
}
