//! Each row times a matrix of its own.

use jagcheck_reference::arithmetic::{self as reference, Bounded};
use jagcheck_types::{AnyTensor, Grade, IndexType, Limits, Result, Rules};

use crate::model::classes::Classes;
use crate::op::generate::source::Source;
use crate::op::laws::{Law, require};
use crate::op::tensors::{gather, only, reshaped};
use crate::ops::row_contract::{self, RowContract};
use crate::rowwise::batch::Batch;
use crate::rowwise::definition::{Definition, RealRows, TypedInput, at_width, overlap};
use crate::rowwise::describe::classify_numbers;
use crate::rowwise::input::Input;
use crate::rowwise::role::Role;
use crate::rowwise::signature::Signature;

/// `row_matmul`: each row times a matrix of its own, as in a mixture of experts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowMatmul {
    /// The rows, end to end: `[n, k]`.
    pub values: AnyTensor,
    /// Where each row starts, and the last ends.
    pub offsets: Vec<i64>,
    /// The width at which a kernel is to get the offsets.
    pub index_dtype: IndexType,
    /// `[rows, k, m]`.
    pub weights: AnyTensor,
}

impl RowMatmul {
    /// `None` if the shapes disagree. The values of the offsets may still be wrong.
    pub(crate) fn answer_shape(&self) -> Option<Vec<usize>> {
        let (&[n, k], &[rows, depth, m]) = (self.values.shape(), self.weights.shape()) else {
            return None;
        };
        (k == depth && self.offsets.len().checked_sub(1) == Some(rows)).then(|| vec![n, m])
    }
}

pub struct MatmulOp;

impl Definition for MatmulOp {
    fn name(&self) -> &'static str {
        "row_matmul"
    }

    fn signature(&self) -> Signature {
        let arguments =
            [("values", Role::packed(&["n", "k"])), ("weights", Role::per_row(&["k", "m"]))];
        Signature::of(arguments, Role::packed(&["n", "m"]), &[])
    }

    fn typed(&self, input: Input) -> Box<dyn TypedInput> {
        let (values, weights) = (input.tensor("values"), input.tensor("weights"));
        let (offsets, index_dtype) = (input.offsets("n"), input.batch.index_dtype);
        Box::new(RowMatmul { values, offsets, index_dtype, weights })
    }

    fn draw_tensors(
        &self,
        source: &mut Source,
        input @ Input { batch, .. }: Input,
    ) -> Vec<AnyTensor> {
        let (n, k, m) = (input.size_at(0, 0), input.size_at(0, 1), input.size_at(1, 2));
        let sides = [(input.lengths("n"), k), (&vec![k; batch.rows()], m)];
        let [values, weights] = source.factors(batch.dtype, sides, k);
        let shaped = [(values, vec![n, k]), (weights, vec![batch.rows(), k, m])];
        source.float_tensors(batch.dtype, shaped).into()
    }

    fn real_argument(&self) -> (&'static str, usize) {
        ("values", row_contract::ContractOp.real_argument().1)
    }

    fn fit_real_rows(&self, source: &mut Source, rows: &RealRows, batch: &mut Batch) {
        row_contract::ContractOp.fit_real_rows(source, rows, batch);
    }
}

impl TypedInput for RowMatmul {
    fn ranges(&self, rules: Rules, limits: &Limits) -> Result<Bounded> {
        at_width(self.index_dtype, [&self.offsets], |[offsets]| {
            reference::row_matmul(&self.values, offsets, &self.weights, rules, limits)
        })
    }

    fn gradients(&self, upstream: &AnyTensor, _: &AnyTensor, rules: Rules) -> Result<Vec<Bounded>> {
        let (tensors, offsets) = ([&self.values, &self.weights, upstream], self.offsets[..].into());
        reference::row_matmul_gradients(tensors, offsets, rules, &Limits::DEFAULT)
    }

    fn classify(&self, classes: &mut Classes) {
        classify_numbers([&self.values, &self.weights], classes);
    }

    fn laws(&self, ranges: &Bounded) -> Law {
        let (&[_, end, ..], &[_, k, m]) = (&self.offsets[..], self.weights.shape()) else {
            return Ok(());
        };
        let n = end as usize;
        let contraction = RowContract {
            a: gather(&self.values, &[k, n], &mut (0..k * n).map(|at| at % n * k + at / n)),
            b: reshaped(&only(&self.weights, 0, 0..1), &[k, m]),
            offsets: vec![0, k as i64],
            index_dtype: self.index_dtype,
        };
        let holds = overlap(contraction.under(Grade::Strict)?.cells(), ranges.cells());
        require(holds, "a row's product is the contraction of its transpose with its matrix")
    }
}
