//! Writing reports to files, so that none is left saying more than the run has shown.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::model::error::HarnessError;
use crate::report::summary::Report;
use crate::report::{html, junit};

const UNFINISHED: &str = "The run was interrupted before it could write its report.";

/// Where a run writes what it found. Missing folders are made.
///
/// A run whose outputs cannot be written does not start.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outputs {
    /// Receives one file for each failure, as soon as it is found. `replay` reads them.
    pub failures: Option<PathBuf>,
    /// The report as JSON.
    pub json: Option<PathBuf>,
    /// The report as JUnit XML.
    pub junit: Option<PathBuf>,
    /// The report as a web page.
    pub html: Option<PathBuf>,
}

impl Outputs {
    /// Calls `run`, if the outputs can be written. Until it replaces the reports, they say that it
    /// did not finish; and if it cannot start, they say why.
    pub(crate) fn around(
        &self,
        run: impl FnOnce() -> Result<Report, HarnessError>,
    ) -> Result<Report, HarnessError> {
        let file = |path: &Option<PathBuf>| path.clone().filter(|path| !is_stream(path));
        let [json, junit, html] = [&self.json, &self.junit, &self.html].map(file);
        let files = Self { json, junit, html, ..Self::default() };
        let mut unfinished =
            Report { interrupted: true, ..Report::of_errors(vec![UNFINISHED.into()]) };
        unfinished.write(&files);
        let mut errors = unfinished.errors.split_off(1);
        errors.extend(
            self.failures.as_deref().and_then(|it| probe_folder(it).err()).map(not_written),
        );
        if errors.is_empty() {
            return run()
                .inspect_err(|error| Report::of_errors(vec![error.to_string()]).write(self));
        }
        let mut refusal = Report::of_errors(errors);
        refusal.write(self);
        Ok(refusal)
    }
}

impl Report {
    /// Writes what it can. What it cannot is noted, since an error would lose the findings.
    pub(crate) fn write(&mut self, outputs: &Outputs) {
        type Format = fn(&Report) -> io::Result<Vec<u8>>;
        let formats: [(_, Format); _] = [
            (&outputs.html, |report| Ok(html::page(report).into())),
            (&outputs.junit, |report| junit::xml(report).map(Into::into)),
            (&outputs.json, |report| Ok(serde_json::to_vec_pretty(report)?)),
        ];
        let errors_before = self.errors.len();
        // Each report tells of the others' loss.
        for is_again in [false, true] {
            for (path, format) in formats {
                if let Some(path) = path.as_ref().filter(|it| !(is_again && is_stream(it))) {
                    let written = format(self).and_then(|content| write_in_place(path, &content));
                    self.note_unless_written(path, written);
                }
            }
            if self.errors.len() == errors_before {
                return;
            }
        }
    }

    /// Says whether it was.
    pub(crate) fn note_unless_written(&mut self, path: &Path, outcome: io::Result<()>) -> bool {
        let Err(error) = outcome else { return true };
        let error = not_written(HarnessError::io(path)(error));
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
        false
    }
}

/// A report may be a pipe, or a file in a folder that is not ours.
fn write_in_place(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)
}

/// Leaves the file whole or as it was, whatever happens meanwhile, and no reader sees a part of it.
pub fn write_atomically(path: &Path, content: &str) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == content.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    draft.write_all(content.as_bytes())?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A name from the content, so that one run's files never overwrite another's.
pub fn file_name(op: &str, content: &str, extension: &str) -> String {
    format!("{op}-{}.{extension}", digest(content))
}

pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..4])
}

/// Finds out whether files can be made in `folder`, and leaves nothing behind.
pub fn probe_folder(folder: &Path) -> Result<(), HarnessError> {
    let existing = folder.ancestors().find(|it| it.symlink_metadata().is_ok());
    let probe = tempfile::tempfile_in(existing.unwrap_or(Path::new(".")));
    probe.map(drop).map_err(HarnessError::io(folder))
}

/// Whether a second report would follow the first, rather than replace it.
fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev/fd")
        || path.starts_with("/proc")
        || path.parent() == Some(Path::new("/dev"))
        || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
}

fn not_written(error: HarnessError) -> String {
    format!("Not written: {error}")
}
