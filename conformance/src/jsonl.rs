//! Reading JSON Lines.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

use crate::HarnessError;

/// The lines of a file that are not blank, each with its number. `-` is standard input.
pub fn lines(
    path: &Path,
) -> Result<impl Iterator<Item = Result<(usize, String), HarnessError>>, HarnessError> {
    let bytes: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).map_err(HarnessError::io(path))?)
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::new(text).lines().zip(1..).filter_map(move |(line, number)| match line {
        Ok(line) if line.trim().is_empty() => None,
        Ok(line) => Some(Ok((number, line))),
        Err(error) => Some(Err(HarnessError::Malformed(error.to_string()).at(path, number))),
    }))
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

/// Parses without the parser's limit on nesting, which is below ours. See [`check_depth`].
pub fn parse_deep<'a, T: Deserialize<'a>>(json: &'a str) -> serde_json::Result<T> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    deserializer.disable_recursion_limit();
    T::deserialize(&mut deserializer)
}

/// Refuses text whose parsing would recurse more than `limit` deep.
pub fn check_depth(json: &str, limit: usize) -> Result<(), HarnessError> {
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > limit {
            return Err(HarnessError::Malformed(format!("the JSON nests more than {limit} deep")));
        }
    }
    Ok(())
}

/// A float in the form of a tensor's element, so that it can be `"nan"`.
pub mod float {
    use jagcheck_types::json::JsonElement;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::value::RawValue;

    pub fn serialize<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        number.to_json().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        f64::from_json(text).ok_or_else(|| D::Error::custom(format!("{text:.40} is not a number")))
    }
}
