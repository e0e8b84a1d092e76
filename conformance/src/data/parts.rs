//! The files that hold a data set.

use std::fs::File;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use walkdir::{DirEntry, WalkDir};

use crate::data::errors::unreadable;
use crate::data::format::FileFormat;
use crate::model::error::HarnessError;

const EXTENSIONS: [&str; 7] = ["parquet", "pq", "arrow", "feather", "ipc", "jsonl", "ndjson"];

/// `path` itself, or if it is a folder, the parts in it and below it.
pub fn parts_at(path: &Path) -> Result<Vec<PathBuf>, HarnessError> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    // Writers mark their own files so, as in `_SUCCESS` and `.part-0.crc`.
    let is_shown =
        |it: &DirEntry| it.depth() == 0 || !matches!(it.file_name().as_bytes(), [b'.' | b'_', ..]);
    let mut entries = WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown);
    let (mut parts, mut json_files) = (Vec::new(), Vec::new());
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(|error| HarnessError::io(path)(error.into()))?.into_path();
        if let Some(listed) = saved_by_datasets(&entry) {
            parts.extend(listed);
            entries.skip_current_dir();
        } else if !entry.is_file() {
            continue;
        } else if EXTENSIONS.iter().any(|it| has_extension(&entry, it))
            || FileFormat::of(&entry)?.is_some()
        {
            parts.push(entry);
        } else if has_extension(&entry, "json") {
            json_files.push(entry);
        }
    }
    // Beside other parts, these describe the data.
    [parts, json_files]
        .into_iter()
        .find(|it| !it.is_empty())
        .ok_or_else(|| unreadable(path, "the folder has no file of Parquet, Arrow or JSON Lines"))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let compressed =
        [".gz", ".zst", ".zstd", ".bz2", ".xz"].into_iter().find_map(|it| name.strip_suffix(it));
    Path::new(compressed.unwrap_or(&name)).extension().is_some_and(|it| it == extension)
}

/// The parts that `save_to_disk` listed. The folder's other Arrow files are caches.
fn saved_by_datasets(folder: &Path) -> Option<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct State {
        _data_files: Vec<Part>,
    }
    #[derive(Deserialize)]
    struct Part {
        filename: PathBuf,
    }
    let file = BufReader::new(File::open(folder.join("state.json")).ok()?);
    let state: State = serde_json::from_reader(file).ok()?;
    Some(state._data_files.iter().map(|it| folder.join(&it.filename)).collect())
}
