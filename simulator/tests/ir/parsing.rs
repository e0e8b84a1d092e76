//! Malformed or enormous IR gets a clear error, and never a panic.

use jagcheck_simulator::{Error, Frame, Kernel};

use crate::launches::module;
use crate::mutation::{SAMPLE, mutated, run};

fn complaint(text: &str) -> String {
    match run(text) {
        Err(Error::Malformed(reason)) => reason,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_sample_runs_and_no_start_of_its_module_does() {
    run(SAMPLE).unwrap();
    let end = SAMPLE.find("{generic").unwrap();
    (0..end)
        .step_by(7)
        .for_each(|length| assert!(complaint(&SAMPLE[..length]).contains("on line")));
}

#[test]
fn mutations_of_the_sample_end_in_each_way_but_a_panic() {
    let (mut rng, mut counts) = (fastrand::Rng::with_seed(0), [0; 4]);
    let rounds = std::env::var("JAGCHECK_SEEDS").map_or(3000, |it| it.parse().unwrap());
    for round in 0..rounds {
        let edits: Vec<_> = (0..5 + 5 * (round % 2)).map(|_| rng.u8(..)).collect();
        counts[match run(&mutated(&edits)) {
            Ok(()) | Err(Error::Interrupted) => 0,
            Err(Error::Malformed(_)) => 1,
            Err(Error::Unsupported(_)) => 2,
            Err(Error::Fault(..)) => 3,
        }] += 1;
    }
    assert!(!counts.contains(&0), "{counts:?}");
}

#[test]
fn the_usual_printed_form_is_told_apart() {
    assert!(complaint("module {\n}").contains("a module in generic form on line 1"));
}

#[test]
fn what_is_too_long_too_deep_or_too_wide_is_refused() {
    assert!(complaint(&" ".repeat(65 << 20)).contains("longer than 64 MiB"));
    let deep = [
        module(&"\"scf.if\"() ({".repeat(100_000)),
        module(&format!("%0 = \"ub.poison\"() : () -> {}", "!tt.ptr<".repeat(100_000))),
        format!("#loc = loc({}", "callsite(".repeat(100_000)),
    ];
    deep.iter().for_each(|text| assert!(complaint(text).contains("64 levels of nesting")));
    for shape in ["3", "2048x1024", "4294967296"] {
        let reason =
            complaint(&module(&format!("%0 = \"ub.poison\"() : () -> tensor<{shape}xi8>")));
        assert!(reason.contains("2^20 lanes") || reason.contains("below 2^32"), "{reason}");
    }
    assert!(
        complaint(&module("%0:4000000000 = \"ub.poison\"() : () -> i8"))
            .contains("one type for each")
    );
}

#[test]
fn calls_that_recur_or_multiply_are_refused() {
    let functions = |callee: fn(usize) -> usize| {
        let function = |number: usize| {
            let call = format!("\"tt.call\"() <{{callee = @f{}}}> : () -> ()\n", callee(number));
            let body = call.repeat(if number < 40 { 2 } else { 0 });
            format!(
                "\"tt.func\"() <{{sym_name = \"f{number}\"}}> ({{ {body} \"tt.return\"() : () -> () }}) : () -> ()\n"
            )
        };
        format!(
            "\"builtin.module\"() ({{ {} }}) : () -> ()",
            (0..=40).map(function).collect::<String>()
        )
    };
    assert!(complaint(&functions(|number| number)).contains("nest over 64 deep"));
    assert!(complaint(&functions(|number| number + 1)).contains("with its calls inlined"));
}

#[test]
fn a_location_gives_its_call_stack_even_among_cyclic_aliases() {
    let text = module("\"gpu.barrier\"() : () -> () loc(#call)")
        + r#"
        #call = loc(callsite("x"(#inner) at fused[#outer, #cycle]))
        #inner = loc("caf\C3\A9 \22a\\b\22.py":3:1)
        #outer = loc("outer.py":9:2)
        #cycle = loc(callsite(#cycle at #cycle))"#;
    let mut stacks = Vec::new();
    Kernel::parse(&text, &mut |frames| {
        stacks.push(frames.to_vec());
        String::new()
    })
    .unwrap();
    let frame = |file: &str, line| Frame { file: file.into(), line };
    assert!(
        stacks.contains(&vec![frame("café \"a\\b\".py", 3), frame("outer.py", 9)]),
        "{stacks:?}"
    );
}
