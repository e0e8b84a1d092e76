use jagcheck_reference::split_v as reference;
use jagcheck_types::{Dim, Error, Limits, Result, Shape, shape};
use serde::{Deserialize, Serialize};

use super::count;
use crate::Capabilities;
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{Source, all_small_shapes};
use crate::laws::{LAW_LIMITS, Law, World};
use crate::op::Op;
use crate::shrink::{simpler_numbers, simpler_shapes, smaller};

/// `split_v_shape`: the shapes of SplitV's pieces, from what is known of its arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SplitVShape {
    /// The shape of the tensor to cut.
    pub input: Shape,
    /// The size of each piece, if known.
    pub sizes: Option<Vec<i64>>,
    /// The axis, if known.
    pub axis: Option<i64>,
    /// The number of pieces.
    pub num_split: i64,
}

impl SplitVShape {
    /// The pieces of each cut of a concrete shape that these arguments allow.
    fn real_cuts(&self, input: &Shape) -> Vec<Vec<Shape>> {
        let pieces = self.num_split.clamp(0, 64) as usize;
        let every_axis = || (0..input.rank().unwrap_or(0).min(4) as i64).collect();
        let unequal = |first| [first, -1].into_iter().chain([0; 62]).take(pieces).collect();
        let some_sizes = || vec![unequal(0), unequal(1), unequal(-1)];
        let mut cuts = Vec::new();
        for sizes in self.sizes.clone().map_or_else(some_sizes, |sizes| vec![sizes]) {
            cuts.extend(
                self.axis.map_or_else(every_axis, |axis| vec![axis]).into_iter().filter_map(
                    |axis| {
                        let count = self.num_split.try_into().ok()?;
                        reference::split_v_shape(
                            input,
                            Some(&sizes),
                            Some(axis),
                            count,
                            &LAW_LIMITS,
                        )
                        .ok()
                    },
                ),
            );
        }
        cuts
    }
}

impl Op for SplitVShape {
    const NAME: &str = "split_v_shape";
    type Answer = Vec<Shape>;

    fn reference(&self, limits: &Limits) -> Result<Vec<Shape>> {
        let pieces = count("num_split", self.num_split)?;
        reference::split_v_shape(&self.input, self.sizes.as_deref(), self.axis, pieces, limits)
    }

    fn optimized(&self, rig: &Rig) -> Result<Vec<Shape>> {
        let (pieces, sizes) = (count("num_split", self.num_split)?, self.sizes.as_deref());
        jagcheck_optimized::split_v::split_v_shape(
            &self.input,
            sizes,
            self.axis,
            pieces,
            &rig.limits,
        )
    }

    fn generate(source: &mut Source) -> Self {
        let rank = source.pick(&[1, 1, 2, 2, 2, 3, 3, 4, 9]);
        let concrete: Vec<u64> = (0..rank).map(|_| source.static_size()).collect();
        let (axis, count) = (source.position(rank), source.pick(&[2, 1, 2, 3, 3, 4, 9]));
        let mut sizes = source.cut(concrete[axis], count);
        let (mut input, mut axis) = (source.shape_over(&concrete), source.spelled(axis, rank));
        let mut surplus = 0;
        match source.flaw(8) {
            Some(0) => axis = source.bad_axis(rank),
            Some(1) => input = shape![],
            Some(2) => surplus = source.pick(&[1, -1, -(count as i64), -1 - count as i64]),
            Some(_) => source.corrupt_sizes(&mut sizes),
            None => {}
        }
        let num_split = sizes.len() as i64 + surplus;
        let (sizes, axis) =
            ((!source.one_in(3)).then_some(sizes), (!source.one_in(4)).then_some(axis));
        Self { input, sizes, axis, num_split }
    }

    fn exhaustive() -> Vec<Self> {
        let mut all = Vec::new();
        for input in all_small_shapes() {
            for sizes in [&[][..], &[-1], &[1, 1], &[0, 2], &[1, -1], &[-1, 2], &[-1, -1]] {
                let num_split = if sizes.is_empty() { 2 } else { sizes.len() as i64 };
                let sizes = Some(sizes.to_vec()).filter(|sizes| !sizes.is_empty());
                let with =
                    |axis| Self { input: input.clone(), sizes: sizes.clone(), axis, num_split };
                all.extend([None, Some(0), Some(1), Some(-1), Some(-2)].map(with));
            }
        }
        all
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        vary!(simpler, self, input in simpler_shapes(&self.input));
        if let (Some([_, later @ ..]), Some(axis @ 1..)) = (self.input.dims(), self.axis) {
            vary!(simpler, self, (input, axis) in [(later.iter().cloned().collect(), Some(axis - 1))]);
        }
        if let Some(sizes) = &self.sizes {
            let surplus = self.num_split.saturating_sub(sizes.len() as i64);
            let counted = |it: Vec<i64>| (surplus + it.len() as i64, Some(it));
            let unknown = |it: Vec<Dim>| Shape::from_iter(it.iter().map(|_| Dim::Unknown));
            let blurred = self.input.dims().map(|dims| unknown(dims.to_vec()));
            vary!(simpler, self, sizes in [None]);
            for (num_split, sizes) in simpler_numbers(sizes).into_iter().map(counted) {
                let fewer = Self { num_split, sizes, ..self.clone() };
                // Fewer sizes no longer add up to a known axis.
                vary!(simpler, fewer, input in [self.input.clone()].into_iter().chain(blurred.clone()));
            }
        }
        vary!(simpler, self, num_split in smaller(self.num_split));
        vary!(simpler, self, axis in smaller(self.axis.unwrap_or(0)).into_iter().map(Some));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.shape(&self.input);
        classes.pieces(self.sizes.as_deref().unwrap_or_default());
        classes.add_if(self.sizes.is_none(), "unknown-sizes");
        classes.add_if(self.axis.is_none(), "unknown-axis");
        classes.add_if(self.axis.is_some_and(|axis| axis < 0), "negative-axis");
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        // Such input is invalid, but it takes a search over the axes to see that.
        let fits_no_axis = || {
            let refuses = |axis| {
                Self { axis: Some(axis as i64), ..self.clone() }.reference(&LAW_LIMITS).is_err()
            };
            refusal.is_none()
                && self.axis.is_none()
                && self.input.rank().is_some_and(|rank| (0..rank).all(refuses))
        };
        capabilities.takes_static(&self.input)
            && capabilities
                .takes_corner(|| (self.sizes.is_none() && self.num_split < 1) || fits_no_axis())
    }

    fn laws(&self, answer: Option<&Vec<Shape>>) -> Law {
        let sum = self.sizes.iter().flatten().fold(0_i64, |sum, &it| sum.saturating_add(it.max(0)));
        World::all(&[&self.input], &[sum as u64]).try_for_each(|world| {
            let cuts = self.real_cuts(&world.shape(0));
            cuts.iter()
                .try_for_each(|real| world.clone().require_sound(real, answer.map(Vec::as_slice)))
        })
    }

    fn shapes(&self) -> Vec<&Shape> {
        vec![&self.input]
    }
}
