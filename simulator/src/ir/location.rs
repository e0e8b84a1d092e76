//! Where in its Python source an op comes from.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::ir::cursor::{Cursor, unescape};

/// Aliases can form a cycle, or double at each step. A real call stack is far shorter than this.
const MOST_VISITS: usize = 256;

/// A line of source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Its path, as Python had it.
    pub file: String,
    /// From 1.
    pub line: u32,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub enum Location<'a> {
    #[default]
    Unknown,
    Line(&'a str, u32),
    Alias(&'a str),
    /// A callee and then its caller, or the parts of an op that was made of several.
    Several(Vec<Self>),
}

pub type Aliases<'a> = FxHashMap<&'a str, Location<'a>>;

impl<'a> Location<'a> {
    /// Reads `loc(…)`, if that is next.
    pub fn parse(cursor: &mut Cursor<'a>) -> Result<Self> {
        if cursor.eat("loc(") { Self::parse_before(cursor, ")") } else { Ok(Self::Unknown) }
    }

    /// The call stack, innermost first.
    pub fn frames(&self, aliases: &Aliases<'a>) -> Vec<Frame> {
        let (mut frames, mut pending) = (Vec::new(), vec![self]);
        for _ in 0..MOST_VISITS {
            match pending.pop() {
                None => break,
                Some(Self::Unknown) => {}
                Some(&Self::Line(file, line)) => frames.push(Frame { file: unescape(file), line }),
                Some(Self::Alias(name)) => pending.extend(aliases.get(name)),
                Some(Self::Several(parts)) => pending.extend(parts.iter().take(MOST_VISITS).rev()),
            }
        }
        frames
    }

    fn parse_before(cursor: &mut Cursor<'a>, token: &str) -> Result<Self> {
        let location = cursor.nested(Self::parse_bare)?;
        cursor.expect(token).map(|()| location)
    }

    fn parse_bare(cursor: &mut Cursor<'a>) -> Result<Self> {
        if cursor.eat("unknown") {
            return Ok(Self::Unknown);
        } else if cursor.eat("#") {
            return cursor.word().map(Self::Alias);
        } else if cursor.eat("callsite(") {
            let callee = Self::parse_before(cursor, "at")?;
            return Ok(Self::Several(vec![callee, Self::parse_before(cursor, ")")?]));
        } else if cursor.eat("fused[") {
            return cursor.list("]", |cursor| cursor.nested(Self::parse_bare)).map(Self::Several);
        }
        let name = cursor.string()?;
        if cursor.eat(":") {
            let line = cursor.number()?;
            cursor.expect(":")?;
            cursor.number().map(|_column| Self::Line(name, line))
        } else if cursor.eat("(") {
            // The name is that of a variable.
            Self::parse_before(cursor, ")")
        } else {
            Ok(Self::Unknown)
        }
    }
}
