//! A row-wise op, as an [`Op`].

use std::fmt;
use std::sync::Arc;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{AnyTensor, Error, IndexType, Limits, Result};
use serde_json::value::RawValue;

use crate::memory::panics::lock;
use crate::model::answer::Value;
use crate::model::caller::Stop;
use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::model::error::HarnessError;
use crate::model::json::parse_deep;
use crate::model::shown::Shown;
use crate::op::entry::{Entry, Form, TypedView};
use crate::op::generate::source::{Source, Values};
use crate::op::interface::{Caller, Op};
use crate::rowwise::batch::Batch;
use crate::rowwise::definition::Definition;
use crate::rowwise::describe;
use crate::rowwise::draft::{Draft, Workload};
use crate::rowwise::draw;
use crate::rowwise::draw_pools;
use crate::rowwise::form;
use crate::rowwise::formula::Constraint;
use crate::rowwise::goal::{Goal, PoolProbe, Probe};
use crate::rowwise::input::Input;
use crate::rowwise::judge::{Oracle, judge};
use crate::rowwise::options::{AnyOption, Options};
use crate::rowwise::per_row::RowAnswers;
use crate::rowwise::planner::Planner;
use crate::rowwise::ranges::Ranges;
use crate::rowwise::role::Role;
use crate::rowwise::schedule::{BLOCKS, Slot};
use crate::rowwise::scope::Scope;
use crate::rowwise::shake::Rounding;
use crate::rowwise::signature::Signature;
use crate::rowwise::simpler;

/// An op whose rows are independent. Its input is a [`Batch`], and its answer has a tensor for
/// each role that it returns, and then the new value of each argument that it [updates](Role::updated).
///
/// [The module](crate::rowwise) has an example.
#[derive(Clone)]
pub struct RowOp {
    name: String,
    pub(crate) signature: Signature,
    pub(crate) oracle: Oracle,
    pub(crate) scope: Scope,
    pub(crate) planner: Arc<Planner>,
}

impl RowOp {
    /// An op with no reference, and the default scope.
    ///
    /// # Errors
    /// If the roles do not fit together.
    pub fn new<'a>(
        name: &str,
        arguments: impl IntoIterator<Item = (&'a str, Role)>,
        returns: impl IntoIterator<Item = Role>,
    ) -> Result<Self, HarnessError> {
        let arguments = arguments.into_iter().map(|(name, role)| (name.into(), role)).collect();
        let signature = Signature::unchecked(arguments, returns.into_iter().collect()).checked();
        signature
            .and_then(|it| Self::of(name, it, Oracle::None, Scope::default()))
            .map_err(HarnessError::Malformed)
    }

    /// Gives it a function from one row's arguments, in order, to that row's results.
    ///
    /// Floats come as float64, and integers as int64. A row that holds NaN is not passed.
    pub fn with_reference(
        self,
        reference: impl Fn(&[AnyTensor]) -> Result<Vec<AnyTensor>> + Send + Sync + 'static,
    ) -> Self {
        let reference = move |row: &[AnyTensor], _: &Options, rounding: Rounding| {
            let results = rounding.steps.is_none().then(|| reference(row));
            results.transpose().map_err(|it| format!("failed: {it}"))
        };
        Self { oracle: Oracle::Measured(Arc::new(reference)), ..self }
    }

    /// Requires the results to be the reference's, rounded once.
    pub fn exact(mut self) -> Self {
        self.signature.is_exact = true;
        self
    }

    /// Draws only sizes and lengths for which these hold in each row, such as `"2*r <= d"`.
    ///
    /// # Errors
    /// If one cannot be read, or no sizes meet them all.
    pub fn with_constraints(mut self, constraints: &[&str]) -> Result<Self, HarnessError> {
        for text in constraints {
            self.signature
                .constraints
                .extend(Constraint::parse(text).map_err(HarnessError::Malformed)?);
        }
        let signature = self.signature.checked().map_err(HarnessError::Malformed)?;
        Self::of(&self.name, signature, self.oracle, self.scope).map_err(HarnessError::Malformed)
    }

    /// Says which inputs it draws.
    ///
    /// # Errors
    /// If the scope has none, or names a size that the op lacks.
    pub fn with_scope(self, scope: Scope) -> Result<Self, HarnessError> {
        Self::of(&self.name, self.signature, self.oracle, scope).map_err(HarnessError::Malformed)
    }

    pub(crate) fn of(
        name: &str,
        signature: Signature,
        oracle: Oracle,
        scope: Scope,
    ) -> Result<Self, String> {
        let mut scope = scope.with_unusual_sizes(false);
        scope.validate(&signature)?;
        let workload = workload(&oracle, &signature);
        drop_unreachable_sizes(&signature, &mut scope, &workload);
        let planner = Planner::new(&signature, &scope, workload)?.into();
        scope.has_unusual_sizes = scope.has_schedules;
        Ok(Self { name: name.into(), signature, oracle, scope, planner })
    }

    /// `None` unless it is built in.
    pub(crate) fn definition(&self) -> Option<&'static dyn Definition> {
        self.oracle.definition()
    }

    pub(crate) fn entry(&self) -> Entry {
        if self.definition().is_some() {
            Entry::with_form(self.clone())
        } else {
            Entry::new(self.clone())
        }
    }

    pub(crate) fn input<'a>(&'a self, batch: &'a Batch) -> Input<'a> {
        Input { signature: &self.signature, batch }
    }

    /// Whether a batch is valid, and within the scope. Other methods rely on that.
    pub(crate) fn takes(&self, batch: &Batch) -> bool {
        let input = self.input(batch);
        let has_valid_value =
            |option: &AnyOption| batch.options.get(option.name()).is_none_or(|it| option.takes(it));
        input.is_well_formed()
            && self.scope.contains(input)
            && self.signature.options.iter().all(has_valid_value)
            && self.definition().is_none_or(|definition| definition.typed(input).is_valid())
    }

    /// The first item that any result depends on, in this argument and this row.
    pub(crate) fn first_needed(&self, batch: &Batch, argument: &str, row: usize) -> usize {
        let (input, rules) = (self.input(batch), self.scope.rules);
        self.definition()
            .map_or(0, |definition| definition.first_needed(input, rules, argument, row))
    }

    /// What the case that `source` is about to draw is aimed at, if anything.
    pub(crate) fn slot(&self, source: &Source) -> Option<Slot> {
        self.planner.schedule.slot(source.turn?, source.capabilities().cost)
    }

    /// Draws the options and the tensors of a batch that has its sizes and its dtypes.
    pub(crate) fn fill(&self, source: &mut Source, goal: Option<&Goal>, mut batch: Batch) -> Batch {
        let Self { signature, scope, .. } = self;
        let definition = self.definition();
        let drawn = definition.map(|it| it.draw_options(source, self.input(&batch), goal));
        for (name, only) in &scope.options {
            let value = match (goal, only, &drawn) {
                (Some(Goal::Option(aimed, value)), ..) if aimed == name => value.clone(),
                (_, None, Some(drawn)) => drawn[name].clone(),
                (_, listed, _) => {
                    source.pick(listed.as_ref().expect("an own op lists its options"))
                }
            };
            batch.options.entry(name.clone()).or_insert(value);
        }
        let mut tensors = match definition {
            Some(definition) => {
                source.apart(|source| definition.draw_tensors(source, self.input(&batch)))
            }
            None => Vec::new(),
        };
        let inputs = signature.inputs();
        let mut packed: Vec<_> = (0..signature.arguments.len()).collect();
        packed.retain(|&at| inputs[at].1.ragged_axis().is_some() && inputs[at].1.can_be_float());
        let scored = match source.values {
            // What is summed comes after what weighs it, as v does after q and k.
            Values::Swamped => packed.into_iter().rfind(|&at| inputs[at].1.within.is_none()),
            _ => packed.get(source.below(packed.len())).copied(),
        };
        for (position, (_, role)) in inputs.iter().enumerate().skip(tensors.len()) {
            tensors.push(source.apart(|source| match position < signature.arguments.len() {
                true => draw::values(source, role, &batch, Some(position) == scored),
                false => draw::upstream(source, role, &batch),
            }));
        }
        batch.tensors = inputs.into_iter().map(|(name, _)| name).zip(tensors).collect();
        batch
    }

    /// A batch with its sizes and its dtypes, which are among those that the target takes.
    fn draw_outline(&self, source: &mut Source, slot: Option<Slot>, goal: Option<&Goal>) -> Batch {
        let dtypes = taken(&self.scope.dtypes, &source.capabilities().dtypes);
        let index_dtypes = taken(&self.scope.index_dtypes, &source.capabilities().index_dtypes);
        let dtype = match (goal, slot) {
            (Some(Goal::DType(dtype) | Goal::Values(_, dtype, _)), _) if dtypes.contains(dtype) => {
                *dtype
            }
            // In turn, since a goal may not be judged in each.
            (_, Some(slot)) => dtypes[slot.rotation % dtypes.len()],
            _ => source.pick(&dtypes),
        };
        let index_dtype = match goal {
            Some(Goal::IndexType(aimed)) if index_dtypes.contains(aimed) => *aimed,
            Some(Goal::Probe(Probe::Pool(PoolProbe::Far)))
                if index_dtypes.contains(&IndexType::Int32) =>
            {
                IndexType::Int32
            }
            _ => source.pick(&index_dtypes),
        };
        let mut batch = Batch { dtype, index_dtype, ..self.planner.draw(source, goal) };
        if let Some(definition) = self.definition() {
            definition.fit_sizes(source, &self.planner.scope, goal, &mut batch);
        }
        batch
    }

    /// The case that a search has outlined.
    fn vary(&self, source: &mut Source, mut outline: Batch) -> Batch {
        let (goal, schedule) = (Goal::Size(Vec::new(), 0), outline.schedule);
        let is_long = outline.longest() > BLOCKS[BLOCKS.len() - 1];
        source.values =
            if is_long && source.one_in(2) { Values::LastItemCounts } else { Values::Sound };
        if let Some(definition) = self.definition() {
            definition.fit_sizes(source, &self.scope, Some(&goal), &mut outline);
        }
        Batch { schedule, ..self.complete(source, Some(&goal), outline) }
    }

    /// Draws all that an outline lacks.
    fn complete(&self, source: &mut Source, goal: Option<&Goal>, outline: Batch) -> Batch {
        let is_narrow = Format::of(outline.dtype).is_some_and(Format::is_narrow);
        let is_random = match source.values {
            Values::Any => source.one_in(4),
            Values::Sound => source.one_in(2),
            planned => planned == Values::Random,
        };
        if is_random && is_narrow {
            source.values = Values::Random;
        }
        let mut batch =
            self.fill(source, goal, Batch { is_random: is_random && is_narrow, ..outline });
        draw::further_values(source, &self.signature, goal, &mut batch);
        let first_needed =
            |batch: &Batch, argument: &str, row| self.first_needed(batch, argument, row);
        draw_pools::pools(source, (&self.signature, &self.scope), goal, &first_needed, &mut batch);
        let nan_parity = match (&self.oracle, goal) {
            // With no reference, NaN comes in the variations of each case.
            (Oracle::None, _) => None,
            (_, Some(Goal::Probe(Probe::Nan(parity)))) => Some(*parity),
            (Oracle::Measured(_) | Oracle::Accepting(..), None) => {
                source.one_in(4).then(|| source.below(2))
            }
            _ => None,
        };
        if let Some(parity) = nan_parity.filter(|_| batch.rows() > 1) {
            batch = self.input(&batch).nan_in(|row| row % 2 == parity);
        }
        draw::conditions(source, (&self.signature, &self.scope), goal, &mut batch);
        batch
    }
}

/// Takes out of `only` what the constraints rule out, so that a report does not count it as tested.
fn drop_unreachable_sizes(signature: &Signature, scope: &mut Scope, workload: &Workload) {
    let Some(least) = Draft::least((signature, scope), workload, scope.widest_inner()) else {
        return;
    };
    for place in least.dimensions.iter().map(|dimension| &dimension.place) {
        if let Some(sizes) = place.name().and_then(|name| scope.only.get_mut(name)) {
            sizes.retain(|&size| least.clone().with(place, size).is_some());
        }
    }
}

/// Those of `own` that a target takes, or if it takes none, all of them.
fn taken<T: Copy + PartialEq>(own: &[T], by_target: &[T]) -> Vec<T> {
    let common: Vec<_> = own.iter().copied().filter(|item| by_target.contains(item)).collect();
    if common.is_empty() { own.into() } else { common }
}

fn workload(oracle: &Oracle, signature: &Signature) -> Workload {
    oracle.definition().map_or_else(|| Workload::guessed(signature), |it| it.workload(signature))
}

pub(crate) fn profile(oracle: &Oracle, signature: &Signature) -> Profile {
    Profile {
        long_sizes: Planner::long_places(signature, &workload(oracle, signature)).len(),
        classes: describe::CLASSES,
        plain_classes: &["dtype:float32", "last-row-empty", "reduction:sum", "tight-table"],
        ..Profile::default()
    }
}

impl Op for RowOp {
    type Input = Batch;
    type Answer = Vec<AnyTensor>;

    fn name(&self) -> &str {
        &self.name
    }

    fn profile(&self) -> Profile {
        profile(&self.oracle, &self.signature)
    }

    fn generate(&self, source: &mut Source) -> Batch {
        if let Some(outline) =
            source.turn.and_then(|it| lock(&self.planner.outlines).get(&it).cloned())
        {
            return self.vary(source, outline);
        }
        let slot = self.slot(source);
        let goal = slot.map(|slot| &self.planner.schedule.aims[slot.aim].goal);
        source.values = slot.map(|slot| slot.values).unwrap_or_default();
        let outline = self.draw_outline(source, slot, goal);
        self.complete(source, goal, outline)
    }

    /// A row that is not judged has NaN or 0.
    fn reference(&self, batch: &Batch, limits: &Limits) -> Result<Vec<AnyTensor>> {
        if !self.takes(batch) {
            return Err(Error::OutOfRange {
                argument: "the batch",
                value: batch.rows() as i64,
                requirement: "within the op's scope",
            });
        }
        if let Some(definition) = self.definition() {
            let ranges = Ranges::of(definition, self.input(batch), limits);
            return Ok(vec![ranges.under(Default::default())?.nearest().clone()]);
        }
        let no_answer = |reason| Error::NoAnswer { reason };
        let reference =
            self.oracle.reference().ok_or(no_answer("the op has no reference".into()))?;
        let rows = RowAnswers::new(reference, self.input(batch), Default::default());
        rows.map(|rows| rows.nearest()).map_err(|finding| no_answer(finding.detail))
    }

    fn is_known_valid(&self, batch: &Batch) -> bool {
        self.takes(batch)
    }

    fn judge(&self, batch: &Batch, caller: &mut Caller<Self>) -> Result<(), Stop> {
        judge(&self.oracle, self.input(batch), &|other| self.takes(other), caller.untyped)
    }

    fn simpler(&self, batch: &Batch) -> Vec<Batch> {
        let input = self.input(batch);
        if input.has_shapes() { simpler::simpler(input, &self.scope) } else { Vec::new() }
    }

    fn classify(&self, batch: &Batch, classes: &mut Classes) {
        describe::classify(self.input(batch), classes);
        if let Some(definition) = self.definition() {
            definition.typed(self.input(batch)).classify(classes);
        }
    }

    fn is_within(
        &self,
        batch: &Batch,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        refusal.is_none()
            && capabilities.dtypes.contains(&batch.dtype)
            && capabilities.index_dtypes.contains(&batch.index_dtype)
    }

    fn describe(&self, batch: &Batch) -> Vec<(String, Shown)> {
        let input = self.input(batch);
        if input.has_shapes() {
            describe::lines(input, self.definition())
        } else {
            Shown::fields(batch)
        }
    }
}

/// A built-in op saves the same cases whatever its kernel has narrowed it to.
impl Form for RowOp {
    fn read(&self, args: &str) -> serde_json::Result<(Batch, Vec<&'static str>)> {
        let definition = self.definition().expect("only a built-in op has this form");
        let mut batch = self.signature.measure(form::read(definition, args)?);
        // The file has every option, but the scope may know one by a value that stands for it.
        let resolved = batch.options.clone();
        for option in &self.signature.options {
            let candidates = match self.scope.options.get(option.name()) {
                None => vec![None],
                Some(listed) => listed.iter().flatten().cloned().map(Some).collect(),
            };
            for candidate in candidates {
                let mut other = batch.clone();
                other.options.remove(option.name());
                other.options.extend(candidate.map(|value| (option.name().into(), value)));
                if definition.resolve_options(self.input(&other)) == resolved {
                    batch = other;
                    break;
                }
            }
        }
        Ok((batch, Vec::new()))
    }

    fn write(&self, batch: &Batch) -> Box<RawValue> {
        form::write(self.definition().expect("only a built-in op has this form"), self.input(batch))
    }

    fn read_answer(&self, json: &str) -> serde_json::Result<Value> {
        parse_deep::<AnyTensor>(json)
            .map(Into::into)
            .or_else(|_| parse_deep::<Vec<AnyTensor>>(json).map(Into::into))
    }

    fn view(&self, batch: &Batch) -> Option<TypedView> {
        Some(self.definition()?.typed(self.input(batch)))
    }
}

impl fmt::Debug for RowOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowOp")
            .field("name", &self.name)
            .field("signature", &self.signature)
            .finish_non_exhaustive()
    }
}
