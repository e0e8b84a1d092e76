//! Changing a batch, so that its tensors, lengths and sizes still agree.

use std::ops::Range;

use jagcheck_reference::arithmetic::{Format, read_floats, write_floats};
use jagcheck_types::{AnyTensor, DType};

use crate::model::layout::Layout;
use crate::rowwise::batch::Batch;
use crate::rowwise::role::{Axis, Role};
use crate::rowwise::signature::Signature;
use crate::spec::bits::read_integers;
use crate::spec::simplify::without_axis;
use crate::spec::tensors::{count, from_lanes, gather, only, reshaped, take};

/// Makes variations of one batch.
#[derive(Clone, Copy)]
pub struct Editor<'a> {
    pub signature: &'a Signature,
    pub batch: &'a Batch,
}

impl Editor<'_> {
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
            Editor { batch: &batch, ..self }.inner(position, None)
        });
        thin.inner.resize(rank, 1);
        let editor = Editor { batch: &thin, ..self };
        self.settled(editor.tensors(|role, tensor| Some(reshaped(tensor, &role.shape_in(&thin)))))
    }

    pub fn in_float32(self) -> Batch {
        let widened = self.tensors(|role, tensor| {
            let follows = role.dtype.is_none() && role.below.is_none();
            follows.then(|| tensor_of(DType::Float32, tensor.shape(), numbers_of(tensor)))
        });
        Batch { dtype: DType::Float32, ..widened }
    }

    /// With the tensors that `change` replaces.
    pub fn tensors(self, mut change: impl FnMut(&Role, &AnyTensor) -> Option<AnyTensor>) -> Batch {
        let mut batch = self.batch.clone();
        for (name, role) in self.signature.inputs() {
            batch.tensors.extend(change(&role, self.batch.tensor(&name)).map(|it| (name, it)));
        }
        batch
    }

    /// Mends what follows from other sizes or values: widths, indices and layouts.
    pub fn settled(self, batch: Batch) -> Batch {
        let mut batch = Editor { batch: &batch, ..self }.tensors(|role, tensor| {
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

/// Whether a tensor can lie in this layout, and is then not contiguous.
pub fn can_hold(layout: Layout, tensor: &AnyTensor) -> bool {
    layout.suits(tensor.shape()) && broadcast(layout, tensor) == *tensor
}

/// The tensor with its first slice all along each axis that the layout broadcasts.
pub fn broadcast(layout: Layout, tensor: &AnyTensor) -> AnyTensor {
    let Layout::Broadcast(axis) = layout else { return tensor.clone() };
    let (shape, mut strides) = (tensor.shape(), Layout::Contiguous.strides(tensor.shape()));
    let steps = strides.steps.iter_mut().enumerate();
    steps.filter(|it| axis.is_none_or(|axis| axis == it.0)).for_each(|it| *it.1 = 0);
    gather(tensor, shape, &mut strides.places(shape).into_iter())
}

/// The elements of a tensor of floats, integers or bools.
pub fn numbers_of(tensor: &AnyTensor) -> Vec<f64> {
    match (read_integers(tensor), tensor.view::<bool>()) {
        (Some(integers), _) => integers.into_iter().map(|it| it as f64).collect(),
        (_, Ok(bools)) => bools.data().iter().map(|&it| f64::from(it)).collect(),
        _ => read_floats(tensor),
    }
}

pub fn tensor_of(
    dtype: DType,
    shape: &[usize],
    numbers: impl IntoIterator<Item = f64>,
) -> AnyTensor {
    let mut numbers = numbers.into_iter();
    match Format::of(dtype) {
        Some(_) => write_floats(dtype, shape, numbers),
        None => from_lanes(dtype, shape, &mut || numbers.next().unwrap_or(0.0) as i128 as u64),
    }
}

/// Other numbers, in the dtype and the shape of `tensor`.
pub fn like(tensor: &AnyTensor, numbers: impl IntoIterator<Item = f64>) -> AnyTensor {
    tensor_of(tensor.dtype(), tensor.shape(), numbers)
}
