//! Telling formats apart by their first bytes.

use std::io::Read;
use std::path::Path;

use crate::model::error::HarnessError;

#[derive(Clone, Copy)]
pub enum FileFormat {
    Parquet,
    ArrowFile,
    ArrowStream,
}

impl FileFormat {
    /// `None` stands for JSON Lines, which is also all that a pipe can carry.
    pub fn of(path: &Path) -> Result<Option<Self>, HarnessError> {
        let mut start = Vec::new();
        if path.is_file() {
            let read = std::fs::File::open(path).and_then(|it| it.take(6).read_to_end(&mut start));
            read.map_err(HarnessError::io(path))?;
        }
        Ok(Self::starting_with(&start))
    }

    fn starting_with(start: &[u8]) -> Option<Self> {
        let signatures: [(&[u8], _); _] = [
            (b"PAR1", Self::Parquet),
            (b"ARROW1", Self::ArrowFile),
            (&[0xff; 4], Self::ArrowStream),
        ];
        signatures.into_iter().find(|(it, _)| start.starts_with(it)).map(|(_, format)| format)
    }
}

/// Ends a message about a file in another format.
pub const READABLE: &str = if cfg!(feature = "compression") {
    "jagcheck reads Parquet, Arrow IPC, JSON Lines and JSON arrays of objects. JSON may be compressed with gzip or Zstandard"
} else {
    "This build reads no compressed JSON, since it lacks the feature `compression`"
};

/// What a file that should be JSON is, by its `start`. `None` if it may be JSON.
pub fn foreign_format(start: &[u8]) -> Option<&'static str> {
    let signatures: [(&[u8], _); _] = [
        (b"BZh", "compressed with bzip2"),
        (b"\xfd7zXZ", "compressed with xz"),
        (b"\x04\x22\x4d\x18", "compressed with LZ4"),
        (b"PK\x03\x04", "a zip archive, as .npz, .pt and .xlsx files are"),
        (b"\x93NUMPY", "a NumPy array"),
        (b"\x89HDF", "HDF5"),
        (b"\x80", "a Python pickle"),
        (b"version https://git-lfs", "a pointer of Git LFS, whose data was not fetched"),
    ];
    if let Some((_, name)) = signatures.iter().find(|(it, _)| start.starts_with(it)) {
        return Some(name);
    } else if FileFormat::starting_with(start).is_some() {
        return Some("Parquet or Arrow that is compressed as a whole, or comes through a pipe");
    }
    let line = start.trim_ascii_start().split(|&byte| byte == b'\n').next()?.trim_ascii();
    match line {
        [] | [b'[' | b'{', ..] | b"null" | b"NaN" => None,
        _ if start.contains(&0) => Some("in a binary format that is not known"),
        _ if line.iter().any(|byte| b",;\t".contains(byte)) => {
            Some("CSV, or other text that is not JSON")
        }
        _ => Some("CSV of one column, or other text whose first line is no JSON object or list"),
    }
}
