//! Writing failures and reports to files.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Report, junit};
use crate::HarnessError;

/// Where a run writes what it found. Missing folders are made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outputs {
    /// Receives one file for each failure, which `replay` reads.
    pub failures: Option<PathBuf>,
    /// The report as JSON.
    pub json: Option<PathBuf>,
    /// The report as JUnit XML.
    pub junit: Option<PathBuf>,
}

impl Report {
    /// Writes what it can. What it cannot is noted, since an error would lose the findings.
    pub(crate) fn saved(mut self, outputs: &Outputs) -> Self {
        let mut errors = Vec::new();
        let mut write = |path: &Path, content: io::Result<Vec<u8>>| {
            let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
            let result = folder.and_then(|()| fs::write(path, content?));
            result
                .map_err(|error| {
                    errors.push(format!("Not written: {}", HarnessError::io(path)(error)))
                })
                .is_ok()
        };
        for (failure, folder) in
            self.failures.iter_mut().filter_map(|it| Some((it, outputs.failures.as_ref()?)))
        {
            // Named by its content, so that one run's failures never overwrite another's.
            let (line, mut hasher) = (format!("{}\n", failure.case), DefaultHasher::new());
            line.hash(&mut hasher);
            let path = folder.join(format!(
                "{}-{:08x}.jsonl",
                failure.case.call.op(),
                hasher.finish() as u32
            ));
            failure.saved = write(&path, Ok(line.into())).then_some(path);
        }
        if let Some(path) = &outputs.json {
            write(path, serde_json::to_vec_pretty(&self).map_err(Into::into));
        }
        if let Some(path) = &outputs.junit {
            let mut xml = Vec::new();
            write(path, junit::write(&self, &mut xml).map(|()| xml));
        }
        self.errors.extend(errors);
        self
    }
}
