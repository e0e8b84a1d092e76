//! Ways of computing that real kernels use, each with the tightest grade that must allow it.

use jagcheck_types::Grade;

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub name: &'static str,
    /// Under a looser grade than `strict`, it gives up all the precision that the grade allows.
    pub grade: Grade,
    pub order: Order,
    /// How many scores an online softmax takes at a time.
    pub tile: usize,
    /// It rounds towards 0, as a tensor core does.
    pub truncates: bool,
    /// It reads and writes subnormals as 0.
    pub flushes: bool,
    /// It has `exp2`, reciprocals and attention weights in the tensors' dtype, as GPU kernels do.
    pub takes_shortcuts: bool,
}

/// In which the terms of a sum are added.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    Forward,
    Backward,
    Lanes,
    Pairwise,
}

impl Style {
    const FORWARD: Self = Self {
        name: "forward",
        grade: Grade::Strict,
        order: Order::Forward,
        tile: usize::MAX,
        truncates: false,
        flushes: false,
        takes_shortcuts: false,
    };

    pub const TILED: Self =
        Self { name: "tiled", tile: 64, takes_shortcuts: true, ..Self::FORWARD };

    pub const ALL: [Self; 9] = [
        Self::FORWARD,
        Self { name: "backward", order: Order::Backward, ..Self::FORWARD },
        Self { name: "16-lanes", order: Order::Lanes, ..Self::FORWARD },
        Self { name: "truncating", truncates: true, tile: 1, ..Self::TILED },
        Self::TILED,
        Self { name: "flushing", order: Order::Pairwise, flushes: true, ..Self::TILED },
        Self { name: "half-terms", grade: Grade::Mixed, flushes: true, ..Self::TILED },
        Self { name: "tf32", grade: Grade::Tf32, truncates: true, ..Self::TILED },
        Self { name: "narrow", grade: Grade::Narrow, ..Self::FORWARD },
    ];
}
