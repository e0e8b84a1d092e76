//! Cutting a tensor into pieces, and inferring their shapes.

use jagcheck_reference::split_v as reference;
use jagcheck_types::{AnyTensor, DType, Dim, Error, Limits, Result, Shape, shape, with_view};
use serde::{Deserialize, Serialize};

use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::op::generate::shape::all_small_shapes;
use crate::op::generate::source::{MAX_OBJECTS, Source};
use crate::op::generate::values::all_special_values;
use crate::op::interface::Op;
use crate::op::laws::{LAW_LIMITS, Law, World, all_lists, require};
use crate::op::simplify::{
    plainer, removals, resolved, simpler_numbers, simpler_shapes, smaller, thinner, thinner_around,
};
use crate::op::tensors;
use crate::ops::built_in::{AskReference, BuiltIn, count, vary};

const AXIS_SIZE: usize = 0;
const OUTER_SIZE: usize = 1;
const INNER_SIZE: usize = 2;
const PIECE_COUNT: usize = 3;

/// `split_v`: a tensor cut into pieces that need not be equal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SplitV {
    /// The tensor to cut.
    pub value: AnyTensor,
    /// The size of each piece; one may be -1, for the rest.
    pub sizes: Vec<i64>,
    /// Negative counts from the end.
    pub axis: i64,
}

impl SplitV {
    /// Steps that take the same part out of the tensor and of the sizes.
    fn shorter_axis(&self, axis: usize) -> Vec<Self> {
        let length = self.value.shape()[axis];
        let given = self.sizes.iter().fold(0_i64, |sum, &size| sum.saturating_add(size.max(0)));
        let rest = length.saturating_sub(given as usize);
        let without = |removed: std::ops::Range<usize>| {
            let mut start = 0_usize;
            let sizes = self.sizes.iter().map(|&size| {
                let end = start.saturating_add(usize::try_from(size).unwrap_or(rest));
                let lost = end.min(removed.end).saturating_sub(start.max(removed.start));
                start = end;
                if size < 0 { size } else { size - lost as i64 }
            });
            let sizes = sizes.collect();
            Self { value: tensors::without(&self.value, axis, removed), sizes, axis: self.axis }
        };
        removals(length).into_iter().map(without).collect()
    }
}

impl Op for BuiltIn<SplitV> {
    type Input = SplitV;
    type Answer = Vec<AnyTensor>;

    fn name(&self) -> &str {
        "split_v"
    }

    fn profile(&self) -> Profile {
        Profile::of_data(4)
    }

    fn reference(&self, args: &SplitV, _: &Limits) -> Result<Self::Answer> {
        with_view!(args.value, value => {
            Ok(reference::split_v(value, &args.sizes, args.axis)?.into_iter().map(Into::into).collect())
        })
    }

    fn generate(&self, source: &mut Source) -> SplitV {
        let many = source.long_size_at(PIECE_COUNT).map(|count| count.min(MAX_OBJECTS));
        let most = source.pick(&[6, 6, 20]);
        let axis_size = many.unwrap_or_else(|| source.size(AXIS_SIZE, most));
        let (value, axis) = source.dense(axis_size, OUTER_SIZE, INNER_SIZE);
        let count = many.unwrap_or_else(|| source.pick(&[2, 1, 2, 3, 3, 4, 9]));
        let rank = value.shape().len();
        let sizes = source.cut(value.shape()[axis] as u64, count);
        let mut op = SplitV { value, sizes, axis: source.spelled(axis, rank) };
        match source.flaw(8) {
            Some(0) => op.axis = source.bad_axis(rank),
            Some(1) => (op.value, op.sizes) = (tensors::reshaped(&op.value, &[]), vec![1]),
            Some(_) => source.corrupt_sizes(&mut op.sizes),
            None => {}
        }
        op
    }

    fn exhaustive(&self) -> Vec<SplitV> {
        let mut all = Vec::new();
        for (shape, axis) in
            [(&[0][..], 0), (&[2], -1), (&[3], 0), (&[2, 2], 0), (&[2, 3], 1), (&[0, 2], 1)]
        {
            let value = tensors::counting(DType::Int32, shape, 1);
            let with = |sizes| SplitV { value: value.clone(), sizes, axis };
            all.extend(all_lists(&[0, 1, 2, -1], 0..=3).into_iter().map(with));
        }
        all.extend(all_special_values().map(|value| SplitV { value, sizes: vec![2, -1], axis: 0 }));
        all
    }

    fn simpler(&self, args: &SplitV) -> Vec<SplitV> {
        let mut simpler = Vec::new();
        if let Some(axis) = resolved(args.axis, args.value.shape().len()) {
            simpler.extend(args.shorter_axis(axis));
            vary!(simpler, args, (value, axis) in thinner_around(&args.value, axis));
            vary!(simpler, args, axis in (args.axis < 0).then_some(axis as i64));
        } else {
            vary!(simpler, args, value in thinner(&args.value, 0));
            vary!(simpler, args, axis in smaller(args.axis));
        }
        vary!(simpler, args, sizes in simpler_numbers(&args.sizes));
        vary!(simpler, args, [value] in plainer(&[&args.value]));
        simpler
    }

    fn classify(&self, args: &SplitV, classes: &mut Classes) {
        classes.tensor(&args.value);
        classes.pieces(&args.sizes);
        classes.axis(args.axis, args.value.shape());
    }

    fn is_within(&self, args: &SplitV, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        capabilities.takes_tensor(&args.value)
    }

    fn laws(&self, args: &SplitV, answer: Option<&Self::Answer>) -> Law {
        let SplitV { value, sizes, axis } = args;
        let shapes = answer.map(|pieces| pieces.iter().map(|it| Shape::from(it.shape())).collect());
        let inferred = reference::split_v_shape(
            &value.shape().into(),
            Some(sizes),
            Some(*axis),
            sizes.len(),
            &LAW_LIMITS,
        );
        require(inferred.ok() == shapes, "inference from known arguments is exact")?;
        let Some((pieces, axis)) = answer.zip(resolved(*axis, value.shape().len())) else {
            return Ok(());
        };
        let mut start = 0;
        for piece in pieces {
            let end = start + piece.shape()[axis];
            require(
                *piece == tensors::only(value, axis, start..end),
                "the pieces concatenate to the input",
            )?;
            start = end;
        }
        Ok(())
    }
}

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

impl Op for BuiltIn<SplitVShape> {
    type Input = SplitVShape;
    type Answer = Vec<Shape>;

    fn name(&self) -> &str {
        "split_v_shape"
    }

    fn profile(&self) -> Profile {
        Profile {
            always_has_names: true,
            classes: &["unknown-sizes", "unknown-axis"],
            ..Profile::of_inference()
        }
    }

    fn reference(&self, args: &SplitVShape, limits: &Limits) -> Result<Vec<Shape>> {
        let pieces = count("num_split", args.num_split)?;
        reference::split_v_shape(&args.input, args.sizes.as_deref(), args.axis, pieces, limits)
    }

    fn generate(&self, source: &mut Source) -> SplitVShape {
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
        SplitVShape { input, sizes, axis, num_split }
    }

    fn exhaustive(&self) -> Vec<SplitVShape> {
        let mut all = Vec::new();
        for input in all_small_shapes() {
            for sizes in [&[][..], &[-1], &[1, 1], &[0, 2], &[1, -1], &[-1, 2], &[-1, -1]] {
                let num_split = if sizes.is_empty() { 2 } else { sizes.len() as i64 };
                let sizes = Some(sizes.to_vec()).filter(|sizes| !sizes.is_empty());
                let with = |axis| SplitVShape {
                    input: input.clone(),
                    sizes: sizes.clone(),
                    axis,
                    num_split,
                };
                all.extend([None, Some(0), Some(1), Some(-1), Some(-2)].map(with));
            }
        }
        all
    }

    fn simpler(&self, args: &SplitVShape) -> Vec<SplitVShape> {
        let mut simpler = Vec::new();
        vary!(simpler, args, input in simpler_shapes(&args.input));
        if let (Some([_, later @ ..]), Some(axis @ 1..)) = (args.input.dims(), args.axis) {
            vary!(simpler, args, (input, axis) in [(later.iter().cloned().collect(), Some(axis - 1))]);
        }
        if let Some(sizes) = &args.sizes {
            let surplus = args.num_split.saturating_sub(sizes.len() as i64);
            let counted = |it: Vec<i64>| (surplus + it.len() as i64, Some(it));
            let unknown = |it: Vec<Dim>| Shape::from_iter(it.iter().map(|_| Dim::Unknown));
            let blurred = args.input.dims().map(|dims| unknown(dims.to_vec()));
            vary!(simpler, args, sizes in [None]);
            for (num_split, sizes) in simpler_numbers(sizes).into_iter().map(counted) {
                let fewer = SplitVShape { num_split, sizes, ..args.clone() };
                // Fewer sizes no longer add up to a known axis.
                vary!(simpler, fewer, input in [args.input.clone()].into_iter().chain(blurred.clone()));
            }
        }
        vary!(simpler, args, num_split in smaller(args.num_split));
        vary!(simpler, args, axis in smaller(args.axis.unwrap_or(0)).into_iter().map(Some));
        simpler
    }

    fn classify(&self, args: &SplitVShape, classes: &mut Classes) {
        classes.shape(&args.input);
        classes.pieces(args.sizes.as_deref().unwrap_or_default());
        classes.add_if(args.sizes.is_none(), "unknown-sizes");
        classes.add_if(args.axis.is_none(), "unknown-axis");
        classes.add_if(args.axis.is_some_and(|axis| axis < 0), "negative-axis");
    }

    fn is_within(
        &self,
        args: &SplitVShape,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        // Such input is invalid, but it takes a search over the axes to see that.
        let fits_no_axis = || {
            let refuses = |axis| {
                SplitVShape { axis: Some(axis as i64), ..args.clone() }
                    .reference(&LAW_LIMITS)
                    .is_err()
            };
            refusal.is_none()
                && args.axis.is_none()
                && args.input.rank().is_some_and(|rank| (0..rank).all(refuses))
        };
        capabilities.takes_static(&args.input)
            && capabilities
                .takes_corner(|| (args.sizes.is_none() && args.num_split < 1) || fits_no_axis())
    }

    fn laws(&self, args: &SplitVShape, answer: Option<&Vec<Shape>>) -> Law {
        let sum = args.sizes.iter().flatten().fold(0_i64, |sum, &it| sum.saturating_add(it.max(0)));
        World::all(&[&args.input], &[sum as u64]).try_for_each(|world| {
            let cuts = args.real_cuts(&world.shape(0));
            cuts.iter()
                .try_for_each(|real| world.clone().require_sound(real, answer.map(Vec::as_slice)))
        })
    }

    fn shapes<'a>(&self, args: &'a SplitVShape) -> Vec<&'a Shape> {
        vec![&args.input]
    }
}
