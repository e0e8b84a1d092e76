//! The protobuf wire format, read in place and written without intermediate messages.

use jagcheck_types::{Error, Result};

/// The deepest nesting of messages and groups that protobuf libraries accept.
const MAX_DEPTH: usize = 100;

pub fn malformed(reason: impl Into<String>) -> Error {
    Error::MalformedEncoding { reason: reason.into() }
}

pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value > 0x7f {
        out.push(value.to_le_bytes()[0] | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Writes an integer field, unless it has the default value.
pub fn put_integer(out: &mut Vec<u8>, field: u32, value: u64) {
    if value != 0 {
        put_varint(out, u64::from(field) * 8);
        put_varint(out, value);
    }
}

/// Writes a length-delimited field, whose length is known only once `body` has written it.
pub fn put_delimited(out: &mut Vec<u8>, field: u32, body: impl FnOnce(&mut Vec<u8>)) {
    put_varint(out, u64::from(field) * 8 + 2);
    let start = out.len();
    body(out);
    let end = out.len();
    put_varint(out, (end - start) as u64);
    let length_bytes = out.len() - end;
    out[start..].rotate_right(length_bytes);
}

/// A field's content, by wire type.
#[derive(Clone, Copy)]
pub enum Wire<'a> {
    Varint(u64),
    Fixed(&'a [u8]),
    Delimited(Reader<'a>),
    Group,
    EndOfGroup,
}

impl<'a> Wire<'a> {
    pub fn varint(self) -> Result<u64> {
        if let Self::Varint(value) = self { Ok(value) } else { Err(wrong_wire_type()) }
    }

    pub fn delimited(self) -> Result<Reader<'a>> {
        if let Self::Delimited(reader) = self { Ok(reader) } else { Err(wrong_wire_type()) }
    }
}

pub fn wrong_wire_type() -> Error {
    malformed("a field has the wrong wire type")
}

#[derive(Clone, Copy, Default)]
pub struct Reader<'a> {
    pub bytes: &'a [u8],
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, depth: 0 }
    }

    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for (position, &byte) in self.bytes.iter().enumerate().take(10) {
            value += u128::from(byte % 0x80) << (7 * position);
            if byte < 0x80 {
                self.bytes = &self.bytes[position + 1..];
                return value.try_into().map_err(|_| malformed("a varint is past 64 bits"));
            }
        }
        Err(malformed("a varint does not end"))
    }

    pub fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        let available = self.bytes.len();
        let short = || malformed(format!("a field needs {length} bytes, but {available} are left"));
        self.bytes.split_off(..length as usize).ok_or_else(short)
    }

    /// The next field's number and content. A group is skipped whole.
    pub fn field(&mut self) -> Result<Option<(u32, Wire<'a>)>> {
        if self.bytes.is_empty() {
            return Ok(None);
        }
        match self.any_field(self.depth)? {
            (_, Wire::EndOfGroup) => Err(malformed("a group ends that never began")),
            field => Ok(Some(field)),
        }
    }

    fn any_field(&mut self, depth: usize) -> Result<(u32, Wire<'a>)> {
        let key = u32::try_from(self.varint()?).ok().filter(|&key| key >= 8);
        let key = key.ok_or_else(|| malformed("a field number is out of range"))?;
        let wire = match key % 8 {
            4 => Wire::EndOfGroup,
            _ if depth == MAX_DEPTH => return Err(malformed("groups nest too deeply")),
            0 => Wire::Varint(self.varint()?),
            1 => Wire::Fixed(self.take(8)?),
            2 => {
                let length = self.varint()?;
                Wire::Delimited(Self { bytes: self.take(length)?, depth: depth + 1 })
            }
            3 => loop {
                match self.any_field(depth + 1)? {
                    (end, Wire::EndOfGroup) if end == key / 8 => break Wire::Group,
                    (_, Wire::EndOfGroup) => return Err(malformed("another group ends")),
                    _ => {}
                }
            },
            5 => Wire::Fixed(self.take(4)?),
            _ => return Err(malformed("a wire type does not exist")),
        };
        Ok((key / 8, wire))
    }

    /// Reads all that is left as `count` lengths followed by as many blobs.
    pub fn blobs(mut self, count: usize) -> Result<Vec<&'a [u8]>> {
        let mut lengths = self;
        (0..count).try_for_each(|_| self.varint().map(drop))?;
        let blobs = (0..count).map(|_| self.take(lengths.varint()?)).collect::<Result<_>>()?;
        match self.bytes.len() {
            0 => Ok(blobs),
            extra => Err(malformed(format!("{extra} bytes follow the last element"))),
        }
    }
}
