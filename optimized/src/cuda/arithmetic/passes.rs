//! The launches that make up a reduction, a softmax or a running sum.

#![allow(unsafe_code)]

use jagcheck_types::{DType, Reduction, Result};

use super::format::{Format, Lane};
use super::tiling::Tiles;
use crate::cuda::arguments::Divisor;
use crate::cuda::job::{Job, WARP_THREADS};
use crate::cuda::partition::{DeviceLevel, Indices};
use crate::cuda::region::Region;
use crate::partition::Ordered;

/// The 64-bit fields of a `Cut`, in `cuda/arithmetic/tiles.cuh`.
const CUT_FIELDS: usize = 4;

#[derive(Clone, Copy)]
pub enum Operation {
    Reduce(Reduction),
    Softmax,
    Cumsum,
}

impl Operation {
    fn reduction(self) -> Option<Reduction> {
        if let Self::Reduce(reduction) = self { Some(reduction) } else { None }
    }

    /// The name of the way to combine partial results, and how many numbers one has.
    fn operator(self) -> (&'static str, usize) {
        match self {
            Self::Reduce(Reduction::Max | Reduction::Min) => ("max", 1),
            Self::Softmax => ("exp", 2),
            _ => ("sum", 1),
        }
    }
}

/// Values of a dtype that the operation takes, with `columns` numbers for each item of `level`.
pub struct Rows<'a> {
    pub dtype: DType,
    pub values: Region,
    pub columns: usize,
    pub level: &'a DeviceLevel<'a>,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Tiling {
    offsets: Indices,
    seams: usize,
    cuts: u64,
    height: Divisor,
    columns: Divisor,
    bands: Divisor,
    width: Divisor,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct RowsArgs {
    tiling: Tiling,
    format: Format,
    values: u64,
    out: u64,
    is_mean: u64,
    tails: u64,
    heads: u64,
    joined: u64,
    levels: usize,
    group: Divisor,
}

#[repr(C)]
struct GroupArgs {
    below: u64,
    out: u64,
    groups: usize,
    group_size: usize,
    columns: Divisor,
}

impl<'a> Job<'a> {
    /// `out` has the size of the operation's result, which is not 0.
    pub(super) fn over_rows(
        &mut self,
        operation: Operation,
        Rows { dtype, values, columns, level }: Rows<'a>,
        out: Region,
    ) -> Result<()> {
        let (lane, slots) = (Lane::of(dtype), level.extent().items + level.extent().rows);
        let tiles = Tiles::new(slots, columns, lane, self.gpu.least_blocks);
        let (seams, levels) = (tiles.seams(), tiles.levels(level.longest_row()));
        let (operator, numbers) = operation.operator();
        let seam_bytes = columns * numbers * lane.accumulator.bytes;

        let offsets = level.splits_in(self)?;
        let partials = self.temporary((2 * seams + levels.iter().sum::<usize>()) * seam_bytes)?;
        let [heads, joined, tails] = [0, 1, 2].map(|it| partials.after(it * seams * seam_bytes));
        let args = RowsArgs {
            tiling: self.cut_tiles(offsets, tiles, columns)?,
            format: lane.format(operation.reduction()),
            values: values.address,
            out: out.address,
            is_mean: (operation.reduction() == Some(Reduction::Mean)).into(),
            tails: tails.address,
            heads: heads.address,
            joined: joined.address,
            levels: levels.len() - 1,
            group: Divisor::new(tiles.group),
        };

        let number = lane.accumulator.name;
        let named = |step: &str| format!("{step}_{operator}_{number}");
        // SAFETY: the offsets are valid for the values, the tiles are cut from them, and each block
        // has the threads that its tile needs. `partials` has room for every seam and level.
        unsafe {
            let on_tiles = |kernel: &str| {
                self.launch_blocks(kernel, tiles.count * tiles.bands, tiles.block_threads, args)
            };
            let on_seams = |step| {
                self.group_tails(&named("group"), &args, &levels, seam_bytes)?;
                self.launch(&named(step), seams * columns, args)
            };
            let main = match operation {
                Operation::Reduce(_) => {
                    return on_tiles(&named("reduce")).and_then(|()| on_seams("finish"));
                }
                Operation::Softmax => "softmax",
                Operation::Cumsum => "cumsum",
            };
            self.launch_blocks(&named("edges"), seams * tiles.bands, WARP_THREADS, args)?;
            on_seams("join")?;
            on_tiles(&format!("{main}_{number}"))
        }
    }

    /// `offsets` are valid, and have as many slots as `tiles` were made for.
    fn cut_tiles(&mut self, offsets: Indices, tiles: Tiles, columns: usize) -> Result<Tiling> {
        let cuts = self.scratch(CUT_FIELDS * (tiles.count + 1))?.address;
        let [height, columns, bands, width] =
            [tiles.height, columns, tiles.bands, tiles.width].map(Divisor::new);
        let tiling = Tiling { offsets, seams: tiles.seams(), cuts, height, columns, bands, width };
        // SAFETY: it reads the offsets, and `cuts` has room for each tile and the end.
        unsafe { self.launch("cut_tiles", tiles.count + 1, tiling)? };
        Ok(tiling)
    }

    /// Builds each level of the tree from the one below.
    ///
    /// # Safety
    /// The tails must be followed by room for all the `levels`, at `seam_bytes` for each entry.
    unsafe fn group_tails(
        &self,
        kernel: &str,
        args: &RowsArgs,
        levels: &[usize],
        seam_bytes: usize,
    ) -> Result<()> {
        let (mut below, columns) = (args.tails, args.tiling.columns);
        for &[size, groups] in levels.array_windows() {
            let out = below + (size * seam_bytes) as u64;
            let level = GroupArgs { below, out, groups, group_size: args.group.value, columns };
            // SAFETY: by the caller's promise; and a level has an entry for each whole group below.
            unsafe { self.launch(kernel, groups * columns.value, level)? };
            below = out;
        }
        Ok(())
    }
}
