//! An op of arithmetic as the registry has it, for kernels that are held to the whole specification.
//!
//! Valid cases are those of its [`RowOp`]. To them it adds invalid input, corner cases, real rows and
//! the laws of the reference.

use std::iter::zip;
use std::sync::OnceLock;

use jagcheck_reference::arithmetic::{Bounded, Cell};
use jagcheck_types::{AnyTensor, DType, Error, Grade, Limits, Result, Rules};
use serde_json::value::RawValue;

use crate::model::answer::{Answer, Value};
use crate::model::caller::Stop;
use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::model::finding::{Finding, Symptom};
use crate::model::json::parse_deep;
use crate::model::shown::Shown;
use crate::op::compare::compare_exactly;
use crate::op::entry::{Form, TypedView};
use crate::op::generate::source::Source;
use crate::op::interface::{Caller, Op};
use crate::op::laws::{Law, require};
use crate::op::simplify::{simpler_numbers, thinner};
use crate::op::tensors::{counting, highest_integer, only, reshaped};
use crate::rowwise::answers::wrong_cells;
use crate::rowwise::batch::Batch;
use crate::rowwise::definition::{Definition, RealRows};
use crate::rowwise::describe;
use crate::rowwise::form;
use crate::rowwise::input::Input;
use crate::rowwise::judge::{Oracle, judge};
use crate::rowwise::op::{RowOp, profile};
use crate::rowwise::ranges::Ranges;
use crate::rowwise::scope::{MOST_LENGTH, Scope};
use crate::rowwise::signature::Signature;
use crate::rowwise::simpler::simpler;

const FLAWS: usize = 8;

/// A law runs the reference several more times, and each cell is a sum.
const MAX_LAW_ELEMENTS: usize = 96;

pub struct BuiltInRowOp {
    definition: &'static dyn Definition,
    signature: Signature,
    /// Without corner cases, and with them. Each is planned when it is first drawn from.
    row_ops: [OnceLock<RowOp>; 2],
}

impl BuiltInRowOp {
    pub fn new(definition: &'static dyn Definition) -> Self {
        Self { definition, signature: definition.signature(), row_ops: Default::default() }
    }

    fn input<'a>(&'a self, batch: &'a Batch) -> Input<'a> {
        Input { signature: &self.signature, batch }
    }

    fn ranges<'a>(&'a self, batch: &'a Batch, limits: &Limits) -> Ranges<'a> {
        Ranges::of(self.definition, self.input(batch), limits)
    }

    fn row_op(&self, has_corner_cases: bool) -> &RowOp {
        self.row_ops[usize::from(has_corner_cases)].get_or_init(|| {
            let (signature, oracle) = (self.signature.clone(), Oracle::Derived(self.definition));
            RowOp::of(self.name(), signature, oracle, self.scope(has_corner_cases))
                .expect("a built-in op has inputs")
        })
    }

    fn scope(&self, has_corner_cases: bool) -> Scope {
        use DType::{BFloat16, Float16, Float32, Float64};
        let floats = [Float32, Float16, BFloat16, Float64, Float32, Float16, BFloat16, Float32];
        let integers = DType::ALL.iter().filter(|&&dtype| highest_integer(dtype).is_some());
        // One case in six has integers, if the op takes them.
        let mut dtypes: Vec<_> = floats.repeat(5).into_iter().chain(integers.copied()).collect();
        dtypes.retain(|&dtype| self.definition.takes_dtype(dtype));
        let largest = has_corner_cases.then(|| 0..=self.definition.largest_size());
        Scope {
            dtypes,
            rows: largest.clone(),
            lengths: largest,
            sizes: has_corner_cases.then_some(0..=MOST_LENGTH),
            // The first, which plain cases have, is the one with fast paths of its own.
            inner: vec![vec![], vec![None], vec![], vec![None], vec![None, None]],
            options: self
                .signature
                .options
                .iter()
                .map(|option| (option.name().into(), None))
                .collect(),
            ..Scope::default()
        }
    }

    /// `None` in a run without data.
    fn around_real_rows(&self, source: &mut Source, op: &RowOp) -> Option<Batch> {
        source.column()?;
        let (name, terms) = self.definition.real_argument();
        let dtype = source.number_dtype(self.definition.takes_dtype(DType::Int32));
        let rows = RealRows::draw(source, dtype, terms)?;
        let lengths = self
            .signature
            .ragged_axes()
            .into_iter()
            .map(|axis| (axis.into(), rows.lengths.clone()));
        let (dtype, index_dtype) = (rows.values.dtype(), source.index_type());
        let mut batch = Batch { dtype, index_dtype, lengths: lengths.collect(), ..Batch::blank() };
        self.definition.fit_real_rows(source, &rows, &mut batch);
        let mut batch = op.fill(source, None, batch);
        batch.tensors.insert(name.into(), reshaped(&rows.values, batch.tensor(name).shape()));
        Some(batch)
    }

    /// With one thing changed, which nearly always makes it invalid.
    fn with_flaw(&self, source: &mut Source, flaw: usize, mut batch: Batch) -> Batch {
        let axis = source.pick(&self.signature.ragged_axes());
        let (name, is_alone) = (source.pick(&self.signature.arguments).0, batch.tensors.len() == 1);
        let (tensor, mut offsets) = (batch.tensor(&name).clone(), batch.offsets(axis));
        let retyped = |tensor: &AnyTensor, dtype| counting(dtype, tensor.shape(), 1);
        match flaw {
            0..3 => {
                source.corrupt(&mut offsets, batch.index_dtype);
                batch.set_offsets(axis, offsets);
            }
            3 if !is_alone => {
                batch.tensors.insert(name, retyped(&tensor, source.dtype_other_than(batch.dtype)));
            }
            3 | 4 => {
                let dtype = source.dtype();
                batch.tensors.values_mut().for_each(|tensor| *tensor = retyped(tensor, dtype));
            }
            5 if is_alone => _ = batch.tensors.insert(name, source.misshapen(&tensor)),
            5 | 6 => {
                let mut shape = tensor.shape().to_vec();
                let axis = source.below(shape.len());
                match source.below(6) {
                    0 => drop(shape.remove(axis)),
                    1 => shape.insert(axis, 1),
                    2 | 3 => shape[axis] = shape[axis].saturating_sub(1),
                    _ => shape[axis] += 1,
                }
                batch.tensors.insert(name, reshaped(&tensor, &shape));
            }
            _ => self.definition.add_own_flaw(source, &mut batch),
        }
        self.signature.measure(batch)
    }

    /// For a batch whose shapes disagree, so that each argument has to be changed alone.
    fn simpler_apart(&self, batch: &Batch) -> Vec<Batch> {
        let mut steps = Vec::new();
        let mut step = |change: &dyn Fn(&mut Batch)| {
            let mut step = batch.clone();
            change(&mut step);
            steps.extend(Some(self.signature.measure(step)).filter(|step| step != batch));
        };
        for axis in self.signature.ragged_axes() {
            for offsets in simpler_numbers(&batch.offsets(axis)) {
                step(&|batch| batch.set_offsets(axis, offsets.clone()));
            }
        }
        for (name, tensor) in &batch.tensors {
            for thinner in thinner(tensor, 0) {
                step(&|batch| _ = batch.tensors.insert(name.clone(), thinner.clone()));
            }
        }
        step(&|batch| {
            batch.tensors.values_mut().for_each(|it| *it = counting(DType::Float32, it.shape(), 1))
        });
        step(&|batch| batch.index_dtype = Batch::blank().index_dtype);
        steps
    }

    /// For a valid batch. A kernel may be written for at least one row and no empty axis, and a slow
    /// one is not kept waiting on long rows.
    fn is_corner(&self, batch: &Batch) -> bool {
        batch.rows() == 0
            || batch.sizes.values().chain(&batch.inner).any(|&size| size == 0)
            || batch.longest() > MOST_LENGTH
            || self.definition.typed(self.input(batch)).is_corner()
    }

    fn require_independent_rows(&self, batch: &Batch, ranges: &Bounded) -> Law {
        let Some(last) = batch.rows().checked_sub(1) else { return Ok(()) };
        let alone = self.input(batch).rows(&[last]);
        let alone = self.definition.typed(self.input(&alone)).under(Grade::Strict)?;
        let (all, own) = (ranges.nearest().shape()[0], alone.nearest().shape()[0]);
        let holds = all >= own && only(ranges.nearest(), 0, all - own..all) == *alone.nearest();
        require(holds, "a row alone has the answer that it has among others")
    }
}

impl Op for BuiltInRowOp {
    type Input = Batch;
    type Answer = AnyTensor;

    fn name(&self) -> &str {
        self.definition.name()
    }

    fn profile(&self) -> Profile {
        let of_rows = profile(&Oracle::Derived(self.definition), &self.signature);
        Profile { is_arithmetic: true, takes_data: true, ..of_rows }
    }

    fn generate(&self, source: &mut Source) -> Batch {
        let op = self.row_op(source.capabilities().corner_cases);
        let flaw = source.flaw(FLAWS).filter(|_| op.slot(source).is_none());
        let valid = self.around_real_rows(source, op).unwrap_or_else(|| op.generate(source));
        match flaw {
            Some(flaw) => self.with_flaw(source, flaw, Batch { is_random: false, ..valid }),
            None => valid,
        }
    }

    fn exhaustive(&self) -> Vec<Batch> {
        let mut all = self.definition.small_batches();
        for batch in &mut all {
            for ((name, role), first) in zip(&self.signature.arguments, 1..) {
                let tensor = counting(DType::Float32, &role.shape_in(batch), first);
                batch.tensors.insert(name.clone(), tensor);
            }
        }
        all
    }

    fn reference(&self, batch: &Batch, limits: &Limits) -> Result<AnyTensor> {
        Ok(self.ranges(batch, limits).under(Rules::default())?.nearest().clone())
    }

    fn judge(&self, batch: &Batch, caller: &mut Caller<Self>) -> Result<(), Stop> {
        // A stored answer stands for its whole range. One that is out of range is compared exactly.
        let is_in_range = |stored: &Answer| {
            let ranges = self.ranges(batch, caller.untyped.limits());
            matches!(stored, Answer::Ok(Value::Tensor(it)) if ranges.is_answer(it))
        };
        if !caller.untyped.stored_answer().is_none_or(is_in_range) {
            return caller.compare_with_reference();
        }
        let verdict =
            judge(&Oracle::Derived(self.definition), self.input(batch), &|_| true, caller.untyped);
        // Files of expected failures know an unwritten cell of any of the registry's ops by this name.
        verdict.map_err(|stop| {
            stop.amended(|wrong| {
                if wrong.finding.symptom == Symptom::Unwritten {
                    wrong.finding.symptom = Symptom::WrongValue;
                }
            })
        })
    }

    fn compare(
        &self,
        batch: &Batch,
        expected: AnyTensor,
        actual: AnyTensor,
        _: &Capabilities,
    ) -> Result<(), Finding> {
        let ranges = self.ranges(batch, &Limits::DEFAULT);
        if [&expected, &actual].iter().all(|tensor| ranges.is_answer(tensor)) {
            return Ok(());
        }
        compare_exactly(expected, actual)
    }

    fn simpler(&self, batch: &Batch) -> Vec<Batch> {
        if !self.input(batch).has_shapes() {
            return self.simpler_apart(batch);
        }
        // Stored cases and real rows can be larger than any that are drawn.
        let from = |least| Some(least..=usize::MAX);
        let scope = Scope { rows: from(1), lengths: from(0), sizes: from(1), ..Scope::default() };
        let scope = Scope { inner: vec![vec![None; batch.inner.len()]], ..scope };
        simpler(self.input(batch), &scope)
            .into_iter()
            .map(|step| self.signature.measure(step))
            .collect()
    }

    fn classify(&self, batch: &Batch, classes: &mut Classes) {
        describe::classify(self.input(batch), classes);
        self.definition.typed(self.input(batch)).classify(classes);
    }

    fn is_within(
        &self,
        batch: &Batch,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        // Many libraries do have a mean of integers, or a product.
        let is_corner = || match refusal {
            Some(error) => {
                matches!(error, Error::UnsupportedDType { .. } | Error::NotFinite { .. })
            }
            None => self.is_corner(batch),
        };
        batch.tensors.values().all(|tensor| capabilities.takes_tensor(tensor))
            && capabilities.takes_levels(1, batch.index_dtype)
            && capabilities.takes_corner(is_corner)
    }

    fn laws(&self, batch: &Batch, answer: Option<&AnyTensor>) -> Law {
        let is_small = |tensor: &AnyTensor| {
            tensor.shape().iter().map(|&size| size.max(1)).product::<usize>() <= MAX_LAW_ELEMENTS
        };
        let Some(answer) = answer.filter(|&it| batch.tensors.values().chain([it]).all(is_small))
        else {
            return Ok(());
        };
        let typed = self.definition.typed(self.input(batch));
        let graded = Grade::ALL.iter().map(|&grade| typed.under(grade));
        let graded = graded.collect::<Result<Vec<_>, _>>()?;
        require_nested(&graded, answer)?;
        self.require_independent_rows(batch, &graded[0])?;
        typed.laws(&graded[0])
    }

    fn describe(&self, batch: &Batch) -> Vec<(String, Shown)> {
        match self.input(batch) {
            input if input.has_shapes() => describe::lines(input, Some(self.definition)),
            _ => Shown::fields(&self.write(batch)),
        }
    }
}

impl Form for BuiltInRowOp {
    fn read(&self, args: &str) -> serde_json::Result<(Batch, Vec<&'static str>)> {
        form::read_plain(self.definition, args)
    }

    fn write(&self, batch: &Batch) -> Box<RawValue> {
        form::write(self.definition, self.input(batch))
    }

    fn write_request(&self, batch: &Batch) -> Box<RawValue> {
        self.write(&Batch { is_random: false, ..batch.clone() })
    }

    fn read_answer(&self, json: &str) -> serde_json::Result<Value> {
        parse_deep::<AnyTensor>(json).map(Into::into)
    }

    fn view(&self, batch: &Batch) -> Option<TypedView> {
        Some(self.definition.typed(self.input(batch)))
    }
}

/// `graded` are the ranges under each grade, the tightest first.
fn require_nested(graded: &[Bounded], answer: &AnyTensor) -> Law {
    let nearest = graded[1].nearest();
    let has_form = (nearest.dtype(), nearest.shape()) == (answer.dtype(), answer.shape());
    require(
        has_form && wrong_cells(&graded[1], answer).is_empty(),
        "the real result is in its range",
    )?;
    let is_within = |(tight, loose): (&Cell, &Cell)| {
        !loose.is_judged()
            || (tight.is_judged() && loose.allows(tight.low) && loose.allows(tight.high))
    };
    let holds = graded.windows(2).all(|it| zip(it[0].cells(), it[1].cells()).all(is_within));
    require(holds, "a looser grade allows all that a tighter one does")
}
