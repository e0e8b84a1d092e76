//! Several jobs find what one does.

use std::fs::{read_dir, read_to_string};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::cli::{JAGCHECK, Outcome, jagcheck_in, outcome_of};
use crate::in_crate;
use crate::library::build;
use crate::program::{ANSWERS, SPLITTER};

/// A library with two bugs, which between them fail every case.
pub const TWO_BUGS: &str = "../tutorial/buggy";

/// The JSON report, without its time.
pub fn findings(file: &Path) -> Value {
    let mut report: Value = serde_json::from_str(&read_to_string(file).unwrap()).unwrap();
    report["seconds"].take();
    report
}

/// Gives the outcome, which must be the same with 1, 2 and 7 jobs, as must the saved files.
fn same_for_any_jobs(folder: &Path, arguments: &[&str]) -> Outcome {
    let [(one, found), others @ ..] = ["1", "2", "7"].map(|jobs| {
        let (mut command, saved) = (Command::new(JAGCHECK), folder.join("saved"));
        command.args(arguments).args(["--jobs", jobs, "--json", "r.json", "--out", "saved"]);
        let outcome = outcome_of(command.current_dir(folder), "");
        let mut files: Vec<_> =
            read_dir(&saved).into_iter().flatten().flatten().map(|it| it.path()).collect();
        files.sort();
        let _ = std::fs::remove_dir_all(saved);
        (outcome, (findings(&folder.join("r.json")), files))
    });
    for (outcome, also_found) in others {
        assert_eq!((outcome.status, &outcome.out), (one.status, &one.out));
        assert_eq!(also_found, found);
    }
    one
}

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn check_program(folder: &Path, command: &str, flags: &str) -> Outcome {
    let mut jagcheck = Command::new(JAGCHECK);
    jagcheck.args(["check", "--seed", "0", "--small", "--command", command]).args(words(flags));
    outcome_of(jagcheck.current_dir(folder).env_remove("JAGCHECK_JOB"), "")
}

#[test]
fn back_ends_get_the_same_counts() {
    let folder = tempfile::tempdir().unwrap();
    let line = "check --seed 3 --cases 40 --small --classes --backend reference,scalar";
    assert_eq!(same_for_any_jobs(folder.path(), &words(line)).status, 0);
}

#[test]
fn a_library_gets_the_same_shrunk_failures() {
    let folder = build("cc", TWO_BUGS, &[]);
    let line = "check --seed 1 --cases 150 --small --library ./kernels.so";
    let Outcome { status, out, .. } = same_for_any_jobs(folder.path(), &words(line));
    assert!(status == 1 && out.ends_with(": 2 failures.\n"), "{out}");
}

#[test]
fn a_run_that_fails_fast_stops_at_the_same_failure() {
    let folder = build("cc", TWO_BUGS, &[]);
    let line = "check --seed 1 --small --fail-fast --library ./kernels.so";
    let Outcome { status, out, .. } = same_for_any_jobs(folder.path(), &words(line));
    assert!(status == 1 && out.ends_with(": 1 failure.\n"), "{out}");
}

#[test]
fn a_replay_reports_its_failures_in_the_order_of_the_cases() {
    let (folder, cases) = (build("cc", TWO_BUGS, &[]), in_crate("tests/cases"));
    let arguments = ["replay", cases.to_str().unwrap(), "--library", "./kernels.so"];
    let Outcome { status, out, .. } = same_for_any_jobs(folder.path(), &arguments);
    assert!(status == 1 && out.matches("FAILED ragged_to_dense").count() > 2, "{out}");
}

#[test]
fn each_job_is_told_its_number_and_a_program_gets_one_unless_asked() {
    for (flags, expected) in
        [("--cases 9", "0"), ("--cases 9 --jobs 3", "012"), ("--cases 2 -j 8", "01")]
    {
        let folder = tempfile::tempdir().unwrap();
        let command = format!("echo $JAGCHECK_JOB >>numbers; {SPLITTER}; {ANSWERS}");
        assert_eq!(check_program(folder.path(), &command, flags).status, 0);
        let numbers = read_to_string(folder.path().join("numbers")).unwrap();
        let mut numbers: Vec<_> = numbers.lines().collect();
        numbers.sort();
        assert_eq!(numbers.concat(), expected);
    }
}

#[test]
fn a_program_that_minds_getting_no_case_is_blamed_only_if_no_job_had_one() {
    let folder = tempfile::tempdir().unwrap();
    let too_late = r#"until grep -qs '"id":"2"' cases; do sleep 0.01; done"#;
    let command =
        format!("[ $JAGCHECK_JOB = 0 ] || {too_late}; {SPLITTER}; tee -a cases | {ANSWERS}");
    let Outcome { status, out, .. } = check_program(folder.path(), &command, "--cases 2 --jobs 2");
    assert_eq!(status, 0, "{out}");

    let Outcome { status, out, .. } =
        check_program(folder.path(), &command, "--cases 2 --shard 2/2");
    assert!(status == 2 && out.contains("sh got no case"), "{out}");
}

#[test]
fn jobs_hold_cases_at_the_same_time() {
    let folder = tempfile::tempdir().unwrap();
    // Each answers only once the other has its case too.
    let meet = "read -r case; touch $JAGCHECK_JOB; until [ -e 0 -a -e 1 ]; do sleep 0.01; done";
    let command = format!(r#"{SPLITTER}; {meet}; {{ printf '%s\n' "$case"; cat; }} | {ANSWERS}"#);
    let Outcome { status, out, .. } = check_program(folder.path(), &command, "--cases 2 --jobs 2");
    assert_eq!(status, 0, "{out}");
}

#[test]
fn a_job_that_does_not_start_or_has_another_target_keeps_the_run_from_passing() {
    let other = r#"echo '{"name":"sh","ops":["frame"]}'; exec cat"#;
    for (second, cause) in
        [("exit 3", "did not say hello"), (other, "the capabilities of the first")]
    {
        let folder = tempfile::tempdir().unwrap();
        let command = format!("if [ $JAGCHECK_JOB = 1 ]; then {second}; fi; {SPLITTER}; {ANSWERS}");
        let Outcome { status, out, .. } = check_program(folder.path(), &command, "--cases 9 -j 2");
        assert!(status == 2 && out.contains("Job 1 did not start") && out.contains(cause), "{out}");
        assert!(out.contains("9 cases"), "{out}");
    }
}

#[test]
fn a_bad_exit_in_every_job_is_one_failure() {
    let folder = tempfile::tempdir().unwrap();
    let command = format!("{SPLITTER}; {ANSWERS}; exit 3");
    let Outcome { status, out, .. } = check_program(folder.path(), &command, "--cases 200 -j 3");
    assert!(status == 1 && out.matches(": bad exit").count() == 1, "{out}");
}

#[test]
fn there_must_be_a_job() {
    let folder = tempfile::tempdir().unwrap();
    let Outcome { status, err, .. } = jagcheck_in(folder.path(), "check --jobs 0", "");
    assert!(status == 2 && err.contains("--jobs"), "{err}");
}
