//! No run passes without testing, and no report claims more than the run showed.

use std::path::Path;
use std::time::Duration;

use jagcheck::{
    Answer, Backend, Capabilities, Case, ExpectedFailure, Implementation, Memory, Refusal, Shape,
    Symptom, Verdict, ops,
};
use serde_json::json;

use crate::capabilities::Narrow;
use crate::check_of;
use crate::cli::{Outcome, jagcheck_in, jagcheck_with};
use crate::finding::{Custom, fault, right};
use crate::program::{ANSWERS, SPLITTER, line_of, run, run_self, sizes};

fn declined() -> Answer {
    Answer::Unsupported("no".into())
}

#[test]
fn a_target_that_answers_under_a_tenth_of_an_op_does_not_pass() {
    let report_of = |answers: u64, min_judged| {
        let (mut check, mut calls) = (check_of(&[], 100), 0);
        check.min_judged = min_judged;
        let mut capabilities = Capabilities::default();
        capabilities.ops = vec!["shape_join".into()];
        // A case that is answered runs twice.
        let mut lazy = Narrow(capabilities, |case: &Case| {
            calls += 1;
            if calls <= 2 * answers { right(case) } else { declined() }
        });
        check.run(&mut [&mut lazy]).unwrap()
    };
    let verdicts =
        [(9, 0.1), (10, 0.1), (1, 0.01), (99, 1.0)].map(|(a, b)| report_of(a, b).verdict());
    use Verdict::{Conformed, CouldNotRun};
    assert_eq!(verdicts, [CouldNotRun, Conformed, Conformed, CouldNotRun]);

    let text = report_of(1, 0.1).to_string();
    assert!(text.contains("Only 1 of 100 cases of shape_join were judged on narrow"), "{text}");
    let last = text.lines().last().unwrap();
    assert!(last.starts_with("1 case in ") && last.contains("99 more not judged"), "{last}");
    let alone =
        check_of(&["shape_join"], 1).run(&mut [&mut Backend::named("scalar").unwrap()]).unwrap();
    assert!(
        last.starts_with(&format!("1 case in {} input classes", alone.ops[0].classes.len())),
        "{last}"
    );
}

#[test]
fn one_op_that_is_declined_is_not_hidden_by_another() {
    struct Half;
    impl Implementation for Half {
        fn shape_join(&mut self, args: &ops::ShapeJoin, _: &Memory) -> Result<Shape, Refusal> {
            Ok(jagcheck_reference::shape::join(&args.a, &args.b))
        }

        fn shape_merge(&mut self, _: &ops::ShapeMerge, _: &Memory) -> Result<Shape, Refusal> {
            Err(Refusal::unsupported("later"))
        }
    }
    let report = check_of(&[], 20).run(&mut [&mut Half]).unwrap();
    assert_eq!(report.verdict(), Verdict::CouldNotRun);
    assert!(matches!(&report.errors[..], [only] if only.contains("0 of 20 cases of shape_merge")));
}

#[test]
fn an_implementation_does_not_claim_an_op_of_which_it_could_take_no_case() {
    struct Strings;
    impl Implementation for Strings {
        fn narrow(&self, capabilities: &mut Capabilities) {
            // No sum of strings is valid, so nothing shows that it has no `variant_add`.
            (capabilities.dtypes, capabilities.valid_only) = (vec![jagcheck::DType::String], true);
        }

        fn shape_join(&mut self, args: &ops::ShapeJoin, _: &Memory) -> Result<Shape, Refusal> {
            Ok(jagcheck_reference::shape::join(&args.a, &args.b))
        }
    }
    let mut check = check_of(&[], 3);
    check.small = true;
    check.run(&mut [&mut Strings]).unwrap().assert_conformed();
}

#[test]
fn a_target_that_lists_no_ops_may_lack_those_that_nobody_named() {
    let mut joins = Custom("joins", |case: &Case, _: &Memory| match case.call.op() {
        "shape_join" => right(case),
        _ => declined(),
    });
    check_of(&[], 5).run(&mut [&mut joins]).unwrap().assert_conformed();
    let named = check_of(&["shape_join", "frame"], 5).run(&mut [&mut joins]).unwrap();
    assert_eq!(named.verdict(), Verdict::CouldNotRun);
}

#[test]
fn a_target_cannot_disown_an_op_that_it_has_answered() {
    let mut calls = 0;
    let mut quits = Custom("quits", |case: &Case, _: &Memory| {
        calls += usize::from(case.call.op() == "frame");
        if case.call.op() == "frame" && calls > 2 { Answer::Unimplemented } else { right(case) }
    });
    let mut check = check_of(&[], 30);
    check.small = true;
    let report = check.run(&mut [&mut quits]).unwrap();
    assert!(report.errors[0].contains("1 of 30 cases of frame"), "{report}");
}

#[test]
fn an_op_that_is_named_and_not_run_is_status_2() {
    let command = format!("{SPLITTER}; {ANSWERS}");
    let flags = ["check", "--command", &command, "--cases", "5", "--op", "split_v,frame"];
    let Outcome { status, out, .. } = jagcheck_with(&flags);
    assert!(status == 2 && out.contains("frame was asked for, but no target has it"), "{out}");

    let stored: Vec<_> = crate::stored().into_iter().filter(|it| it.call.op() == "frame").collect();
    let mut scalar = Backend::named("scalar").unwrap();
    let report = check_of(&["frame", "split_v"], 0).replay(&stored, &mut [&mut scalar]).unwrap();
    assert_eq!(report.warnings, ["split_v was asked for, but it had no case"]);
}

#[test]
fn an_op_whose_turn_never_comes_is_status_2() {
    let mut check = check_of(&["shape_join", "frame"], 10);
    check.time = Some(Duration::from_secs(1));
    let mut slow = Custom("slow", |case: &Case, _: &Memory| {
        std::thread::sleep(Duration::from_millis(600));
        right(case)
    });
    let report = check.run(&mut [&mut slow]).unwrap();
    assert_eq!(report.verdict(), Verdict::CouldNotRun);
    assert!(report.errors[0].ends_with("frame."), "{report}");
}

#[test]
fn an_entry_with_symptoms_excuses_only_those_and_the_report_says_which() {
    let folder = tempfile::tempdir().unwrap();
    let report_with = |symptoms: &str| {
        let file = folder.path().join("known.jsonl");
        std::fs::write(&file, format!(r#"{{"op":"split_v","classes":["rest"]{symptoms}}}"#))
            .unwrap();
        let mut check = check_of(&[], 40);
        (check.small, check.expected_failures) =
            (true, check.registry.read_expected_failures(&file)?);
        Ok::<_, jagcheck::HarnessError>(run_self(
            &check,
            json!({"name": "frail", "ops": ["split_v"]}),
            |case, _| {
                if sizes(case).contains(&-1) {
                    std::process::abort();
                }
                line_of(case, &right(case))
            },
        ))
    };
    let old = report_with("").unwrap();
    old.assert_conformed();
    let count = old.ops[0].tallies[0].excused;
    assert!(
        old.to_string().contains(&format!("Excused by split_v on [\"rest\"]: crash ({count})\n"))
    );
    assert_eq!(json!(old)["excused"][0]["symptoms"], json!({"crash": count}));

    report_with(r#","symptoms":["wrong_form","crash"]"#).unwrap().assert_conformed();
    let other = report_with(r#","symptoms":["wrong value"]"#).unwrap();
    assert_eq!((other.verdict(), other.failures[0].symptom), (Verdict::Failed, Symptom::Crash));

    let refusal = |symptoms| report_with(symptoms).unwrap_err().to_string();
    assert!(refusal(r#","symptoms":["wrong size"]"#).contains("`wrong_size`, expected one of"));
    assert!(refusal(r#","symptoms":[]"#).contains("symptoms is empty"));
}

#[test]
fn a_program_that_ends_badly_fails_with_its_text() {
    let ending = |ending: &str| run(&format!("{SPLITTER}; {ANSWERS}; {ending}"), &check_of(&[], 5));
    for (command, how) in [("exit 23", "exit status: 23"), ("kill -SEGV $$", "SIGSEGV")] {
        let report = ending(&format!("echo 40 bytes leaked >&2; {command}"));
        let [failure] = &report.failures[..] else { panic!("{report}") };
        assert!(failure.symptom == Symptom::BadExit && failure.detail.contains(how), "{failure}");
        assert!(report.to_string().contains("stderr       40 bytes leaked"), "{report}");
    }
}

#[test]
fn a_leak_checker_has_time_to_speak_and_a_program_that_is_killed_is_no_failure() {
    let mut check = check_of(&[], 1);
    let slow = format!("{SPLITTER}; {ANSWERS}; sleep 1.5; yes | head -n 999999; exit 1");
    let cases = crate::stored().into_iter().filter(|it| it.call.op() == "split_v").take(1);
    let mut program = jagcheck::Program::start(&slow, Duration::from_secs(60)).unwrap();
    let report = check.replay(&cases.collect::<Vec<_>>(), &mut [&mut program]).unwrap();
    assert_eq!(report.failures[0].symptom, Symptom::BadExit);

    check.timeout = Some(Duration::from_secs(2));
    let report = run(&format!("{SPLITTER}; {ANSWERS}; sleep 9999"), &check);
    report.assert_conformed();
    assert!(report.warnings[0].contains("its exit status is not known"), "{report}");
}

#[test]
fn what_a_passing_program_writes_to_standard_error_can_be_seen() {
    let command = format!("{SPLITTER}; seq 1000 >&2; {ANSWERS}");
    let flags = ["check", "--cases", "5", "--command", &command, "--show-stderr"];
    let Outcome { status, out, err } = jagcheck_with(&flags[..5]);
    assert!(status == 0 && out.contains("stderr       1\n") && out.contains(" 1000\n"), "{out}");
    assert!(err.is_empty() && !out.contains(" 500\n"));
    assert_eq!(jagcheck_with(&flags).err.lines().count(), 1000);
}

#[test]
fn a_class_that_does_not_exist_gets_a_warning_and_no_claim() {
    let mut capabilities = Capabilities::default();
    capabilities.without = ["length>4096", "inner-axis", "rest"].map(Into::into).into();
    let mut check = check_of(&["split_v"], 20);
    check.expected_failures = vec![ExpectedFailure::new("split_v", &["nans"], "")];
    let report = check.run(&mut [&mut Narrow(capabilities, right)]).unwrap();
    report.assert_conformed();
    assert!(report.untested[0].what.contains(&"input classes rest".into()), "{report}");
    let [size, misspelt, expected] = &report.warnings[..] else { panic!("{report}") };
    assert!(size.contains("\"length>4096\", which is no input class"));
    assert!(misspelt.contains("the nearest is \"inner-axes\"") && expected.contains("\"nans\""));
}

#[test]
fn leaving_out_a_size_leaves_out_the_larger_ones() {
    let mut capabilities = Capabilities::default();
    capabilities.without = vec!["length>32".into()];
    let report = check_of(&["split_v"], 200).run(&mut [&mut Narrow(capabilities, right)]).unwrap();
    assert!(!report.ops[0].classes.keys().any(|class| class.starts_with("length>")), "{report:#}");
}

#[test]
fn every_class_that_a_run_lists_can_be_named() {
    let mut check = check_of(&["shape_join"], 1);
    let stored = check_of(&[], 0).replay(&crate::stored(), &mut []).unwrap();
    let generated = include_str!("classes.txt").split_whitespace().filter(|it| !it.ends_with(':'));
    let classes = stored.ops.iter().flat_map(|op| op.classes.keys()).map(String::as_str);
    let classes: Vec<_> = classes.chain(generated).collect();
    check.expected_failures = vec![ExpectedFailure::new("frame", &classes, "")];
    assert_eq!(check.run(&mut []).unwrap().warnings, [""; 0]);
}

#[test]
fn a_run_that_cannot_start_or_finish_replaces_green_reports() {
    let folder = tempfile::tempdir().unwrap();
    let reports_after = |arguments: &str| {
        let arguments = format!("{arguments} --junit r.xml --json=r.json");
        let status = jagcheck_in(folder.path(), &arguments, "").status;
        let [xml, json] =
            ["r.xml", "r.json"].map(|it| std::fs::read_to_string(folder.path().join(it)).unwrap());
        (status, xml, json)
    };
    let runs = [
        ("check --command false", "did not say hello"),
        ("check --op pad", "there is no op"),
        ("check --expected-failures absent", "No such file"),
        ("check --cases many", "invalid value"),
        ("replay absent.jsonl", "No such file"),
        ("check --cases 0 --backend scalar", ""),
    ];
    for (arguments, reason) in runs {
        let (status, xml, _) = reports_after("check --backend scalar --op frame --cases 1");
        assert!(status == 0 && xml.matches("errors=\"0\"").count() == 2, "{xml}");
        let (status, xml, json) = reports_after(arguments);
        assert!(status == 2 && xml.matches("errors=\"1\"").count() == 2, "{arguments}: {xml}");
        assert!(xml.contains("<error ") && xml.contains(reason) && json.contains(reason), "{xml}");
        assert!(json.contains("\"ops\": []"), "{json}");
    }
}

#[test]
fn bad_usage_overwrites_nothing_but_a_report() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cases.jsonl"), "precious").unwrap();
    assert_eq!(jagcheck_in(folder.path(), "replay --json cases.jsonl", "").status, 2);
    assert_eq!(std::fs::read_to_string(folder.path().join("cases.jsonl")).unwrap(), "precious");
}

#[test]
fn a_path_that_cannot_be_written_is_refused_before_the_run() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), "").unwrap();
    for flag in ["--junit", "--json", "--out"] {
        let arguments = format!("check --command >started {flag} file/below");
        let Outcome { status, out, .. } = jagcheck_in(folder.path(), &arguments, "");
        assert!(status == 2 && out.contains("Not written: file/below: "), "{out}");
        assert!(!folder.path().join("started").exists());
    }
    let mut check = check_of(&["shape_join"], 5);
    check.outputs.json = Some(Path::new("/dev/null/below").into());
    let mut unasked = Custom("unasked", |_: &Case, _: &Memory| panic!("it was asked"));
    assert_eq!(check.run(&mut [&mut unasked]).unwrap().verdict(), Verdict::CouldNotRun);
}

#[test]
fn a_report_sent_to_a_stream_is_written_once() {
    let Outcome { out, .. } =
        jagcheck_with(&["check", "--op=frame", "--cases=1", "--junit=/dev/stdout"]);
    assert_eq!(out.matches("<testsuites").count(), 1);
}

#[test]
fn the_cases_of_a_seed_do_not_depend_on_the_budget() {
    let first_cases = |cases, time| {
        let (mut check, mut seen) = (check_of(&["ragged_to_dense"], 0), Vec::new());
        (check.cases, check.time, check.seed, check.fail_fast) = (cases, time, 3, true);
        let mut notes = Custom("notes", |case: &Case, _: &Memory| {
            seen.push(case.to_string());
            if seen.len() < 400 {
                right(case)
            } else {
                Answer::Failed(Symptom::WrongValue.with("enough"))
            }
        });
        let report = check.run(&mut [&mut notes]).unwrap();
        seen.truncate(400);
        (seen, report.ops[0].classes.clone())
    };
    let (few, classes) = first_cases(Some(200), None);
    assert!(few == first_cases(Some(6000), None).0);
    assert!(few == first_cases(None, Some(Duration::from_secs(3600))).0);
    for class in ["length>1024", "rows>1024", "invalid", "nan", "ragged-rank:3", "no-rows"] {
        assert!(classes.contains_key(class), "{class}");
    }
}

#[test]
fn the_edges_of_blocks_come_early_on_every_seed() {
    for seed in 0..3 {
        let (mut check, mut lengths) = (check_of(&["split_v"], 660), Vec::new());
        check.seed = seed;
        let mut notes = Custom("notes", |case: &Case, _: &Memory| {
            lengths.extend(case.call.args::<ops::SplitV>().unwrap().value.shape().first().copied());
            right(case)
        });
        check.run(&mut [&mut notes]).unwrap().assert_conformed();
        let mut edges = (2..=10).flat_map(|power| (1 << power) - 1..=(1 << power) + 1);
        assert_eq!(edges.find(|edge| !lengths.contains(edge)), None);
    }
}

#[test]
fn a_target_named_like_a_back_end_is_not_replayed_as_one() {
    let mut faulty = fault("unknown with 1 gives 1");
    let mut mine = Custom("scalar", |case: &Case, memory: &Memory| {
        jagcheck::Target::answer(&mut faulty, case, memory)
    });
    let report = check_of(&["shape_broadcast"], 200).run(&mut [&mut mine]).unwrap();
    assert!(report.to_string().contains("your_target()"), "{report}");
}
