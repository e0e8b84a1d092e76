//! Cutting an axis into windows, and inferring their shape.

use jagcheck_reference::frame as reference;
use jagcheck_types::{
    AnyTensor, DType, Element, Error, Framing, Limits, Result, Shape, shape, with_view,
};
use serde::{Deserialize, Serialize};

use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::op::generate::source::Source;
use crate::op::generate::values::all_special_values;
use crate::op::huge::{self, Huge};
use crate::op::interface::Op;
use crate::op::laws::{Law, all_lists, concrete, require, require_sound};
use crate::op::simplify::{plainer, resolved, simpler_shapes, smaller, thinner, thinner_around};
use crate::op::tensors;
use crate::ops::built_in::{AskReference, BuiltIn, built_in, count, vary, view_as};

const AXIS_SIZE: usize = 0;
const OUTER_SIZE: usize = 1;
const INNER_SIZE: usize = 2;
const LENGTH: usize = 3;

/// `frame`: windows that start every `step` elements of an axis.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Frame {
    /// The tensor to cut into windows.
    pub signal: AnyTensor,
    /// The size of each window.
    pub length: i64,
    /// The distance between their starts.
    pub step: i64,
    /// Whether to keep the windows that overhang the signal.
    pub pad_end: bool,
    /// The scalar that fills the overhang.
    pub pad_value: AnyTensor,
    /// Negative counts from the end.
    pub axis: i64,
}

pub(crate) fn framing<T>(
    length: i64,
    step: i64,
    axis: i64,
    pad_end: Option<T>,
) -> Result<Framing<T>> {
    let mut framing = Framing::new(count("length", length)?, count("step", step)?).with_axis(axis);
    framing.pad_end = pad_end;
    Ok(framing)
}

impl Frame {
    pub(crate) fn framing<T: Element>(&self) -> Result<Framing<T>> {
        let pad_value = view_as::<T>("pad_value", &self.pad_value)?;
        if let actual @ 1.. = pad_value.shape().len() {
            return Err(Error::RankMismatch { argument: "pad_value", expected: 0, actual });
        }
        framing(
            self.length,
            self.step,
            self.axis,
            self.pad_end.then(|| pad_value.data()[0].clone()),
        )
    }

    pub(crate) fn plain(signal: AnyTensor, length: i64, step: i64, pad_end: bool) -> Self {
        Self {
            pad_value: tensors::zeros(signal.dtype(), &[]),
            signal,
            length,
            step,
            pad_end,
            axis: 0,
        }
    }
}

impl Op for BuiltIn<Frame> {
    type Input = Frame;
    type Answer = AnyTensor;

    fn name(&self) -> &str {
        "frame"
    }

    fn profile(&self) -> Profile {
        Profile {
            classes: &[
                "pad-end",
                "overlap",
                "gaps",
                "empty-window",
                "window>32",
                "window>1024",
                "window>65535",
            ],
            ..Profile::of_data(4)
        }
    }

    fn reference(&self, args: &Frame, limits: &Limits) -> Result<AnyTensor> {
        with_view!(args.signal, signal => Ok(reference::frame(signal, &args.framing()?, limits)?.into()))
    }

    fn generate(&self, source: &mut Source) -> Frame {
        let length = source.size(LENGTH, 6);
        let (axis_size, step) = match source.long_size_at(LENGTH) {
            Some(_) => {
                (length + source.below(3) - 1, source.pick(&[length, length / 2, length + 1]))
            }
            None => (source.size(AXIS_SIZE, 12), source.pick(&[1, 2, 2, 3, 4, 5, 7])),
        };
        let (signal, axis) = source.dense(axis_size, OUTER_SIZE, INNER_SIZE);
        let (dtype, rank) = (signal.dtype(), signal.shape().len());
        let mut op = Frame {
            pad_value: source.filler(dtype, &[]),
            axis: source.spelled(axis, rank),
            ..Frame::plain(signal, length as i64, step as i64, source.one_in(2))
        };
        match source.flaw(8) {
            Some(0 | 1) => op.step = source.pick(&[0, -1, i64::MAX, 1 << 32]),
            Some(2 | 3) => op.length = source.pick(&[-1, i64::MAX, 1 << 44]),
            Some(4 | 5) => op.axis = source.bad_axis(rank),
            Some(6) => op.signal = tensors::reshaped(&op.signal, &[]),
            Some(_) if source.one_in(2) => op.pad_value = tensors::zeros(dtype, &[2]),
            Some(_) => op.pad_value = tensors::zeros(source.dtype_other_than(dtype), &[]),
            None => {}
        }
        op
    }

    fn exhaustive(&self) -> Vec<Frame> {
        let either_end = |numbers: Vec<i64>| {
            let signal = tensors::counting(DType::Int32, &[numbers[0] as usize], 1);
            [false, true]
                .map(|pad_end| Frame::plain(signal.clone(), numbers[1], numbers[2], pad_end))
        };
        let mut all: Vec<_> =
            all_lists(&[0, 1, 2, 3, 4, 5], 3..=3).into_iter().flat_map(either_end).collect();
        for signal in all_special_values() {
            let special = Frame::plain(signal.clone(), 3, 2, true);
            vary!(all, special, pad_value in tensors::scalars(&signal));
        }
        all
    }

    fn simpler(&self, args: &Frame) -> Vec<Frame> {
        let mut simpler = Vec::new();
        if let Some(axis) = resolved(args.axis, args.signal.shape().len()) {
            vary!(simpler, args, (signal, axis) in thinner_around(&args.signal, axis));
        }
        vary!(simpler, args, signal in thinner(&args.signal, 0));
        vary!(simpler, args, length in smaller(args.length));
        vary!(simpler, args, step in smaller(args.step));
        vary!(simpler, args, axis in smaller(args.axis));
        vary!(simpler, args, pad_end in args.pad_end.then_some(false));
        vary!(simpler, args, [signal, pad_value] in plainer(&[&args.signal, &args.pad_value]));
        simpler
    }

    fn classify(&self, args: &Frame, classes: &mut Classes) {
        classes.tensor(&args.signal);
        classes.special_values(&args.pad_value);
        classes.axis(args.axis, args.signal.shape());
        classes.size("window", args.length.max(0) as usize);
        classes.add_if(args.pad_end, "pad-end");
        classes.add_if(args.step < args.length, "overlap");
        classes.add_if(args.step > args.length, "gaps");
        classes.add_if(args.length == 0, "empty-window");
    }

    fn is_within(
        &self,
        args: &Frame,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        [&args.signal, &args.pad_value].into_iter().all(|it| capabilities.takes_tensor(it))
            && capabilities.takes_corner(|| refusal.is_some() || args.length == 0)
    }

    fn laws(&self, args: &Frame, answer: Option<&AnyTensor>) -> Law {
        let Some((framed, axis)) = answer.zip(resolved(args.axis, args.signal.shape().len()))
        else {
            return Ok(());
        };
        let (size, count) = (args.signal.shape()[axis], framed.shape()[axis]);
        let (length, step) = (args.length as usize, args.step as usize);
        let must_fit = if args.pad_end { 1 } else { length };
        let fits = |window: usize| window.saturating_mul(step).saturating_add(must_fit) <= size;
        require(
            !fits(count) && (count == 0 || fits(count - 1)),
            "there are as many windows as fit",
        )?;
        (0..count).step_by(1 + count / 4).try_for_each(|window| {
            let (start, kept) = (window * step, length.min(size - window * step));
            let cells =
                tensors::only(&tensors::only(framed, axis, window..window + 1), axis + 1, 0..kept);
            let slice = tensors::only(&args.signal, axis, start..start + kept);
            require(
                tensors::elements(&cells).eq(tensors::elements(&slice)),
                "each window is a slice of the signal",
            )
        })
    }
}

pub fn huge() -> Huge<Call> {
    let signal = huge::patterned(&[huge::ROWS + huge::WIDTH - 1]);
    let samples = huge::bytes_of(&signal);
    let op = Frame::plain(signal, huge::WIDTH as i64, 1, false);
    Huge::new(
        Call::new(built_in::<Frame>(), op),
        vec![huge::ROWS, huge::WIDTH],
        move |window, cells| {
            cells.copy_from_slice(&samples[window..][..huge::WIDTH]);
        },
    )
}

/// `frame_shape`: the shape of [`Frame`], from the shape of the signal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FrameShape {
    /// The shape of the signal.
    pub signal: Shape,
    /// The size of each window.
    pub length: i64,
    /// The distance between their starts.
    pub step: i64,
    /// Whether to keep the windows that overhang the signal.
    pub pad_end: bool,
    /// Negative counts from the end.
    pub axis: i64,
}

impl FrameShape {
    pub(crate) fn framing(&self) -> Result<Framing<()>> {
        framing(self.length, self.step, self.axis, self.pad_end.then_some(()))
    }
}

impl Op for BuiltIn<FrameShape> {
    type Input = FrameShape;
    type Answer = Shape;

    fn name(&self) -> &str {
        "frame_shape"
    }

    fn profile(&self) -> Profile {
        Profile { classes: &["pad-end"], ..Profile::of_inference() }
    }

    fn reference(&self, args: &FrameShape, _: &Limits) -> Result<Shape> {
        reference::frame_shape(&args.signal, &args.framing()?)
    }

    fn generate(&self, source: &mut Source) -> FrameShape {
        let sizes: Vec<_> = (0..source.short(4)).map(|_| source.static_size()).collect();
        let [length, step] =
            [(); 2].map(|()| source.static_size() as i64 - i64::from(source.one_in(8)));
        FrameShape {
            signal: source.shape_over(&sizes),
            length,
            step,
            pad_end: source.one_in(2),
            axis: source.axis(sizes.len()),
        }
    }

    fn exhaustive(&self) -> Vec<FrameShape> {
        let of_frame = |Frame { signal, length, step, pad_end, .. }| {
            [shape!["n", (signal.shape()[0] as u64)], shape![2, "n"]].map(|signal| FrameShape {
                signal,
                length,
                step,
                pad_end,
                axis: -1,
            })
        };
        built_in::<Frame>().exhaustive().into_iter().flat_map(of_frame).collect()
    }

    fn simpler(&self, args: &FrameShape) -> Vec<FrameShape> {
        let mut simpler = Vec::new();
        vary!(simpler, args, signal in simpler_shapes(&args.signal));
        vary!(simpler, args, length in smaller(args.length));
        vary!(simpler, args, step in smaller(args.step));
        vary!(simpler, args, axis in smaller(args.axis));
        vary!(simpler, args, pad_end in args.pad_end.then_some(false));
        simpler
    }

    fn classify(&self, args: &FrameShape, classes: &mut Classes) {
        classes.shape(&args.signal);
        classes.add_if(args.pad_end, "pad-end");
    }

    fn is_within(
        &self,
        args: &FrameShape,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        capabilities.takes_static(&args.signal)
            && capabilities.takes_corner(|| refusal.is_some() || args.length == 0)
    }

    fn laws(&self, args: &FrameShape, answer: Option<&Shape>) -> Law {
        let is_known = |shape: &Shape| concrete(shape).is_some();
        require(
            !is_known(&args.signal) || answer.is_none_or(is_known),
            "a known signal gives a known shape",
        )?;
        let mut limits = Limits::DEFAULT;
        limits.output_bytes = 256;
        require_sound(&[&args.signal], answer, |world| {
            let frame = Frame {
                axis: args.axis,
                ..Frame::plain(world.tensor(0)?, args.length, args.step, args.pad_end)
            };
            Some(frame.reference(&limits).ok()?.shape().into())
        })
    }

    fn shapes<'a>(&self, args: &'a FrameShape) -> Vec<&'a Shape> {
        vec![&args.signal]
    }
}
