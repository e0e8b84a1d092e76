//! A program that was written for a release is sent what it was then, and is understood.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::forms::forms_of;
use crate::program::{LOG, Replies, identity, text};
use crate::release::{Release, total};

/// Some ops may get so few of the stored cases that the run is not a pass.
const NO_FAILURE: &[i32] = &[0, 2];

fn requests(release: &Release) -> Vec<Value> {
    release.json_lines(LOG).iter_mut().map(|exchange| exchange["request"].take()).collect()
}

#[test]
fn stored_cases_are_sent_as_they_were_and_the_same_replies_pass() {
    for release in Release::all() {
        for name in ["plain", "raw_bytes"] {
            let file = format!("protocol/transcript_{name}.jsonl");
            let transcript = release.read(&file);
            let program = release.program(name, Replies::From(file));
            let report = release.report(&format!("replay files/cases.jsonl {program}"), NO_FAILURE);
            assert_eq!(total(&report, "passed"), transcript.lines().count(), "{name}");
        }
    }
}

#[test]
fn generated_cases_have_only_the_forms_that_the_release_sent() {
    for release in Release::all() {
        for name in ["plain", "raw_bytes", "narrow", "everything"] {
            let program = release.program(name, Replies::Right);
            let check = format!("check --small --seed 0 --cases 30 {program}");
            assert!(total(&release.report(&check, &[0]), "passed") >= 30);
            let known = release.read(&format!("protocol/forms_{name}.txt"));
            let mut new: BTreeSet<_> = requests(&release).iter().flat_map(forms_of).collect();
            new.retain(|form| !known.lines().any(|it| it == form));
            assert!(new.is_empty(), "{} never sent {name} these: {new:#?}", release.version);
        }
    }
}

#[test]
fn each_capability_lets_the_same_stored_cases_through() {
    for release in Release::all() {
        let cases = release.json_lines("files/cases.jsonl");
        let mut lines_sent = Map::new();
        for hello in release.hellos().iter().filter(|hello| hello["raw_bytes"] != true) {
            let program = release.program(text(&hello["name"]), Replies::Right);
            release.report(&format!("replay files/cases.jsonl {program}"), NO_FAILURE);
            let sent: BTreeSet<_> = requests(&release).iter().map(identity).collect();
            let is_sent = |case: &Value| {
                sent.contains(&identity(&json!({"op": case["op"], "args": case["args"]})))
            };
            let lines = (1..).zip(&cases).filter(|(_, case)| is_sent(case));
            let lines: Vec<_> = lines.map(|(line, _)| format!("{line}")).collect();
            lines_sent.insert(text(&hello["name"]).into(), lines.join(" ").into());
        }
        release.assert_keeps("protocol/lines_of_cases_sent.json", &lines_sent.into());
    }
}
