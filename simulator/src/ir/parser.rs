//! Reads MLIR's generic form, in which every op is written alike:
//!
//! ```text
//! %result = "name"(%operand)[^successor] <{property = …}> ({region}) {attribute = …} : (type) -> type loc(…)
//! ```
//!
//! So the parser knows no op, and stays right when a version of Triton changes how one is printed.

use crate::error::{Result, malformed};
use crate::ir::cursor::Cursor;
use crate::ir::location::{Aliases, Location};
use crate::ir::tree::{Block, Module, Name, Operation, Variable};
use crate::ir::types::Type;

/// Fully unrolled kernels reach a few megabytes.
const MOST_BYTES: usize = 64 << 20;

pub fn parse(text: &str) -> Result<Module<'_>> {
    if text.len() > MOST_BYTES {
        return Err(malformed(format!("it is longer than {} MiB", MOST_BYTES >> 20)));
    }
    let (cursor, mut aliases) = (&mut Cursor::new(text), Aliases::default());
    parse_aliases(cursor, &mut aliases)?;
    if !cursor.is_at("\"builtin.module\"") {
        return Err(cursor.expected("a module in generic form"));
    }
    let blocks = operation(cursor)?.regions.into_iter().flatten();
    let functions = blocks.flat_map(|block| block.operations).collect();
    parse_aliases(cursor, &mut aliases)?;
    match cursor.peek() {
        "" => Ok(Module { functions, aliases }),
        _ => Err(cursor.expected("the end")),
    }
}

fn parse_aliases<'a>(cursor: &mut Cursor<'a>, aliases: &mut Aliases<'a>) -> Result<()> {
    while cursor.eat("#") {
        let name = cursor.word()?;
        cursor.expect("=")?;
        aliases.insert(name, Location::parse(cursor)?);
    }
    Ok(())
}

fn operation<'a>(cursor: &mut Cursor<'a>) -> Result<Operation<'a>> {
    let packs = if cursor.is_at("%") { cursor.list("=", result_pack)? } else { Vec::new() };
    let name = cursor.string()?;
    cursor.expect("(")?;
    let operands = cursor.list(")", operand)?;
    let successors = if cursor.eat("[") { cursor.list("]", label)? } else { Vec::new() };
    let mut attributes = if cursor.eat("<{") { cursor.list("}>", attribute)? } else { Vec::new() };
    let nested_region = |cursor: &mut Cursor<'a>| cursor.nested(region);
    let regions = if cursor.eat("(") { cursor.list(")", nested_region)? } else { Vec::new() };
    if cursor.eat("{") {
        attributes.extend(cursor.list("}", attribute)?);
    }
    cursor.expect(":")?;
    let operands = with_types(cursor, operands)?;
    cursor.expect("->")?;
    let results = packs.into_iter().flat_map(|(name, count)| (0..count).map(move |at| (name, at)));
    let results = with_types(cursor, results)?;
    let location = Location::parse(cursor)?;
    Ok(Operation { name, operands, results, successors, attributes, regions, location })
}

/// Reads a type for each name.
fn with_types<'a>(
    cursor: &mut Cursor<'a>,
    names: impl IntoIterator<Item = Name<'a>>,
) -> Result<Vec<Variable<'a>>> {
    let types =
        if cursor.eat("(") { cursor.list(")", Type::parse)? } else { vec![Type::parse(cursor)?] };
    let names: Vec<_> = names.into_iter().take(types.len() + 1).collect();
    if names.len() != types.len() {
        return Err(cursor.expected("one type for each value"));
    }
    Ok(names.into_iter().zip(types).map(|(name, ty)| Variable { name, ty }).collect())
}

fn region<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<Block<'a>>> {
    cursor.expect("{")?;
    let mut blocks = Vec::new();
    while !cursor.eat("}") {
        let mut block = Block::default();
        if cursor.is_at("^") {
            block.label = label(cursor)?;
            if cursor.eat("(") {
                block.arguments = cursor.list(")", argument)?;
            }
            cursor.expect(":")?;
        }
        while !cursor.is_at("^") && !cursor.is_at("}") {
            block.operations.push(operation(cursor)?);
        }
        blocks.push(block);
    }
    Ok(blocks)
}

fn argument<'a>(cursor: &mut Cursor<'a>) -> Result<Variable<'a>> {
    let name = operand(cursor)?;
    cursor.expect(":")?;
    let ty = Type::parse(cursor)?;
    Location::parse(cursor).map(|_| Variable { name, ty })
}

/// `%name:2` stands for two results.
fn result_pack<'a>(cursor: &mut Cursor<'a>) -> Result<(&'a str, u32)> {
    cursor.expect("%")?;
    Ok((cursor.word()?, if cursor.eat(":") { cursor.number()? } else { 1 }))
}

fn operand<'a>(cursor: &mut Cursor<'a>) -> Result<Name<'a>> {
    cursor.expect("%")?;
    Ok((cursor.word()?, if cursor.eat("#") { cursor.number()? } else { 0 }))
}

fn label<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    cursor.expect("^")?;
    cursor.word()
}

fn attribute<'a>(cursor: &mut Cursor<'a>) -> Result<(&'a str, &'a str)> {
    let name = if cursor.is_at("\"") { cursor.string()? } else { cursor.word()? };
    Ok((name, if cursor.eat("=") { cursor.balanced()? } else { "" }))
}
