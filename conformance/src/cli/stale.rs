//! Finding the reports of an earlier run on a command line that does not parse.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::report::save::Outputs;

/// The files that `--json`, `--junit` and `--html` name, which must not be left saying that all passed.
///
/// With the usage wrong, the word after a flag may be anything. So a file that exists is taken only
/// if it is such a report.
pub fn outputs(command_line: &[OsString]) -> Outputs {
    let report = |flag, mark| value_of(flag, command_line).filter(|path| is_free(path, mark));
    Outputs {
        extension: None,
        failures: None,
        json: report("--json", "{\n  \"seed\": "),
        junit: report("--junit", "<testsuites name=\"jagcheck\""),
        html: report("--html", "<meta name=\"generator\" content=\"jagcheck\">"),
    }
}

fn value_of(flag: &str, command_line: &[OsString]) -> Option<PathBuf> {
    command_line.iter().enumerate().find_map(|(at, word)| {
        match word.as_bytes().strip_prefix(flag.as_bytes())? {
            [] => command_line
                .get(at + 1)
                .filter(|it| !it.as_bytes().starts_with(b"-"))
                .map(Into::into),
            [b'=', value @ ..] => Some(std::ffi::OsStr::from_bytes(value).into()),
            _ => None,
        }
    })
}

fn is_free(path: &Path, mark: &str) -> bool {
    let mut start = Vec::new();
    let mut read = || std::fs::File::open(path)?.take(128).read_to_end(&mut start);
    !path.exists()
        || (path.is_file() && read().is_ok() && String::from_utf8_lossy(&start).contains(mark))
}
