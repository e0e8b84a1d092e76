//! What to declare if a failure's case is one that the kernel was never meant to take.
//!
//! A shrunk case has much in it by chance, such as an empty row where it only needs a second one. So
//! each hint is tried: the case and the first ones of the run are changed to comply with it, and it is
//! given only if the failure is then gone.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::embed::budget::{Costs, Extents};
use crate::embed::kernel::BoundKernel;
use crate::embed::target::Embedded;
use crate::engine::config::Check;
use crate::engine::outcome::{Guide, Outcome, Step};
use crate::engine::plan::Plan;
use crate::engine::run::{Jobs, Observer};
use crate::model::case::Case;
use crate::model::finding::{ExpectedFailure, Symptom};
use crate::report::failure::Failure;
use crate::report::save::Outputs;
use crate::rowwise::batch::{Batch, Repeat};
use crate::rowwise::input::Input;
use crate::rowwise::launch_schedule::LaunchSchedule;
use crate::rowwise::op::RowOp;
use crate::rowwise::pool::{AMPLE_COLUMNS, Arrangement};

/// These include the traps, and the commonest edges.
const TRIAL_CASES: u64 = 24;
const TRIAL_TIME: Duration = Duration::from_secs(4);

const SHAPES: &str =
    "if it takes only some shapes of item, list them, as in inner=[(), (None,), (4, 64)]";
const DTYPES: &str = "it is right in float32; if it takes only some dtypes, list them in dtypes";
const TUNING: &str = "the autotuner runs a kernel many times; name what it updates in reset_to_zero or restore_value";
const RETURNS: &str = "if its result is as you meant, change returns; a role takes a dtype";

/// Makes a batch one that the kernel would still get.
type Compliance = fn(Input) -> Batch;

const RESTRICTIONS: [(&str, Compliance); 12] = [
    ("if it takes only contiguous tensors, say contiguous=True", contiguous),
    ("if only its last strides must be 1, say contiguous=\"last\"", with_dense_last_axis),
    ("if its pools stay under 2^31 cells, say without=[\"far-pages\"]", |it| {
        with_pools(it, |arrangement| arrangement.gap = 0)
    }),
    ("if its table is always far wider than a row needs, say without=[\"tight-table\"]", |it| {
        with_pools(it, |arrangement| arrangement.spare_columns = AMPLE_COLUMNS)
    }),
    ("if pages before the window are never freed, say without=[\"freed-pages\"]", |it| {
        with_pools(it, |arrangement| arrangement.frees_pages = false)
    }),
    ("if unused slots always hold numbers, say without=[\"nan-in-pool\"]", |it| {
        with_pools(it, |arrangement| arrangement.has_nan = false)
    }),
    ("if it takes no row longer than the width, say without=[\"cut\"]", uncut),
    ("if it takes no empty row, say so with lengths=(1, …)", |it| it.without_empty_rows()),
    ("if its next call may spoil this one's results, say without=[\"called-twice\"]", |it| {
        without_repeat(it, Repeat::CalledTwice)
    }),
    ("if its tensors never get new contents, say without=[\"reused-tensors\"]", |it| {
        without_repeat(it, Repeat::ReusedTensors)
    }),
    (TUNING, without_tuning),
    (DTYPES, |it| it.in_float32()),
];
const RANKS: [Compliance; 3] =
    [|it| it.with_inner_rank(0), |it| it.with_inner_rank(1), |it| it.with_inner_rank(2)];

pub struct Advisor<'a, 't> {
    pub kernel: &'a BoundKernel,
    pub target: &'a mut Embedded<'t>,
    pub check: &'a Check,
    pub observer: &'a dyn for<'g> Fn(Box<dyn Guide + 'g>) -> Observer<'g>,
    /// Whether the run had a case that the kernel got right.
    pub has_passed_any: bool,
}

impl Advisor<'_, '_> {
    pub fn hints(&mut self, failure: &Failure) -> Vec<String> {
        let (op, mut hints) = (&self.kernel.op, Vec::new());
        let Some(shrunk) = failure.case.call.args::<Batch>() else { return Vec::new() };
        let changes = |comply: &Compliance| complying(op, shrunk, *comply) != *shrunk;
        // Whatever the case does not need is left out too, so that no second fault spoils a trial.
        let needless = RESTRICTIONS.iter().map(|(_, comply)| *comply).filter(|it| !changes(it));
        let needless: Vec<_> = needless.collect();
        let may_be_shape = failure.symptom == Symptom::Refused && op.signature.has_inner_axes();
        let ranks = RANKS.into_iter().filter(|_| may_be_shape).map(|comply| (SHAPES, comply));
        for (hint, comply) in RESTRICTIONS.into_iter().chain(ranks) {
            let is_worth_a_trial =
                !failure.needs_history() && changes(&comply) && !hints.contains(&hint);
            if is_worth_a_trial && self.is_gone(failure, comply, &needless) {
                hints.push(hint);
            }
        }
        let is_always_so = !self.has_passed_any || hints.contains(&DTYPES);
        if failure.symptom == Symptom::WrongForm && op.definition().is_none() && is_always_so {
            hints.push(RETURNS);
        }
        hints.into_iter().map(Into::into).collect()
    }

    fn is_gone(&mut self, failure: &Failure, comply: Compliance, others: &[Compliance]) -> bool {
        let BoundKernel { op, capabilities, .. } = self.kernel;
        let changed = |case: &Case| {
            let batch = complying(op, case.call.args()?, comply);
            // A scope may lack float32, or rows that are not empty.
            let batch = others.iter().fold(batch, |batch, other| {
                Some(complying(op, &batch, *other)).filter(|it| op.takes(it)).unwrap_or(batch)
            });
            op.takes(&batch).then(|| Case { call: case.call.0.with(&batch), ..case.clone() })
        };
        let Some(first) = changed(&failure.case) else { return false };
        let plan = Plan::new(&self.check.registry.entries()[0], self.check, capabilities);
        let found = self.check.shard.number(failure.found_after - 1);
        let numbers = [found].into_iter().chain((0..TRIAL_CASES).filter(|&number| number != found));
        let others = numbers.filter_map(|number| changed(&plan.case(number).0));
        let cases: Vec<_> = [first].into_iter().chain(others).collect();

        // What fails here is only to be seen, and not to be shrunk or saved.
        let expected_failures = vec![ExpectedFailure::new(failure.case.call.op(), &[], "")];
        let check = Check { expected_failures, outputs: Outputs::default(), ..self.check.clone() };
        let is_gone = Cell::new(None);
        let trial = Trial::new(failure.symptom, &is_gone);
        let observer = (self.observer)(Box::new(trial));
        let report = check.replay_with(&cases, &mut [&mut *self.target], observer, Jobs::ONE);
        report.is_ok() && is_gone.get() == Some(true)
    }
}

fn complying(op: &RowOp, batch: &Batch, comply: Compliance) -> Batch {
    comply(Input { signature: &op.signature, batch })
}

fn contiguous(Input { signature, batch }: Input) -> Batch {
    let mut batch = batch.clone();
    batch.layouts.retain(|name, _| signature.arguments.iter().all(|(own, _)| own != name));
    batch
}

fn with_dense_last_axis(Input { signature, batch }: Input) -> Batch {
    let mut dense = batch.clone();
    for (name, _) in &signature.arguments {
        if !batch.layout(name).has_dense_last_axis(batch.tensor(name).shape()) {
            dense.layouts.remove(name);
        }
    }
    dense
}

fn with_pools(Input { batch, .. }: Input, change: fn(&mut Arrangement)) -> Batch {
    let mut batch = batch.clone();
    batch.pools.iter_mut().for_each(|pool| change(&mut pool.arrangement));
    batch
}

fn uncut(input: Input) -> Batch {
    let width = input.batch.sizes.get("width").filter(|_| input.signature.has_inner_axes());
    input.items(&["n"], |_, length| 0..length.min(width.copied().unwrap_or(length)))
}

fn without_repeat(input: Input, repeat: Repeat) -> Batch {
    Batch { repeat: input.batch.repeat.filter(|&own| own != repeat), ..input.batch.clone() }
}

fn without_tuning(Input { batch, .. }: Input) -> Batch {
    Batch { schedule: LaunchSchedule { tuning: false, ..batch.schedule }, ..batch.clone() }
}

/// Runs cases until the symptom comes again. The first case must pass.
struct Trial<'a> {
    symptom: Symptom,
    is_gone: &'a Cell<Option<bool>>,
    costs: Costs,
    case_started: Instant,
    /// It is counted from the end of the first case, which may have to start a worker.
    deadline: Option<Instant>,
}

impl<'a> Trial<'a> {
    fn new(symptom: Symptom, is_gone: &'a Cell<Option<bool>>) -> Self {
        Self {
            symptom,
            is_gone,
            costs: Costs::default(),
            case_started: Instant::now(),
            deadline: None,
        }
    }
}

impl Guide for Trial<'_> {
    fn step(&mut self, _: f64, _: u64) -> Step {
        self.case_started = Instant::now();
        let is_late = self.deadline.is_some_and(|deadline| self.case_started > deadline);
        if is_late || self.is_gone.get() == Some(false) { Step::Stop } else { Step::Run }
    }

    fn affords(&mut self, case: &Case) -> bool {
        case.call.args().is_some_and(|batch| self.costs.affords(&Extents::of(batch), TRIAL_TIME))
    }

    fn record(&mut self, case: &Case, outcome: &Outcome) {
        self.deadline.get_or_insert_with(|| Instant::now() + TRIAL_TIME);
        let is_gone = match outcome {
            Outcome::Passed(_) => true,
            Outcome::Failed(finding, _) if finding.symptom == self.symptom => false,
            _ => self.is_gone.get().is_some(),
        };
        self.is_gone.set(Some(is_gone));
        if let Some(batch) = case.call.args().filter(|_| outcome.judged().is_some()) {
            self.costs.record(Extents::of(batch), self.case_started.elapsed());
        }
    }
}
