use std::iter::zip;

use jagcheck_reference::split_v as reference;
use jagcheck_types::{AnyTensor, DType, Element, Error, Limits, Result, Shape, Tensor, with_view};
use serde::{Deserialize, Serialize};

use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{MAX_OBJECTS, Source, all_lists, all_special_values};
use crate::laws::{LAW_LIMITS, Law, concrete, require};
use crate::op::Op;
use crate::shrink::{
    plainer, removals, resolved, simpler_numbers, smaller, thinner, thinner_around,
};
use crate::{Capabilities, tensors};

const AXIS_SIZE: usize = 0;
const OUTER_SIZE: usize = 1;
const INNER_SIZE: usize = 2;
const PIECE_COUNT: usize = 3;

/// Each guarded buffer is a mapping of its own, so more pieces than this are allocated instead.
pub const MAX_GUARDED_PIECES: usize = 64;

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
    /// As [`Rig::produce`], for all the pieces.
    pub(crate) fn produce<T: Element>(
        &self,
        rig: &Rig,
        into: impl FnOnce(&mut [&mut [T]]) -> Result<()>,
        allocating: impl FnOnce() -> Result<Vec<Tensor<T>>>,
    ) -> Result<Vec<AnyTensor>> {
        let Self { value, sizes, axis } = self;
        let infer = jagcheck_optimized::split_v::split_v_shape;
        let lend = || {
            let shapes =
                infer(&value.shape().into(), Some(sizes), Some(*axis), sizes.len(), &rig.limits);
            let shapes: Vec<_> = shapes.ok()?.iter().map(concrete).collect::<Option<_>>()?;
            let outs: Vec<_> = shapes.iter().map(|it| rig.buffer(it)).collect::<Option<_>>()?;
            Some((shapes, outs))
        };
        let Some((shapes, mut outs)) = (sizes.len() <= MAX_GUARDED_PIECES).then(lend).flatten()
        else {
            return Ok(allocating()?.into_iter().map(Into::into).collect());
        };
        into(&mut outs)?;
        zip(shapes, outs)
            .map(|(shape, out)| Ok(Tensor::new(&shape, out.to_vec())?.into()))
            .collect()
    }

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

impl Op for SplitV {
    const NAME: &str = "split_v";
    const STRETCHES: usize = 4;
    const TAKES_DATA: bool = true;
    type Answer = Vec<AnyTensor>;

    fn reference(&self, _: &Limits) -> Result<Self::Answer> {
        with_view!(self.value, value => {
            Ok(reference::split_v(value, &self.sizes, self.axis)?.into_iter().map(Into::into).collect())
        })
    }

    fn optimized(&self, rig: &Rig) -> Result<Self::Answer> {
        with_view!(self.value, value => {
            let value = rig.place(&value)?;
            self.produce(
                rig,
                |outs| rig.kernels.split_v_into(value, &self.sizes, self.axis, outs),
                || rig.kernels.split_v(value, &self.sizes, self.axis),
            )
        })
    }

    fn generate(source: &mut Source) -> Self {
        source.stretch(Self::STRETCHES);
        let many = source.stretched(PIECE_COUNT).map(|count| count.min(MAX_OBJECTS));
        let most = source.pick(&[6, 6, 20]);
        let axis_size = many.unwrap_or_else(|| source.size(AXIS_SIZE, most));
        let (value, axis) = source.dense(axis_size, OUTER_SIZE, INNER_SIZE);
        let count = many.unwrap_or_else(|| source.pick(&[2, 1, 2, 3, 3, 4, 9]));
        let rank = value.shape().len();
        let sizes = source.cut(value.shape()[axis] as u64, count);
        let mut op = Self { value, sizes, axis: source.spelled(axis, rank) };
        match source.flaw(8) {
            Some(0) => op.axis = source.bad_axis(rank),
            Some(1) => (op.value, op.sizes) = (tensors::reshaped(&op.value, &[]), vec![1]),
            Some(_) => source.corrupt_sizes(&mut op.sizes),
            None => {}
        }
        op
    }

    fn exhaustive() -> Vec<Self> {
        let mut all = Vec::new();
        for (shape, axis) in
            [(&[0][..], 0), (&[2], -1), (&[3], 0), (&[2, 2], 0), (&[2, 3], 1), (&[0, 2], 1)]
        {
            let value = tensors::counting(DType::Int32, shape, 1);
            let with = |sizes| Self { value: value.clone(), sizes, axis };
            all.extend(all_lists(&[0, 1, 2, -1], 0..=3).into_iter().map(with));
        }
        all.extend(all_special_values().map(|value| Self { value, sizes: vec![2, -1], axis: 0 }));
        all
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        if let Some(axis) = resolved(self.axis, self.value.shape().len()) {
            simpler.extend(self.shorter_axis(axis));
            vary!(simpler, self, (value, axis) in thinner_around(&self.value, axis));
            vary!(simpler, self, axis in (self.axis < 0).then_some(axis as i64));
        } else {
            vary!(simpler, self, value in thinner(&self.value, 0));
            vary!(simpler, self, axis in smaller(self.axis));
        }
        vary!(simpler, self, sizes in simpler_numbers(&self.sizes));
        vary!(simpler, self, [value] in plainer(&[&self.value]));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.tensor(&self.value);
        classes.pieces(&self.sizes);
        classes.axis(self.axis, self.value.shape());
    }

    fn is_within(&self, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        capabilities.takes_tensor(&self.value)
    }

    fn laws(&self, answer: Option<&Self::Answer>) -> Law {
        let Self { value, sizes, axis } = self;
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
