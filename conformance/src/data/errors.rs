//! What can be wrong with a file of data, in any format.

use std::fmt;
use std::path::Path;

use crate::model::error::HarnessError;

/// The one of a file's columns of lists to read, when none is named.
pub fn only_column<'a>(path: &Path, lists: &[&'a str]) -> Result<&'a str, HarnessError> {
    match lists {
        [only] => Ok(only),
        [] => Err(unreadable(path, "no column holds lists")),
        _ => {
            let (names, rest) = abridged(lists);
            Err(unreadable(path, format!("name one of its columns of lists: {names:?}{rest}")))
        }
    }
}

pub fn unknown_column(name: &str, lists: &[&str]) -> HarnessError {
    let (names, rest) = abridged(lists);
    let known = format!("{}{rest}", names.join(", ").escape_debug());
    HarnessError::Unknown { what: "column of lists", name: name.into(), known }
}

/// A file can have any number of names, of any length. This gives the first, and words for the rest.
fn abridged<'a>(names: &[&'a str]) -> (Vec<&'a str>, String) {
    const MOST: usize = 20;
    let shown = names.iter().take(MOST).map(|name| &name[..name.floor_char_boundary(80)]);
    let rest = (names.len() > MOST).then(|| format!(" and {} more", names.len() - MOST));
    (shown.collect(), rest.unwrap_or_default())
}

pub fn unreadable(path: &Path, cause: impl fmt::Display) -> HarnessError {
    HarnessError::Malformed(format!("{}: {cause}", path.display()))
}

pub fn no_rows(path: &Path) -> HarnessError {
    HarnessError::Malformed(format!("{} has no rows", path.display()))
}
