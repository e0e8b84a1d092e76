//! Reading JSON and JSON Lines, and changing JSON without losing anything.
//!
//! `serde_json::Value` would sort keys, drop repeated ones and round long numbers, and any of those
//! can be what a case is about. So a value is opened one level at a time, and its parts stay raw.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use jagcheck_types::Limits;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use walkdir::{DirEntry, WalkDir};

use crate::model::error::HarnessError;

/// Parses without the parser's limit on nesting, which is below ours. See [`check_depth`].
pub fn parse_deep<'a, T: Deserialize<'a>>(json: &'a str) -> serde_json::Result<T> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    deserializer.disable_recursion_limit();
    T::deserialize(&mut deserializer)
}

/// Refuses text whose parsing would recurse far deeper than any nest within `limits` needs.
pub fn check_depth(json: &str, limits: &Limits) -> Result<(), HarnessError> {
    // A container is two levels of JSON. With room to spare, a nest somewhat past the limit gets
    // the operation's own refusal.
    let limit = limits.nest_depth.saturating_mul(2).saturating_add(512);
    let mut depth = 0_usize;
    for (_, bracket) in brackets(json) {
        depth = if matches!(bracket, b'[' | b'{') { depth + 1 } else { depth.saturating_sub(1) };
        if depth > limit {
            return Err(HarnessError::Malformed(format!("the JSON nests more than {limit} deep")));
        }
    }
    Ok(())
}

/// Offers `replace` each value from the outside in, with its key if it has one. What it returns
/// takes that value's place, and is not opened.
pub fn rewrite(json: &RawValue, replace: &mut Replace) -> Box<RawValue> {
    rewrite_at(None, json, replace)
}

type Replace<'a> = dyn FnMut(Option<&str>, &RawValue) -> Option<Box<RawValue>> + 'a;

fn rewrite_at(key: Option<&str>, json: &RawValue, replace: &mut Replace) -> Box<RawValue> {
    // With no object inside, there is no key or tensor either, however long the list.
    let opened = |replace: &mut Replace| match json.get() {
        text if !text.contains('{') => None,
        text if text.starts_with('[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            Some(raw(&items.iter().map(|it| rewrite_at(None, it, replace)).collect::<Vec<_>>()))
        }
        text => {
            let Object(mut fields) = serde_json::from_str(text).ok()?;
            for (key, value) in &mut fields {
                *value = rewrite_at(Some(key), value, replace);
            }
            Some(raw(&Object(fields)))
        }
    };
    replace(key, json).or_else(|| opened(replace)).unwrap_or_else(|| json.to_owned())
}

/// # Panics
/// If `value` has a map whose keys are not strings.
pub fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("arguments and answers have string keys")
}

/// The fields of an object as they were written.
pub struct Object(pub Vec<(String, Box<RawValue>)>);

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Self)
    }
}

/// Each square or curly bracket outside a string, with its position.
fn brackets(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut in_string, mut is_escaped) = (false, false);
    json.bytes().enumerate().filter(move |&(_, byte)| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = in_string && byte == b'\\' && !is_escaped;
        !in_string && matches!(byte, b'[' | b']' | b'{' | b'}')
    })
}

/// A float in the form of a tensor's element, so that it can be `"nan"`.
pub mod float {
    use jagcheck_types::json::JsonElement;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        number.to_json().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        let text = serde_json::Value::deserialize(deserializer)?.to_string();
        f64::from_json(&text).ok_or_else(|| D::Error::custom(format!("{text:.40} is not a number")))
    }
}

pub fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// `path` itself, or if it is a folder, the wanted files in it and below it. An error says that it
/// has none with the `extension`.
pub fn files_at(
    path: &Path,
    extension: &str,
    is_wanted: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, HarnessError> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    // Hidden files are an input's or a file system's, such as macOS's `._NAME.jsonl`.
    let is_shown = |it: &DirEntry| it.depth() == 0 || !it.file_name().as_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in entries.filter_entry(is_shown) {
        let entry = entry.map_err(|error| HarnessError::io(path)(error.into()))?;
        if entry.file_type().is_file() && is_wanted(entry.path()) {
            files.push(entry.into_path());
        }
    }
    match files[..] {
        [] => Err(HarnessError::Malformed(format!("{} has no .{extension} file", path.display()))),
        _ => Ok(files),
    }
}

/// The lines of a file that are not blank, each with its number. `-` is standard input.
pub fn lines(
    path: &Path,
) -> Result<impl Iterator<Item = Result<(usize, String), HarnessError>>, HarnessError> {
    let lines = BufReader::new(decoded(open(path)?)).lines();
    Ok(lines.zip(1..).filter_map(move |(line, number)| match line {
        Ok(line) if line.trim().is_empty() => None,
        Ok(line) => Some(Ok((number, line))),
        Err(error) => Some(Err(HarnessError::Malformed(error.to_string()).at(path, number))),
    }))
}

pub fn open(path: &Path) -> Result<Box<dyn Read>, HarnessError> {
    match path == "-" {
        true => Ok(Box::new(std::io::stdin())),
        false => Ok(Box::new(File::open(path).map_err(HarnessError::io(path))?)),
    }
}

/// A whole file.
pub fn read_text(path: &Path) -> Result<String, HarnessError> {
    let text = File::open(path).and_then(|file| io::read_to_string(decoded(file)));
    text.map_err(HarnessError::io(path))
}

/// UTF-8, of text that may be UTF-16 or have a byte order mark.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Calls `read` on each of the [`lines`], and names the line in any error.
pub fn for_each_line(
    path: &Path,
    mut read: impl FnMut(usize, &str) -> Result<(), HarnessError>,
) -> Result<(), HarnessError> {
    lines(path)?.try_for_each(|line| {
        let (number, text) = line?;
        read(number, &text).map_err(|error| error.at(path, number))
    })
}

/// Parses a whole line. If it is not JSON at all, the error quotes the place.
pub fn parse_line<'a, T: Deserialize<'a>>(line: &'a str) -> Result<T, HarnessError> {
    serde_json::from_str(line).map_err(|error| {
        let (is_data, column) = (error.is_data(), error.column());
        let error = HarnessError::from(error);
        if is_data {
            return error;
        }
        let rest = &line[line.floor_char_boundary(column.saturating_sub(1))..];
        let near: String = rest.chars().take(12).collect();
        HarnessError::Malformed(format!("not a line of JSON: {error} at column {column}, {near:?}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_is_not_replaced_stays_as_it_was_written() {
        let json =
            r#"{"z":[{"b":"}\"{"},{"c":[1]}],"c":2,"c":1e400,"d":"{}","n":18446744073709551616}"#;
        let mut mark = |key: Option<&str>, value: &RawValue| {
            (key == Some("c") && value.get().len() < 4).then(|| raw(&"new"))
        };
        let expected = json.replace("[1]", "\"new\"").replace(":2,", ":\"new\",");
        assert_eq!(rewrite(serde_json::from_str(json).unwrap(), &mut mark).get(), expected);
    }
}
