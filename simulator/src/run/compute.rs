//! One function on registers, with its hazard watched and the flaws of its operands carried along.

use smallvec::SmallVec;

use crate::error::Result;
use crate::kernel::instruction::{Instruction, Site};
use crate::observers::flaws::{self, Flaw, Value};
use crate::observers::trace::Trace;
use crate::ops::dot::BELOW_TF32;
use crate::ops::function::{Function, Hazard};
use crate::ops::integer::{fits, signed};
use crate::tile::lanes::Tile;
use crate::tile::lanewise::{fold, map};

#[inline]
pub fn compute(
    function: &Function,
    instruction: &Instruction,
    registers: &[Value],
    trace: &mut Trace,
) -> Result<Value> {
    let operands = instruction.operands.iter().map(|&operand| &registers[operand]);
    let tiles: SmallVec<[_; 4]> = operands.clone().map(|operand| &operand.tile).collect();
    let mut result = Value::from((function.compute)(&tiles)?);
    if function.hazard != Hazard::None {
        watch(function.hazard, instruction, &tiles, &mut result, trace)?;
    }
    if operands.clone().any(|operand| operand.flaws.is_some()) {
        result.add_flaws(Some(flaws::inherited(function, &operands.collect::<Vec<_>>())?))?;
    }
    Ok(result)
}

fn watch(
    hazard: Hazard,
    instruction: &Instruction,
    operands: &[&Tile],
    result: &mut Value,
    trace: &mut Trace,
) -> Result<()> {
    let &Instruction { site, feeds_address, .. } = instruction;
    match hazard {
        Hazard::Overflow { bits, is_product } => {
            if feeds_address && is_product && bits == 32 {
                note_product(site, &result.tile, trace)?;
            }
            if !fits(&result.tile, bits)? {
                if feeds_address {
                    result.mark(
                        &map(&result.tile, |it| signed(it, bits) != it)?,
                        Flaw::Wrapped,
                        site,
                    )?;
                }
                result.tile = map(&result.tile, |it| signed(it, bits))?;
            }
        }
        Hazard::Tf32 if trace.lossy_dot.is_none() => {
            let is_lossy = |any, it: f32| any | (it.is_finite() & (it.to_bits() & BELOW_TF32 != 0));
            if fold(operands[0].values()?, false, is_lossy)
                || fold(operands[1].values()?, false, is_lossy)
            {
                trace.lossy_dot = Some(site);
            }
        }
        _ => {
            if let Some((lanes, flaw)) = flaws::undefined_lanes(hazard, operands)? {
                result.mark(&lanes, flaw, site)?;
            }
        }
    }
    Ok(())
}

fn note_product(site: Site, product: &Tile, trace: &mut Trace) -> Result<()> {
    let greatest = trace.products.entry(site).or_default();
    *greatest = fold(product.values()?, *greatest, |most, it: i64| most.max(it.unsigned_abs()));
    Ok(())
}
