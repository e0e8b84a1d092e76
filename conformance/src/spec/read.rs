//! Reading files that name ops, which only a registry can make sense of.

use std::path::Path;

use jagcheck_types::Limits;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::answer::{Answer, ErrorForm};
use crate::model::case::{Case, Line};
use crate::model::error::HarnessError;
use crate::model::expected::ExpectedFailure;
use crate::model::json::check_depth;
use crate::model::jsonl::{files_at, for_each_line, parse_line};
use crate::spec::registry::Registry;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Expect<'a> {
    Ok(#[serde(borrow)] &'a RawValue),
    Error(ErrorForm),
}

impl Registry {
    /// Reads one line of JSON.
    ///
    /// # Errors
    /// If it is not a case of a known operation. Arguments that the operation must refuse are
    /// no error here.
    pub fn parse_case(&self, line: &str, limits: &Limits) -> Result<Case, HarnessError> {
        check_depth(line, limits)?;
        let Line::<Expect> { id, op, args, setup, expect } = parse_line(line)?;
        let call = self.find(&op)?.op.parse(args.get())?;
        let expect = match expect {
            None => None,
            Some(Expect::Ok(value)) => Some(Answer::Ok(call.0.read_answer(value.get())?)),
            Some(Expect::Error(error)) => Some(error.into()),
        };
        Ok(Case { id, call, setup: setup.unwrap_or_default(), expect })
    }

    /// Reads a file of JSON Lines, or every `.jsonl` file in a folder and below it, in the order
    /// of their names. A case with no id is named by its file and line.
    ///
    /// # Errors
    /// If the file cannot be read, or at its first line that is not a case.
    pub fn read_cases(&self, path: &Path, limits: &Limits) -> Result<Vec<Case>, HarnessError> {
        let mut cases = Vec::new();
        for file in files_at(path, "jsonl")? {
            for_each_line(&file, |number, line| {
                let mut case = self.parse_case(line, limits)?;
                if case.id.is_null() {
                    case.id = format!("{}:{number}", file.display()).into();
                }
                cases.push(case);
                Ok(())
            })?;
        }
        Ok(cases)
    }

    /// Reads a file of expected failures.
    ///
    /// # Errors
    /// If the file cannot be read, or at its first line that is malformed or names no op.
    pub fn read_expected_failures(
        &self,
        path: &Path,
    ) -> Result<Vec<ExpectedFailure>, HarnessError> {
        let mut all = Vec::new();
        for_each_line(path, |_, line| {
            let entry: ExpectedFailure = parse_line(line)?;
            self.find(&entry.op)?;
            all.push(entry);
            Ok(())
        })?;
        Ok(all)
    }
}
