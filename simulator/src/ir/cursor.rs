//! The tokens of MLIR's generic form.

use crate::error::{Error, Result, malformed};

/// Of regions, types and locations. It bounds the stack that anything needs for a tree.
pub const MOST_DEPTH: usize = 64;

pub struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text, depth: 0 }
    }

    /// What is left, from the next token on.
    pub fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_ascii_start();
        while self.rest.starts_with("//") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_ascii_start());
        }
        self.rest
    }

    pub fn is_at(&mut self, token: &str) -> bool {
        self.peek().starts_with(token)
    }

    /// Takes the token, if it is next.
    pub fn eat(&mut self, token: &str) -> bool {
        self.peek().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expected(&mut self, wanted: &str) -> Error {
        let found: String = self.peek().chars().take_while(|&it| it != '\n').take(24).collect();
        let line = 1 + self.text[..self.text.len() - self.rest.len()].matches('\n').count();
        malformed(format!("expected {wanted} on line {line}, but found {found:?}"))
    }

    pub fn word(&mut self) -> Result<&'a str> {
        let word = self.take_while(|it| it.is_ascii_alphanumeric() || b"_$.-".contains(&it));
        if word.is_empty() { Err(self.expected("a name")) } else { Ok(word) }
    }

    pub fn number(&mut self) -> Result<u32> {
        let digits = self.take_while(|it| it.is_ascii_digit());
        digits.parse().map_err(|_| self.expected("a number below 2^32"))
    }

    /// Without its quotes, but with its escapes.
    pub fn string(&mut self) -> Result<&'a str> {
        self.expect("\"")?;
        let (string, rest) = self.rest.split_once('"').ok_or_else(|| self.expected("its end"))?;
        self.rest = rest;
        Ok(string)
    }

    /// All up to a comma or a closing bracket that is not nested.
    pub fn balanced(&mut self) -> Result<&'a str> {
        let (start, mut depth) = (self.peek(), 0_usize);
        loop {
            self.take_while(|it| !b"\"-,([{<>}])".contains(&it));
            match self.rest.as_bytes() {
                [] => return Err(self.expected("a closing bracket")),
                [b'"', ..] => {
                    self.string()?;
                    continue;
                }
                [b'-', b'>', ..] => self.rest = &self.rest[1..],
                [b',' | b')' | b']' | b'}' | b'>', ..] if depth == 0 => {
                    return Ok(start[..start.len() - self.rest.len()].trim_ascii_end());
                }
                [b'(' | b'[' | b'{' | b'<', ..] => depth += 1,
                [b')' | b']' | b'}' | b'>', ..] => depth -= 1,
                _ => {}
            }
            self.rest = &self.rest[1..];
        }
    }

    /// Items with commas between them, and then `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MOST_DEPTH {
            return Err(self.expected(&format!("at most {MOST_DEPTH} levels of nesting")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// `is_taken` must treat all bytes above ASCII alike.
    fn take_while(&mut self, is_taken: impl Fn(u8) -> bool) -> &'a str {
        let count = self.peek().bytes().take_while(|&byte| is_taken(byte)).count();
        let taken;
        (taken, self.rest) = self.rest.split_at(count);
        taken
    }
}

/// MLIR doubles a backslash, and prints a quote or a byte outside ASCII as two hexadecimal digits.
pub fn unescape(string: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), string);
    while let Some((plain, escape)) = rest.split_once('\\') {
        let byte = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([byte.unwrap_or(b'\\')]));
        rest = escape.get(if byte.is_some() { 2 } else { 1 }..).unwrap_or(escape);
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into()
}
