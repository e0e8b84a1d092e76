//! Reporting every run in progress when a hang, a crash or an interrupt ends the process.

use std::sync::{Arc, Mutex, MutexGuard, Once, Weak};
use std::time::{Duration, Instant};

use crate::model::case::Case;
use crate::model::finding::Symptom;
use crate::report::failure::{Failure, Identity};
use crate::report::ledger::Ledger;
use crate::report::summary::Report;
use crate::traps::mutex::lock;
use crate::traps::signals::{self, Listener, Origin};

const PATROL_INTERVAL: Duration = Duration::from_millis(20);

static WATCHED: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());

/// Shows the report of a run that will not return one.
pub type Presenter = Box<dyn Fn(&Report) + Send + Sync>;

/// One run's place under the watchdog. It holds the run's findings, so that they outlast it.
pub struct Watch {
    timeout: Option<Duration>,
    origin: Origin,
    ledger: Mutex<Ledger>,
    flight: Mutex<Option<Flight>>,
    listener: Mutex<Option<Listener>>,
    present: Presenter,
}

/// A case that a target in this process is working on.
struct Flight {
    target: Arc<Identity>,
    case: Case,
    started: Instant,
}

/// Why the process has to end.
#[derive(Clone, Copy)]
enum Ending {
    Signal(i32, Origin),
    /// The case of the run with this origin has taken longer than this.
    Hang(Origin, Duration),
}

impl Watch {
    pub fn new(timeout: Option<Duration>, ledger: Ledger, present: Presenter) -> Arc<Self> {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| drop(std::thread::spawn(patrol)));
        let watch = Arc::new(Self {
            timeout,
            origin: Origin::unique(),
            ledger: Mutex::new(ledger),
            flight: Mutex::new(None),
            listener: Mutex::new(Some(Listener::new())),
            present,
        });
        lock(&WATCHED).push(Arc::downgrade(&watch));
        watch
    }

    /// It must be given back before a target is called, since the watchdog may then need it.
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// Blames `case` for whatever happens on this thread, until the result is dropped.
    pub fn blame(&self, target: &Arc<Identity>, case: &Case) -> Blame<'_> {
        *lock(&self.flight) =
            Some(Flight { target: target.clone(), case: case.clone(), started: Instant::now() });
        Blame { watch: self, outer: self.origin.assume() }
    }

    /// Ends the run, and writes its reports. If a signal has come, the watchdog does instead.
    pub fn close(&self) -> Report {
        lock(&self.listener).take();
        while signals::pending().is_some() {
            std::thread::park();
        }
        self.ledger().close()
    }

    fn hang(&self) -> Option<Ending> {
        let (timeout, started) = (self.timeout?, lock(&self.flight).as_ref()?.started);
        (started.elapsed() > timeout).then_some(Ending::Hang(self.origin, timeout))
    }

    /// Reports the run as it stands. Says whether its case in flight may be the cause.
    fn abort(&self, ending: Ending) -> bool {
        let (mut ledger, flight) = (self.ledger(), lock(&self.flight).take());
        let failure = |symptom: Symptom, detail: String| {
            let Flight { target, case, .. } = flight.as_ref()?;
            Some(Failure::unshrunk(target, case.clone(), symptom.with(detail)))
        };
        let (culprit, suspect, reason) = match ending {
            Ending::Hang(origin, timeout) if origin == self.origin => {
                let hang = failure(Symptom::Timeout, format!("no answer within {timeout:?}"));
                (hang, None, "a hang in this process".into())
            }
            Ending::Signal(signal, origin) if origin == self.origin => {
                let crash = failure(Symptom::Crash, format!("it raised {}", signals::name(signal)));
                (crash, None, "a crash in this process".into())
            }
            Ending::Signal(signal, Origin::ANOTHER_PROCESS) => {
                (None, None, signals::name(signal).into())
            }
            // It may be a thread that the kernel started, or have nothing to do with it.
            Ending::Signal(signal, Origin::IDLE_THREAD) => {
                let name = signals::name(signal);
                let reason = format!("a crash ({name}) on a thread that was given no case");
                (None, failure(Symptom::Crash, reason.clone()), reason)
            }
            Ending::Hang(..) => (None, None, "a hang in another run in this process".into()),
            Ending::Signal(..) => (None, None, "a crash in another run in this process".into()),
        };
        let is_involved = culprit.is_some() || suspect.is_some();
        (self.present)(&ledger.interrupt(&reason, culprit, suspect));
        // The run must not go on to write its own reports over these.
        std::mem::forget(ledger);
        is_involved
    }
}

pub struct Blame<'a> {
    watch: &'a Watch,
    outer: Origin,
}

impl Drop for Blame<'_> {
    fn drop(&mut self) {
        self.outer.assume();
        *lock(&self.watch.flight) = None;
    }
}

fn patrol() {
    loop {
        std::thread::sleep(PATROL_INTERVAL);
        let mut watched = lock(&WATCHED);
        watched.retain(|watch| watch.strong_count() > 0);
        let watches: Vec<_> = watched.iter().filter_map(Weak::upgrade).collect();
        let signal = signals::pending().map(|(signal, origin)| Ending::Signal(signal, origin));
        let Some(ending) = signal.or_else(|| watches.iter().find_map(|it| it.hang())) else {
            continue;
        };
        let involved = watches.iter().filter(|watch| watch.abort(ending)).count();
        match ending {
            Ending::Signal(signal, _) if involved == 0 => signals::die_of(signal),
            _ => signals::exit_now(1),
        }
    }
}
