//! Faulty kernels of nests and the tensor pool.

use jagcheck_reference::tensor_pool::Philox;
use jagcheck_types::{AnyTensor, Error, Nest, PoolRandom, Result};

use crate::ops::built_in::AskReference;
use crate::ops::nest::{NestFlatten, NestPack};
use crate::ops::tensor_pool::TensorPool;
use crate::selftest::fault::{Fault, LIMITS};

type Sample = Nest<AnyTensor>;

#[derive(Clone, Copy, PartialEq)]
enum Slip {
    StoresOnlyOnAHit,
    DrawsWhileFilling,
    ShiftsEntries,
    InclusiveCoin,
    WideCoin,
    OneTooLarge,
}

fn pool(op: &TensorPool, slip: Option<Slip>) -> Result<Vec<Sample>> {
    let right = op.reference(LIMITS)?;
    if op.pool_size == 0 {
        return Ok(right);
    }
    let size = op.pool_size as usize + usize::from(slip == Some(Slip::OneTooLarge));
    let (mut random, mut entries) = (Philox::new(op.queue_seed, op.coin_seed), Vec::new());
    let query = |sample: &Sample| {
        if entries.len() < size {
            if slip == Some(Slip::DrawsWhileFilling) {
                random.coin();
            }
            entries.push(sample.clone());
            return sample.clone();
        }
        let is_hit = match (slip, random.coin()) {
            (Some(Slip::InclusiveCoin), coin) => coin <= op.probability as f32,
            (Some(Slip::WideCoin), coin) => f64::from(coin) < op.probability,
            (_, coin) => coin < op.probability as f32,
        };
        if !is_hit && slip == Some(Slip::StoresOnlyOnAHit) {
            return sample.clone();
        }
        let position = random.removal(size);
        let removed = if slip == Some(Slip::ShiftsEntries) {
            entries.remove(position)
        } else {
            entries.swap_remove(position)
        };
        entries.push(sample.clone());
        if is_hit { removed } else { sample.clone() }
    };
    Ok(op.inputs.iter().map(query).collect())
}

fn slipping(mistake: &'static str, slip: Slip) -> Fault {
    Fault::new(mistake, move |op| pool(op, Some(slip)))
}

/// Applies `change` to every part of a nest, from the inside out.
fn rewrite(nest: &mut Sample, change: fn(&mut Sample)) {
    match nest {
        Nest::Leaf(_) => {}
        Nest::List(items) | Nest::Tuple(items) => {
            items.iter_mut().for_each(|it| rewrite(it, change))
        }
        Nest::Dict(entries) => entries.iter_mut().for_each(|(_, it)| rewrite(it, change)),
    }
    change(nest);
}

pub fn faults() -> Vec<Fault> {
    vec![
        Fault::misreading("keys are sorted as UTF-16", |op: &mut NestFlatten| {
            rewrite(&mut op.nest, |nest| {
                if let Nest::Dict(entries) = nest {
                    let as_utf16 =
                        |key: &str| key.encode_utf16().map(|unit| format!("{unit:04x}")).collect();
                    entries.iter_mut().for_each(|(key, _)| *key = as_utf16(key));
                }
            });
        }),
        Fault::new("the walk's stack holds 64 containers", |op: &NestFlatten| {
            let mut limits = *LIMITS;
            limits.nest_depth = 64;
            op.reference(&limits)
        }),
        Fault::misreading("keys come back sorted", |op: &mut NestPack| {
            rewrite(&mut op.structure, |nest| {
                if let Nest::Dict(entries) = nest {
                    entries.sort_by(|a, b| a.0.cmp(&b.0));
                }
            });
        }),
        slipping("a sample is stored only on a hit", Slip::StoresOnlyOnAHit),
        slipping("a coin is drawn while filling", Slip::DrawsWhileFilling),
        slipping("removal shifts the later entries", Slip::ShiftsEntries),
        slipping("a coin equal to the probability is a hit", Slip::InclusiveCoin),
        slipping("the coin is compared in float64", Slip::WideCoin),
        slipping("the pool holds one sample too many", Slip::OneTooLarge),
        Fault::new("a tuple comes back as a list", |op: &TensorPool| {
            let mut outputs = op.reference(LIMITS)?;
            for output in outputs.iter_mut().skip(op.pool_size as usize) {
                rewrite(output, |nest| {
                    if let Nest::Tuple(items) = nest {
                        *nest = Nest::List(std::mem::take(items));
                    }
                });
            }
            Ok(outputs)
        }),
        Fault::new("a change of dtype is accepted", |op: &TensorPool| match op.reference(LIMITS) {
            Err(Error::DTypeMismatch { .. }) => Ok(op.inputs.clone()),
            other => other,
        }),
        Fault::misreading("a seed is read as 32 bits", |op: &mut TensorPool| {
            op.queue_seed[1] = (op.queue_seed[1] as i32).into()
        }),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_pool_is_right_without_a_slip() {
        assert!(super::Fault::new("none", |op| super::pool(op, None)).hunt(0).is_none());
    }
}
