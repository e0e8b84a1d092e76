//! Every back end that runs here agrees with the reference, system by system.

use jagcheck::ErrorKind::{MalformedEncoding, StructureMismatch};
use jagcheck::fuzz::Subject;
use jagcheck::{Answer, Backend, Case, Check, Memory, Target};
use proptest::collection::vec;
use proptest::prelude::any;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{check_of, on_every_backend, stored};

macro_rules! systems {
    ($($(#[$if_long:meta])? $system:ident)*) => {$(
        mod $system {
            fn subject() -> super::Subject {
                super::Subject::named(stringify!($system)).unwrap()
            }

            #[test]
            fn stored_cases() {
                super::stored_cases(subject());
            }

            #[test]
            fn random_cases() {
                super::for_any_bytes(|bytes| subject().run(bytes));
            }

            #[test]
            #[cfg(feature = "proptest")]
            fn drawn_cases() {
                super::drawn_cases(subject());
            }

            #[test]
            fn same_errors() {
                super::for_any_bytes(|bytes| super::same_error(&subject().case(bytes).unwrap()));
            }

            #[test]
            fn tight_limits() {
                super::tight_limits(subject());
            }

            #[test]
            $(#[$if_long])?
            fn whole_default_run() {
                super::whole_default_run(subject());
            }
        }
    )*};
}

systems!(shape split_v ragged_to_dense variant tensor_pool frame #[ignore = "takes a minute"] arithmetic);

#[test]
fn the_start_of_a_default_run_of_arithmetic() {
    let check = check_of(&Subject::named("arithmetic").unwrap().ops(), 1000);
    on_every_backend(&check, |targets| check.run(targets)).assert_conformed();
}

fn stored_cases(subject: Subject) {
    let check = check_of(&subject.ops(), 0);
    on_every_backend(&check, |targets| check.replay(&stored(), targets)).assert_conformed();
}

fn whole_default_run(subject: Subject) {
    let mut check = check_of(&subject.ops(), 0);
    (check.cases, check.fail_fast) = (Check::default().cases, true);
    on_every_backend(&check, |targets| check.run(targets)).assert_conformed();
}

/// Limits so low that many cases lie on each side of them, and some exactly at them.
fn tight_limits(subject: Subject) {
    for (rank, nest_depth, output_bytes) in
        [(3, 2, 24), (2, 1, 2 * size_of::<jagcheck::Shape>() + 48)]
    {
        let mut check = check_of(&subject.ops(), 300);
        (check.small, check.fail_fast) = (true, true);
        (check.limits.rank, check.limits.nest_depth, check.limits.output_bytes) =
            (rank, nest_depth, output_bytes);
        on_every_backend(&check, |targets| check.run(targets)).assert_conformed();
    }
}

/// Proptest shrinks the case, as it would in a user's test.
#[cfg(feature = "proptest")]
fn drawn_cases(subject: Subject) {
    let mut capabilities = Backend::named("reference").unwrap().capabilities();
    capabilities.ops = subject.ops().into_iter().map(Into::into).collect();
    let config = Config {
        cases: 200,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(0),
        ..Config::default()
    };
    proptest::proptest!(config, |(case in jagcheck::strategy::cases(capabilities))| {
        let (check, cases) = (Check::default(), [case]);
        let report = on_every_backend(&check, |targets| check.replay(&cases, targets));
        proptest::prop_assert_eq!(report.verdict(), jagcheck::Verdict::Conformed, "{}", report);
    });
}

/// The harness shrinks the case itself, which works far better than shrinking its bytes.
fn for_any_bytes(test: impl Fn(&[u8])) {
    let config = Config {
        cases: 1500,
        max_shrink_iters: 0,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(0),
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&vec(any::<u8>(), 0..256), |bytes| {
        test(&bytes);
        Ok(())
    });
    assert!(result.is_ok(), "the failure is shown above");
}

/// Other targets may word a refusal as they like, but users of our two crates get the same one.
fn same_error(case: &Case) {
    let refusal = |name| match Backend::named(name).unwrap().answer(case, &Memory::default()) {
        // These describe what a parser or a walk had reached, and each crate has its own.
        Answer::Error { kind: kind @ Some(MalformedEncoding | StructureMismatch), .. } => {
            Some((kind, None))
        }
        Answer::Error { kind, message } => Some((kind, Some(message))),
        _ => None,
    };
    assert_eq!(refusal("reference"), refusal("scalar"), "{case}");
}

#[test]
fn any_bytes_are_safe_to_decode_and_parse() {
    for subject in ["decoder", "parser"].map(|name| Subject::named(name).unwrap()) {
        let mut random = fastrand::Rng::with_seed(0);
        for seed in subject.seeds() {
            assert!(subject.case(&seed).is_some());
            subject.run(&seed);
            for _ in 0..40 {
                let mut bytes = seed.clone();
                bytes[random.usize(..seed.len())] =
                    seed[random.usize(..seed.len())] ^ random.u8(..2);
                subject.run(&bytes);
            }
        }
    }
}

#[test]
#[ignore = "needs 2.2 GB"]
fn answers_past_2_31_cells() {
    let mut check = check_of(&[], 0);
    check.huge = true;
    on_every_backend(&check, |targets| check.run(targets)).assert_conformed();
}
