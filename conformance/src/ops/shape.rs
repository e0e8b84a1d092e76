//! Operations on one shape.

use jagcheck_optimized::shape as optimized;
use jagcheck_reference::shape as reference;
use jagcheck_types::{Dim, Limits, Result, Shape, Slice};
use serde::{Deserialize, Serialize};

use crate::Info;
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{Source, all_lists, all_small_shapes};
use crate::laws::{Law, World, concrete, require};
use crate::op::Op;
use crate::shrink::{simpler_shapes, smaller};

/// `shape_info`: how much a shape says.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShapeInfo {
    /// The shape to summarize.
    pub shape: Shape,
}

impl Op for ShapeInfo {
    const NAME: &str = "shape_info";
    type Answer = Info;

    fn reference(&self, _: &Limits) -> Result<Info> {
        Ok(Info::new(reference::info(&self.shape)?, self.shape.to_string()))
    }

    fn optimized(&self, _: &Rig) -> Result<Info> {
        Ok(Info::new(optimized::info(&self.shape)?, self.shape.to_string()))
    }

    fn generate(source: &mut Source) -> Self {
        if source.one_in(2) {
            return Self { shape: source.shape() };
        }
        // Products on either side of 2^31, 2^32 and 2^63, and past them with a 0 to come.
        let sizes = [1, 0, 3, 46_341, 1 << 16, 1 << 31, 3_037_000_499, 3_037_000_500, 1 << 32];
        let sizes: Vec<_> = (0..source.within(1..=4)).map(|_| source.pick(&sizes)).collect();
        Self { shape: source.shape_over(&sizes) }
    }

    fn exhaustive() -> Vec<Self> {
        all_small_shapes().into_iter().map(|shape| Self { shape }).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        simpler_shapes(&self.shape).into_iter().map(|shape| Self { shape }).collect()
    }

    fn classify(&self, classes: &mut Classes) {
        classes.shape(&self.shape);
    }

    fn laws(&self, answer: Option<&Info>) -> Law {
        let Some(info) = answer else { return Ok(()) };
        require(info.rank == self.shape.rank(), "the rank is the number of sizes")?;
        let level = u8::from(info.rank.is_some()) + u8::from(concrete(&self.shape).is_some());
        require(info.level == level, "each level knows more than the last")?;
        require(info.num_elements == info.partial_size.filter(|_| level == 2), "level 2 is exact")?;
        World::all(&[&self.shape], &[]).try_for_each(|world| {
            let count = world.shapes[0].iter().try_fold(1_u64, |all, &it| all.checked_mul(it));
            let divides = count.zip(info.partial_size).is_none_or(|(n, it)| n.is_multiple_of(it));
            require(divides, "the partial size divides the number of elements")
        })
    }

    fn shapes(&self) -> Vec<&Shape> {
        vec![&self.shape]
    }
}

/// `shape_index`: Python's `shape[axis]`, as a shape of rank 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShapeIndex {
    /// The shape to read.
    pub shape: Shape,
    /// Negative counts from the end.
    pub axis: i64,
}

impl Op for ShapeIndex {
    const NAME: &str = "shape_index";
    type Answer = Shape;

    fn reference(&self, _: &Limits) -> Result<Shape> {
        Ok(Shape::from_iter([reference::index(&self.shape, self.axis)?]))
    }

    fn optimized(&self, _: &Rig) -> Result<Shape> {
        Ok(Shape::from_iter([optimized::index(&self.shape, self.axis)?]))
    }

    fn generate(source: &mut Source) -> Self {
        let shape = source.shape();
        Self { axis: source.axis(shape.rank().unwrap_or(1)), shape }
    }

    fn exhaustive() -> Vec<Self> {
        let each_axis = |shape: Shape| (-3..3).map(move |axis| Self { shape: shape.clone(), axis });
        all_small_shapes().into_iter().flat_map(each_axis).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        vary!(simpler, self, shape in simpler_shapes(&self.shape));
        vary!(simpler, self, axis in smaller(self.axis));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.shape(&self.shape);
        classes.add_if(self.axis < 0, "negative-axis");
    }

    fn laws(&self, answer: Option<&Shape>) -> Law {
        let stop = self.axis.checked_add(1).filter(|&stop| stop != 0);
        let slice =
            reference::slice(&self.shape, Slice { start: Some(self.axis), stop, step: None });
        require(answer == slice.ok().filter(|it| it.rank() == Some(1)).as_ref(), "s[i] is s[i:i+1]")
    }

    fn shapes(&self) -> Vec<&Shape> {
        vec![&self.shape]
    }
}

/// `shape_slice`: Python's `shape[start:stop:step]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShapeSlice {
    /// The shape to slice.
    pub shape: Shape,
    /// As [`Slice::start`].
    pub start: Option<i64>,
    /// As [`Slice::stop`].
    pub stop: Option<i64>,
    /// As [`Slice::step`].
    pub step: Option<i64>,
}

impl ShapeSlice {
    fn slice(&self) -> Slice {
        Slice { start: self.start, stop: self.stop, step: self.step }
    }
}

impl Op for ShapeSlice {
    const NAME: &str = "shape_slice";
    type Answer = Shape;

    fn reference(&self, _: &Limits) -> Result<Shape> {
        reference::slice(&self.shape, self.slice())
    }

    fn optimized(&self, _: &Rig) -> Result<Shape> {
        optimized::slice(&self.shape, self.slice())
    }

    fn generate(source: &mut Source) -> Self {
        let shape = source.shape();
        let rank = shape.rank().unwrap_or(2);
        let [start, stop, step] = [rank + 1, rank + 1, 3].map(|reach| match source.below(8) {
            0 | 1 => None,
            2 => Some(source.bad_axis(rank)),
            _ => Some(source.within(0..=2 * reach) as i64 - reach as i64),
        });
        Self { shape, start, stop, step }
    }

    fn exhaustive() -> Vec<Self> {
        let bounds: Vec<_> = [None].into_iter().chain((-4..=4).map(Some)).collect();
        let mut all = Vec::new();
        for rank in [0, 1, 3] {
            let shape: Shape = (1..=rank).map(Dim::Known).collect();
            for pair in all_lists(&bounds, 2..=2) {
                let with =
                    |step| Self { shape: shape.clone(), start: pair[0], stop: pair[1], step };
                all.extend([None, Some(2), Some(-1), Some(-2)].map(with));
            }
        }
        all
    }

    fn simpler(&self) -> Vec<Self> {
        let bounds = |bound: Option<i64>| {
            bound
                .into_iter()
                .flat_map(|it| [None].into_iter().chain(smaller(it).into_iter().map(Some)))
        };
        let mut simpler = Vec::new();
        vary!(simpler, self, shape in simpler_shapes(&self.shape));
        vary!(simpler, self, start in bounds(self.start));
        vary!(simpler, self, stop in bounds(self.stop));
        vary!(simpler, self, step in bounds(self.step));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.shape(&self.shape);
        classes.add_if(self.step.is_some_and(|step| step < 0), "negative-step");
    }

    fn laws(&self, answer: Option<&Shape>) -> Law {
        let (Some(answer), None | Some(1)) = (answer, self.step) else { return Ok(()) };
        let part = |start, stop| reference::slice(&self.shape, Slice { start, stop, step: None });
        let before = part(None, self.start.or(Some(0))).unwrap_or_default();
        let after = part(self.stop.or(Some(i64::MAX)), None).unwrap_or_default();
        let whole = reference::concat(&reference::concat(&before, answer), &after);
        require(answer.rank() == Some(0) || whole == self.shape, "s[:i] + s[i:j] + s[j:] is s")
    }

    fn shapes(&self) -> Vec<&Shape> {
        vec![&self.shape]
    }
}
