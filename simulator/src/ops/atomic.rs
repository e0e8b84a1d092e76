//! What an atomic makes of a cell.

use crate::error::{Error, Result};
use crate::ir::tree::Operation;
use crate::ir::types::{Element, Format};
use crate::ops::convert::{to_f64, word_of};
use crate::ops::integer::signed;
use crate::tile::bytes::from_word;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    And,
    Or,
    Xor,
    Add,
    Max { is_unsigned: bool },
    Min { is_unsigned: bool },
    Exchange,
    CompareAndSwap,
}

impl Update {
    pub fn decode(operation: &Operation) -> Result<Self> {
        let is_unsigned =
            matches!(operation.operand(0)?.element, Element::Descriptor { is_unsigned: true, .. });
        Ok(match operation.name {
            "tt.atomic_cas" => Self::CompareAndSwap,
            "tt.atomic_store" => Self::Exchange,
            "tt.atomic_rmw" => match operation.integer("atomic_rmw_op")? {
                1 => Self::And,
                2 => Self::Or,
                3 => Self::Xor,
                4 | 5 => Self::Add,
                kind @ (6 | 8) => Self::Max { is_unsigned: kind == 8 },
                kind @ (7 | 9) => Self::Min { is_unsigned: kind == 9 },
                10 => Self::Exchange,
                kind => return Err(unknown(kind)),
            },
            _ => match operation.integer("kind")? {
                1 => Self::Add,
                2 => Self::Min { is_unsigned },
                3 => Self::Max { is_unsigned },
                6 => Self::And,
                7 => Self::Or,
                8 => Self::Xor,
                kind => return Err(unknown(kind)),
            },
        })
    }

    /// The new bits of a cell. Only a swap reads `expected`.
    pub fn apply(self, element: Element, old: u64, operand: u64, expected: u64) -> Result<u64> {
        let number = |word| to_f64(&from_word(word, element))?.first::<f64>();
        let is_less = |a, b, is_unsigned| -> Result<bool> {
            Ok(match element {
                Element::Integer(_) if is_unsigned => a < b,
                Element::Integer(bits) => signed(a as i64, bits) < signed(b as i64, bits),
                _ => number(a)? < number(b)? || number(old)?.is_nan(),
            })
        };
        Ok(match (self, element) {
            (Self::And, _) => old & operand,
            (Self::Or, _) => old | operand,
            (Self::Xor, _) => old ^ operand,
            // It is by far the commonest, and so is spared the general way.
            (Self::Add, Element::Float(Format::F32)) => {
                (f32::from_bits(old as u32) + f32::from_bits(operand as u32)).to_bits().into()
            }
            (Self::Add, Element::Float(format)) => {
                word_of(number(old)? + number(operand)?, format)?
            }
            (Self::Add, _) => old.wrapping_add(operand) & u64::MAX >> (64 - 8 * element.width()),
            (Self::Max { is_unsigned }, _) if is_less(old, operand, is_unsigned)? => operand,
            (Self::Min { is_unsigned }, _) if is_less(operand, old, is_unsigned)? => operand,
            (Self::Exchange, _) => operand,
            (Self::CompareAndSwap, _) if old == expected => operand,
            _ => old,
        })
    }
}

fn unknown(kind: i64) -> Error {
    Error::Unsupported(format!("an atomic of kind {kind}"))
}
