//! Reporting the case in flight when a target hangs or kills the process.

use std::io::Write;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::{Duration, Instant};

use crate::compare::{Finding, Symptom};
use crate::report::{Failure, Outputs, Report};
use crate::{Case, signals};

static WATCHED: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());
static FLIGHTS: AtomicUsize = AtomicUsize::new(0);
static CRASH_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// One run's place under the watchdog.
pub struct Watch {
    timeout: Option<Duration>,
    outputs: Outputs,
    flight: Mutex<Option<Flight>>,
}

struct Flight {
    target: String,
    case: Case,
    started: Instant,
}

impl Watch {
    pub fn new(timeout: Option<Duration>, outputs: Outputs) -> Arc<Self> {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            std::thread::spawn(patrol);
            signals::install();
        });
        let watch = Arc::new(Self { timeout, outputs, flight: Mutex::new(None) });
        lock(&WATCHED).push(Arc::downgrade(&watch));
        watch
    }

    /// Blames `case` for whatever happens to the process until the result is dropped.
    pub fn blame(&self, target: &str, case: &Case) -> Blame<'_> {
        *lock(&self.flight) =
            Some(Flight { target: target.into(), case: case.clone(), started: Instant::now() });
        FLIGHTS.fetch_add(1, SeqCst);
        Blame(self)
    }

    /// Reports the case in flight if the process has crashed or the case is overdue.
    fn report_if_fatal(&self, crash: Option<&Finding>) -> bool {
        let flight = lock(&self.flight);
        let Some(flight) = &*flight else { return false };
        let overdue = self.timeout.filter(|&timeout| flight.started.elapsed() > timeout);
        let timeout = overdue.map(|it| Symptom::Timeout.with(format!("no answer within {it:?}")));
        let Some(finding) = crash.cloned().or(timeout) else { return false };
        let failure = Failure::unshrunk(&flight.target, flight.case.clone(), finding);
        let report = Report::of_one(failure).saved(&self.outputs);
        // Straight to the descriptor, since a test runner's capture would be lost with the process.
        let _ = write!(std::io::stderr(), "{report}");
        true
    }
}

pub struct Blame<'a>(&'a Watch);

impl Drop for Blame<'_> {
    fn drop(&mut self) {
        FLIGHTS.fetch_sub(1, SeqCst);
        *lock(&self.0.flight) = None;
    }
}

/// Hands a fatal signal to the watchdog, if a case is to blame. Safe in a signal handler.
pub fn note_crash(signal: i32) -> bool {
    let in_flight = FLIGHTS.load(SeqCst) > 0;
    if in_flight {
        CRASH_SIGNAL.store(signal, SeqCst);
    }
    in_flight
}

fn patrol() {
    loop {
        std::thread::sleep(Duration::from_millis(20));
        let crash = Some(CRASH_SIGNAL.load(SeqCst)).filter(|&signal| signal != 0);
        let crash = crash.map(|it| Symptom::Crash.with(format!("it raised {}", signals::name(it))));
        let mut watched = lock(&WATCHED);
        watched.retain(|watch| watch.strong_count() > 0);
        let watches = watched.iter().filter_map(Weak::upgrade);
        if watches.filter(|watch| watch.report_if_fatal(crash.as_ref())).count() > 0
            || crash.is_some()
        {
            signals::exit_now(1);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
