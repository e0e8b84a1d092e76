//! No finding is lost or put down to the wrong case, and what is saved fails again.

use std::cell::Cell;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::time::Duration;

use jagcheck::{
    Answer, Capabilities, Case, DType, Limits, Memory, Registry, Repeats, Report, Symptom, Target,
    ops,
};
use serde_json::json;

use crate::capabilities::Narrow;
use crate::check_of;
use crate::cli::{JAGCHECK, Outcome, jagcheck_in, replay_as_printed};
use crate::finding::{Custom, fault, right};
use crate::program::{SPLITTER, line_of, run, run_self, sizes};

/// Checks a splitter that calls `misbehave` before each answer, which it may replace.
fn check_splitter(cases: u64, misbehave: impl Fn(&Case) -> Option<Answer>) -> (Report, String) {
    let (folder, mut check) = (tempfile::tempdir().unwrap(), check_of(&[], cases));
    (check.small, check.outputs.failures) = (true, Some(folder.path().into()));
    let hello = json!({"name": "frail", "ops": ["split_v"], "valid_only": true});
    let report = run_self(&check, hello, |case, _| {
        line_of(case, &misbehave(case).unwrap_or_else(|| right(case)))
    });
    assert_eq!(folder.path().read_dir().unwrap().count(), report.failures.len());
    let replayed = replay_as_printed(&report.to_string(), folder.path()).out;
    (report, replayed)
}

fn refusal(message: impl ToString) -> Answer {
    Answer::Error { kind: None, message: message.to_string() }
}

#[test]
fn a_crash_on_the_100th_call_is_saved_with_the_99_before_it() {
    let calls = Cell::new(0);
    let (report, replayed) = check_splitter(350, |_| {
        calls.set(calls.get() + 1);
        (calls.get() == 100).then(|| std::process::abort())
    });
    let [failure] = &report.failures[..] else { panic!("{report}") };
    assert_eq!((failure.repeats, failure.preceded_by.len()), (Repeats::InSequence, 99));
    assert!(failure.count > 1 && sizes(&failure.case) == [0], "{failure}");
    assert!(failure.to_string().contains("It does not repeat alone, but it does after 99"));
    assert!(replayed.starts_with("FAILED split_v on frail: crash"), "{replayed}");
}

#[test]
fn damage_done_by_one_case_is_not_blamed_on_a_later_one_alone() {
    let is_damaged = Cell::new(false);
    let (report, replayed) = check_splitter(100, |case| {
        is_damaged.set(is_damaged.get() || sizes(case).len() == 4);
        (is_damaged.get() && sizes(case).len() == 2).then(|| std::process::abort())
    });
    let [failure] = &report.failures[..] else { panic!("{report}") };
    let [culprit] = &failure.preceded_by[..] else { panic!("{failure}") };
    assert_eq!((sizes(culprit), sizes(&failure.case)), (&[0; 4][..], &[0; 2][..]));
    assert!(failure.to_string().contains("call 1       split_v\n"));
    assert!(replayed.contains("It does not repeat alone"), "{replayed}");
}

#[test]
fn shrinking_is_not_misled_by_damage_that_it_does_itself() {
    let is_damaged = Cell::new(false);
    let (report, replayed) = check_splitter(60, |case| {
        is_damaged.set(is_damaged.get() || sizes(case).len() >= 3);
        is_damaged.get().then(|| refusal("damaged"))
    });
    let failure = &report.failures[0];
    assert_eq!((failure.repeats, sizes(&failure.case)), (Repeats::Alone, &[0; 3][..]));
    assert!(replayed.starts_with("FAILED split_v on frail: refused"), "{replayed}");
}

#[test]
fn a_failure_that_never_comes_again_is_still_one_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let once = format!("mkdir {}/once && read -r line && exit", folder.path().display());
    let report =
        run(&format!("{SPLITTER}; {once}; {}", crate::program::ANSWERS), &check_of(&[], 5));
    let [failure] = &report.failures[..] else { panic!("{report}") };
    assert_eq!((failure.symptom, failure.repeats), (Symptom::Crash, Repeats::NotAlways));
}

#[test]
fn a_kernel_in_this_process_that_goes_bad_for_good_is_not_shrunk_to_an_innocent_case() {
    let mut calls = 0;
    let mut tires = Custom("tires", |case: &Case, _: &Memory| {
        calls += 1;
        if calls <= 100 { right(case) } else { refusal("tired") }
    });
    let report = check_of(&["shape_join"], 200).run(&mut [&mut tires]).unwrap();
    let [failure] = &report.failures[..] else { panic!("{report}") };
    assert_eq!((failure.repeats, failure.count), (Repeats::NotAlways, 150));
}

#[test]
fn refusals_with_different_words_are_different_failures() {
    let mut picky = Custom("picky", |case: &Case, _: &Memory| match sizes(case) {
        _ if !matches!(right(case), Answer::Ok(_)) => right(case),
        [_] => refusal("one piece is no split"),
        all @ [_, _, _, ..] => refusal(format!("{} pieces are too many: {all:?}", all.len())),
        _ => right(case),
    });
    let mut check = check_of(&["split_v"], 200);
    check.small = true;
    let report = check.run(&mut [&mut picky]).unwrap();
    let mut shrunk: Vec<_> = report.failures.iter().map(|it| sizes(&it.case)).collect();
    shrunk.sort();
    assert_eq!(shrunk, [&[0][..], &[0; 3]], "{report}");
}

#[test]
fn one_bug_in_several_dtypes_is_one_failure_and_another_in_one_of_them_is_not_lost() {
    let mut capabilities = Capabilities::default();
    capabilities.dtypes = vec![DType::Float16, DType::Float32, DType::Float64, DType::Int64];
    let (mut unpadded, mut check) =
        (fault("the padding is not written"), check_of(&["ragged_to_dense"], 600));
    let mut rounded = fault("the padding passes through float64");
    check.small = true;
    let report = check.run(&mut [&mut Narrow(capabilities, |case: &Case| {
        let dtype = case.call.args::<ops::RaggedToDense>().unwrap().values.dtype();
        let faulty = if dtype == DType::Int64 { &mut rounded } else { &mut unpadded };
        faulty.answer(case, &Memory::default())
    })]);
    let report = report.unwrap();
    let (integers, floats): (Vec<_>, Vec<_>) =
        report.failures.iter().partition(|it| it.classes.contains(&"dtype:int64".into()));
    assert!(matches!(floats[..], [only] if only.also_in.len() == 2), "{report}");
    assert!(!integers.is_empty() && report.to_string().contains("also in      dtype:float"));
}

#[test]
fn a_crash_on_valid_input_is_not_shrunk_to_one_on_invalid_input() {
    let report = run(&format!("{SPLITTER}; read -r line"), &check_of(&[], 1));
    assert!(report.failures[0].classes.contains(&"valid".into()), "{report}");
}

#[test]
fn a_crash_that_takes_its_time_is_not_taken_for_a_hang() {
    let (report, _) = check_splitter(8, |case| {
        (sizes(case).len() >= 2).then(|| {
            std::thread::sleep(Duration::from_millis(300));
            std::process::abort()
        })
    });
    let failure = &report.failures[0];
    assert_eq!((failure.repeats, sizes(&failure.case)), (Repeats::Alone, &[0; 2][..]));
}

#[test]
fn a_stack_keeps_its_top_and_an_error_its_later_lines() {
    let stack = "seq -f 'log %g' 50; echo 'Fatal Python error: Aborted'; seq -f 'frame %g' 20000";
    let mut check = check_of(&[], 1);
    check.small = true;
    let text = run(&format!("{SPLITTER}; read -r line; ({stack}) >&2"), &check).to_string();
    for line in ["Fatal Python error: Aborted\n", " frame 1\n", " frame 20000\n"] {
        assert!(text.contains(line), "{text}");
    }
    let mut raises =
        Custom("raises", |_: &Case, _: &Memory| refusal("Error\n  outer()\n  inner()"));
    let text = check_of(&["shape_join"], 1).run(&mut [&mut raises]).unwrap().to_string();
    assert!(
        text.contains("an error \"Error\"\n                 outer()\n                 inner()\n"),
        "{text}"
    );
}

/// Checks a program that never answers, and counts how often it was started.
fn check_hanging(ops: &[&str], time: Option<Duration>, timeout: Duration) -> (Report, usize) {
    let (starts, mut check) = (tempfile::NamedTempFile::new().unwrap(), check_of(&[], 6000));
    (check.time, check.timeout) = (time, Some(timeout));
    let hello = json!({"name": "stuck", "ops": ops});
    let command = format!("echo >>{}; echo '{hello}'; sleep 9999", starts.path().display());
    (run(&command, &check), std::fs::read(&starts).unwrap().len())
}

#[test]
fn the_time_limit_holds_while_a_hang_is_being_shrunk() {
    // Each start costs at least a wait of 0.2 seconds, and there are 2 seconds in all.
    let second = Duration::from_secs(1);
    let (report, starts) = check_hanging(&["ragged_to_dense", "frame"], Some(second), second);
    assert!(report.failures[0].symptom == Symptom::Timeout && starts <= 10, "{starts}: {report}");
}

#[test]
#[ignore = "waits for about a minute"]
fn a_target_that_always_hangs_costs_a_bounded_number_of_waits() {
    let ops = ["split_v", "ragged_to_dense", "dense_to_ragged", "variant_add", "frame"];
    let (report, starts) = check_hanging(&ops, None, Duration::from_secs(2));
    assert!(ops.iter().all(|op| report.failures.iter().any(|it| it.case.call.op() == *op)));
    // At 0.2 seconds each, these would use up both budgets.
    assert!(starts <= 300, "{starts} starts");
}

#[test]
fn the_replay_command_works_whatever_is_in_a_path_or_a_command() {
    let command = format!("# 100% 'mine'\t\\n\n{SPLITTER}\nread -r line\n");
    let folders: [&[u8]; _] = ["हिन्दी".as_bytes(), "e\u{301}".as_bytes(), b"a\nb", b"\xff\x1b"];
    for out in folders.map(std::ffi::OsStr::from_bytes) {
        let folder = tempfile::tempdir().unwrap();
        let flags =
            ["check", "--cases=1", "--timeout=7", "--json=r", "--command", &command, "--out"];
        let output = Command::new(JAGCHECK).args(flags).arg(out).current_dir(&folder).output();
        let report = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(report.contains(" --timeout 7 ") && !report.contains("Not written"), "{report}");
        let replayed = replay_as_printed(&report, folder.path());
        assert!(
            replayed.out.starts_with("FAILED split_v on sh: crash"),
            "{report}{}",
            replayed.err
        );
    }
}

#[test]
fn replay_takes_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("cases/below")).unwrap();
    let Outcome { status, err, .. } = jagcheck_in(folder.path(), "replay cases", "");
    assert!(status == 2 && err.contains("cases has no .jsonl file"), "{err}");

    let case = r#"{"op":"shape_join","args":{"a":[2],"b":[2]}}"#;
    let files =
        [("b.jsonl", case), ("below/a.jsonl", case), ("README.md", "#"), ("._b.jsonl", "\0")];
    for (name, text) in files {
        std::fs::write(folder.path().join("cases").join(name), text).unwrap();
    }
    assert!(jagcheck_in(folder.path(), "replay cases", "").out.contains("\n2 cases in "));
    let cases =
        Registry::default().read_cases(&folder.path().join("cases"), &Limits::DEFAULT).unwrap();
    assert!(cases[1].id.as_str().unwrap().ends_with("below/a.jsonl:1"));
}
