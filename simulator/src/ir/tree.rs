//! A module as it is written. Attributes stay text until an op asks for them.

use crate::error::{Error, Result, malformed};
use crate::ir::cursor::unescape;
use crate::ir::location::{Aliases, Location};
use crate::ir::types::Type;

pub struct Module<'a> {
    pub functions: Vec<Operation<'a>>,
    pub aliases: Aliases<'a>,
}

/// `%name#1` is the second result of the op called `name`.
pub type Name<'a> = (&'a str, u32);

pub struct Variable<'a> {
    pub name: Name<'a>,
    pub ty: Type,
}

pub struct Operation<'a> {
    pub name: &'a str,
    pub operands: Vec<Variable<'a>>,
    pub results: Vec<Variable<'a>>,
    pub successors: Vec<&'a str>,
    pub attributes: Vec<(&'a str, &'a str)>,
    pub regions: Vec<Vec<Block<'a>>>,
    pub location: Location<'a>,
}

#[derive(Default)]
pub struct Block<'a> {
    pub label: &'a str,
    pub arguments: Vec<Variable<'a>>,
    pub operations: Vec<Operation<'a>>,
}

impl<'a> Operation<'a> {
    pub fn malformed(&self, flaw: &str) -> Error {
        malformed(format!("{} has {flaw}", self.name))
    }

    pub fn require(&self, is_valid: bool) -> Result<()> {
        if is_valid {
            Ok(())
        } else {
            Err(self.malformed("operands or results that do not fit it"))
        }
    }

    pub fn operand(&self, at: usize) -> Result<&Type> {
        self.operands.get(at).map(|it| &it.ty).ok_or_else(|| self.malformed("too few operands"))
    }

    /// The type of its first result.
    pub fn result(&self) -> Result<&Type> {
        self.results.first().map(|it| &it.ty).ok_or_else(|| self.malformed("no result"))
    }

    pub fn region(&self, at: usize) -> Result<&[Block<'a>]> {
        let region = self.regions.get(at).filter(|blocks| !blocks.is_empty());
        region.map(Vec::as_slice).ok_or_else(|| self.malformed("too few regions"))
    }

    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        self.attributes.iter().find(|(own, _)| *own == name).map(|&(_, value)| value)
    }

    /// From `true`, or from the bare name.
    pub fn flag(&self, name: &str) -> bool {
        matches!(self.attribute(name), Some("true" | ""))
    }

    /// From `"text"` or `@text`.
    pub fn text(&self, name: &str) -> String {
        let value = self.attribute(name).unwrap_or_default();
        unescape(value.trim_start_matches('@').trim_matches('"'))
    }

    /// From `3 : i32`.
    pub fn integer(&self, name: &str) -> Result<i64> {
        let number = self.attribute(name).and_then(|it| it.split(' ').next()?.parse().ok());
        number.ok_or_else(|| self.malformed(&format!("no integer {name}")))
    }

    /// From `array<i32: 1, 0>`, `dense<[1, 16]> : …` or `dense<16> : …`. Empty if it is absent.
    pub fn integers(&self, name: &str) -> Result<Vec<usize>> {
        let inside = self.attribute(name).and_then(|it| it.split(['<', '>']).nth(1));
        let items =
            inside.unwrap_or_default().trim_start_matches("i32").split([':', ',', '[', ']']);
        let items = items.map(str::trim).filter(|item| !item.is_empty());
        let numbers = items.map(|item| item.parse::<u32>().map(|it| it as usize));
        numbers.collect::<Result<_, _>>().map_err(|_| self.malformed(&format!("a bad {name}")))
    }
}
