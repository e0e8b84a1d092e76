//! Faulty kernels of padding and its inverse.

use jagcheck_types::{
    AnyTensor, DType, Dim, Element, Error, PartitionType, Result, Shape, Side, Sides, TensorView,
    with_view,
};

use crate::memory::slices::Memory;
use crate::model::case::Placement;
use crate::op::laws::concrete;
use crate::op::tensors::{self, BitLayout};
use crate::ops::built_in::AskReference;
use crate::ops::dense_to_ragged::DenseToRagged;
use crate::ops::padding_mask::PaddingMask;
use crate::ops::ragged_to_dense::arguments::RaggedToDense;
use crate::ops::ragged_to_dense_shape::RaggedToDenseShape;
use crate::selftest::fault::{Fault, LIMITS};
use crate::selftest::stray;

/// What a fast path for one ragged level and a scalar default can get wrong.
#[derive(Clone, Copy, PartialEq)]
enum Slip {
    VectorTail,
    OverRead,
    UnderRead,
    OverWrite,
    UnwrittenPadding,
    UnwrittenExtraRows,
    SixteenBitLength,
    OnePastAVector,
    WholeBlockOfRows,
    AlignedLoad,
    NegativeZero,
}

fn pad(op: &RaggedToDense, memory: &Memory, slip: Option<Slip>) -> Result<AnyTensor> {
    let general = op.reference(LIMITS)?;
    let is_simple =
        op.default.shape().is_empty() && op.sides() == Sides::RIGHT && tensors::count(&general) > 0;
    let Some(layout) = op.layout().filter(|layout| layout.0.len() == 1 && is_simple) else {
        return Ok(general);
    };
    with_view!(op.values, values => Ok(pad_rows(values, &layout.0[0], op.default.view()?, general.shape(), memory, slip)))
}

fn pad_rows<T: Element>(
    values: TensorView<T>,
    lengths: &[usize],
    default: TensorView<T>,
    shape: &[usize],
    memory: &Memory,
    slip: Option<Slip>,
) -> AnyTensor {
    let (values, out) = (memory.input(values.data()), memory.output::<T>(shape.iter().product()));
    let (cell, lanes) = (shape[2..].iter().product::<usize>(), 32 / size_of::<T>());
    let is_zero = slip == Some(Slip::NegativeZero) && default.data()[0] == T::default();
    let default = if is_zero { T::default() } else { default.data()[0].clone() };
    let rows = match slip {
        Some(Slip::UnwrittenExtraRows) => lengths.len(),
        Some(Slip::WholeBlockOfRows) if shape[0].is_multiple_of(1024) => shape[0] - 1024,
        _ => shape[0],
    };
    let mut start = 0;
    for (row, to) in out.chunks_mut(shape[1] * cell).enumerate().take(rows) {
        let length = lengths.get(row).map_or(0, |length| length * cell);
        let (mut from, kept) = (&values[start..start + length], length.min(to.len()));
        let copied = match slip {
            Some(Slip::VectorTail) if kept > lanes => kept - kept % lanes,
            Some(Slip::SixteenBitLength) => (kept as u16).into(),
            Some(Slip::OnePastAVector) if kept == 4 * lanes + 1 => kept - 1,
            _ => kept,
        };
        match slip {
            Some(Slip::OverRead) if kept > 0 => {
                stray::read(memory, values, size_of_val(&values[..start + kept]) as isize)
            }
            Some(Slip::UnderRead) if kept > 0 => {
                stray::read(memory, values, size_of_val(&values[..start]) as isize - 1)
            }
            // An aligned load ignores the low bits of its address.
            Some(Slip::AlignedLoad) if kept >= lanes && start == 0 => {
                let is_aligned = values.as_ptr().addr().is_multiple_of(16)
                    || memory.placement() == Placement::Allocated;
                from = if is_aligned { from } else { &from[1..] };
            }
            _ => {}
        }
        let copied = copied.min(from.len());
        to[..copied].clone_from_slice(&from[..copied]);
        if slip != Some(Slip::UnwrittenPadding) {
            to[copied..].fill(default.clone());
        }
        start += length;
    }
    if slip == Some(Slip::OverWrite) && !size_of_val(out).is_multiple_of(16) {
        stray::write_after(memory, out);
    }
    tensors::shaped(shape, out.to_vec())
}

fn slipping(mistake: &'static str, slip: Slip) -> Fault {
    Fault::with_memory(mistake, move |op, memory| pad(op, memory, Some(slip)))
}

fn has_type(op: &RaggedToDense, level: usize, kind: PartitionType) -> bool {
    op.partitions.get(level).is_some_and(|partition| partition.kind.parse() == Ok(kind))
}

pub fn faults() -> Vec<Fault> {
    vec![
        Fault::misreading("the default's shape is not checked", |op: &mut RaggedToDenseShape| {
            op.default = Shape::UNKNOWN
        }),
        Fault::misreading(
            "FIRST_DIM_SIZE counts as a ragged level",
            |op: &mut RaggedToDenseShape| {
                let is_first = |name: &&mut String| name.parse() == Ok(PartitionType::FirstDimSize);
                op.partition_types
                    .iter_mut()
                    .take(1)
                    .filter(is_first)
                    .for_each(|name| *name = "ROW_SPLITS".into());
            },
        ),
        slipping("a row's tail after its last whole vector is dropped", Slip::VectorTail),
        slipping("one element past each row is read", Slip::OverRead),
        slipping("one element before each row is read", Slip::UnderRead),
        slipping("the last vector is stored whole", Slip::OverWrite),
        slipping("the padding is not written", Slip::UnwrittenPadding),
        slipping("rows past the last ragged one are not written", Slip::UnwrittenExtraRows),
        slipping("a row's length is held in 16 bits", Slip::SixteenBitLength),
        slipping("a row one longer than the unrolled loop loses its end", Slip::OnePastAVector),
        slipping("a last block of exactly 1,024 rows is skipped", Slip::WholeBlockOfRows),
        slipping("the values are assumed to be aligned", Slip::AlignedLoad),
        slipping("a default that equals 0 is written as +0", Slip::NegativeZero),
        Fault::with_memory("the input is used as scratch space", |op: &RaggedToDense, memory| {
            stray::spoil_input(
                memory,
                op.values.as_bytes().filter(|it| !it.is_empty()).unwrap_or(&[0]),
            );
            op.reference(LIMITS)
        }),
        Fault::new("the default is checked from the left", |op: &RaggedToDense| {
            let dense = op.reference(LIMITS)?;
            let (default, inner) = (op.default.shape(), &op.values.shape()[1..]);
            let fits = default.len() > inner.len()
                || default.iter().zip(inner).all(|(a, b)| *a == 1 || a == b);
            if fits { Ok(dense) } else { Err(Error::UnknownRank) }
        }),
        Fault::misreading("the padding passes through float64", |op: &mut RaggedToDense| {
            if let Ok(default) = op.default.view::<i64>() {
                op.default = tensors::shaped(
                    default.shape(),
                    default.data().iter().map(|&it| it as f64 as i64).collect(),
                );
            }
        }),
        Fault::misreading("copying float32 quiets its NaNs", |op: &mut RaggedToDense| {
            if let Ok(values) = op.values.view::<f32>() {
                let is_nan = |it: f32| BitLayout::of(DType::Float32).is_nan(it.to_bits().into());
                let quiet = |&it: &f32| f32::from_bits(it.to_bits() | u32::from(is_nan(it)) << 22);
                op.values =
                    tensors::shaped(values.shape(), values.data().iter().map(quiet).collect());
            }
        }),
        Fault::misreading(
            "the width comes only from the rows that are kept",
            |op: &mut RaggedToDense| {
                if let (Some(layout), Some([Dim::Known(rows), Dim::Unknown, rest @ ..])) =
                    (op.layout(), op.shape.dims())
                {
                    let longest =
                        layout.0[0].iter().take(*rows as usize).max().map_or(0, |&it| it as u64);
                    op.shape = [Dim::Known(*rows), Dim::Known(longest)]
                        .into_iter()
                        .chain(rest.to_vec())
                        .collect();
                }
            },
        ),
        Fault::misreading("empty rows after the last row id are lost", |op: &mut RaggedToDense| {
            if op.layout().is_some()
                && has_type(op, 0, PartitionType::FirstDimSize)
                && has_type(op, 1, PartitionType::ValueRowIds)
            {
                op.partitions[0].data = vec![op.partitions[1].data.last().map_or(0, |id| id + 1)];
            }
        }),
        Fault::misreading("only the ends of the splits are checked", |op: &mut RaggedToDense| {
            if has_type(op, 0, PartitionType::RowSplits)
                && let [_, between @ .., last] = &mut op.partitions[0].data[..]
            {
                between.iter_mut().for_each(|split| *split = (*split).clamp(0, (*last).max(0)));
                between.sort_unstable();
            }
        }),
        Fault::misreading("int64 indices are read as 32 bits", |op: &mut RaggedToDense| {
            op.partitions
                .iter_mut()
                .flat_map(|it| &mut it.data)
                .for_each(|index| *index = (*index as i32).into());
        }),
        Fault::new(
            "partitions are not checked if the result is empty",
            |op: &RaggedToDense| match (op.reference(LIMITS), concrete(&op.shape)) {
                (Err(Error::Partition { .. }), Some(shape)) if shape.first() == Some(&0) => {
                    Ok(tensors::zeros(op.values.dtype(), &shape))
                }
                (result, _) => result,
            },
        ),
        Fault::misreading("at most 5 ragged levels are taken", |op: &mut RaggedToDense| {
            op.partitions.truncate(6)
        }),
        Fault::misreading("rows are cut on the side that is padded", |op: &mut RaggedToDense| {
            op.cut_side = op.pad_side
        }),
        Fault::misreading(
            "the maximum width is taken for a fixed one",
            |op: &mut RaggedToDense| {
                if let (Some(most), Ok(dense), Some(layout)) =
                    (op.max_width, op.reference(LIMITS), op.layout())
                {
                    let mut sizes = dense.shape().to_vec();
                    sizes[layout.0.len()] = most;
                    op.shape = sizes[..].into();
                }
            },
        ),
        Fault::misreading(
            "the multiple is taken to be a power of two",
            |op: &mut RaggedToDense| {
                op.width_multiple = op.width_multiple.map(|it| it & it.wrapping_neg())
            },
        ),
        Fault::misreading("the inverse ignores a cut on the left", |op: &mut DenseToRagged| {
            op.cut_side = Side::Right
        }),
        Fault::misreading("the mask stays on the left", |op: &mut PaddingMask| {
            op.pad_side = Side::Right
        }),
        Fault::with_memory(
            "values whose cell was cut are not written",
            |op: &DenseToRagged, memory| {
                let ones = tensors::from_lanes(DType::Bool, op.dense.shape(), &mut || 1);
                let (values, is_kept) = (
                    op.reference(LIMITS)?,
                    DenseToRagged { dense: ones, ..op.clone() }.reference(LIMITS)?,
                );
                with_view!(values, values => {
                    let out = memory.output(values.data().len());
                    let cells = out.iter_mut().zip(values.data()).zip(is_kept.view::<bool>()?.data());
                    cells.filter(|(_, is_kept)| **is_kept).for_each(|((to, value), _)| Clone::clone_from(to, value));
                    Ok(tensors::shaped(values.shape(), out.to_vec()))
                })
            },
        ),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_fast_path_is_right_without_a_slip() {
        let mut control =
            super::Fault::with_memory("none", |op, memory| super::pad(op, memory, None));
        assert!(control.hunt(0).is_none());
    }
}
