//! C libraries that were written for a release, built against its header and against today's.

use std::collections::BTreeSet;
use std::process::Command;

use crate::program::text;
use crate::release::{Release, items, total};

const PINNED_HEADER: &str = "c/include";
const HEADERS: [&str; 2] = [PINNED_HEADER, concat!(env!("CARGO_MANIFEST_DIR"), "/../include")];

/// Builds `c/NAME.c`, and gives the flag that loads it.
fn build(release: &Release, name: &str, header_folder: &str) -> String {
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-fvisibility=hidden", "-I", header_folder]);
    compiler.arg("-Werror=incompatible-pointer-types").current_dir(release.path(""));
    compiler.args([&format!("c/{name}.c"), "-o", &format!("{name}.so")]);
    assert!(compiler.status().unwrap().success(), "{name}.c against {header_folder}");
    format!("--library {name}.so")
}

#[test]
fn a_correct_library_conforms_on_valid_and_invalid_input() {
    for release in Release::all() {
        for header in HEADERS {
            let library = build(&release, "correct", header);
            let check = format!("check --seed 0 --cases 60 --small {library}");
            let report = release.report(&check, &[0]);
            assert_eq!((text(&report["targets"][0]), items(&report["ops"]).len()), ("correct", 4));
            for op in items(&report["ops"]) {
                assert!(op["tallies"][0]["passed"].as_u64() > Some(30), "{op}");
                assert!(op["classes"]["invalid"].is_u64(), "{op}");
            }
        }
    }
}

#[test]
fn every_field_and_constant_of_the_header_means_what_it_did() {
    for release in Release::all() {
        for header in HEADERS {
            release.write("calls.txt", "");
            let library = build(&release, "witness", header);
            // It declines every case, so none is judged.
            let report = release.report(&format!("replay files/cases.jsonl {library}"), &[2]);
            assert_eq!(total(&report, "passed") + total(&report, "failed"), 0);
            let calls = release.read("calls.txt");
            let recorded = release.read("c/calls.txt");
            let [then, today] = [&recorded, &calls].map(|it| it.lines().collect::<BTreeSet<_>>());
            assert!(!then.is_empty());
            assert_eq!(then.symmetric_difference(&today).next(), None, "against {header}");
        }
    }
}

#[test]
fn a_saved_failure_still_fails_the_faulty_library_and_passes_the_correct_one() {
    for release in Release::all() {
        let failures = release.words_for("files/failures");
        let replay = |name, status| {
            let library = build(&release, name, PINNED_HEADER);
            release.report(&format!("replay {failures} {library}"), &[status])
        };
        let (faulty, correct) = (replay("over_reading", 1), replay("correct", 0));
        assert_eq!(faulty["failures"][0]["symptom"], "out_of_bounds");
        let count = failures.split_whitespace().count();
        assert_eq!([total(&faulty, "failed"), total(&correct, "passed")], [count; 2]);
    }
}
