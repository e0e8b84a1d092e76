//! The harness finds what it claims to, and counts honestly.

use std::collections::BTreeSet;

use jagcheck::selftest::{self, Fault};
use jagcheck::{
    Answer, Backend, Case, ExpectedFailure, Limits, Memory, Registry, Symptom, Target, Verdict,
};

use crate::{ARITHMETIC_OPS, check_of};

/// A target from a closure.
pub struct Custom<F>(pub &'static str, pub F);

impl<F: FnMut(&Case, &Memory) -> Answer> Target for Custom<F> {
    fn name(&self) -> &str {
        self.0
    }

    fn answer(&mut self, case: &Case, memory: &Memory) -> Answer {
        self.1(case, memory)
    }
}

pub fn right(case: &Case) -> Answer {
    case.call.reference(&Limits::DEFAULT).into()
}

pub fn fault(mistake: &str) -> Fault {
    selftest::catalogue().into_iter().find(|fault| fault.name() == mistake).unwrap()
}

/// The faults of kernels that take one 16-bit dtype, which need large cases, and the others.
fn slight_and_plain_faults() -> (Vec<Fault>, Vec<Fault>) {
    selftest::catalogue().into_iter().partition(|fault| fault.capabilities().dtypes.len() == 1)
}

#[test]
fn every_plain_fault_is_caught_and_shrunk() {
    let (_, faults) = slight_and_plain_faults();
    assert!(faults.len() >= 40);
    let results = selftest::run(faults, 0, 1);
    assert!(results.verdict() == Verdict::Conformed && results.median_size() <= 8, "{results}");
}

#[test]
#[ignore = "takes a minute"]
fn every_slight_fault_is_caught() {
    let (faults, _) = slight_and_plain_faults();
    assert!(faults.len() >= 20);
    let results = selftest::run(faults, 0, 1);
    assert!(results.verdict() == Verdict::Conformed, "{results}");
}

#[test]
fn the_faulty_kernel_for_an_overhang_keeps_up_with_a_long_window() {
    // This seed sends it a window of 16,385 before it is caught.
    let mut check = check_of(&["frame"], 6000);
    (check.seed, check.fail_fast) = (6, true);
    let report = check.run(&mut [&mut fault("an overhang reads on into the next series")]).unwrap();
    assert_eq!(report.failures[0].symptom, Symptom::WrongValue);
    assert!(report.ops[0].classes.contains_key("window>1024"));
}

#[test]
fn no_input_class_goes_missing() {
    let lines = jagcheck::ops::names().map(|op| {
        let mut check = check_of(&[op], 0);
        // Arithmetic is slow to draw, and must reach its classes in half of a default run.
        check.cases = ARITHMETIC_OPS.contains(&op).then_some(3000);
        let op = &check.run(&mut []).unwrap().ops[0];
        format!("{}: {}", op.op, op.classes.keys().cloned().collect::<Vec<_>>().join(" "))
    });
    let seen: Vec<_> = lines.collect();
    for line in include_str!("classes.txt").lines() {
        let (op, classes) = line.split_once(": ").unwrap();
        let seen = seen.iter().find(|it| it.starts_with(&format!("{op}: "))).unwrap();
        let missing: Vec<_> =
            classes.split(' ').filter(|class| !seen.split(' ').any(|it| it == *class)).collect();
        assert!(missing.is_empty(), "{op} has no case in {missing:?}");
    }
    assert_eq!(include_str!("classes.txt").lines().count(), seen.len());
}

#[test]
fn every_generated_case_survives_being_saved() {
    let mut saves = Custom("saves", |case: &Case, _: &Memory| {
        let again = Registry::default().parse_case(&case.to_string(), &Limits::DEFAULT).unwrap();
        assert_eq!((again.to_string(), again.setup), (case.to_string(), case.setup));
        right(&again)
    });
    let mut check = check_of(&[], 200);
    check.small = true;
    check.run(&mut [&mut saves]).unwrap().assert_conformed();
}

#[test]
fn shards_make_up_the_run_without_overlap() {
    let cases_of = |shard: &str| {
        let (mut check, mut seen) = (check_of(&["shape_join", "frame_shape"], 51), BTreeSet::new());
        check.shard = shard.parse().unwrap();
        let mut notes = Custom("notes", |case: &Case, _: &Memory| {
            seen.insert(case.to_string());
            right(case)
        });
        check.run(&mut [&mut notes]).unwrap().assert_conformed();
        seen
    };
    let mut parts: Vec<_> = ["1/3", "2/3", "3/3"].into_iter().flat_map(cases_of).collect();
    parts.sort();
    assert_eq!(parts.len(), 102);
    assert!(parts.into_iter().eq(cases_of("1/1")));
}

#[test]
fn a_run_that_judged_nothing_does_not_pass() {
    let mut absent = Custom("absent", |_: &Case, _: &Memory| Answer::Unsupported("no".into()));
    assert_eq!(check_of(&[], 5).run(&mut [&mut absent]).unwrap().verdict(), Verdict::CouldNotRun);
}

#[test]
fn one_bug_is_one_failure_however_many_cases_it_fails() {
    let mut check = check_of(&["ragged_to_dense"], 600);
    check.small = true;
    let report = check.run(&mut [&mut fault("the padding is not written")]).unwrap();
    let wrong: Vec<_> =
        report.failures.iter().filter(|it| it.symptom == Symptom::WrongValue).collect();
    assert!(matches!(wrong[..], [only] if only.count > 20), "{report}");
    assert_eq!(
        report.failures.iter().map(|it| it.count).sum::<u64>(),
        report.ops[0].tallies[0].failed
    );
}

#[test]
fn an_expected_failure_excuses_only_its_class_and_is_reported_once_it_stops() {
    let mut check = check_of(&["split_v_shape"], 300);
    check.expected_failures =
        vec![ExpectedFailure::new("split_v_shape", &["unknown-axis"], "known")];
    let excused = check.run(&mut [&mut fault("an unknown axis is taken as the last")]).unwrap();
    excused.assert_conformed();
    assert!(excused.ops[0].tallies[0].excused > 0 && excused.stale_expectations.is_empty());

    let other = check
        .run(&mut [
            &mut fault("sizes are not checked on an unknown rank"),
            &mut fault("the outputs share one unknown"),
        ])
        .unwrap();
    assert_eq!(other.verdict(), Verdict::Failed);
    assert!(other.failures.iter().all(|it| !it.classes.contains(&"unknown-axis".into())));

    let mended = check.run(&mut [&mut Backend::named("scalar").unwrap()]).unwrap();
    assert_eq!(mended.stale_expectations, check.expected_failures);
}

#[test]
fn shrinking_does_not_go_round_in_circles() {
    let (mut faulty, mut calls) = (fault("only the outer splits are compared"), 0);
    let mut counted = Custom("counted", |case: &Case, memory: &Memory| {
        calls += 1;
        faulty.answer(case, memory)
    });
    let mut check = check_of(&["variant_add"], 6000);
    check.fail_fast = true;
    assert_eq!(check.run(&mut [&mut counted]).unwrap().verdict(), Verdict::Failed);
    assert!(calls < 3000, "{calls} calls");
}

#[test]
fn a_panic_is_a_failure_that_shrinks() {
    let mut panics = Custom("panics", |case: &Case, _: &Memory| {
        let args = case.call.args::<jagcheck::ops::SplitV>().unwrap();
        assert!(args.sizes.len() < 3, "three pieces");
        right(case)
    });
    let report = check_of(&["split_v"], 50).run(&mut [&mut panics]).unwrap();
    let failure = &report.failures[0];
    assert!(failure.symptom == Symptom::Panic && failure.detail.contains("three pieces"));
    assert_eq!(failure.case.call.args::<jagcheck::ops::SplitV>().unwrap().sizes, [0, 0, 0]);
}

#[test]
fn an_answer_that_changes_is_a_failure() {
    let mut calls = 0;
    let mut wavers = Custom("wavers", |case: &Case, _: &Memory| {
        calls += 1;
        if calls % 2 == 1 { right(case) } else { Answer::Ok(true.into()) }
    });
    let report = check_of(&["shape_refines"], 50).run(&mut [&mut wavers]).unwrap();
    assert_eq!(report.failures[0].symptom, Symptom::Unrepeatable);
}

#[test]
fn a_target_without_limits_is_not_asked_past_them() {
    let line = r#"{"op":"split_v_shape","args":{"input":[null],"sizes":null,"axis":0,"num_split":1000000000000}}"#;
    let (check, cases) =
        (check_of(&[], 0), [Registry::default().parse_case(line, &Limits::DEFAULT).unwrap()]);
    let mut unlimited = Custom("unlimited", |_: &Case, _: &Memory| panic!("it was asked"));
    let report = check
        .replay(&cases, &mut [&mut unlimited, &mut Backend::named("scalar").unwrap()])
        .unwrap();
    assert_eq!(
        report.ops[0].tallies.iter().map(|it| (it.passed, it.unsupported)).collect::<Vec<_>>(),
        [(0, 1), (1, 0)]
    );
}

#[test]
#[should_panic(expected = "wrong value")]
fn the_pasted_test_fails_while_the_bug_stands() {
    let mut target = fault("unknown with 1 gives 1");
    let report = check_of(&["shape_broadcast"], 200).run(&mut [&mut target]).unwrap();
    let case = report.failures[0].case.to_string();
    jagcheck::assert_conforms(&mut Backend::named("scalar").unwrap(), &case);
    jagcheck::assert_conforms(&mut target, &case);
}

#[test]
fn a_target_with_the_default_capabilities_is_offered_every_built_in_op() {
    let mut check = check_of(&[], 2);
    check.small = true;
    let report =
        check.run(&mut [&mut Custom("all", |case: &Case, _: &Memory| right(case))]).unwrap();
    report.assert_conformed();
    assert_eq!(report.ops.len(), jagcheck::ops::names().count());
}
