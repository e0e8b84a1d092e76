//! Inline assembly that only computes: a straight run of PTX on one lane's registers of up to 32 bits.

mod opcodes;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::ir::tree::Operation;
use crate::ir::types::Element;
use crate::ops::function::Function;
use crate::tile::bytes::{decode as from_bytes, encode};
use crate::tile::lanes::Tile;

/// Of the text, whose whole work on a lane counts as one step.
const MOST_BYTES: usize = 1 << 14;

struct Statement {
    /// The register that decides whether it runs, and what that must be.
    guard: Option<(usize, bool)>,
    opcode: opcodes::Opcode,
    destination: usize,
    sources: [usize; 3],
}

struct Assembly {
    statements: Vec<Statement>,
    /// As each lane finds them. First are the results, then the operands. A literal has one too.
    registers: Vec<u32>,
    result_count: usize,
    operands: Vec<Element>,
}

/// A function for each result.
pub fn decode(operation: &Operation) -> Result<Vec<Function>> {
    let (text, shape) = (operation.text("asm_string"), &operation.result()?.shape);
    let values = || operation.results.iter().chain(&operation.operands).map(|it| &it.ty);
    operation.require(values().all(|ty| ty.shape == *shape))?;
    let constraints = operation.text("constraints");
    let is_register = |it: &str| matches!(it.trim_matches([' ', '=', '&']), "r" | "f" | "h");
    let is_plain = operation.integer("packed_element")? == 1
        && text.len() <= MOST_BYTES
        && constraints.split(',').all(is_register)
        && values().all(|ty| ty.element.width() <= 4 && ty.element != Element::Integer(1));
    if !is_plain {
        return Err(unsupported(&text));
    }
    let mut assembly = Assembly {
        statements: Vec::new(),
        registers: vec![0; values().count()],
        result_count: operation.results.len(),
        operands: operation.operands.iter().map(|it| it.ty.element).collect(),
    };
    assembly.parse(&text)?;
    let assembly = Arc::new(assembly);
    let function = |(register, element)| {
        let assembly = Arc::clone(&assembly);
        Function::variadic(move |operands| assembly.run(operands, register, element))
    };
    Ok(operation.results.iter().map(|it| it.ty.element).enumerate().map(function).collect())
}

/// The names of registers in each pair of braces, the innermost last.
type Scopes = Vec<FxHashMap<String, usize>>;

impl Assembly {
    fn parse(&mut self, text: &str) -> Result<()> {
        let code = Vec::from_iter(text.lines().flat_map(|line| line.split("//").next())).join(" ");
        let mut scopes = vec![(0..self.registers.len()).map(|at| (format!("${at}"), at)).collect()];
        for part in code.split(';') {
            let statement =
                part.trim_start_matches(|it: char| it.is_whitespace() || "{}".contains(it));
            for brace in part[..part.len() - statement.len()].matches(['{', '}']) {
                match brace {
                    "{" => scopes.push(FxHashMap::default()),
                    _ => _ = scopes.pop(),
                }
            }
            self.add(statement, &mut scopes).ok_or_else(|| unsupported(statement))?;
        }
        Ok(())
    }

    fn add(&mut self, statement: &str, scopes: &mut Scopes) -> Option<()> {
        let words = statement.split(|it: char| it == ',' || it.is_whitespace());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let (guard, words) = match words.first().and_then(|first| first.strip_prefix('@')) {
            Some(guard) => {
                let register = self.register(guard.trim_start_matches('!'), scopes)?;
                (Some((register, !guard.starts_with('!'))), &words[1..])
            }
            None => (None, &words[..]),
        };
        match *words {
            [] => {}
            [".reg", _type, ref names @ ..] => {
                for &name in names {
                    scopes.last_mut()?.insert(name.into(), self.new_register(0));
                }
            }
            [opcode, destination, ref names @ ..] if names.len() <= 3 => {
                let (destination, mut sources) = (named(destination, scopes)?, [0; 3]);
                for (source, name) in sources.iter_mut().zip(names) {
                    *source = self.register(name, scopes)?;
                }
                let opcode = opcodes::decode(opcode, names.len())?;
                self.statements.push(Statement { guard, opcode, destination, sources });
            }
            _ => return None,
        }
        Some(())
    }

    fn register(&mut self, word: &str, scopes: &Scopes) -> Option<usize> {
        named(word, scopes).or_else(|| Some(self.new_register(literal(word)?)))
    }

    fn new_register(&mut self, value: u32) -> usize {
        self.registers.push(value);
        self.registers.len() - 1
    }

    fn run(&self, operands: &[&Tile], result: usize, element: Element) -> Result<Tile> {
        let varies = operands.iter().fold(0, |varies, operand| varies | operand.varies);
        let inputs = operands.iter().zip(&self.operands);
        let inputs = inputs.map(|(tile, &element)| encode(&tile.expand(varies), element));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let (mut registers, mut bytes) = (self.registers.clone(), Vec::new());
        for lane in 0..1 << varies.count_ones() {
            registers.copy_from_slice(&self.registers);
            for (at, (input, element)) in inputs.iter().zip(&self.operands).enumerate() {
                let own = input[lane * element.width()..][..element.width()].iter();
                registers[self.result_count + at] =
                    own.rfold(0, |word, &byte| word << 8 | u32::from(byte));
            }
            for Statement { guard, opcode, destination, sources } in &self.statements {
                if guard.is_none_or(|(register, wanted)| (registers[register] != 0) == wanted) {
                    registers[*destination] = opcode(sources.map(|source| registers[source]));
                }
            }
            bytes.extend(&registers[result].to_le_bytes()[..element.width()]);
        }
        Ok(from_bytes(&bytes, element, varies))
    }
}

fn named(name: &str, scopes: &Scopes) -> Option<usize> {
    scopes.iter().rev().find_map(|scope| scope.get(name)).copied()
}

/// `0f3F800000` gives the bits of a float. Any other leading 0 would make an integer octal.
fn literal(word: &str) -> Option<u32> {
    match word.as_bytes() {
        [b'0', b'f' | b'F' | b'x' | b'X', ..] => u32::from_str_radix(&word[2..], 16).ok(),
        [b'0', b'0'..=b'9', ..] | [b'-', b'0', b'0'..=b'9', ..] => None,
        _ if word.contains(['.', 'e']) => word.parse().ok().map(|it: f64| (it as f32).to_bits()),
        _ => word.parse().ok().map(|it: i64| it as u32),
    }
}

fn unsupported(text: &str) -> Error {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    Error::Unsupported(format!("the inline assembly `{text:.60}`"))
}
