//! Holds a tile to the hints that a kernel gives of it.
//!
//! The compiler takes each aligned group of `max_contiguous` lanes to count up by one, and each of
//! `max_constancy` lanes to be equal. It takes `multiple_of` to hold for the first of each run that
//! counts up, and uses that only along the axis of those runs. A pointer counts bytes.

use crate::error::Result;
use crate::ir::types::{Axis, Element};
use crate::kernel::instruction::{Promise, Site};
use crate::observers::flaws::{Flaw, Value};
use crate::ops::pointer;
use crate::tile::lanes::{Tile, Values};
use crate::tile::lanewise::{map, zip};

pub fn mark_broken_lanes(promise: &Promise, value: &mut Value, site: Site) -> Result<()> {
    let Promise { ty, divisibility, contiguity, constancy } = promise;
    let (numbers, step) = match (ty.element, &value.tile.values) {
        (Element::Pointer(width), _) => (map(&value.tile, pointer::address)?, width as i64),
        (Element::Integer(_), Values::Integer(_)) => (value.tile.clone(), 1),
        _ => return Ok(()),
    };
    for (groups, step, flaw) in
        [(contiguity, step, Flaw::Contiguity), (constancy, 0, Flaw::Constancy)]
    {
        for (axis, group) in ty.shape.axes().zip(groups) {
            let within = Axis { bits: axis.bits.min(group.trailing_zeros()), ..axis }.mask();
            let counts = Tile::from_fn(within, |at| at as i64 * step);
            let promised = zip(&numbers.fix(within, 0), &counts, i64::wrapping_add)?;
            value.mark(&zip(&numbers, &promised, |a: i64, b: i64| a != b)?, flaw, site)?;
        }
    }
    if divisibility.is_empty() {
        return Ok(());
    }
    let lanes = numbers.expand(ty.shape.mask());
    let lanes: &[i64] = lanes.values()?;
    let counts_up = |axis: Axis, lane: usize| {
        axis.position(lane) > 0 && lanes[lane] == lanes[lane - (1 << axis.shift)].wrapping_add(step)
    };
    let axes: Vec<_> = ty.shape.axes().zip(divisibility).collect();
    let of_runs = axes.iter().rfind(|(axis, _)| axis.bits > 0 && counts_up(*axis, 1 << axis.shift));
    let (axis, &divisor) =
        of_runs.or(axes.last()).copied().unwrap_or((Axis::default(), &divisibility[0]));
    let is_broken = Tile::build(ty.shape.mask(), |is_broken: &mut [bool]| {
        for lane in 0..lanes.len() {
            is_broken[lane] = match counts_up(axis, lane) {
                true => is_broken[lane - (1 << axis.shift)],
                false => !lanes[lane].unsigned_abs().is_multiple_of(divisor.max(1) as u64),
            };
        }
    });
    value.mark(&is_broken, Flaw::Divisibility, site)
}
