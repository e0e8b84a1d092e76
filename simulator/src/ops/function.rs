//! An op as a function from tiles to a tile, with what an observer must know of it.

use crate::error::{Result, malformed};
use crate::tile::lanes::Tile;

pub type Compute = Box<dyn Fn(&[&Tile]) -> Result<Tile> + Send + Sync>;

pub struct Function {
    pub compute: Compute,
    pub flow: Flow,
    pub hazard: Hazard,
    /// Whether something changes where its two integers pass each other.
    pub is_comparison: bool,
}

/// Which lanes of the operands a lane of the result depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The same lane of each.
    Lanewise,
    /// Likewise, and an operand that has overflowed leaves the result as far off.
    Offset,
    /// The same lane of the first, and of the one that it selects.
    Selected,
    /// The same lane of each, unless one has this value, which decides the result alone.
    Decided(bool),
    /// The one that is moved there.
    Moved,
    /// The same lane of the second, and the lane of the first that this names.
    Gathered,
    /// A row of the first, a column of the second and a lane of the third. The sizes are in bits.
    Product { rows: u32, columns: u32, depth: u32 },
    /// Any.
    Whole,
}

/// How an op can go wrong, or lose precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    None,
    /// `compute` gives the exact result, which is still to be wrapped to this width.
    Overflow {
        bits: u32,
        is_product: bool,
    },
    /// It is undefined where the second operand is 0.
    Division,
    /// It is undefined unless the second operand is from 0 to under this.
    Shift(i64),
    /// Likewise.
    Index(i64),
    /// It drops the low bits of its first two operands.
    Tf32,
}

impl Function {
    pub fn new<const N: usize>(
        compute: impl Fn([&Tile; N]) -> Result<Tile> + Send + Sync + 'static,
    ) -> Self {
        Self::variadic(move |operands| match operands.try_into() {
            Ok(operands) => compute(operands),
            Err(_) => Err(malformed("an op has the wrong number of operands")),
        })
    }

    pub fn variadic(compute: impl Fn(&[&Tile]) -> Result<Tile> + Send + Sync + 'static) -> Self {
        Self {
            compute: Box::new(compute),
            flow: Flow::Lanewise,
            hazard: Hazard::None,
            is_comparison: false,
        }
    }

    pub fn flowing(self, flow: Flow) -> Self {
        Self { flow, ..self }
    }

    pub fn risking(self, hazard: Hazard) -> Self {
        Self { hazard, ..self }
    }

    pub fn comparing(self) -> Self {
        Self { is_comparison: true, ..self }
    }
}

impl Flow {
    pub fn is_lanewise(self) -> bool {
        matches!(self, Self::Lanewise | Self::Offset | Self::Selected | Self::Decided(_))
    }

    pub fn carries_offsets(self) -> bool {
        matches!(self, Self::Offset | Self::Selected | Self::Moved)
    }
}
