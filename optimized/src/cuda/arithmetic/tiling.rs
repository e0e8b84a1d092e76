//! Choosing the size of the tiles that `cuda/arithmetic/tiles.cuh` describes.

use super::format::Lane;
use crate::cuda::job::{BLOCK_THREADS, WARP_THREADS, threads_for};

/// A band is narrow, so that its tiles are tall and split few rows. But memory is slow to give
/// fewer adjacent bytes than this.
const BAND_BYTES: usize = 64;

/// How many partial results a thread combines into one of the level above.
const GROUP: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Tiles {
    /// At least 1.
    pub count: usize,
    /// The items and ends of rows in each tile but the last.
    pub height: usize,
    pub bands: usize,
    /// The columns in each band but the last. At most a warp's threads.
    pub width: usize,
    /// Whole warps, with a strip for every item of a tile.
    pub block_threads: usize,
    pub group: usize,
}

impl Tiles {
    /// `slots` are the items and the rows together. Neither they nor `columns` are 0.
    pub fn new(slots: usize, columns: usize, lane: Lane, least_blocks: usize) -> Self {
        // As in `cuda/arithmetic/scan.cuh`.
        let strip_items = if lane.accumulator.bytes == 4 { 15 } else { 7 };
        let bands = columns.div_ceil((BAND_BYTES / lane.bytes).min(WARP_THREADS));
        let width = columns.div_ceil(bands);
        let tallest = BLOCK_THREADS / width * strip_items;
        let height = slots.div_ceil(least_blocks.div_ceil(bands)).min(tallest);
        let block_threads = threads_for(height.div_ceil(strip_items) * width);
        let group = if least_blocks > 1 { 2 } else { GROUP };
        Self { count: slots.div_ceil(height), height, bands, width, block_threads, group }
    }

    pub fn seams(self) -> usize {
        self.count - 1
    }

    /// The size of each level of the tree over the seams, from the bottom. It is only as high as
    /// the longest row has use for.
    pub fn levels(self, longest_row: usize) -> Vec<usize> {
        let (mut sizes, mut longest_span) = (vec![self.seams()], longest_row / self.height);
        while longest_span > self.group {
            sizes.push(sizes[sizes.len() - 1] / self.group);
            longest_span /= self.group;
        }
        sizes
    }
}
