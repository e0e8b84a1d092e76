//! What can be wrong with a file of data, in any format.

use std::fmt;
use std::path::Path;

use crate::model::error::HarnessError;

/// The one of a file's columns of lists to read, when none is named.
pub fn only_column<'a>(path: &Path, lists: &[&'a str]) -> Result<&'a str, HarnessError> {
    match lists {
        [only] => Ok(only),
        [] => Err(unreadable(path, "no column holds lists")),
        _ => Err(unreadable(path, format!("name one of its columns of lists: {}", listed(lists)))),
    }
}

pub fn unknown_column(name: &str, lists: &[&str]) -> HarnessError {
    HarnessError::Unknown { what: "column of lists", name: name.into(), known: listed(lists) }
}

/// A file can have any number of names, of any length.
fn listed(names: &[&str]) -> String {
    const MOST: usize = 20;
    let shown =
        names.iter().take(MOST).map(|name| format!("{:.80}", name.escape_debug().to_string()));
    let rest = (names.len() > MOST).then(|| format!("and {} more", names.len() - MOST));
    shown.chain(rest).collect::<Vec<_>>().join(", ")
}

pub fn unreadable(path: &Path, cause: impl fmt::Display) -> HarnessError {
    HarnessError::Malformed(format!("{}: {cause}", path.display()))
}

pub fn no_rows(path: &Path) -> HarnessError {
    HarnessError::Malformed(format!("{} has no rows", path.display()))
}
