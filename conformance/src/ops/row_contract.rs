//! The product of two tensors over the items of each row.

use jagcheck_reference::arithmetic::{self as reference, Bounded};
use jagcheck_types::{AnyTensor, Grade, IndexType, Limits, Result, Rules};

use crate::model::classes::Classes;
use crate::op::generate::source::Source;
use crate::op::laws::{Law, require};
use crate::rowwise::batch::Batch;
use crate::rowwise::definition::{Definition, RealRows, TypedInput, at_width, overlap};
use crate::rowwise::describe::classify_numbers;
use crate::rowwise::input::Input;
use crate::rowwise::role::Role;
use crate::rowwise::signature::Signature;

/// The most that `m` is, where real rows are the first side of a product.
const MOST_REAL_COLUMNS: usize = 3;

/// `row_contract`: `aᵀb` for each row, which is the gradient of the weights of a
/// [`RowMatmul`](crate::ops::RowMatmul).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowContract {
    /// `[n, k]`.
    pub a: AnyTensor,
    /// `[n, m]`.
    pub b: AnyTensor,
    /// Where each row of both starts, and the last ends.
    pub offsets: Vec<i64>,
    /// The width at which a kernel is to get the offsets.
    pub index_dtype: IndexType,
}

impl RowContract {
    /// `None` if the shapes disagree. The values of the offsets may still be wrong.
    pub(crate) fn answer_shape(&self) -> Option<Vec<usize>> {
        let (&[n, k], &[items, m]) = (self.a.shape(), self.b.shape()) else { return None };
        (n == items).then_some(vec![self.offsets.len().checked_sub(1)?, k, m])
    }
}

pub struct ContractOp;

impl Definition for ContractOp {
    fn name(&self) -> &'static str {
        "row_contract"
    }

    fn signature(&self) -> Signature {
        let arguments = [("a", Role::packed(&["n", "k"])), ("b", Role::packed(&["n", "m"]))];
        Signature::of(arguments, Role::per_row(&["k", "m"]), &[])
    }

    fn typed(&self, input: Input) -> Box<dyn TypedInput> {
        let (a, b, offsets) = (input.tensor("a"), input.tensor("b"), input.offsets("n"));
        Box::new(RowContract { a, b, offsets, index_dtype: input.batch.index_dtype })
    }

    fn draw_tensors(
        &self,
        source: &mut Source,
        input @ Input { batch, .. }: Input,
    ) -> Vec<AnyTensor> {
        let (n, k, m) = (input.size_at(0, 0), input.size_at(0, 1), input.size_at(1, 1));
        let lengths = input.lengths("n");
        let [a, b] = source.factors(batch.dtype, [(lengths, k), (lengths, m)], batch.longest());
        source.float_tensors(batch.dtype, [(a, vec![n, k]), (b, vec![n, m])]).into()
    }

    fn real_argument(&self) -> (&'static str, usize) {
        ("a", 2 * MOST_REAL_COLUMNS)
    }

    fn fit_real_rows(&self, source: &mut Source, rows: &RealRows, batch: &mut Batch) {
        let sizes = [("k", rows.width()), ("m", source.within(1..=MOST_REAL_COLUMNS))];
        batch.sizes = sizes.map(|(name, size)| (name.into(), size)).into();
    }
}

impl TypedInput for RowContract {
    fn ranges(&self, rules: Rules, limits: &Limits) -> Result<Bounded> {
        at_width(self.index_dtype, [&self.offsets], |[offsets]| {
            reference::row_contract(&self.a, &self.b, offsets, rules, limits)
        })
    }

    fn gradients(&self, upstream: &AnyTensor, _: &AnyTensor, rules: Rules) -> Result<Vec<Bounded>> {
        let (tensors, offsets) = ([&self.a, &self.b, upstream], self.offsets[..].into());
        reference::row_contract_gradients(tensors, offsets, rules, &Limits::DEFAULT)
    }

    fn classify(&self, classes: &mut Classes) {
        classify_numbers([&self.a, &self.b], classes);
    }

    fn laws(&self, ranges: &Bounded) -> Law {
        let (k, m) = (self.a.shape()[1], self.b.shape()[1]);
        let swapped = Self { a: self.b.clone(), b: self.a.clone(), ..self.clone() };
        let swapped = swapped.under(Grade::Strict)?;
        let mirror = |at: usize| &swapped.cells()[at - at % (k * m) + at % m * k + at / m % k];
        let holds = overlap(ranges.cells(), (0..ranges.cells().len()).map(mirror));
        require(holds, "swapping the two sides transposes each answer")
    }
}
