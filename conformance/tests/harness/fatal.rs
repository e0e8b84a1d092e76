//! A target that kills or stalls the process is still reported with its case, and no other is.

use std::process::{Command, Output};
use std::sync::Barrier;
use std::time::Duration;

use jagcheck::{Answer, Case, Limits, Memory, Registry};

use crate::check_of;
use crate::finding::{Custom, right};
use crate::program::sizes;

const FOLDER: &str = "JAGCHECK_FATAL_TEST_FOLDER";

/// Runs `doomed` in a copy of this test in another process. Returns what that printed and saved.
fn remains_of(doomed: impl FnOnce()) -> (String, Vec<Case>) {
    if std::env::var_os(FOLDER).is_some() {
        doomed();
        panic!("the run came to an end");
    }
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(FOLDER, folder.path())
        .output();
    let Output { status, stderr, .. } = output.unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert_eq!(status.code(), Some(1), "{stderr}");
    (stderr, Registry::default().read_cases(folder.path(), &Limits::DEFAULT).unwrap())
}

/// Checks a target whose way of cutting three pieces is to `misbehave`.
fn check(name: &'static str, misbehave: impl Fn()) {
    check_splitter(name, |case| {
        (sizes(case).len() == 3).then(&misbehave);
        right(case)
    });
}

fn check_splitter(name: &'static str, mut answer: impl FnMut(&Case) -> Answer) {
    let mut check = check_of(&["split_v"], 100);
    check.timeout = Some(Duration::from_secs(2));
    check.outputs.failures = std::env::var_os(FOLDER).map(Into::into);
    drop(check.run(&mut [&mut Custom(name, |case: &Case, _: &Memory| answer(case))]));
}

fn report_of(misbehave: fn()) -> String {
    let (report, saved) = remains_of(|| check("doomed", misbehave));
    assert!(matches!(&saved[..], [only] if sizes(only).len() == 3));
    report
}

#[test]
fn an_abort() {
    let report = report_of(|| std::process::abort());
    assert!(report.contains("split_v on doomed: crash\n  it raised SIGABRT"));
}

#[test]
fn an_exit_that_would_pass_for_success() {
    let report = report_of(|| std::process::exit(0));
    assert!(report.contains("split_v on doomed: crash\n  it called exit"), "{report}");
}

#[test]
fn a_stack_overflow() {
    fn descend(depth: u64) -> u64 {
        if std::hint::black_box(depth) == u64::MAX {
            0
        } else {
            std::hint::black_box(descend(depth + 1)) + 1
        }
    }
    assert!(report_of(|| _ = descend(0)).contains("split_v on doomed: crash"));
}

#[test]
fn a_hang() {
    let report = report_of(|| std::thread::sleep(Duration::MAX));
    assert!(report.contains("split_v on doomed: timeout\n  no answer within 2s"));
}

#[test]
fn a_crash_on_another_thread_names_the_case_but_does_not_blame_it() {
    let report = report_of(|| drop(std::thread::spawn(|| std::process::abort()).join()));
    assert!(report.contains("a crash (SIGABRT) on a thread that was given no case"), "{report}");
    assert!(report.contains("If that was a thread of doomed") && !report.contains("FAILED"));
}

#[test]
fn a_crash_keeps_the_failures_that_came_before_it() {
    let (report, saved) = remains_of(|| {
        check_splitter("doomed", |case| match case.id.as_str() {
            Some("split_v/seed-0/50") => std::process::abort(),
            _ => Answer::Ok(true.into()),
        });
    });
    assert!(report.contains("on doomed: wrong value") && report.contains("on doomed: crash"));
    assert!(saved.len() >= 2 && report.ends_with("and then interrupted.\n"), "{report}");
}

#[test]
fn a_crash_is_not_blamed_on_a_run_beside_it() {
    static BOTH_IN_FLIGHT: Barrier = Barrier::new(2);
    let (report, saved) = remains_of(|| {
        std::thread::spawn(|| {
            check("innocent", || {
                BOTH_IN_FLIGHT.wait();
                std::thread::sleep(Duration::MAX);
            });
        });
        check("doomed", || {
            BOTH_IN_FLIGHT.wait();
            std::process::abort()
        });
    });
    assert!(report.contains("on doomed: crash") && !report.contains("on innocent"), "{report}");
    assert!(report.contains("interrupted by a crash in another run") && saved.len() == 1);
}

#[test]
fn the_handler_outlasts_a_signal_that_is_not_ours() {
    let (report, _) = remains_of(|| {
        check("harmless", || {});
        // Rust's own handler lets the process live on, and restores the default action.
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(libc::SIGSEGV) };
        // SAFETY: as above.
        check("doomed", || _ = unsafe { libc::raise(libc::SIGSEGV) });
    });
    assert!(report.contains("on doomed: crash\n  it raised SIGSEGV"), "{report}");
}
