//! Reporting every run in progress when a hang, a crash, an exit or an interrupt ends the process.

use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::memory::panics::lock;
use crate::memory::signals::{self, Listener, Origin};
use crate::model::case::Case;
use crate::model::finding::Symptom;
use crate::report::builder::ReportBuilder;
use crate::report::failure::{Failure, Identity};
use crate::report::summary::Report;

const PATROL_INTERVAL: Duration = Duration::from_millis(20);
/// A patrol that is this late has been stopped with the whole process, as by Ctrl-Z.
const SUSPENSION: Duration = Duration::from_secs(2);

static WATCHED: Mutex<Watched> = Mutex::new(Watched { runs: Vec::new(), patrol: None });

struct Watched {
    runs: Vec<Weak<Watch>>,
    /// It ends with the last run. So a fork between runs inherits no lock of it, and starts its own.
    patrol: Option<JoinHandle<()>>,
}

/// Shows the report of a run that will not return one.
pub type Presenter = Box<dyn Fn(&Report) + Send + Sync>;

/// Says whether a call that is overdue may only be waiting in a debugger.
pub type DebuggerProbe = Box<dyn Fn() -> bool + Send + Sync>;

/// One run's place under the watchdog. It holds the run's findings, so that they outlast it.
pub struct Watch {
    timeout: Option<Duration>,
    is_debugged: Option<DebuggerProbe>,
    builder: Mutex<ReportBuilder>,
    running_cases: Mutex<Vec<RunningCase>>,
    listener: Mutex<Option<Listener>>,
    present: Presenter,
}

/// A case that a target in this process is working on.
struct RunningCase {
    origin: Origin,
    target: Arc<Identity>,
    case: Case,
    started: Instant,
}

/// Why the process has to end.
#[derive(Clone, Copy)]
enum Ending {
    Signal(i32, Origin),
    /// The case with this origin has taken longer than this.
    Hang(Origin, Duration),
}

impl Watch {
    pub fn new(
        timeout: Option<Duration>,
        is_debugged: Option<DebuggerProbe>,
        builder: ReportBuilder,
        present: Presenter,
    ) -> Arc<Self> {
        let watch = Arc::new(Self {
            timeout,
            is_debugged,
            builder: Mutex::new(builder),
            running_cases: Mutex::default(),
            listener: Mutex::new(Some(Listener::new())),
            present,
        });
        let mut watched = lock(&WATCHED);
        watched.runs.push(Arc::downgrade(&watch));
        watched.patrol.get_or_insert_with(|| thread::spawn(patrol));
        watch
    }

    /// It must be given back before a target is called, since the watchdog may then need it.
    pub fn builder(&self) -> MutexGuard<'_, ReportBuilder> {
        lock(&self.builder)
    }

    /// Blames `case` for whatever happens on this thread, until the result is dropped.
    pub fn blame(&self, origin: Origin, target: &Arc<Identity>, case: &Case) -> Blame<'_> {
        let (target, case) = (target.clone(), case.clone());
        lock(&self.running_cases).push(RunningCase {
            origin,
            target,
            case,
            started: Instant::now(),
        });
        Blame { watch: self, origin, outer: origin.assume() }
    }

    /// Ends the run, and writes its reports. If a signal has come, the watchdog does instead.
    pub fn close(&self) -> Report {
        lock(&self.listener).take();
        while signals::pending().is_some() {
            thread::park();
        }
        if let Some(patrol) = self.leave() {
            patrol.thread().unpark();
            drop(patrol.join());
        }
        self.builder().close()
    }

    /// Gives the patrol, if no run is left for it.
    fn leave(&self) -> Option<JoinHandle<()>> {
        let Watched { runs, patrol } = &mut *lock(&WATCHED);
        runs.retain(|it| it.strong_count() > 0 && !std::ptr::eq(it.as_ptr(), self));
        patrol.take_if(|_| runs.is_empty())
    }

    fn hang(&self) -> Option<Ending> {
        let timeout = self.timeout?;
        let overdue = || {
            let running_cases = lock(&self.running_cases);
            running_cases.iter().find(|it| it.started.elapsed() > timeout).map(|it| it.origin)
        };
        overdue()?;
        if self.is_debugged.as_ref().is_some_and(|probe| probe()) {
            self.restart_clocks();
        }
        Some(Ending::Hang(overdue()?, timeout))
    }

    fn restart_clocks(&self) {
        lock(&self.running_cases)
            .iter_mut()
            .for_each(|running_case| running_case.started = Instant::now());
    }

    /// Reports the run as it stands. Says whether a case that it has in flight may be the cause.
    fn abort(&self, ending: Ending) -> bool {
        let (mut builder, running_cases) =
            (self.builder(), std::mem::take(&mut *lock(&self.running_cases)));
        let failure =
            |RunningCase { target, case, .. }: &RunningCase, symptom: Symptom, detail: &str| {
                Failure::unshrunk(target, case.clone(), symptom.with(detail))
            };
        let (Ending::Signal(_, origin) | Ending::Hang(origin, _)) = ending;
        let (culprit, suspects, reason) =
            match (ending, running_cases.iter().find(|it| it.origin == origin)) {
                (Ending::Hang(_, timeout), Some(own)) => {
                    let hang =
                        failure(own, Symptom::Timeout, &format!("no answer within {timeout:?}"));
                    (Some(hang), Vec::new(), "a hang in this process".into())
                }
                (Ending::Signal(signals::EXIT, _), Some(own)) => {
                    let exit = failure(own, Symptom::Crash, "it called exit");
                    (Some(exit), Vec::new(), "an exit from this process".into())
                }
                (Ending::Signal(signal, _), Some(own)) => {
                    let crash = failure(
                        own,
                        Symptom::Crash,
                        &format!("it raised {}", signals::name(signal)),
                    );
                    (Some(crash), Vec::new(), "a crash in this process".into())
                }
                (Ending::Signal(signal, Origin::ANOTHER_PROCESS), _) => {
                    (None, Vec::new(), signals::name(signal).into())
                }
                // It may be a thread that the kernel started, or have nothing to do with it.
                (Ending::Signal(signal, Origin::IDLE_THREAD), _) => {
                    let name = signals::name(signal);
                    let reason = format!("a crash ({name}) on a thread that was given no case");
                    (
                        None,
                        running_cases
                            .iter()
                            .map(|it| failure(it, Symptom::Crash, &reason))
                            .collect(),
                        reason,
                    )
                }
                (Ending::Hang(..), None) => {
                    (None, Vec::new(), "a hang in another run in this process".into())
                }
                (Ending::Signal(..), None) => {
                    (None, Vec::new(), "a crash in another run in this process".into())
                }
            };
        let is_involved = culprit.is_some() || !suspects.is_empty();
        (self.present)(&builder.interrupt(&reason, culprit, suspects));
        // The run must not go on to write its own reports over these.
        std::mem::forget(builder);
        is_involved
    }
}

pub struct Blame<'a> {
    watch: &'a Watch,
    origin: Origin,
    outer: Origin,
}

impl Drop for Blame<'_> {
    fn drop(&mut self) {
        self.outer.assume();
        lock(&self.watch.running_cases).retain(|it| it.origin != self.origin);
    }
}

fn patrol() {
    loop {
        let parked = Instant::now();
        thread::park_timeout(PATROL_INTERVAL);
        let was_suspended = parked.elapsed() > SUSPENSION;
        let mut watched = lock(&WATCHED);
        if watched.patrol.as_ref().is_none_or(|it| it.thread().id() != thread::current().id()) {
            return;
        }
        watched.runs.retain(|watch| watch.strong_count() > 0);
        let watches: Vec<_> = watched.runs.iter().filter_map(Weak::upgrade).collect();
        watches.iter().filter(|_| was_suspended).for_each(|watch| watch.restart_clocks());
        let signal = signals::pending().map(|(signal, origin)| Ending::Signal(signal, origin));
        let Some(ending) = signal.or_else(|| watches.iter().find_map(|it| it.hang())) else {
            continue;
        };
        let involved = watches.iter().filter(|watch| watch.abort(ending)).count();
        match ending {
            Ending::Signal(signal, _) if involved == 0 && signal != signals::EXIT => {
                signals::die_of(signal)
            }
            _ => signals::exit_now(1),
        }
    }
}
