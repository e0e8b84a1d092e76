//! Cutting a text of JSON into its records: its lines, or objects that are laid out otherwise.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use crate::data::parts::{READABLE, foreign_format, unreadable};
use crate::model::error::HarnessError;
use crate::model::json::{decoded, open};

const MAX_RECORD_BYTES: usize = 64 << 20;
/// So much is looked at to tell the format.
const START_BYTES: u64 = 1 << 12;

pub struct JsonRecord<'a> {
    pub path: &'a Path,
    /// Where it starts, counted from 1.
    pub line: usize,
    pub column: usize,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum RecordLayout {
    Lines,
    /// Indented objects, one after another.
    Objects,
    /// One array of objects.
    Array,
    /// Past the end of that.
    Ended,
}

struct Records<'a> {
    path: &'a Path,
    text: Box<dyn BufRead>,
    layout: RecordLayout,
    line: usize,
    column: usize,
}

type Boxed<'a> = Box<dyn Iterator<Item = Result<JsonRecord<'a>, HarnessError>> + 'a>;

/// Those that are not blank, of a file that may be compressed.
pub fn records(path: &Path) -> Boxed<'_> {
    try_records(path).unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
}

fn try_records(path: &Path) -> Result<Boxed<'_>, HarnessError> {
    let (start, text) = peek(Box::new(decoded(decompressed(path)?)), path)?;
    if let Some(format) = foreign_format(&start) {
        return Err(unreadable(path, format!("the file is {format}. {READABLE}")));
    }
    let layout = match start.trim_ascii_start() {
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => RecordLayout::Array,
        [b'{', rest @ ..] if first_line(rest).trim_ascii().is_empty() => RecordLayout::Objects,
        _ => RecordLayout::Lines,
    };
    let mut records =
        Records { path, text: Box::new(BufReader::new(text)), layout, line: 1, column: 1 };
    if layout == RecordLayout::Array {
        let bracket = start.len() - start.trim_ascii_start().len();
        records.text.read_exact(&mut vec![0; bracket + 1]).map_err(HarnessError::io(path))?;
        records.advance(&start[..=bracket]);
    }
    let first: Vec<_> = records.by_ref().take(2).collect();
    if layout == RecordLayout::Lines && is_one_array(&first) {
        return Err(unreadable(
            path,
            "the file is one JSON array, not JSON Lines. If its items are the rows, put each on a line, as `jq -c '.[]'` does. If it is one row, put it in an object",
        ));
    }
    Ok(Box::new(first.into_iter().chain(records)))
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<JsonRecord<'a>, HarnessError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (path, line, column) = (self.path, self.line, self.column);
            match self.read() {
                Ok(None) => return None,
                Ok(Some(bytes)) if bytes.trim_ascii().is_empty() => {}
                Ok(Some(bytes)) => return Some(Ok(JsonRecord { path, line, column, bytes })),
                Err(error) => {
                    return Some(Err(HarnessError::Malformed(error.to_string()).at(path, line)));
                }
            }
        }
    }
}

impl Records<'_> {
    /// Up to the next byte that ends a record, and without that.
    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (mut bytes, mut nesting) = (Vec::new(), Nesting::default());
        let end = loop {
            let chunk = self.text.fill_buf()?;
            let end = match self.layout {
                RecordLayout::Array => nesting.find_outside(chunk, b",]"),
                RecordLayout::Objects => nesting.find_outside(chunk, b"\n"),
                RecordLayout::Lines | RecordLayout::Ended => memchr::memchr(b'\n', chunk),
            };
            let (length, is_last) = (end.map_or(chunk.len(), |at| at + 1), chunk.is_empty());
            bytes.extend_from_slice(&chunk[..length]);
            self.text.consume(length);
            if bytes.len() >= MAX_RECORD_BYTES {
                return Err(io::Error::other(format!(
                    "the line is past the limit of {MAX_RECORD_BYTES} bytes; JSON Lines has one row on each"
                )));
            } else if end.is_some() || is_last {
                self.advance(&bytes);
                break end.and_then(|_| bytes.pop());
            }
        };
        match (self.layout, end) {
            (RecordLayout::Array, None) => {
                return Err(io::Error::other("the file ends inside its array"));
            }
            (RecordLayout::Array, Some(b']')) => self.layout = RecordLayout::Ended,
            (RecordLayout::Ended, _) if !bytes.trim_ascii().is_empty() => {
                return Err(io::Error::other("there is more after the file's array of objects"));
            }
            _ => {}
        }
        Ok((end.is_some() || !bytes.is_empty()).then_some(bytes))
    }

    fn advance(&mut self, passed: &[u8]) {
        (self.line, self.column) = position_after((self.line, self.column), passed);
    }
}

pub fn position_after((line, column): (usize, usize), passed: &[u8]) -> (usize, usize) {
    match memchr::memrchr(b'\n', passed) {
        Some(last) => (line + memchr::memchr_iter(b'\n', passed).count(), passed.len() - last),
        None => (line, column + passed.len()),
    }
}

/// How far a text is within brackets and strings. The parser finds what is malformed.
#[derive(Default)]
struct Nesting {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// The position of the first of `ends` that is within none.
    fn find_outside(&mut self, chunk: &[u8], ends: &[u8]) -> Option<usize> {
        for (position, byte) in chunk.iter().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = *byte == b'\\',
                _ if self.depth == 0 && ends.contains(byte) => return Some(position),
                b'[' | b'{' => self.depth += 1,
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        None
    }
}

/// The first bytes, and a reader that still has them.
fn peek(mut all: Box<dyn Read>, path: &Path) -> Result<(Vec<u8>, Box<dyn Read>), HarnessError> {
    let mut start = Vec::new();
    all.by_ref().take(START_BYTES).read_to_end(&mut start).map_err(HarnessError::io(path))?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(all))))
}

fn decompressed(path: &Path) -> Result<Box<dyn Read>, HarnessError> {
    // niffler refuses a file of less than this, such as `[1]`.
    const SIGNATURE_BYTES: usize = 5;
    let (start, file) = peek(open(path)?, path)?;
    if start.len() < SIGNATURE_BYTES {
        return Ok(file);
    }
    let format = || foreign_format(&start).unwrap_or("compressed");
    let refusal = |_| unreadable(path, format!("the file is {}. {READABLE}", format()));
    Ok(niffler::get_reader(file).map_err(refusal)?.0)
}

fn first_line(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == b'\n').next().unwrap_or_default()
}

/// By a file's first two lines: a list that goes on past its line, or the only one, and of rows.
fn is_one_array(first: &[Result<JsonRecord, HarnessError>]) -> bool {
    let Some(Ok(JsonRecord { bytes, .. })) = first.first() else { return false };
    let [b'[', inside @ ..] = bytes.trim_ascii() else { return false };
    match first.len() {
        1 => inside.iter().take_while(|&&it| it != b'"').any(|it| b"[{".contains(it)),
        _ => inside.last().is_none_or(|it| b",[{}".contains(it)),
    }
}

pub struct Text {
    pub json: String,
    /// It had bytes that are not UTF-8, or half of a surrogate pair, as text that was cut short does.
    pub is_repaired: bool,
}

impl Text {
    pub fn of(bytes: Vec<u8>) -> Self {
        let (mut json, mut is_repaired) = match String::from_utf8(bytes) {
            Ok(json) => (json, false),
            Err(error) => (String::from_utf8_lossy(error.as_bytes()).into(), true),
        };
        let mut at = 0;
        while let Some(found) = json.as_bytes().get(at..).and_then(|it| memchr::memchr(b'\\', it)) {
            at += found;
            at += match (escaped_unit(&json, at), escaped_unit(&json, at + 6)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
                (Some(0xd800..0xe000), _) => {
                    json.replace_range(at..at + 6, "\\ufffd");
                    is_repaired = true;
                    6
                }
                _ => 2,
            };
        }
        Self { json, is_repaired }
    }
}

/// The code unit of a `\uXXXX` that starts here.
fn escaped_unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}
