//! Files that a release wrote are read as it meant them.

use jagcheck::{Limits, Registry};
use serde_json::{Value, json};

use crate::comparison::keeps;
use crate::program::{Replies, text};
use crate::release::{Release, items, parse, total};

fn case_files(release: &Release) -> String {
    let failures = release.words_for("files/failures");
    format!("files/cases.jsonl files/variants.jsonl files/differences.jsonl {failures}")
}

fn cases_in(release: &Release, files: &str) -> String {
    files.split_whitespace().map(|file| release.read(file)).collect()
}

#[test]
fn cases_failures_and_encoded_variants_have_the_answers_that_were_saved() {
    for release in Release::all() {
        let files = case_files(&release);
        let report = release.report(&format!("replay --backend reference,scalar {files}"), &[0]);
        assert_eq!(total(&report, "passed"), 2 * cases_in(&release, &files).lines().count());
    }
}

#[test]
fn a_case_loses_nothing_by_being_read_and_saved() {
    for release in Release::all() {
        // The differences were edited after they were saved.
        let files = case_files(&release).replace("files/differences.jsonl", "");
        for line in cases_in(&release, &files).lines() {
            let saved = Registry::default().parse_case(line, &Limits::DEFAULT).unwrap().to_string();
            assert_eq!(keeps(&parse(line), &parse(&saved)), Ok(()), "{line}");
        }
    }
}

#[test]
fn eval_answers_each_case_in_order_and_with_the_same_kinds_of_error() {
    for release in Release::all() {
        let outcome = release.run("eval files/cases.jsonl");
        let (cases, answers) = (release.json_lines("files/cases.jsonl"), outcome.out.lines());
        assert_eq!((outcome.status, answers.clone().count()), (0, cases.len()));
        let kinds = cases.iter().zip(answers.map(parse)).filter_map(|(case, answer)| {
            assert_eq!(answer["id"], case["id"]);
            assert_eq!(answer.get("ok").is_some(), case["expect"].get("ok").is_some(), "{answer}");
            Some((text(&case["id"]), answer.get("error")?["kind"].clone()))
        });
        release.assert_keeps("reports/error_kinds.json", &kinds.collect::<Value>());
    }
}

#[test]
fn cases_are_in_the_same_classes_and_expected_failures_excuse_the_same_ones() {
    for release in Release::all() {
        let program = release.program("everything", Replies::Failing);
        let excuses = "--expected-failures files/expected_failures.jsonl";
        let replay = format!("replay {} {program} {excuses}", case_files(&release));
        let report = release.report(&replay, &[1]);
        assert!(total(&report, "excused") > 0);
        let stale = items(&report["stale_expectations"]).len();
        release
            .assert_keeps("reports/excused.json", &json!({"ops": report["ops"], "stale": stale}));
    }
}
