//! The output of `tl.device_print`, which has a line for each lane.

use crate::error::Result;
use crate::ir::types::Element;
use crate::kernel::instruction::Print;
use crate::ops::convert::to_f64;
use crate::ops::integer::{unsigned, widen};
use crate::ops::pointer;
use crate::tile::lanes::Tile;

pub fn lines_of(print: &Print, [x, y, z]: [u32; 3], operands: &[&Tile]) -> Result<String> {
    let (program, prefix) = (format!("pid ({x}, {y}, {z})"), &print.prefix);
    let mut lines =
        if operands.is_empty() { format!("{program}{prefix}\n") } else { String::new() };
    for (at, (ty, tile)) in print.types.iter().zip(operands).enumerate() {
        let tile = tile.expand(ty.shape.mask());
        let text_of = |number: &i64| match ty.element {
            Element::Integer(bits) if print.are_signed.get(at) != Some(&true) => {
                unsigned(*number, bits).to_string()
            }
            Element::Pointer(_) => format!("{:#x}", pointer::address(*number)),
            _ => number.to_string(),
        };
        let values: Vec<String> = match ty.element {
            Element::Float(_) => {
                to_f64(&tile)?.values::<f64>()?.iter().map(|it| format!("{it:.6}")).collect()
            }
            _ => widen(&tile)?.values()?.iter().map(text_of).collect(),
        };
        let operand = if operands.len() > 1 { format!("(operand {at}) ") } else { String::new() };
        for (lane, value) in values.iter().enumerate() {
            let index: Vec<_> =
                ty.shape.axes().map(|axis| axis.position(lane).to_string()).collect();
            lines += &format!("{program} idx ({}){prefix}{operand}{value}\n", index.join(", "));
        }
    }
    Ok(lines)
}
