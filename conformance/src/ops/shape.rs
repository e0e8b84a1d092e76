//! Operations on one shape.

use jagcheck_reference::shape as reference;
use jagcheck_types::{Dim, Limits, Result, Shape, Slice};
use serde::{Deserialize, Serialize};

use crate::model::answer::Info;
use crate::model::classes::{Classes, Profile};
use crate::op::generate::shape::all_small_shapes;
use crate::op::generate::source::Source;
use crate::op::interface::Op;
use crate::op::laws::{Law, World, all_lists, concrete, require};
use crate::op::simplify::{simpler_shapes, smaller};
use crate::ops::built_in::{BuiltIn, vary};

/// `shape_info`: how much a shape says.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShapeInfo {
    /// The shape to summarize.
    pub shape: Shape,
}

impl Op for BuiltIn<ShapeInfo> {
    type Input = ShapeInfo;
    type Answer = Info;

    fn name(&self) -> &str {
        "shape_info"
    }

    fn profile(&self) -> Profile {
        Profile { counts_elements: true, ..Profile::of_inference() }
    }

    fn reference(&self, args: &ShapeInfo, _: &Limits) -> Result<Info> {
        Ok(Info::new(reference::info(&args.shape)?, args.shape.to_string()))
    }

    fn generate(&self, source: &mut Source) -> ShapeInfo {
        if source.one_in(2) {
            return ShapeInfo { shape: source.shape() };
        }
        // Products on either side of 2^31, 2^32 and 2^63, and past them with a 0 to come.
        let sizes = [1, 0, 3, 46_341, 1 << 16, 1 << 31, 3_037_000_499, 3_037_000_500, 1 << 32];
        let sizes: Vec<_> = (0..source.within(1..=4)).map(|_| source.pick(&sizes)).collect();
        ShapeInfo { shape: source.shape_over(&sizes) }
    }

    fn exhaustive(&self) -> Vec<ShapeInfo> {
        all_small_shapes().into_iter().map(|shape| ShapeInfo { shape }).collect()
    }

    fn simpler(&self, args: &ShapeInfo) -> Vec<ShapeInfo> {
        simpler_shapes(&args.shape).into_iter().map(|shape| ShapeInfo { shape }).collect()
    }

    fn classify(&self, args: &ShapeInfo, classes: &mut Classes) {
        classes.shape(&args.shape);
    }

    fn laws(&self, args: &ShapeInfo, answer: Option<&Info>) -> Law {
        let Some(info) = answer else { return Ok(()) };
        require(info.rank == args.shape.rank(), "the rank is the number of sizes")?;
        let level = u8::from(info.rank.is_some()) + u8::from(concrete(&args.shape).is_some());
        require(info.level == level, "each level knows more than the last")?;
        require(info.num_elements == info.partial_size.filter(|_| level == 2), "level 2 is exact")?;
        World::all(&[&args.shape], &[]).try_for_each(|world| {
            let count = world.shapes[0].iter().try_fold(1_u64, |all, &it| all.checked_mul(it));
            let divides = count.zip(info.partial_size).is_none_or(|(n, it)| n.is_multiple_of(it));
            require(divides, "the partial size divides the number of elements")
        })
    }

    fn shapes<'a>(&self, args: &'a ShapeInfo) -> Vec<&'a Shape> {
        vec![&args.shape]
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

impl Op for BuiltIn<ShapeIndex> {
    type Input = ShapeIndex;
    type Answer = Shape;

    fn name(&self) -> &str {
        "shape_index"
    }

    fn profile(&self) -> Profile {
        Profile::of_inference()
    }

    fn reference(&self, args: &ShapeIndex, _: &Limits) -> Result<Shape> {
        Ok(Shape::from_iter([reference::index(&args.shape, args.axis)?]))
    }

    fn generate(&self, source: &mut Source) -> ShapeIndex {
        let shape = source.shape();
        ShapeIndex { axis: source.axis(shape.rank().unwrap_or(1)), shape }
    }

    fn exhaustive(&self) -> Vec<ShapeIndex> {
        let each_axis =
            |shape: Shape| (-3..3).map(move |axis| ShapeIndex { shape: shape.clone(), axis });
        all_small_shapes().into_iter().flat_map(each_axis).collect()
    }

    fn simpler(&self, args: &ShapeIndex) -> Vec<ShapeIndex> {
        let mut simpler = Vec::new();
        vary!(simpler, args, shape in simpler_shapes(&args.shape));
        vary!(simpler, args, axis in smaller(args.axis));
        simpler
    }

    fn classify(&self, args: &ShapeIndex, classes: &mut Classes) {
        classes.shape(&args.shape);
        classes.add_if(args.axis < 0, "negative-axis");
    }

    fn laws(&self, args: &ShapeIndex, answer: Option<&Shape>) -> Law {
        let stop = args.axis.checked_add(1).filter(|&stop| stop != 0);
        let slice =
            reference::slice(&args.shape, Slice { start: Some(args.axis), stop, step: None });
        require(answer == slice.ok().filter(|it| it.rank() == Some(1)).as_ref(), "s[i] is s[i:i+1]")
    }

    fn shapes<'a>(&self, args: &'a ShapeIndex) -> Vec<&'a Shape> {
        vec![&args.shape]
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
    pub(crate) fn slice(&self) -> Slice {
        Slice { start: self.start, stop: self.stop, step: self.step }
    }
}

impl Op for BuiltIn<ShapeSlice> {
    type Input = ShapeSlice;
    type Answer = Shape;

    fn name(&self) -> &str {
        "shape_slice"
    }

    fn profile(&self) -> Profile {
        Profile { classes: &["negative-step"], ..Profile::of_inference() }
    }

    fn reference(&self, args: &ShapeSlice, _: &Limits) -> Result<Shape> {
        reference::slice(&args.shape, args.slice())
    }

    fn generate(&self, source: &mut Source) -> ShapeSlice {
        let shape = source.shape();
        let rank = shape.rank().unwrap_or(2);
        let [start, stop, step] = [rank + 1, rank + 1, 3].map(|reach| match source.below(8) {
            0 | 1 => None,
            2 => Some(source.bad_axis(rank)),
            _ => Some(source.within(0..=2 * reach) as i64 - reach as i64),
        });
        ShapeSlice { shape, start, stop, step }
    }

    fn exhaustive(&self) -> Vec<ShapeSlice> {
        let bounds: Vec<_> = [None].into_iter().chain((-4..=4).map(Some)).collect();
        let mut all = Vec::new();
        for rank in [0, 1, 3] {
            let shape: Shape = (1..=rank).map(Dim::Known).collect();
            for pair in all_lists(&bounds, 2..=2) {
                let with =
                    |step| ShapeSlice { shape: shape.clone(), start: pair[0], stop: pair[1], step };
                all.extend([None, Some(2), Some(-1), Some(-2)].map(with));
            }
        }
        all
    }

    fn simpler(&self, args: &ShapeSlice) -> Vec<ShapeSlice> {
        let bounds = |bound: Option<i64>| {
            bound
                .into_iter()
                .flat_map(|it| [None].into_iter().chain(smaller(it).into_iter().map(Some)))
        };
        let mut simpler = Vec::new();
        vary!(simpler, args, shape in simpler_shapes(&args.shape));
        vary!(simpler, args, start in bounds(args.start));
        vary!(simpler, args, stop in bounds(args.stop));
        vary!(simpler, args, step in bounds(args.step));
        simpler
    }

    fn classify(&self, args: &ShapeSlice, classes: &mut Classes) {
        classes.shape(&args.shape);
        classes.add_if(args.step.is_some_and(|step| step < 0), "negative-step");
    }

    fn laws(&self, args: &ShapeSlice, answer: Option<&Shape>) -> Law {
        let (Some(answer), None | Some(1)) = (answer, args.step) else { return Ok(()) };
        let part = |start, stop| reference::slice(&args.shape, Slice { start, stop, step: None });
        let before = part(None, args.start.or(Some(0))).unwrap_or_default();
        let after = part(args.stop.or(Some(i64::MAX)), None).unwrap_or_default();
        let whole = reference::concat(&reference::concat(&before, answer), &after);
        require(answer.rank() == Some(0) || whole == args.shape, "s[:i] + s[i:j] + s[j:] is s")
    }

    fn shapes<'a>(&self, args: &'a ShapeSlice) -> Vec<&'a Shape> {
        vec![&args.shape]
    }
}
