//! A batch under its signature: whether the two agree, and variations in which they still do.

use std::ops::Range;

use jagcheck_reference::arithmetic::{Format, read_floats};
use jagcheck_types::{AnyTensor, DType};

use crate::op::simplify::without_axis;
use crate::op::tensors::{
    count, from_lanes, gather, like, numbers_of, only, read_integers, reshaped, take, tensor_of,
};
use crate::rowwise::batch::Batch;
use crate::rowwise::signature::{Axis, Role, Signature};
use crate::rowwise::storage::can_hold;

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub signature: &'a Signature,
    pub batch: &'a Batch,
}

impl<'a> Input<'a> {
    pub fn tensor(self, name: &str) -> AnyTensor {
        self.batch.tensor(name).clone()
    }

    /// The size of one axis of the argument at this position, whatever it has been tied to.
    pub fn size_at(self, argument: usize, axis: usize) -> usize {
        self.signature.arguments[argument].1.axes[axis].size_in(self.batch)
    }

    /// Those of a ragged axis, or of the one that it has been tied to.
    pub fn lengths(self, axis: &str) -> &'a [usize] {
        &self.batch.lengths[self.tied(axis)]
    }

    /// As [`Self::lengths`].
    pub fn offsets(self, axis: &str) -> Vec<i64> {
        self.batch.offsets(self.tied(axis))
    }

    fn tied<'n>(self, axis: &'n str) -> &'n str
    where
        'a: 'n,
    {
        let lengths = &self.batch.lengths;
        lengths.keys().next().filter(|_| !lengths.contains_key(axis)).map_or(axis, String::as_str)
    }

    /// Whether the tensors, the rows and the sizes all agree. The variations below rely on that.
    pub fn has_shapes(self) -> bool {
        let Self { signature, batch } = self;
        let (ragged, sizes, inputs) =
            (signature.ragged_axes(), signature.sizes(), signature.inputs());
        let has_rows =
            |axis: &&str| batch.lengths.get(*axis).is_some_and(|it| it.len() == batch.rows());
        let has_shape = |(name, role): &(String, Role)| {
            batch.tensors.get(name).is_some_and(|tensor| tensor.shape() == role.shape_in(batch))
        };
        batch.flawed_offsets.is_empty()
            && (ragged.len(), sizes.len()) == (batch.lengths.len(), batch.sizes.len())
            && ragged.iter().all(has_rows)
            && sizes.iter().all(|name| batch.sizes.contains_key(*name))
            && inputs.len() == batch.tensors.len()
            && inputs.iter().all(has_shape)
    }

    /// Whether each tensor has the shape, the dtype and the values of its role, and fits its layout.
    pub fn is_well_formed(self) -> bool {
        let batch = self.batch;
        let fits_role = |(name, role): &(String, Role)| {
            let tensor = batch.tensor(name);
            let of_indices =
                role.below.as_ref().map(|axis| [0.0, axis.size_in(batch) as f64 - 1.0]);
            let is_within = |[low, high]: [f64; 2]| {
                numbers_of(tensor).iter().all(|it| it.is_nan() || (low..=high).contains(it))
            };
            tensor.dtype() == role.dtype_in(batch)
                && batch.layouts.get(name).is_none_or(|&layout| can_hold(layout, tensor))
                && of_indices.or(role.within).is_none_or(is_within)
        };
        self.has_shapes() && self.signature.inputs().iter().all(fits_role)
    }

    /// These rows, in this order.
    pub fn rows(self, rows: &[usize]) -> Batch {
        let mut batch = self.tensors(|role, tensor| {
            let run = |&row: &usize| row..row + 1;
            let runs: Vec<_> = match role.ragged_axis().map(|axis| self.batch.offsets(axis)) {
                Some(at) => {
                    rows.iter().map(|&row| at[row] as usize..at[row + 1] as usize).collect()
                }
                None => rows.iter().map(run).collect(),
            };
            (!role.is_shared()).then(|| take(tensor, 0, &runs))
        });
        for lengths in batch.lengths.values_mut() {
            *lengths = rows.iter().map(|&row| lengths[row]).collect();
        }
        self.settled(batch)
    }

    /// Of each row on these ragged axes, the items that `kept` gives for its number and length.
    pub fn items(self, axes: &[&str], kept: impl Fn(usize, usize) -> Range<usize>) -> Batch {
        let mut batch = self.tensors(|role, tensor| {
            let axis = role.ragged_axis().filter(|it| axes.contains(it))?;
            let rows = self.batch.offsets(axis).into_iter().zip(&self.batch.lengths[axis]);
            let runs = rows.enumerate().map(|(row, (start, &length))| {
                let kept = kept(row, length);
                start as usize + kept.start..start as usize + kept.end
            });
            Some(take(tensor, 0, &runs.collect::<Vec<_>>()))
        });
        for (_, lengths) in batch.lengths.iter_mut().filter(|it| axes.contains(&&**it.0)) {
            lengths.iter_mut().enumerate().for_each(|(row, it)| *it = kept(row, *it).len());
        }
        self.settled(batch)
    }

    /// These indices of every axis of this name.
    pub fn size(self, name: &str, kept: Range<usize>) -> Batch {
        let named = Axis::Size(name.into());
        let mut batch = self.tensors(|role, tensor| {
            let axes = (0..role.axes.len()).filter(|&at| role.axes[at] == named);
            Some(axes.fold(tensor.clone(), |it, axis| take(&it, axis, std::slice::from_ref(&kept))))
        });
        batch.sizes.insert(name.into(), kept.len());
        self.settled(batch)
    }

    /// These indices of one axis of `…`, or with `None`, the batch without that axis.
    pub fn inner(self, position: usize, kept: Option<Range<usize>>) -> Batch {
        let mut batch = self.tensors(|role, tensor| {
            let axis = role.axes.iter().position(|it| *it == Axis::Inner)? + position;
            match &kept {
                Some(kept) => Some(take(tensor, axis, std::slice::from_ref(kept))),
                None => without_axis(tensor, axis),
            }
        });
        batch.inner.splice(position..=position, kept.map(|it| it.len()));
        self.settled(batch)
    }

    /// With NaN in every float of the arguments that belongs to these rows.
    pub fn nan_in(self, is_nan: impl Fn(usize) -> bool) -> Batch {
        let mut batch = self.batch.clone();
        for (name, role) in self.signature.arguments.iter().filter(|it| !it.1.is_shared()) {
            let tensor = self.batch.tensor(name);
            if Format::of(tensor.dtype()).is_some() {
                let mut numbers = read_floats(tensor);
                let parts = role.parts_in(self.batch).into_iter().enumerate();
                parts.filter(|it| is_nan(it.0)).for_each(|it| numbers[it.1].fill(f64::NAN));
                batch.tensors.insert(name.clone(), like(tensor, numbers));
            }
        }
        self.settled(batch)
    }

    /// With every tensor contiguous, no spare rows, and no other call.
    pub fn plain(self) -> Batch {
        Batch { layouts: Default::default(), spare_rows: 0, repeat: None, ..self.batch.clone() }
    }

    /// Other contents for the same tensors: the rows, and all elements, in the opposite order.
    pub fn mirrored(self) -> Batch {
        let backwards =
            |tensor: &AnyTensor| gather(tensor, tensor.shape(), &mut (0..count(tensor)).rev());
        let mut batch = self.tensors(|_, tensor| Some(backwards(tensor)));
        batch.lengths.values_mut().for_each(|lengths| lengths.reverse());
        Batch { repeat: None, ..batch }
    }

    /// With a copy of the first item in each empty row.
    pub fn without_empty_rows(self) -> Batch {
        let mut batch = self.tensors(|role, tensor| {
            let offsets = self.batch.offsets(role.ragged_axis()?);
            let rows = offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
            let runs: Vec<_> = rows.map(|row| if row.is_empty() { 0..1 } else { row }).collect();
            Some(take(tensor, 0, &runs))
        });
        batch.lengths.values_mut().flatten().for_each(|length| *length = (*length).max(1));
        self.settled(batch)
    }

    /// With this many axes in `…`. A new one has a size of 1.
    pub fn with_inner_rank(self, rank: usize) -> Batch {
        let surplus = (rank..self.batch.inner.len()).rev();
        let mut thin = surplus.fold(self.batch.clone(), |batch, position| {
            Input { batch: &batch, ..self }.inner(position, None)
        });
        thin.inner.resize(rank, 1);
        let input = Input { batch: &thin, ..self };
        self.settled(input.tensors(|role, tensor| Some(reshaped(tensor, &role.shape_in(&thin)))))
    }

    pub fn in_float32(self) -> Batch {
        let widened = self.tensors(|role, tensor| {
            let follows = role.dtype.is_none() && role.below.is_none();
            follows.then(|| tensor_of(DType::Float32, tensor.shape(), numbers_of(tensor)))
        });
        Batch { dtype: DType::Float32, is_random: false, ..widened }
    }

    /// With the tensors that `change` replaces.
    pub fn tensors(self, mut change: impl FnMut(&Role, &AnyTensor) -> Option<AnyTensor>) -> Batch {
        let mut batch = self.batch.clone();
        for (name, role) in self.signature.inputs() {
            batch.tensors.extend(change(&role, self.batch.tensor(&name)).map(|it| (name, it)));
        }
        batch
    }

    /// Fixes what follows from other sizes or values: widths, indices and layouts.
    pub fn settled(self, batch: Batch) -> Batch {
        let mut batch = Input { batch: &batch, ..self }.tensors(|role, tensor| {
            if let Some(axis) = role.axes.iter().position(|it| *it == Axis::Longest) {
                return Some(only(tensor, axis, 0..batch.longest()));
            }
            let below = role.below.as_ref()?.size_in(&batch).max(1) as u64;
            let mut indices = read_integers(tensor)?.into_iter().map(|it| it as u64 % below);
            Some(from_lanes(role.dtype_in(&batch), tensor.shape(), &mut || {
                indices.next().unwrap_or(0)
            }))
        });
        let Batch { layouts, tensors, .. } = &mut batch;
        layouts.retain(|name, layout| can_hold(*layout, &tensors[name]));
        batch
    }
}
