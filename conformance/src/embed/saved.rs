//! The cases that earlier runs have saved.

use std::path::PathBuf;

use crate::engine::settings::Check;
use crate::model::case::Case;
use crate::rowwise::op::RowOp;
use crate::spec::op::Op;

/// `jagcheck replay` does not know these cases, and passes over files that end like this.
pub const EXTENSION: &str = "ndjson";

pub fn files(op: &RowOp, folder: &Option<PathBuf>) -> Vec<PathBuf> {
    let entries = folder.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(&format!("{}-", op.name())) && name.ends_with(EXTENSION)
    };
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(is_ours).collect();
    files.sort();
    files
}

/// Their cases, and a warning for each file that has none to give.
pub fn read(files: &[PathBuf], check: &Check) -> (Vec<Case>, Vec<String>) {
    let (mut all, mut flaws) = (Vec::new(), Vec::new());
    for file in files {
        match check.registry.read_cases(file, &check.limits) {
            Ok(cases) if cases.is_empty() => flaws.push(format!("{} is empty", file.display())),
            Ok(cases) => all.extend(cases),
            // A test that runs beside this one has since replaced it with a shrunk case.
            Err(_) if file.symlink_metadata().is_err() => {}
            Err(error) => flaws.push(error.to_string()),
        }
    }
    (all, flaws.iter().map(|flaw| format!("a saved case was not tried: {flaw}")).collect())
}
