//! An op from outside gets all that a built-in one does.

use std::time::Duration;

use jagcheck::kit::{Classes, Profile, Ragged, Source, Structure};
use jagcheck::{
    AnyTensor, Backend, Capabilities, DType, Finding, Kernel, Limits, Memory, Op, Program,
    Registry, Result, Symptom, Verdict,
};

use crate::check_of;

/// The position of a largest value in each row, or -1. Where there is a tie, any will do.
pub struct Argmax(pub String);

pub fn argmax() -> Argmax {
    Argmax("argmax".into())
}

fn rows_of(input: &Ragged) -> Result<Vec<&[u8]>> {
    let mut values = input.values.view::<u8>()?.data();
    Ok(input.layout.0[0].iter().map(|&length| values.split_off(..length).unwrap()).collect())
}

fn positions(input: &Ragged, of_row: impl Fn(&[u8]) -> Option<usize>) -> Result<AnyTensor> {
    let position = |row| of_row(row).map_or(-1, |it| it as i64);
    Ok(rows_of(input)?.into_iter().map(position).collect::<Vec<_>>().into())
}

fn first_largest(row: &[u8]) -> Option<usize> {
    let largest = row.iter().max()?;
    row.iter().position(|it| it == largest)
}

fn last_largest(row: &[u8]) -> Option<usize> {
    (0..row.len()).max_by_key(|&at| row[at])
}

impl Op for Argmax {
    type Input = Ragged;
    type Answer = AnyTensor;

    fn name(&self) -> &str {
        &self.0
    }

    fn generate(&self, source: &mut Source) -> Ragged {
        let layout = source.layout(1);
        Ragged { values: source.tensor(DType::UInt8, &[layout.value_count()]), layout }
    }

    fn reference(&self, input: &Ragged, _: &Limits) -> Result<AnyTensor> {
        positions(input, first_largest)
    }

    fn simpler(&self, input: &Ragged) -> Vec<Ragged> {
        input.simpler()
    }

    fn compare(
        &self,
        input: &Ragged,
        expected: AnyTensor,
        actual: AnyTensor,
        _: &Capabilities,
    ) -> Result<(), Finding> {
        let values_at = |answer: &AnyTensor| {
            let rows = std::iter::zip(rows_of(input).ok()?, answer.view::<i64>().ok()?.data());
            Some(rows.map(|(row, &at)| row.get(at as usize).copied()).collect::<Vec<_>>())
        };
        match values_at(&expected) == values_at(&actual) {
            true => Ok(()),
            false => Err(Symptom::WrongValue.with("it is not a largest value")),
        }
    }
}

fn kernel(op: Argmax, of_row: fn(&[u8]) -> Option<usize>) -> Kernel<'static> {
    Kernel::new("mine", op, move |input, _| Ok(positions(input, of_row)?))
}

#[test]
fn the_comparison_belongs_to_the_op() {
    let mut ties = 0;
    let mut other_choice = Kernel::new("last", argmax(), |input, _| {
        ties += usize::from(positions(input, last_largest) != positions(input, first_largest));
        Ok(positions(input, last_largest)?)
    });
    check_of(&[], 200).run(&mut [&mut other_choice]).unwrap().assert_conformed();
    drop(other_choice);
    assert!(ties > 20);
}

#[test]
fn a_fault_past_a_block_is_found_and_shrunk_and_its_test_can_be_pasted() {
    let mut blocked = kernel(argmax(), |row| last_largest(&row[..row.len().min(64)]));
    let mut check = check_of(&[], 700);
    check.fail_fast = true;
    let failure = check.run(&mut [&mut blocked]).unwrap().failures.remove(0);
    assert_eq!(failure.case.call.args::<Ragged>().unwrap().layout.0, [[65]]);
    assert!(failure.classes.contains(&"length>32".into()), "{failure}");

    let case = failure.case.to_string();
    jagcheck::assert_conforms(&mut kernel(argmax(), last_largest), &case);
    let pasted = std::panic::AssertUnwindSafe(|| jagcheck::assert_conforms(&mut blocked, &case));
    assert!(std::panic::catch_unwind(pasted).is_err());
}

#[test]
fn a_cell_that_is_left_unwritten_shows_as_poison() {
    let mut lazy = Kernel::new("lazy", argmax(), |input, memory| {
        let right = positions(input, first_largest)?;
        let right = right.view::<i64>()?.data();
        let out = memory.output(right.len());
        std::iter::zip(&mut *out, right)
            .filter(|(_, at)| **at != 0)
            .for_each(|(cell, at)| *cell = *at);
        Ok(out.to_vec().into())
    });
    let mut check = check_of(&[], 100);
    (check.small, check.fail_fast) = (true, true);
    let failure = check.run(&mut [&mut lazy]).unwrap().failures.remove(0);
    assert!(failure.to_string().contains(&i64::from_ne_bytes([0xa5; 8]).to_string()), "{failure}");
}

#[test]
fn capabilities_hold_for_an_op_that_says_nothing_of_them() {
    let mut picky = kernel(argmax(), |row| Some(first_largest(row).unwrap()));
    let mut check = check_of(&[], 100);
    check.small = true;
    assert_eq!(check.run(&mut [&mut picky]).unwrap().verdict(), Verdict::Failed);
    picky.capabilities.without = vec!["empty-row".into()];
    check.run(&mut [&mut picky]).unwrap().assert_conformed();
    picky.capabilities.dtypes = vec![DType::Float32];
    assert_eq!(check.run(&mut [&mut picky]).unwrap().verdict(), Verdict::CouldNotRun);
}

#[test]
fn ops_can_be_named_and_added_at_run_time() {
    let mut check = check_of(&[], 10);
    for number in 0..2 {
        check.registry.add(Argmax(format!("argmax_{number}"))).unwrap();
        check.ops.push(format!("argmax_{number}"));
    }
    let [mut reference, mut scalar] = ["reference", "scalar"].map(|it| Backend::named(it).unwrap());
    let mut mine = kernel(Argmax("argmax_1".into()), last_largest);
    let report = check.run(&mut [&mut reference, &mut scalar, &mut mine]).unwrap();
    let passed = |op: usize| report.ops[op].tallies.iter().map(|it| it.passed).collect::<Vec<_>>();
    assert_eq!([passed(0), passed(1)], [[10, 0, 0], [10, 0, 10]]);
}

#[test]
fn a_name_must_be_free_and_plain() {
    let refusal =
        |name: &str| Registry::default().add(Argmax(name.into())).unwrap_err().to_string();
    assert!(["", "../up", "Max", "1st"].iter().all(|name| refusal(name).contains("lowercase")));
    let mut registry = Registry::default();
    registry.add(Argmax("frame".into())).unwrap();
    assert!(registry.add(Argmax("frame".into())).unwrap_err().to_string().ends_with("is taken"));
}

#[test]
fn an_op_replaces_the_built_in_one_of_its_name() {
    for name in ["frame", "attention"] {
        let mut ours = kernel(Argmax(name.into()), last_largest);
        let report = check_of(&[], 50).run(&mut [&mut ours]).unwrap();
        report.assert_conformed();
        assert_eq!(report.ops.iter().find(|it| it.op == name).unwrap().tallies[0].passed, 50);
    }
}

#[test]
fn a_target_that_keeps_the_default_capabilities_is_not_sent_a_users_op() {
    let mut old = crate::finding::Custom("old", |case: &jagcheck::Case, _: &Memory| {
        assert_ne!(case.call.op(), "argmax");
        crate::finding::right(case)
    });
    let mut check = check_of(&[], 2);
    check.small = true;
    check.run(&mut [&mut old, &mut kernel(argmax(), last_largest)]).unwrap().assert_conformed();
}

#[test]
fn a_program_may_have_an_op_of_its_registry() {
    let command = r#"echo '{"name":"sh","ops":["argmax"]}'; read -r line"#;
    let (mut registry, wait) = (Registry::default(), Duration::from_secs(60));
    assert!(Program::start_with(command, wait, &registry).is_err());
    registry.add(argmax()).unwrap();
    let mut program = Program::start_with(command, wait, &registry).unwrap();
    let report = check_of(&[], 1).run(&mut [&mut program]).unwrap();
    assert_eq!(report.failures[0].symptom, Symptom::Crash);
    assert!(report.to_string().contains("your_target()"), "{report}");
}

#[test]
fn an_op_can_have_classes_laws_and_tables_of_its_own() {
    struct Halve;
    impl Op for Halve {
        type Input = usize;
        type Answer = usize;

        fn name(&self) -> &str {
            "halve"
        }

        fn generate(&self, source: &mut Source) -> usize {
            source.below(100)
        }

        fn reference(&self, input: &usize, _: &Limits) -> Result<usize> {
            Ok(if *input == 1001 { 0 } else { input / 2 })
        }

        fn simpler(&self, _: &usize) -> Vec<usize> {
            Vec::new()
        }

        fn laws(&self, input: &usize, half: Option<&usize>) -> Result<(), String> {
            half.filter(|&half| input - 2 * half < 2).map(drop).ok_or("it is about half".into())
        }

        fn exhaustive(&self) -> Vec<usize> {
            vec![1001]
        }

        fn classify(&self, input: &usize, classes: &mut Classes) {
            classes.add_if(input % 2 == 1, "odd");
        }

        fn profile(&self) -> Profile {
            let mut profile = Profile::default();
            (profile.long_sizes, profile.classes) = (0, &["odd"]);
            profile
        }
    }
    let mut rounds_up = Kernel::new("rounds up", Halve, |input, _| Ok(input.div_ceil(2)));
    rounds_up.capabilities.without = vec!["odd".into()];
    let mut reference = Backend::named("reference").unwrap();
    let report = check_of(&["halve"], 50).run(&mut [&mut reference, &mut rounds_up]).unwrap();
    let [only] = &report.failures[..] else { panic!("{report}") };
    assert!(only.symptom == Symptom::BrokenLaw && report.warnings.is_empty(), "{report}");
    assert!(only.to_string().contains("input        1001\n"), "{only}");
}

#[test]
fn an_own_op_has_a_fuzz_target() {
    let mut random = fastrand::Rng::with_seed(0);
    let inputs: Vec<Vec<u8>> = (0..100).map(|_| (0..64).map(|_| random.u8(..)).collect()).collect();
    let fuzz = |of_row| {
        let each = |bytes: &Vec<u8>| jagcheck::fuzz::check(&mut kernel(argmax(), of_row), bytes);
        std::panic::catch_unwind(|| inputs.iter().for_each(each))
    };
    assert!(fuzz(last_largest).is_ok());
    let panic = fuzz(|row| (!row.is_empty()).then_some(0)).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("FAILED argmax on mine: wrong value"));
}
