//! The text of a record, with U+FFFD for half a character, which may be in a field that is not read.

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
