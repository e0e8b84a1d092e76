//! The last ragged axis: how wide it is, and where in it a row lies.

use jagcheck_types::{Error, Padding, Result, Side, Sides};

/// The width, given `size`: the one requested if `is_fixed`, and else that of the longest row.
pub fn fitted_width<T>(size: usize, is_fixed: bool, padding: &Padding<T>) -> Result<usize> {
    let (max_width, multiple) = (padding.max_width(), padding.width_multiple());
    if multiple == 0 {
        let requirement = "at least 1";
        return Err(Error::OutOfRange { argument: "width_multiple", value: 0, requirement });
    }
    let given = [("max_width", max_width), ("the requested width", is_fixed.then_some(size))];
    for (argument, width) in given {
        if let Some(width) = width.filter(|width| width % multiple != 0) {
            return Err(Error::WidthNotMultiple { argument, width, multiple });
        }
    }
    match max_width {
        Some(max_width) if size > max_width && is_fixed => {
            Err(Error::WidthPastMaximum { width: size, max_width })
        }
        Some(max_width) if size > max_width => Ok(max_width),
        _ => Ok(size.div_ceil(multiple) * multiple),
    }
}

/// The column of a row's first value. It is negative if the row is cut on the left.
pub fn offset(length: usize, width: usize, sides: Sides) -> i128 {
    match if length < width { sides.pad } else { sides.cut } {
        Side::Left => width as i128 - length as i128,
        Side::Right => 0,
    }
}
