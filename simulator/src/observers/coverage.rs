//! What a launch has reached: each way of a branch, a mask and a loop, and how near each comparison of
//! integers has come to its other answer.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::kernel::instruction::{Instruction, Kernel, Op};
use crate::tile::lanes::Tile;

/// One thing that an instruction can do.
#[derive(Clone, Copy)]
pub enum Way {
    Ran,
    /// Of a branch. A mask is true if all its lanes are on, and false if none is.
    True,
    False,
    /// A mask with lanes on and off.
    Mixed,
    NoTurn,
    OneTurn,
    SeveralTurns,
}

/// A comparison in the source, or one way of a branch, a mask or a loop. It is the same in most
/// specializations of a kernel.
pub type Point = u64;

pub struct Coverage {
    /// For each instruction, a bit for each way.
    ways: Vec<u8>,
    /// `None` unless they are measured. The key has an instruction, the end of its tiles, and a sign.
    margins: Option<FxHashMap<(usize, u8, i64), i64>>,
}

impl Coverage {
    pub fn new(kernel: &Kernel, has_margins: bool) -> Self {
        Self {
            ways: vec![0; kernel.instructions.len()],
            margins: has_margins.then(Default::default),
        }
    }

    pub fn mark(&mut self, at: usize, way: Way) {
        self.ways[at] |= 1 << way as u8;
    }

    pub fn mark_mask(&mut self, at: usize, lanes_on: usize, lanes: usize) {
        let way = match lanes_on {
            0 => Way::False,
            _ if lanes_on == lanes => Way::True,
            _ => Way::Mixed,
        };
        self.mark(at, way);
    }

    pub fn mark_loop(&mut self, at: usize, turns: u8) {
        self.mark(at, [Way::NoTurn, Way::OneTurn, Way::SeveralTurns][usize::from(turns.min(2))]);
    }

    /// Keeps the least and the greatest of `left - right`, where they are nearer to 0 than before.
    pub fn measure(&mut self, at: usize, left: &Tile, right: &Tile) {
        let Some(margins) = &mut self.margins else { return };
        let ends = |tile: &Tile| {
            let values = tile.values::<i64>().ok()?;
            Some([*values.iter().min()?, *values.iter().max()?])
        };
        let Some((left, right)) = ends(left).zip(ends(right)) else { return };
        let both = [left[0].saturating_sub(right[1]), left[1].saturating_sub(right[0])];
        for (end, margin) in (0..).zip(both) {
            let nearest = margins.entry((at, end, margin.signum())).or_insert(margin);
            *nearest = std::cmp::min_by_key(*nearest, margin, |it| it.unsigned_abs());
        }
    }

    pub fn sites(&self, kernel: &Kernel) -> Vec<Option<bool>> {
        // The compiler moves constants out of the branches that they were written in.
        let is_constant =
            |it: &Instruction| matches!(it.op, Op::Compute(_)) && it.operands.is_empty();
        let mut sites = vec![None; kernel.sites.len()];
        for (instruction, &ways) in kernel.instructions.iter().zip(&self.ways) {
            if !is_constant(instruction) {
                *sites[instruction.site as usize].get_or_insert(false) |= ways != 0;
            }
        }
        sites
    }

    pub fn ways(&self, kernel: &Kernel) -> Vec<Point> {
        let mut all = Vec::new();
        for (point, &ways) in points(kernel).into_iter().zip(&self.ways) {
            let taken = (1..8).filter(|way| ways >> way & 1 == 1);
            all.extend(taken.map(|way| FxBuildHasher.hash_one((point, way))));
        }
        all
    }

    pub fn margins(&self, kernel: &Kernel) -> Vec<(Point, i64)> {
        let points = points(kernel);
        let named = |(&(at, end, _), &margin): (&(usize, u8, i64), &i64)| {
            (FxBuildHasher.hash_one((points[at], end)), margin)
        };
        self.margins.iter().flatten().map(named).collect()
    }
}

/// That of an instruction is its line, and how many of its kind that line has had before it.
fn points(kernel: &Kernel) -> Vec<Point> {
    let mut counts = FxHashMap::<_, u32>::default();
    let point = |Instruction { op, site, .. }: &Instruction| {
        let is_comparison = matches!(op, Op::Compute(function) if function.is_comparison);
        let line = &kernel.sites[*site as usize];
        let kind = FxBuildHasher.hash_one((line, std::mem::discriminant(op), is_comparison));
        let count = counts.entry(kind).or_default();
        *count += 1;
        FxBuildHasher.hash_one((kind, *count))
    };
    kernel.instructions.iter().map(point).collect()
}
