//! Lanes whose values cannot be trusted.
//!
//! Right kernels divide by 0, overflow and break their hints in lanes that a mask later drops. So
//! such a lane is only marked. The mark goes wherever its value does, and is a fault if that is used.

use crate::error::{Error, Fault, Result};
use crate::kernel::instruction::Site;
use crate::ops::function::{Flow, Function, Hazard};
use crate::ops::integer::widen;
use crate::tile::lanes::Tile;
use crate::tile::lanewise::{self, fold, map, select, zip};
use crate::tile::layout::set_bits;

/// What a register holds.
#[derive(Clone, Debug, Default)]
pub struct Value {
    pub tile: Tile,
    /// For each lane, 0 or the code of a [`Flaw`] and its site. `None` if all are 0.
    pub flaws: Option<Tile>,
}

/// Of two in one lane, the later is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Divisibility = 1,
    Contiguity,
    Constancy,
    Wrapped,
    Index,
    Shift,
    Division,
}

/// A flaw, and where it arose.
#[derive(Clone, Copy)]
pub struct Origin(i64);

impl From<Tile> for Value {
    fn from(tile: Tile) -> Self {
        Self { tile, flaws: None }
    }
}

impl Value {
    /// With its lanes moved.
    pub fn moved(&self, rule: impl Fn(&Tile) -> Tile) -> Self {
        Self { tile: rule(&self.tile), flaws: self.flaws.as_ref().map(rule) }
    }

    pub fn interleave(bit: u32, clear: &Self, set: &Self) -> Result<Self> {
        let tile = lanewise::interleave(bit, &clear.tile, &set.tile)?;
        if clear.flaws.is_none() && set.flaws.is_none() {
            return Ok(tile.into());
        }
        Ok(Self { tile, flaws: Some(lanewise::interleave(bit, &clear.codes(), &set.codes())?) })
    }

    pub fn mark(&mut self, lanes: &Tile, flaw: Flaw, site: Site) -> Result<()> {
        if lanes.any()? {
            let code = flaw.code() | i64::from(site);
            self.add_flaws(Some(map(lanes, |is_flawed| if is_flawed { code } else { 0 })?))?;
        }
        Ok(())
    }

    pub fn add_flaws(&mut self, flaws: Option<Tile>) -> Result<()> {
        if let Some(flaws) = flaws {
            self.flaws = unless_clean(worse(&self.codes(), &flaws)?)?;
        }
        Ok(())
    }

    /// The flaws of the lanes that a mask leaves on.
    pub fn flaws_under(&self, mask: &Tile) -> Result<Option<Tile>> {
        self.flaws.as_ref().map_or(Ok(None), |flaws| unless_clean(select(mask, flaws, &clean())?))
    }

    /// An integer that has wrapped is a number like any other, unless it is taken for an offset.
    pub fn as_number(&self) -> Result<Self> {
        let Some(flaws) = &self.flaws else { return Ok(self.clone()) };
        let others = map(flaws, |code: i64| if Origin(code).is(Flaw::Wrapped) { 0 } else { code })?;
        Ok(Self { tile: self.tile.clone(), flaws: unless_clean(others)? })
    }

    fn codes(&self) -> Tile {
        self.flaws.clone().unwrap_or_else(clean)
    }
}

impl Flaw {
    fn code(self) -> i64 {
        (self as i64) << Site::BITS
    }
}

impl Origin {
    /// The worst among some flaws, unless that is less than `least`.
    pub fn worst(flaws: Option<&Tile>, least: Flaw) -> Result<Option<Self>> {
        let Some(flaws) = flaws else { return Ok(None) };
        Ok(Some(fold(flaws.values()?, 0, i64::max)).filter(|&code| code >= least.code()).map(Self))
    }

    /// `used_as` is what the value has reached.
    pub fn fault(self, used_as: &str, sites: &[String]) -> Error {
        let promise = |hint| {
            (Fault::FalsePromise, format!("a false promise: {hint} does not hold for a lane that"))
        };
        let undefined =
            |cause| (Fault::UndefinedValue, format!("an undefined value: the result of {cause}"));
        let (fault, start) = match self {
            _ if self.is(Flaw::Divisibility) => promise("multiple_of"),
            _ if self.is(Flaw::Contiguity) => promise("max_contiguous"),
            _ if self.is(Flaw::Constancy) => promise("max_constancy"),
            _ if self.is(Flaw::Index) => undefined("a gather from outside its tile"),
            _ if self.is(Flaw::Shift) => undefined("a shift past the width"),
            _ if self.is(Flaw::Division) => undefined("an integer division by 0"),
            _ => (
                Fault::WrappedOffset,
                "an offset that wraps: an overflow in 32 bits or fewer".into(),
            ),
        };
        fault
            .with(format!("{start} reaches {used_as}"))
            .with_line(&format!("it arose at {}", sites[self.0 as Site as usize]))
    }

    fn is(self, flaw: Flaw) -> bool {
        self.0 >> Site::BITS == flaw as i64
    }
}

/// The lanes that a function leaves undefined.
pub fn undefined_lanes(hazard: Hazard, operands: &[&Tile]) -> Result<Option<(Tile, Flaw)>> {
    let outside = |end: i64| map(&*widen(operands[1])?, |it: i64| !(0..end).contains(&it));
    Ok(match hazard {
        Hazard::Division => Some((map(&*widen(operands[1])?, |it: i64| it == 0)?, Flaw::Division)),
        Hazard::Shift(width) => Some((outside(width)?, Flaw::Shift)),
        Hazard::Index(size) => Some((outside(size)?, Flaw::Index)),
        Hazard::None | Hazard::Overflow { .. } | Hazard::Tf32 => None,
    })
}

/// The flaws that a result gets from its operands.
pub fn inherited(function: &Function, operands: &[&Value]) -> Result<Tile> {
    let of_operand = |operand: &&Value| match function.flow.carries_offsets() {
        true => Ok(operand.codes()),
        false => operand.as_number().map(|number| number.codes()),
    };
    let flaws = operands.iter().map(of_operand).collect::<Result<Vec<_>>>()?;
    let worst = |all: &[Tile]| all.iter().try_fold(clean(), |worst, flaws| worse(&worst, flaws));
    match (function.flow, &flaws[..]) {
        (Flow::Lanewise | Flow::Offset, all) => worst(all),
        (Flow::Selected, [own, then, otherwise]) => {
            worse(own, &select(&operands[0].tile, then, otherwise)?)
        }
        (Flow::Decided(decisive), all) => {
            operands.iter().zip(all).try_fold(worst(all)?, |flaws, (operand, own)| {
                let decides = zip(&operand.tile, own, |value: bool, code: i64| {
                    value == decisive && code == 0
                })?;
                select(&decides, &clean(), &flaws)
            })
        }
        (Flow::Moved, all) => (function.compute)(&Vec::from_iter(all)),
        (Flow::Gathered, [values, indices]) => {
            worse(&(function.compute)(&[values, &operands[1].tile])?, indices)
        }
        (Flow::Product { rows, columns, depth }, [left, right, sums]) => {
            let along = |flaws, shift: u32| worst_along(flaws, ((1 << depth) - 1) << shift);
            let of_rows = along(left, 0)?.move_bits(|bit| bit - depth + columns);
            let of_columns = along(right, columns)?
                .move_bits(|bit| if bit < columns { bit } else { bit - depth + rows });
            worst(&[of_rows, of_columns, sums.clone()])
        }
        (_, all) => worst(
            &all.iter().map(|flaws| worst_along(flaws, u32::MAX)).collect::<Result<Vec<_>>>()?,
        ),
    }
}

fn worst_along(flaws: &Tile, bits: u32) -> Result<Tile> {
    set_bits(bits & flaws.varies).try_fold(flaws.clone(), |flaws, bit| {
        worse(&flaws.fix(1 << bit, 0), &flaws.fix(1 << bit, u32::MAX))
    })
}

fn worse(a: &Tile, b: &Tile) -> Result<Tile> {
    zip(a, b, i64::max)
}

fn clean() -> Tile {
    Tile::uniform(0_i64)
}

fn unless_clean(flaws: Tile) -> Result<Option<Tile>> {
    Ok((fold(flaws.values()?, 0, |all, code: i64| all | code) != 0).then_some(flaws))
}
