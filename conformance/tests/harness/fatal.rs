//! A target that kills or stalls the process is still reported with its case.

use std::process::Command;
use std::time::Duration;

use jagcheck::{Case, Limits, Memory, ops};

use crate::check_of;
use crate::finding::{Custom, right};

/// Runs this test again in a process of its own, in which `misbehave` is a target's way of
/// cutting three pieces. Returns what that process printed.
fn report_of(test: &str, misbehave: fn()) -> String {
    const FOLDER: &str = "JAGCHECK_FATAL_TEST_FOLDER";
    let has_three_pieces = |case: &Case| case.call.args::<ops::SplitV>().unwrap().sizes.len() == 3;
    if let Some(folder) = std::env::var_os(FOLDER) {
        let mut check = check_of(&["split_v"], 100);
        (check.timeout, check.outputs.failures) =
            (Some(Duration::from_secs(2)), Some(folder.into()));
        let mut target = Custom("doomed", |case: &Case, _: &Memory| {
            has_three_pieces(case).then(misbehave);
            right(case)
        });
        panic!("the run came to an end: {:?}", check.run(&mut [&mut target]));
    }
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", test])
        .env(FOLDER, folder.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let saved = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(has_three_pieces(&Case::read_all(&saved, &Limits::DEFAULT).unwrap()[0]));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn an_abort() {
    assert!(
        report_of("fatal::an_abort", || std::process::abort())
            .contains("split_v on doomed: crash\n  it raised SIGABRT")
    );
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
    assert!(
        report_of("fatal::a_stack_overflow", || _ = descend(0))
            .contains("split_v on doomed: crash")
    );
}

#[test]
fn a_hang() {
    let report = report_of("fatal::a_hang", || std::thread::sleep(Duration::MAX));
    assert!(report.contains("split_v on doomed: timeout\n  no answer within 2s"));
}
