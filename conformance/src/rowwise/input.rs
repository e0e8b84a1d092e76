//! A batch under its signature: whether the two agree, and variations in which they still do.

use std::iter::repeat_n;
use std::ops::Range;

use jagcheck_reference::arithmetic::{Format, read_floats};
use jagcheck_types::{AnyTensor, DType};

use crate::op::simplify::without_axis;
use crate::op::tensors::{count, gather, like, numbers_of, only, reshaped, take, tensor_of};
use crate::rowwise::batch::{Batch, offsets_of};
use crate::rowwise::constraints;
use crate::rowwise::domain::Domain;
use crate::rowwise::pool::Arrangement;
use crate::rowwise::role::{Axis, Role};
use crate::rowwise::signature::Signature;
use crate::rowwise::storage::far_width;
use crate::rowwise::stored::{StoredIn, can_hold};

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

    /// Whether the constraints hold, and each tensor has the shape, the dtype and the values of its
    /// role, and fits its layout.
    pub fn is_well_formed(self) -> bool {
        let Self { signature, batch } = self;
        let fits_role = |(name, role): &(String, Role)| {
            let tensor = batch.tensor(name);
            tensor.dtype() == role.dtype_in(batch)
                && batch.layouts.get(name).is_none_or(|&layout| can_hold(layout, tensor))
                && role.allows_values(batch, tensor)
        };
        self.has_shapes()
            && constraints::hold_in(&signature.constraints, batch)
            && batch.padding_rows.last().is_none_or(|&row| row < batch.rows())
            && signature.inputs().iter().all(fits_role)
    }

    /// The pool that one of the results and gradients is in, if it is in one.
    pub fn pool_of_result(self, result: usize) -> Option<StoredIn<'a>> {
        StoredIn::of(self.batch, self.signature.argument_of(result)?)
    }

    /// These rows, in this order.
    pub fn rows(self, rows: &[usize]) -> Batch {
        let mut batch = self.tensors(|role, tensor| {
            let offsets = offsets_of(&role.lengths_in(self.batch));
            let run = |&row: &usize| offsets[row] as usize..offsets[row + 1] as usize;
            (!role.is_shared()).then(|| take(tensor, 0, &rows.iter().map(run).collect::<Vec<_>>()))
        });
        for lengths in batch.lengths.values_mut() {
            *lengths = rows.iter().map(|&row| lengths[row]).collect();
        }
        let is_padding = |&at: &usize| self.batch.padding_rows.contains(&rows[at]);
        self.settled(Batch { padding_rows: (0..rows.len()).filter(is_padding).collect(), ..batch })
    }

    /// Of each row on these ragged axes, the items that `kept` gives for its number and length.
    pub fn items(self, axes: &[&str], kept: impl Fn(usize, usize) -> Range<usize>) -> Batch {
        let mut outline = self.batch.clone();
        for (_, lengths) in outline.lengths.iter_mut().filter(|it| axes.contains(&&**it.0)) {
            lengths.iter_mut().enumerate().for_each(|(row, it)| *it = kept(row, *it).len());
        }
        self.cut(outline, |axis, row| match axes.contains(&axis) {
            true => kept(row, self.batch.lengths[axis][row]).start,
            false => 0,
        })
    }

    /// These indices of every axis of this name.
    pub fn size(self, name: &str, kept: Range<usize>) -> Batch {
        let mut outline = self.batch.clone();
        outline.sizes.insert(name.into(), kept.len());
        self.cut(outline, |axis, _| if axis == name { kept.start } else { 0 })
    }

    /// As [`Self::resized`], with any size lowered further that the constraints need lower. If that
    /// is not enough, the batch stays as it is.
    fn cut(self, outline: Batch, start: impl Fn(&str, usize) -> usize) -> Batch {
        let axes = self.signature.ragged_axes();
        let no_greater = |name: &str, size: usize| {
            Domain::Range(if axes.contains(&name) { 0 } else { size.min(1) }..=size)
        };
        let fitted = constraints::fitted(&self.signature.constraints, outline, &axes, no_greater);
        fitted.map_or_else(|| self.batch.clone(), |outline| self.resized(outline, start))
    }

    /// With the sizes and the lengths of `outline`. Along an axis of one name, in one row, a tensor
    /// keeps the indices from `start` on. Where it has too few, it repeats its very first.
    fn resized(self, outline: Batch, start: impl Fn(&str, usize) -> usize) -> Batch {
        let resize = |tensor: AnyTensor, (at, axis): (usize, &Axis)| {
            let [old, new] = [self.batch, &outline].map(|batch| match axis {
                Axis::Ragged(formula) => batch.lengths_on(formula).into_owned(),
                _ => vec![axis.size_in(batch)],
            });
            let Some(formula) = axis.formula().filter(|_| old != new) else { return tensor };
            let mut runs = Vec::new();
            for (row, offset) in offsets_of(&old).into_iter().take(old.len()).enumerate() {
                let skipped = formula.name().map_or(0, |name| start(name, row));
                let (first, kept) = (offset as usize + skipped, new[row].min(old[row] - skipped));
                runs.push(first..first + kept);
                runs.extend(repeat_n(0..1, new[row] - kept));
            }
            take(&tensor, at, &runs)
        };
        let Batch { tensors, .. } = self.tensors(|role, tensor| {
            Some(role.axes.iter().enumerate().fold(tensor.clone(), resize))
        });
        self.settled(Batch { tensors, ..outline.clone() })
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

    /// With every tensor contiguous, every pool in order, no spare rows, and no other call.
    pub fn plain(self) -> Batch {
        let mut batch = self.batch.clone();
        batch.pools.iter_mut().for_each(|pool| pool.arrangement = Arrangement::default());
        Batch { layouts: Default::default(), spare_rows: 0, repeat: None, ..batch }
    }

    /// Other contents for the same tensors: the rows, and all elements, in the opposite order.
    pub fn mirrored(self) -> Batch {
        let backwards =
            |tensor: &AnyTensor| gather(tensor, tensor.shape(), &mut (0..count(tensor)).rev());
        let mut batch = self.tensors(|_, tensor| Some(backwards(tensor)));
        batch.lengths.values_mut().for_each(|lengths| lengths.reverse());
        let padding_rows = batch.padding_rows.iter().map(|row| batch.rows() - 1 - row).collect();
        Batch { repeat: None, padding_rows, ..batch }
    }

    /// With a copy of the first item in each empty row.
    pub fn without_empty_rows(self) -> Batch {
        let mut outline = self.batch.clone();
        outline.lengths.values_mut().flatten().for_each(|length| *length = (*length).max(1));
        self.resized(outline, |_, _| 0)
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

    /// Fixes what follows from other sizes or values: widths, indices, layouts and gaps.
    pub fn settled(self, batch: Batch) -> Batch {
        let mut batch = Input { batch: &batch, ..self }.tensors(|role, tensor| {
            if let Some(axis) = role.axes.iter().position(|it| *it == Axis::Longest) {
                return Some(only(tensor, axis, 0..batch.longest()));
            }
            role.below.as_ref().map(|_| role.with_valid_indices(&batch, tensor))
        });
        for at in 0..batch.pools.len() {
            if far_width(&batch.pools[at], &batch).is_none() {
                batch.pools[at].arrangement.gap = 0;
            }
        }
        let Batch { layouts, tensors, .. } = &mut batch;
        layouts.retain(|name, layout| can_hold(*layout, &tensors[name]));
        batch
    }
}
