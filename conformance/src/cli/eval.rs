//! `jagcheck eval`: one answer for each line, whatever the line is.

use std::io::{Write, stdout};
use std::path::Path;

use serde::Deserialize;

use crate::cli::context::{Context, Status};
use crate::memory::slices::Memory;
use crate::model::answer::{Answer, AnswerLine};
use crate::model::case::Case;
use crate::model::error::HarnessError;
use crate::model::json;
use crate::op::compare::InputNames;
use crate::ops;
use crate::report::summary::Verdict;
use crate::targets::backend::Backend;
use crate::targets::target::Target;

#[derive(Default, Deserialize)]
struct Id {
    id: serde_json::Value,
}

pub fn run(mut backend: Backend, file: &Path, context: &Context) -> Status {
    let (mut answered, mut is_malformed) = (0, false);
    for line in json::lines(file)? {
        let (number, text) = line?;
        let id = || serde_json::from_str::<Id>(&text).unwrap_or_default().id;
        let reply = match context.registry.parse_case(&text, &context.limits) {
            Ok(case) => {
                answered += 1;
                let answer = backend.answer(&case, &Memory::default());
                AnswerLine { answer: with_identities(&case, answer), id: case.id }
            }
            Err(unknown @ HarnessError::Unknown { .. }) => {
                AnswerLine { id: id(), answer: Answer::Unsupported(unknown.to_string()) }
            }
            Err(error) => {
                let message = error.at(file, number).to_string();
                eprintln!("error: {message}");
                is_malformed = true;
                AnswerLine { id: id(), answer: Answer::Error { kind: None, message } }
            }
        };
        writeln!(stdout(), "{}", serde_json::to_string(&reply)?)?;
    }
    match (is_malformed, answered) {
        (true, _) => Ok(Verdict::CouldNotRun),
        (false, 0) => Err("no case ran".into()),
        _ => Ok(Verdict::Conformed),
    }
}

/// SplitV's point is that its unknowns differ, so its answers spell that out.
fn with_identities(case: &Case, answer: Answer) -> Answer {
    match (case.call.args::<ops::SplitVShape>(), answer) {
        (Some(args), Answer::Ok(value)) => {
            Answer::Ok(InputNames::of(&[&args.input]).name_unknowns(value))
        }
        (_, answer) => answer,
    }
}
