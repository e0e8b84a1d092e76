//! Targets in processes of their own: right ones, wrong ones, and ones that break down.

use std::io::{Write, stdin};
use std::process::{Command, Stdio};
use std::time::Duration;

use jagcheck::{Answer, Case, Check, Limits, Program, Registry, Report, Symptom, Verdict, ops};
use serde_json::{Value, json};

use crate::check_of;
use crate::cli::{JAGCHECK, Outcome, jagcheck_with, replay_as_printed};
use crate::finding::right;

/// A shell command that answers every case rightly.
pub const ANSWERS: &str = concat!("'", env!("CARGO_BIN_EXE_jagcheck"), "' eval -");
pub const SPLITTER: &str = r#"echo '{"name":"sh","ops":["split_v"]}'"#;

pub fn run(command: &str, check: &Check) -> Report {
    let mut program = Program::start(command, Duration::from_secs(60)).unwrap();
    check.run(&mut [&mut program]).unwrap()
}

/// Checks a program that says `hello` and replies with `reply`. It is the calling test, run again.
pub fn run_self(check: &Check, hello: Value, reply: impl Fn(&Case, &str) -> String) -> Report {
    const IS_PROGRAM: &str = "JAGCHECK_TEST_IS_PROGRAM";
    if std::env::var_os(IS_PROGRAM).is_some() {
        let mut out = std::fs::OpenOptions::new().write(true).open("/dev/fd/3").unwrap();
        writeln!(out, "{hello}").unwrap();
        for line in stdin().lines().map(Result::unwrap) {
            let case = Registry::default().parse_case(&line, &Limits::DEFAULT).unwrap();
            writeln!(out, "{}", reply(&case, &line)).unwrap();
        }
        std::process::exit(0);
    }
    let (executable, test) = (std::env::current_exe().unwrap(), std::thread::current());
    let words = [executable.to_str().unwrap(), "--exact", test.name().unwrap(), "--nocapture"];
    // The test runner's own words go to standard output.
    run(&format!("{IS_PROGRAM}=1 exec {} 3>&1 >/dev/null", shlex::try_join(words).unwrap()), check)
}

pub fn line_of(case: &Case, answer: &Answer) -> String {
    format!(r#"{{"id":{},{}"#, case.id, &serde_json::to_string(answer).unwrap()[1..])
}

fn padder() -> Value {
    json!({"name": "padder", "ops": ["ragged_to_dense"]})
}

/// The length of each row of a padding case, if it has one level of valid row splits.
fn row_lengths(case: &Case) -> Vec<i64> {
    let partitions = &case.call.args::<ops::RaggedToDense>().unwrap().partitions;
    match (&partitions[..], right(case)) {
        ([only], Answer::Ok(_)) if only.kind == "ROW_SPLITS" => {
            only.data.windows(2).map(|pair| pair[1] - pair[0]).collect()
        }
        _ => Vec::new(),
    }
}

pub fn sizes(case: &Case) -> &[i64] {
    &case.call.args::<ops::SplitV>().unwrap().sizes
}

#[test]
fn a_program_that_declares_only_its_ops_gets_every_case_in_the_plain_forms() {
    let mut check = check_of(&[], 150);
    check.small = true;
    let hello = json!({"name": "plain", "ops": ops::names().collect::<Vec<_>>()});
    let report = run_self(&check, hello, |case, line| {
        let reply = line_of(case, &right(case));
        for form in ["\"0x", r#"{"hex":"ff"#, "setup", "expect", "traps", "_side", "width"] {
            assert!(!line.contains(form), "{form}");
        }
        let has_name = [r#""n""#, r#""n1""#, r#""batch""#].iter().any(|name| line.contains(name));
        assert!(!has_name || case.call.op() == "split_v_shape");
        assert!(!reply.contains("the limit"));
        // A program's own kinds of error are not compared, even if they are spelled as ours are.
        reply.replace("splits_mismatch", "invalid_argument")
    });
    report.assert_conformed();
    assert_eq!(report.ops.len(), ops::names().count());
    assert!(report.ops.iter().all(|op| op.tallies[0].passed == 150), "{report}");
}

#[test]
fn kinds_of_error_are_compared_on_request() {
    let hello = json!({"name": "kinds", "ops": ["variant_add"], "error_kinds": true});
    let report = run_self(&check_of(&[], 100), hello, |case, _| {
        line_of(case, &right(case)).replace("splits_mismatch", "invalid_argument")
    });
    assert_eq!(report.failures[0].symptom, Symptom::WrongErrorKind);
}

#[test]
fn faults_on_a_row_of_33_and_past_1024_rows_are_found_and_shrunk() {
    let report = run_self(&check_of(&[], 1500), padder(), |case, _| {
        let lengths = row_lengths(case);
        let answer = match (lengths.contains(&33), lengths.len() > 1024) {
            (true, _) => Answer::Ok(jagcheck::AnyTensor::from(vec![0]).into()),
            (_, true) => Answer::Error { kind: None, message: "too many rows".into() },
            _ => right(case),
        };
        line_of(case, &answer)
    });
    let shrunk = |symptom| {
        row_lengths(&report.failures.iter().find(|it| it.symptom == symptom).unwrap().case)
    };
    assert_eq!(shrunk(Symptom::WrongForm), [33]);
    assert_eq!(shrunk(Symptom::Refused), [0; 1025]);
}

#[test]
fn a_crash_a_hang_and_a_garbled_answer_are_each_shrunk_and_the_run_goes_on() {
    let mut check = check_of(&[], 60);
    (check.small, check.timeout) = (true, Some(Duration::from_secs(2)));
    let report = run_self(&check, json!({"name": "frail", "ops": ["split_v"]}), |case, _| {
        match sizes(case).len() {
            3 => {
                eprintln!("three is too many");
                std::process::abort()
            }
            4 => "Segmentation fault, nearly".into(),
            9.. => loop {
                std::thread::park();
            },
            _ => line_of(case, &right(case)),
        }
    });
    let failure = |symptom| report.failures.iter().find(|it| it.symptom == symptom).unwrap();
    let (crash, garbled) = (failure(Symptom::Crash), failure(Symptom::Garbled));
    assert_eq!((sizes(&crash.case), &*crash.stderr), (&[0; 3][..], "three is too many\n"));
    assert!(
        crash.detail.contains("SIGABRT") && crash.to_string().contains("stderr       three is")
    );
    assert!(sizes(&garbled.case) == [0; 4] && garbled.detail.contains("nearly"), "{garbled}");
    assert_eq!(sizes(&failure(Symptom::Timeout).case), [0; 9]);
    let tally = report.ops[0].tallies[0];
    assert!(tally.passed > 20 && tally.passed + tally.failed == 60, "{report}");
}

#[test]
fn raw_bytes_carry_every_bit_both_ways() {
    let line = r#"{"op":"split_v","args":{"value":{"dtype":"float16","shape":[2],"data":[1.0,"0x7c01"]},"sizes":[2],"axis":0}}"#;
    let cases = [Registry::default().parse_case(line, &Limits::DEFAULT).unwrap()];
    let symptom_of = |hex: &str| {
        let command = format!(
            r#"echo '{{"name":"raw","ops":["split_v"],"raw_bytes":true}}'; read -r line
            case $line in *'"shape":[2],"hex":"003c017c"}}'*)
                echo '{{"ok":[{{"hex":"{hex}","shape":[2],"dtype":"float16"}}],"id":"1"}}'
            esac"#
        );
        let mut program = Program::start(&command, Duration::from_secs(60)).unwrap();
        let report = Check::default().replay(&cases, &mut [&mut program]).unwrap();
        assert_eq!(report.ops[0].tallies[0].unsupported, 0);
        report.failures.first().map(|it| it.symptom)
    };
    let symptoms = ["003c017c", "003c007e", "003c01"].map(symptom_of);
    assert_eq!(symptoms, [None, Some(Symptom::WrongValue), Some(Symptom::WrongForm)]);
}

#[test]
fn whatever_is_not_an_answer_is_garbled() {
    let replies = [
        (r#"echo '{"id":"0","ok":[]}'"#, "id is not"),
        (r#"echo '{"id":"1"}'"#, "exactly one of"),
        (r#"echo '{"id":"1","ok":[],"error":{}}'"#, "exactly one of"),
        (r"printf '\377\033[2J\n'", "not UTF-8"),
        (r"yes [ | head -n 5000 | tr -d '\n'; echo", "nests more than"),
        (r"yes | tr -d '\n'", "had not ended after"),
    ];
    let line = r#"{"op":"split_v","args":{"value":{"dtype":"int32","shape":[0],"data":[]},"sizes":[0],"axis":0}}"#;
    for (reply, reason) in replies {
        let command = format!("{SPLITTER}; read -r line || exit; {reply}");
        let mut program = Program::start(&command, Duration::from_secs(60)).unwrap();
        let cases = [Registry::default().parse_case(line, &Limits::DEFAULT).unwrap()];
        let report = Check::default().replay(&cases, &mut [&mut program]).unwrap();
        let failure = &report.failures[0];
        assert!(
            failure.symptom == Symptom::Garbled && failure.detail.contains(reason),
            "{failure}"
        );
        assert!(!report.to_string().contains('\x1b'));
    }
}

#[test]
fn a_program_with_no_hello_exits_2_with_the_reason() {
    let commands = [
        ("echo lost >&2; exit 3", "it ended with exit status: 3\n  stderr: lost\n"),
        ("echo Loading", "in its first line: Loading"),
        (r#"echo '{"name":"x"}'"#, "missing field `ops`"),
        (r#"echo '{"name":"x","ops":["pad"]}'"#, "there is no op \"pad\""),
        (r#"echo '{"name":"x","ops":[],"dtypes":["half"]}'"#, "\"half\" is not a dtype"),
        (r#"echo '{"name":"x","ops":[],"dtypes":[]}'"#, "dtypes must not be empty"),
    ];
    let silent = jagcheck_with(&["check", "--command", "cat", "--start-timeout", "0.1"]);
    let outcomes =
        commands.map(|(command, reason)| (jagcheck_with(&["check", "--command", command]), reason));
    for (Outcome { status, err, .. }, reason) in
        outcomes.into_iter().chain([(silent, "it printed no line")])
    {
        assert!(status == 2 && err.contains("did not say hello") && err.contains(reason), "{err}");
    }
}

#[test]
fn a_program_that_has_none_of_the_ops_does_not_pass() {
    let command = format!("{SPLITTER}; cat");
    let Outcome { status, out, .. } =
        jagcheck_with(&["check", "--command", &command, "--op", "frame", "--time", "600"]);
    assert!(status == 2 && out.contains("Not tested on sh:\n  ops frame\n"), "{out}");
}

#[test]
fn a_program_that_does_not_start_again_leaves_the_run_incomplete() {
    let folder = tempfile::tempdir().unwrap();
    let command =
        format!("mkdir {}/started && {SPLITTER} && read -r line", folder.path().display());
    let mut check = check_of(&[], 100);
    check.expected_failures = vec![jagcheck::ExpectedFailure::new("split_v", &[], "any")];
    let report = run(&command, &check);
    assert!(
        report.verdict() == Verdict::CouldNotRun && report.errors[0].contains("Not started again")
    );
}

#[test]
fn a_key_that_means_nothing_is_pointed_out() {
    let command = format!(r#"echo '{{"name":"x","ops":["frame"],"dtype":[]}}'; {ANSWERS}"#);
    let report = run(&command, &check_of(&[], 10));
    report.assert_conformed();
    assert!(report.to_string().contains("Warning: x has a capability \"dtype\""), "{report}");
}

#[test]
fn the_replay_command_of_a_failure_runs_the_same_program() {
    let folder = tempfile::tempdir().unwrap();
    let mut check = check_of(&[], 5);
    check.outputs.failures = Some(folder.path().into());
    let report = run(&format!("{SPLITTER}; read -r line"), &check).to_string();
    assert!(
        replay_as_printed(&report, folder.path()).out.starts_with("FAILED split_v on sh: crash")
    );
}

/// Each process holds a pipe open, so reading the pipe ends only once all of them are gone.
#[test]
fn no_child_outlives_a_run_that_ends_or_is_killed() {
    for is_killed in [false, true] {
        let answer = if is_killed { ":" } else { "\"$JAGCHECK\" eval -" };
        let command =
            format!("trap '' TERM HUP; sleep 9999 & {SPLITTER}; echo up >&3; {answer}; sleep 9999");
        let mut harness = Command::new("sh")
            .args([
                "-c",
                r#"exec "$JAGCHECK" check --cases 5 --timeout 3 --command "$0" 3>&1 >/dev/null"#,
                &command,
            ])
            .env("JAGCHECK", JAGCHECK)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines =
            std::io::BufRead::lines(std::io::BufReader::new(harness.stdout.take().unwrap()));
        assert_eq!(lines.next().unwrap().unwrap(), "up");
        is_killed.then(|| harness.kill().unwrap());
        assert_eq!(harness.wait().unwrap().success(), !is_killed);
        assert!(lines.next().is_none());
    }
}
