//! Writing reports to files, so that none is left saying more than the run has shown.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::model::error::HarnessError;
use crate::report::junit;
use crate::report::summary::Report;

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
    /// That of a failure's file, if `replay` is to pass it over.
    pub(crate) extension: Option<&'static str>,
}

impl Outputs {
    /// Calls `run`, if the outputs can be written. Until it replaces the reports, they say that it
    /// did not finish; and if it cannot start, they say why.
    pub(crate) fn around(
        &self,
        run: impl FnOnce() -> Result<Report, HarnessError>,
    ) -> Result<Report, HarnessError> {
        let file = |path: &Option<PathBuf>| path.clone().filter(|path| !is_stream(path));
        let files = Self { json: file(&self.json), junit: file(&self.junit), ..Self::default() };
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
        let write_junit = |report: &mut Self, path: &Path| {
            let mut xml = Vec::new();
            let content = junit::write(report, &mut xml).map(|()| xml);
            report.write_file(path, content);
        };
        outputs.junit.iter().for_each(|path| write_junit(self, path));
        if let Some(path) = &outputs.json
            && !self.write_file(path, serde_json::to_vec_pretty(&self).map_err(Into::into))
        {
            // Each report tells of the other's loss.
            outputs
                .junit
                .iter()
                .filter(|it| !is_stream(it))
                .for_each(|path| write_junit(self, path));
        }
    }

    /// Says whether it could.
    pub(super) fn write_file(&mut self, path: &Path, content: io::Result<Vec<u8>>) -> bool {
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        let Err(error) = folder.and_then(|()| fs::write(path, content?)) else { return true };
        let error = not_written(HarnessError::io(path)(error));
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
        false
    }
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
