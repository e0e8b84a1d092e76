use jagcheck_optimized::frame as optimized;
use jagcheck_reference::frame as reference;
use jagcheck_types::{Error, Framing, Limits, Result, Shape, shape};
use serde::{Deserialize, Serialize};

use super::frame::{Frame, framing};
use crate::Capabilities;
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::Source;
use crate::laws::{Law, concrete, require, require_sound};
use crate::op::Op;
use crate::shrink::{simpler_shapes, smaller};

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
    fn framing(&self) -> Result<Framing<()>> {
        framing(self.length, self.step, self.axis, self.pad_end.then_some(()))
    }
}

impl Op for FrameShape {
    const NAME: &str = "frame_shape";
    type Answer = Shape;

    fn reference(&self, _: &Limits) -> Result<Shape> {
        reference::frame_shape(&self.signal, &self.framing()?)
    }

    fn optimized(&self, _: &Rig) -> Result<Shape> {
        optimized::frame_shape(&self.signal, &self.framing()?)
    }

    fn generate(source: &mut Source) -> Self {
        let sizes: Vec<_> = (0..source.short(4)).map(|_| source.static_size()).collect();
        let [length, step] =
            [(); 2].map(|()| source.static_size() as i64 - i64::from(source.one_in(8)));
        Self {
            signal: source.shape_over(&sizes),
            length,
            step,
            pad_end: source.one_in(2),
            axis: source.axis(sizes.len()),
        }
    }

    fn exhaustive() -> Vec<Self> {
        let of_frame = |Frame { signal, length, step, pad_end, .. }| {
            [shape!["n", (signal.shape()[0] as u64)], shape![2, "n"]].map(|signal| Self {
                signal,
                length,
                step,
                pad_end,
                axis: -1,
            })
        };
        Frame::exhaustive().into_iter().flat_map(of_frame).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        vary!(simpler, self, signal in simpler_shapes(&self.signal));
        vary!(simpler, self, length in smaller(self.length));
        vary!(simpler, self, step in smaller(self.step));
        vary!(simpler, self, axis in smaller(self.axis));
        vary!(simpler, self, pad_end in self.pad_end.then_some(false));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.shape(&self.signal);
        classes.add_if(self.pad_end, "pad-end");
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        capabilities.takes_static(&self.signal)
            && capabilities.takes_corner(|| refusal.is_some() || self.length == 0)
    }

    fn laws(&self, answer: Option<&Shape>) -> Law {
        let is_known = |shape: &Shape| concrete(shape).is_some();
        require(
            !is_known(&self.signal) || answer.is_none_or(is_known),
            "a known signal gives a known shape",
        )?;
        let mut limits = Limits::DEFAULT;
        limits.output_bytes = 256;
        require_sound(&[&self.signal], answer, |world| {
            let frame = Frame {
                axis: self.axis,
                ..Frame::plain(world.tensor(0)?, self.length, self.step, self.pad_end)
            };
            Some(frame.reference(&limits).ok()?.shape().into())
        })
    }

    fn shapes(&self) -> Vec<&Shape> {
        vec![&self.signal]
    }
}
