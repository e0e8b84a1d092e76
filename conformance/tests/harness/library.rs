//! Shared libraries, built from the C examples.

use std::process::Command;

use tempfile::TempDir;

use crate::cli::{JAGCHECK, Outcome, jagcheck_with, outcome_of, replay_as_printed};
use crate::in_crate;

/// A folder with `kernels.so`: an example in which each first text is replaced by its second.
pub fn build(compiler: &str, example: &str, edits: &[(&str, &str)]) -> TempDir {
    let mut source =
        std::fs::read_to_string(in_crate(&format!("../examples/c/{example}.c"))).unwrap();
    for (old, new) in edits {
        assert!(source.contains(old), "{old}");
        source = source.replace(old, new);
    }
    let folder = tempfile::tempdir().unwrap();
    let [file, library] = ["kernels.c", "kernels.so"].map(|name| folder.path().join(name));
    std::fs::write(&file, source).unwrap();
    let mut compiler = compiler.split(' ');
    let built = Command::new(compiler.next().unwrap())
        .args(compiler)
        .args(["-O1", "-Wall", "-Werror", "-shared", "-fPIC", "-fvisibility=hidden", "-I"])
        .args([&in_crate("../include"), &file])
        .arg("-o")
        .arg(&library)
        .arg("-lm")
        .status();
    assert!(built.unwrap().success());
    folder
}

/// Checks such an example. A failure must replay.
fn check(compiler: &str, example: &str, edits: &[(&str, &str)], flags: &str) -> Outcome {
    let folder = build(compiler, example, edits);
    let library = folder.path().join("kernels.so");
    let arguments = ["check", "--seed", "0", "--library", library.to_str().unwrap()];
    let mut command = Command::new(JAGCHECK);
    let outcome =
        outcome_of(command.args(arguments).args(flags.split(' ')).current_dir(&folder), "");
    if outcome.status == 1 {
        assert_eq!(replay_as_printed(&outcome.out, folder.path()).status, 1, "{}", outcome.out);
    }
    outcome
}

#[test]
fn the_correct_example_conforms_on_valid_and_invalid_input() {
    let Outcome { status, out, .. } = check("cc", "correct", &[], "--cases 300 --classes");
    let table = out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(status == 0 && table.matches(" 300 ok").count() == 4, "{out}");
    assert!(out.contains("  invalid:coverage\n") && out.contains("  invalid:sizes-sum\n"));
}

#[test]
fn an_over_read_is_caught_though_every_answer_is_right() {
    let Outcome { status, out, .. } = check("cc", "over_reading", &[], "--cases 100 --small");
    assert!(status == 1 && out.contains("it read past the end of values, at index ["), "{out}");
    assert_eq!(
        out.matches("FAILED ragged_to_dense").count(),
        out.matches(": out of bounds").count()
    );
}

#[test]
#[cfg(feature = "cuda")]
fn the_header_serves_cpp_and_a_library_may_print() {
    let mended = [
        ("values[start + column];", r#"column < length ? values[start + column] : puts("pad");"#),
        ("#include", "#include <stdio.h>\n#include"),
    ];
    let Outcome { status, out, .. } = check("c++", "over_reading", &mended, "--cases 100 --small");
    assert_eq!(status, 0, "{out}");
}

#[test]
fn each_kind_of_fault_in_a_library_is_found() {
    let faults = [
        (
            "memset(args->out.values.data, 0,",
            "memset(args->out.values.data, 0, 0 *",
            "dense_to_ragged on correct: wrong value",
        ),
        ("source, run);", "source, run + 1);", "split_v on correct: out of bounds"),
        (
            "source += run;",
            "memset((char *)source, 0, run); source += run;",
            "split_v on correct: input changed",
        ),
        (
            "(&args->input)) return JAGCHECK_INVALID",
            "(&args->input)) __builtin_trap()",
            "ragged_to_dense on correct: crash",
        ),
        (
            "(&args->inputs[0])) return JAGCHECK_INVALID",
            "(&args->inputs[0])) return 7",
            "variant_add on correct: garbled",
        ),
        (
            "terms[0] += terms[count - 1]",
            "terms[count / 2 - 1] += terms[count - 1]",
            "variant_add on correct: wrong value",
        ),
    ];
    for (old, new, title) in faults {
        let flags = format!("--small --fail-fast --op {}", title.split(' ').next().unwrap());
        let Outcome { status, out, .. } = check("cc", "correct", &[(old, new)], &flags);
        assert!(status == 1 && out.contains(title) && out.contains("replay --library "), "{out}");
    }
}

#[test]
fn the_arithmetic_example_conforms_on_valid_and_invalid_input() {
    let Outcome { status, out, .. } = check("cc", "arithmetic", &[], "--cases 300 --classes");
    let table = out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(status == 0 && table.matches(" 300 ok").count() == 6, "{out}");
    assert!(out.contains("  invalid:"), "{out}");
}

#[test]
fn a_table_from_an_earlier_header_has_only_its_own_entries() {
    let with_size = |size| {
        let edit = (".size = sizeof(jagcheck_arithmetic_kernels)", size);
        check("cc", "arithmetic", &[edit], "--cases 20 --small")
    };
    let Outcome { status, out, .. } = with_size(".size = 3 * sizeof(void *)");
    let table = out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        status == 0 && table.contains("row_reduce 20 ok row_softmax 20 ok Arithmetic"),
        "{out}"
    );
    for size in [".size = 0", ".size = 12"] {
        let Outcome { status, err, .. } = with_size(size);
        assert!(
            status == 2 && err.contains("must be sizeof(jagcheck_arithmetic_kernels)"),
            "{err}"
        );
    }
}

#[test]
fn faults_in_a_librarys_arithmetic_are_found() {
    let faults = [
        ("expf(x[i * width] - max)", "expf(x[i * width] - 0 * max)", "row_softmax", "wrong value"),
        ("last = position;", "last = position + 1;", "attention", "FAILED"),
        ("if (end < start) return 0;", "(void)start;", "row_reduce", "FAILED"),
        ("at < end * width; at++", "at <= end * width; at++", "row_cumsum", "out of bounds"),
    ];
    for (old, new, op, words) in faults {
        let flags = format!("--small --fail-fast --op {op}");
        let Outcome { status, out, .. } = check("cc", "arithmetic", &[(old, new)], &flags);
        assert!(status == 1 && out.contains(words), "{out}");
    }
}

/// Checks the padding example, mended, with a `fault` at the start of its kernel.
fn check_padder(compiler: &str, top: &str, fault: &str) -> Outcome {
    let edits = [
        ("values[start + column];", "column < length ? values[start + column] : 0;"),
        ("#include", &format!("#include <stdio.h>\n#include <stdlib.h>\n{top}\n#include")),
        ("    for (int64_t row", &format!("{fault}\n    for (int64_t row")),
    ];
    check(compiler, "over_reading", &edits, "--cases 300 --small --fail-fast")
}

#[test]
fn what_ubsan_finds_is_a_failure() {
    let fault = "volatile int cells = 0x7ffffffd; cells += (int)rows;";
    let Outcome { status, out, .. } = check_padder("cc -fsanitize=undefined", "", fault);
    assert!(status == 1 && out.contains("runtime error: signed integer overflow"), "{out}");
    assert!(out.contains("as lists     float32 [[], [], []]\n"), "{out}");
}

#[test]
fn a_leak_that_is_reported_at_exit_is_shrunk_to_its_case() {
    let checker = "static int leaks; __attribute__((destructor)) static void report(void) {\
        if (leaks) { fputs(\"it leaked\", stderr); _Exit(23); } }";
    let Outcome { status, out, .. } = check_padder("cc", checker, "leaks += rows == 3;");
    assert!(status == 1 && out.contains(": bad exit\n") && out.contains("it leaked"), "{out}");
    assert!(
        out.contains("as lists     float32 [[], [], []]\n") && !out.contains("repeat alone"),
        "{out}"
    );
}

#[test]
#[cfg(target_env = "gnu")]
fn damage_to_the_heap_is_saved_in_a_form_that_fails_again() {
    let fault = "volatile int64_t *lengths = malloc(24); \
        for (int64_t row = 0; row < rows; row++) lengths[row] = -1; free((void *)lengths);";
    let Outcome { status, out, .. } = check_padder("cc", "", fault);
    assert!(status == 1 && out.contains("over-reading: crash"), "{out}");
}

#[test]
fn a_library_that_cannot_be_used_exits_2_with_the_reason() {
    let flaws = [
        ("= JAGCHECK_ABI_VERSION", "= 99", "ABI version 99, but this jagcheck has 1"),
        ("jagcheck_library =", "other =", "undefined symbol: jagcheck_library"),
        (r#""{\"dtypes"#, r#""[\"dtypes"#, "the library's capabilities: "),
    ];
    for (old, new, reason) in flaws {
        let Outcome { status, err, .. } = check("cc", "over_reading", &[(old, new)], "--small");
        assert!(status == 2 && err.contains(reason), "{err}");
    }
    assert!(
        jagcheck_with(&["check", "--library", "absent.so"]).err.contains("absent.so: No such file")
    );
}
