//! A row-wise op, as an [`Op`].

use std::fmt;
use std::sync::Arc;

use jagcheck_types::{AnyTensor, Error, Limits, Result};

use crate::model::capabilities::Capabilities;
use crate::model::classes::Classes;
use crate::model::error::HarnessError;
use crate::model::examination::{Examined, Examinee, Terms};
use crate::model::layout::Layout;
use crate::model::profile::Profile;
use crate::rowwise::batch::Batch;
use crate::rowwise::built_in::Kind;
use crate::rowwise::describe;
use crate::rowwise::draft::Workload;
use crate::rowwise::draw;
use crate::rowwise::edit::{Editor, can_hold, numbers_of};
use crate::rowwise::goal::Goal;
use crate::rowwise::judge::{Meaning, judge};
use crate::rowwise::options::simpler_options;
use crate::rowwise::per_row::RowAnswers;
use crate::rowwise::probes::Probe;
use crate::rowwise::role::Role;
use crate::rowwise::scope::Scope;
use crate::rowwise::signature::Signature;
use crate::rowwise::simpler;
use crate::rowwise::sizes::Planner;
use crate::spec::generate::source::Source;
use crate::spec::op::Op;
use crate::spec::tensors::zeros;

/// An op whose rows are independent. Its input is a [`Batch`], and its answer has a tensor for
/// each role that it returns.
///
/// [The module](crate::rowwise) has an example.
#[derive(Clone)]
pub struct RowOp {
    name: String,
    pub(crate) signature: Signature,
    pub(crate) meaning: Meaning,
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
        let signature = Signature::new(arguments, returns.into_iter().collect());
        signature
            .and_then(|it| Self::of(name, it, Meaning::Unknown, Scope::default()))
            .map_err(HarnessError::Malformed)
    }

    /// Gives it a function from one row's arguments, in order, to that row's results.
    ///
    /// Floats come as float64, and integers as int64. A row that holds NaN is not passed.
    pub fn with_reference(
        self,
        reference: impl Fn(&[AnyTensor]) -> Result<Vec<AnyTensor>> + Send + Sync + 'static,
    ) -> Self {
        let reference =
            move |row: &[AnyTensor], _| reference(row).map_err(|it| format!("failed: {it}"));
        Self { meaning: Meaning::Reference(Arc::new(reference)), ..self }
    }

    /// Says which inputs it draws.
    ///
    /// # Errors
    /// If the scope has none, or names a size that the op lacks.
    pub fn with_scope(self, scope: Scope) -> Result<Self, HarnessError> {
        Self::of(&self.name, self.signature, self.meaning, scope).map_err(HarnessError::Malformed)
    }

    pub(crate) fn of(
        name: &str,
        signature: Signature,
        meaning: Meaning,
        scope: Scope,
    ) -> Result<Self, String> {
        scope.validate(&signature)?;
        let workload = meaning
            .kind()
            .map_or_else(|| Workload::guessed(&signature), |it| it.workload(&signature));
        let planner = Planner::new(&signature, &scope, workload)?.into();
        Ok(Self { name: name.into(), signature, meaning, scope, planner })
    }

    pub(crate) fn kind(&self) -> Option<Kind> {
        self.meaning.kind()
    }

    /// Whether a batch is valid, and within the scope. Other methods rely on that.
    pub(crate) fn takes(&self, batch: &Batch) -> bool {
        let Self { signature, scope, .. } = self;
        let inputs = signature.inputs();
        let has_input = |(position, (name, role)): (usize, &(String, Role))| {
            let Some(tensor) = batch.tensors.get(name) else { return false };
            let may_vary = scope.may_stride(signature, position);
            let has_layout = batch.layouts.get(name).is_none_or(|&it| {
                may_vary && can_hold(it, tensor) && (scope.has_far_strides || it != Layout::Far)
            });
            let bounds =
                role.below.as_ref().map(|it| [0.0, it.size_in(batch) as f64 - 1.0]).or(role.within);
            let is_within = |[low, high]: [f64; 2]| {
                numbers_of(tensor).iter().all(|it| it.is_nan() || (low..=high).contains(it))
            };
            (tensor.dtype(), tensor.shape()) == (role.dtype_in(batch), &role.shape_in(batch))
                && has_layout
                && bounds.is_none_or(is_within)
        };
        scope.contains(signature, batch)
            && batch.tensors.len() == inputs.len()
            && inputs.iter().enumerate().all(has_input)
            && self.kind().is_none_or(|kind| kind.is_valid((signature, batch)))
    }
}

impl Op for RowOp {
    type Input = Batch;
    type Answer = Vec<AnyTensor>;

    fn name(&self) -> &str {
        &self.name
    }

    fn profile(&self) -> Profile {
        Profile {
            long_sizes: 0,
            classes: &describe::CLASSES,
            examines: true,
            plain_classes: &["dtype:float32", "last-row-empty", "reduction:sum"],
            ..Profile::default()
        }
    }

    fn generate(&self, source: &mut Source) -> Batch {
        let Self { signature, scope, planner, .. } = self;
        let slot = source.turn.and_then(|turn| planner.schedule.slot(turn));
        let goal = slot.map(|slot| &planner.schedule.aims[slot.aim].goal);
        source.values = slot.map(|slot| slot.values).unwrap_or_default();
        let (dtype, index_type) = (source.pick(&scope.dtypes), source.pick(&scope.index_dtypes));
        let mut batch = planner.draw(source, goal);
        batch.dtype = match (goal, slot) {
            (Some(Goal::DType(dtype)), _) => *dtype,
            // In turn, since a goal may not be judged in each.
            (_, Some(slot)) => scope.dtypes[slot.rotation % scope.dtypes.len()],
            _ => dtype,
        };
        batch.index_dtype = match goal {
            Some(Goal::IndexType(index_type)) => *index_type,
            _ => index_type,
        };

        let mut tensors = Vec::new();
        if let Some(kind) = self.kind() {
            kind.fit_sizes(source, (scope, goal), &mut batch);
            for (name, only) in &scope.options {
                let value = match (goal, only) {
                    (Some(Goal::Option(aimed, value)), _) if aimed == name => value.clone(),
                    (_, Some(values)) => source.pick(values),
                    (_, None) => kind.draw_option(source, name, (signature, &batch)),
                };
                batch.options.insert(name.clone(), value);
            }
            tensors = source.apart(|source| kind.draw_tensors(source, (signature, &batch)));
        }
        let (inputs, scored) = (signature.inputs(), source.below(signature.arguments.len()));
        for (position, (_, role)) in inputs.iter().enumerate().skip(tensors.len()) {
            tensors.push(
                source.apart(|source| draw::values(source, role, &batch, position == scored)),
            );
        }
        batch.tensors = inputs.into_iter().map(|it| it.0).zip(tensors).collect();
        let nan_parity = match (&self.meaning, goal) {
            // With no reference, NaN comes in the variations of each case.
            (Meaning::Unknown, _) => None,
            (_, Some(Goal::Probe(Probe::Nan(parity)))) => Some(*parity),
            (Meaning::Reference(_), None) => source.one_in(4).then(|| source.below(2)),
            _ => None,
        };
        if let Some(parity) = nan_parity.filter(|_| batch.rows() > 1) {
            batch = Editor { signature, batch: &batch }.nan_in(|row| row % 2 == parity);
        }
        draw::conditions(source, (signature, scope), goal, &mut batch);
        batch
    }

    /// With no reference, or one that fails, this has only the form of the answer.
    fn reference(&self, batch: &Batch, limits: &Limits) -> Result<Vec<AnyTensor>> {
        if !self.takes(batch) {
            return Err(Error::OutOfRange {
                argument: "the batch",
                value: batch.rows() as i64,
                requirement: "within the op's scope",
            });
        }
        let input = (&self.signature, batch);
        let known = match &self.meaning {
            Meaning::BuiltIn(kind) => match kind.arithmetic(input) {
                Some(call) => call.reference(limits)?.try_into().ok().map(|it| vec![it]),
                None => Some(vec![kind.copied(input).nearest().clone()]),
            },
            Meaning::Reference(it) => {
                RowAnswers::new(&**it, input, Default::default()).ok().map(|it| it.nearest())
            }
            Meaning::Unknown => None,
        };
        let blank = |role: &Role| zeros(role.dtype_in(batch), &role.shape_in(batch));
        Ok(known.unwrap_or_else(|| self.signature.returns.iter().map(blank).collect()))
    }

    fn simpler(&self, batch: &Batch) -> Vec<Batch> {
        let mut steps = simpler::simpler(Editor { signature: &self.signature, batch }, &self.scope);
        steps.extend(simpler_options(batch));
        steps
    }

    fn classify(&self, batch: &Batch, classes: &mut Classes) {
        describe::classify(&self.signature, batch, classes);
        let Some(kind) = self.kind().filter(|_| self.takes(batch)) else { return };
        kind.arithmetic((&self.signature, batch)).into_iter().for_each(|it| it.0.classify(classes));
        let width = batch.sizes.get("width");
        classes.add_if(width.is_some_and(|&it| it < batch.longest()), "cut");
    }

    fn is_within(&self, batch: &Batch, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        self.takes(batch)
            && capabilities.dtypes.contains(&batch.dtype)
            && capabilities.index_dtypes.contains(&batch.index_dtype)
    }

    fn lines(&self, batch: &Batch) -> Option<Vec<(String, String)>> {
        self.takes(batch).then(|| describe::lines(&self.signature, batch))
    }

    fn examine(&self, batch: &Batch, terms: Terms, target: &mut dyn Examinee) -> Examined {
        judge(&self.meaning, (&self.signature, batch), |it| self.takes(it), terms, target)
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
