//! Faulty kernels of ragged variants.

use jagcheck_reference::variant as right;
use jagcheck_types::{Element, Error, IndexType, RaggedVariant, Result, Splits, bf16, f16};

use crate::model::answer::Bytes;
use crate::op::tensors;
use crate::ops::built_in::AskReference;
use crate::ops::*;
use crate::selftest::fault::{Fault, LIMITS};

/// The right sum, unless the dtype is `T`: then each cell is `sum` of its terms.
fn sum_with<T: Element + Copy>(op: &VariantAdd, sum: impl Fn(&[T]) -> T) -> Result<RaggedVariant> {
    let mut result = op.reference(LIMITS)?;
    if let Ok(views) = op.inputs.iter().map(|it| it.values.view::<T>()).collect::<Result<Vec<_>>>()
    {
        let cell = |at| sum(&views.iter().map(|view| view.data()[at]).collect::<Vec<_>>());
        result.values =
            tensors::shaped(views[0].shape(), (0..views[0].data().len()).map(cell).collect());
    }
    Ok(result)
}

/// As [`sum_with`], in the specified order, with another way to add two numbers.
fn sum_by<T: Element + Copy>(op: &VariantAdd, plus: fn(T, T) -> T) -> Result<RaggedVariant> {
    sum_with(op, |terms: &[T]| {
        let mut terms = terms.to_vec();
        while terms.len() > 1 {
            let leftover = (terms.len() % 2 == 1).then(|| terms[terms.len() - 1]);
            terms = terms.chunks_exact(2).map(|pair| plus(pair[0], pair[1])).collect();
            terms[0] = leftover.map_or(terms[0], |last| plus(terms[0], last));
        }
        terms[0]
    })
}

/// Gives every input the splits of the first, if `look_alike` says that they have them.
fn assume_equal_splits(op: &mut VariantAdd, look_alike: fn(&Splits, &Splits) -> bool) {
    let Some((first, others)) = op.inputs.split_first_mut() else { return };
    for other in others.iter_mut().filter(|it| look_alike(&first.splits, &it.splits)) {
        other.splits = first.splits.clone();
    }
}

pub fn faults() -> Vec<Fault> {
    vec![
        Fault::misreading("only the outer splits are compared", |op| {
            assume_equal_splits(op, |a, b| {
                a.ragged_rank() == b.ragged_rank() && a.levels().next() == b.levels().next()
            });
        }),
        Fault::misreading("splits of different widths count as equal", |op| {
            assume_equal_splits(op, |a, b| a.to_vecs() == b.to_vecs());
        }),
        Fault::misreading(
            "only the first two inputs' splits are compared",
            |op: &mut VariantAdd| {
                let first = op.inputs.first().map(|it| it.splits.clone()).unwrap_or_default();
                op.inputs.iter_mut().skip(2).for_each(|input| input.splits = first.clone());
            },
        ),
        Fault::new("the dtype's support is checked first", |op: &VariantAdd| {
            op.inputs
                .first()
                .map(|it| right::add(&[RaggedVariant::new(it.values.clone(), Splits::default())]))
                .transpose()?;
            op.reference(LIMITS)
        }),
        Fault::new("the inputs are summed from left to right", |op| {
            sum_with::<f32>(op, |terms| terms[1..].iter().fold(terms[0], |a, b| a + b))
        }),
        Fault::new("the sum starts from +0, which loses -0", |op| {
            sum_by::<f64>(op, |a, b| 0.0 + a + b)
        }),
        Fault::new("int16 saturates", |op| sum_by(op, i16::saturating_add)),
        Fault::new("uint64 is added as float64", |op| {
            sum_by::<u64>(op, |a, b| {
                a.checked_add(b).map_or(a.wrapping_add(b), |it| it as f64 as u64)
            })
        }),
        Fault::new("subnormals are flushed to zero", |op| {
            sum_by::<f32>(op, |a, b| if (a + b).is_subnormal() { 0.0 } else { a + b })
        }),
        Fault::new("bfloat16 is truncated, not rounded", |op| {
            sum_by::<bf16>(op, |a, b| {
                bf16::from_bits(((a.to_f32() + b.to_f32()).to_bits() >> 16) as u16)
            })
        }),
        Fault::new("float16 is rounded once, at the end", |op| {
            sum_with::<f16>(op, |terms| f16::from_f32(terms.iter().map(|it| it.to_f32()).sum()))
        }),
        Fault::new("the values are multiplied by 0", |op: &VariantZerosLike| {
            let mut zeros = op.reference(LIMITS)?;
            if let Ok(values) = op.input.values.view::<f32>() {
                zeros.values = tensors::shaped(
                    values.shape(),
                    values.data().iter().map(|it| it * 0.0).collect(),
                );
            }
            Ok(zeros)
        }),
        Fault::new("a row's splits are not rebased to 0", |op: &VariantBatch| {
            let (mut rows, mut base) = (op.reference(LIMITS)?, 0);
            for row in &mut rows {
                let mut levels = row.splits.to_vecs();
                levels.iter_mut().take(1).flatten().for_each(|split| *split += base);
                base = levels.first().and_then(|level| level.last().copied()).unwrap_or(0);
                row.splits = Splits::new(row.splits.index_type(), levels)?;
            }
            Ok(rows)
        }),
        Fault::new("the result always has int64 splits", |op: &VariantStack| {
            let stacked = op.reference(LIMITS)?;
            Ok(RaggedVariant::new(
                stacked.values,
                Splits::new(IndexType::Int64, stacked.splits.to_vecs())?,
            ))
        }),
        Fault::misreading("int8 loses its sign", |op: &mut VariantEncode| {
            if let Ok(values) = op.input.values.view::<i8>() {
                op.input.values = tensors::shaped(
                    values.shape(),
                    values.data().iter().map(|it| it & 0x7f).collect(),
                );
            }
        }),
        Fault::new("a length past 127 is written as one byte", |op: &VariantEncode| {
            let Bytes(mut bytes) = op.reference(LIMITS)?;
            if !op.batched && bytes[5] >= 0x80 {
                bytes.remove(6);
            }
            Ok(Bytes(bytes))
        }),
        Fault::new("only what its own encoder writes is read", |op: &VariantDecode| {
            let variant = op.reference(LIMITS)?;
            let is_own = [right::encode(&variant), right::encode_batched(&variant)]
                .contains(&Ok(op.hex.0.clone()));
            if is_own { Ok(variant) } else { Err(Error::NoInputs) }
        }),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_sum_is_right_with_the_right_addition() {
        assert!(
            super::Fault::new("none", |op| super::sum_by::<f32>(op, |a, b| a + b))
                .hunt(0)
                .is_none()
        );
    }
}
