//! The ops in which the values of one tile say where to look in another.

use crate::error::Result;
use crate::ir::tree::Operation;
use crate::ops::function::{Flow, Function, Hazard};
use crate::ops::integer::widen;
use crate::tile::lanes::{Tile, with_values};

pub fn gather(operation: &Operation) -> Result<Function> {
    let (source, result) = (operation.operand(0)?.shape.clone(), &operation.result()?.shape);
    let axis = operation.integer("axis")? as usize;
    let (from, to) = (source.axis(axis)?, result.axis(axis)?);
    let has_other_axes =
        from.shift == to.shift && source.bits() - from.bits == result.bits() - to.bits;
    operation.require(has_other_axes && operation.operand(1)?.shape == *result)?;
    let varies = result.mask();
    let gather = move |[values, indices]: [&Tile; 2]| {
        let (values, indices) =
            (values.expand(source.mask()), widen(indices)?.expand(varies).into_owned());
        let indices = indices.values::<i64>()?;
        let place = |lane: usize| {
            let (outer, inner) = (lane >> (to.shift + to.bits), lane % (1 << to.shift));
            ((outer << from.bits) | (indices[lane] as usize % from.size())) << from.shift | inner
        };
        Ok(with_values!(values, values => Tile::from_fn(varies, |lane| values[place(lane)])))
    };
    Ok(Function::new(gather).flowing(Flow::Gathered).risking(Hazard::Index(from.size() as i64)))
}

/// A value that has no bin is left out.
pub fn histogram(operation: &Operation) -> Result<Function> {
    let (shape, bins) = (&operation.operand(0)?.shape, operation.result()?.shape.mask());
    operation.require(operation.operands.iter().all(|operand| operand.ty.shape == *shape))?;
    let lanes = shape.mask();
    let count = move |operands: &[&Tile]| {
        let all = Tile::uniform(true);
        let (values, mask) =
            (operands[0].expand(lanes), operands.get(1).unwrap_or(&&all).expand(lanes));
        let counted = values.values::<i64>()?.iter().zip(mask.values::<bool>()?).filter(|it| *it.1);
        Ok(Tile::build(bins, |counts: &mut [i64]| {
            counts.fill(0);
            for (&bin, _) in counted {
                counts.get_mut(bin as usize).into_iter().for_each(|count| *count += 1);
            }
        }))
    };
    Ok(Function::variadic(count).flowing(Flow::Whole))
}
