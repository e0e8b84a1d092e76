use jagcheck_optimized::frame as optimized;
use jagcheck_reference::frame as reference;
use jagcheck_types::{AnyTensor, DType, Element, Error, Framing, Limits, Result, with_view};
use serde::{Deserialize, Serialize};

use super::{count, view_as};
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{Source, all_lists, all_special_values};
use crate::huge::{self, Huge};
use crate::laws::{Law, concrete, require};
use crate::op::Op;
use crate::shrink::{plainer, resolved, smaller, thinner, thinner_around};
use crate::{Capabilities, tensors};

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

pub(super) fn framing<T>(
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

    pub(crate) fn framed_shape<T>(&self, framing: &Framing<T>) -> Option<Vec<usize>> {
        concrete(&optimized::frame_shape(&self.signal.shape().into(), framing).ok()?)
    }

    pub(super) fn plain(signal: AnyTensor, length: i64, step: i64, pad_end: bool) -> Self {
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

impl Op for Frame {
    const NAME: &str = "frame";
    const STRETCHES: usize = 4;
    const TAKES_DATA: bool = true;
    type Answer = AnyTensor;

    fn reference(&self, limits: &Limits) -> Result<AnyTensor> {
        with_view!(self.signal, signal => Ok(reference::frame(signal, &self.framing()?, limits)?.into()))
    }

    fn optimized(&self, rig: &Rig) -> Result<AnyTensor> {
        with_view!(self.signal, signal => {
            let (signal, framing) = (rig.place(&signal)?, self.framing()?);
            rig.produce(
                self.framed_shape(&framing),
                |out| rig.kernels.frame_into(signal, &framing, out),
                || rig.kernels.frame(signal, &framing),
            )
        })
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
        let length = source.size(LENGTH, 6);
        let (axis_size, step) = match source.stretched(LENGTH) {
            Some(_) => {
                (length + source.below(3) - 1, source.pick(&[length, length / 2, length + 1]))
            }
            None => (source.size(AXIS_SIZE, 12), source.pick(&[1, 2, 2, 3, 4, 5, 7])),
        };
        let (signal, axis) = source.dense(axis_size, OUTER_SIZE, INNER_SIZE);
        let (dtype, rank) = (signal.dtype(), signal.shape().len());
        let mut op = Self {
            pad_value: source.filler(dtype, &[]),
            axis: source.spelled(axis, rank),
            ..Self::plain(signal, length as i64, step as i64, source.one_in(2))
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

    fn exhaustive() -> Vec<Self> {
        let either_end = |numbers: Vec<i64>| {
            let signal = tensors::counting(DType::Int32, &[numbers[0] as usize], 1);
            [false, true]
                .map(|pad_end| Self::plain(signal.clone(), numbers[1], numbers[2], pad_end))
        };
        let mut all: Vec<_> =
            all_lists(&[0, 1, 2, 3, 4, 5], 3..=3).into_iter().flat_map(either_end).collect();
        for signal in all_special_values() {
            let special = Self::plain(signal.clone(), 3, 2, true);
            vary!(all, special, pad_value in tensors::scalars(&signal));
        }
        all
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        if let Some(axis) = resolved(self.axis, self.signal.shape().len()) {
            vary!(simpler, self, (signal, axis) in thinner_around(&self.signal, axis));
        }
        vary!(simpler, self, signal in thinner(&self.signal, 0));
        vary!(simpler, self, length in smaller(self.length));
        vary!(simpler, self, step in smaller(self.step));
        vary!(simpler, self, axis in smaller(self.axis));
        vary!(simpler, self, pad_end in self.pad_end.then_some(false));
        vary!(simpler, self, [signal, pad_value] in plainer(&[&self.signal, &self.pad_value]));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.tensor(&self.signal);
        classes.special_values(&self.pad_value);
        classes.axis(self.axis, self.signal.shape());
        classes.size("window", self.length.max(0) as usize);
        classes.add_if(self.pad_end, "pad-end");
        classes.add_if(self.step < self.length, "overlap");
        classes.add_if(self.step > self.length, "gaps");
        classes.add_if(self.length == 0, "empty-window");
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        [&self.signal, &self.pad_value].into_iter().all(|it| capabilities.takes_tensor(it))
            && capabilities.takes_corner(|| refusal.is_some() || self.length == 0)
    }

    fn laws(&self, answer: Option<&AnyTensor>) -> Law {
        let Some((framed, axis)) = answer.zip(resolved(self.axis, self.signal.shape().len()))
        else {
            return Ok(());
        };
        let (size, count) = (self.signal.shape()[axis], framed.shape()[axis]);
        let (length, step) = (self.length as usize, self.step as usize);
        let must_fit = if self.pad_end { 1 } else { length };
        let fits = |window: usize| window.saturating_mul(step).saturating_add(must_fit) <= size;
        require(
            !fits(count) && (count == 0 || fits(count - 1)),
            "there are as many windows as fit",
        )?;
        (0..count).step_by(1 + count / 4).try_for_each(|window| {
            let (start, kept) = (window * step, length.min(size - window * step));
            let cells =
                tensors::only(&tensors::only(framed, axis, window..window + 1), axis + 1, 0..kept);
            let slice = tensors::only(&self.signal, axis, start..start + kept);
            require(
                tensors::elements(&cells).eq(tensors::elements(&slice)),
                "each window is a slice of the signal",
            )
        })
    }

    fn huge() -> Option<Huge> {
        let signal = huge::patterned(&[huge::ROWS + huge::WIDTH - 1]);
        let samples = huge::bytes_of(&signal);
        let op = Self::plain(signal, huge::WIDTH as i64, 1, false);
        Some(Huge::new(op, vec![huge::ROWS, huge::WIDTH], move |window, cells| {
            cells.copy_from_slice(&samples[window..][..huge::WIDTH]);
        }))
    }
}
