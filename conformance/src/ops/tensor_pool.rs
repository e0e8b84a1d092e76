//! The history buffer of GAN training.

use std::collections::HashMap;
use std::iter::zip;

use jagcheck_reference::nest::flatten;
use jagcheck_reference::tensor_pool as reference;
use jagcheck_types::{AnyTensor, DType, Error, Limits, Nest, PoolOptions, Result};
use serde::{Deserialize, Serialize};

use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::model::finding::{Finding, Symptom};
use crate::op::compare::{compare_exactly, same};
use crate::op::generate::source::{MAX_OBJECTS, Source};
use crate::op::interface::Op;
use crate::op::laws::{LAW_LIMITS, Law, require};
use crate::op::simplify::{numbered, shorter, simpler_nests, smaller};
use crate::op::tensors::{self, BitLayout};
use crate::ops::built_in::{BuiltIn, count, vary};

const POOL_SIZE: usize = 0;
const STEPS_WHEN_FULL: usize = 1;

/// `tensor_pool`: what a new pool returns for each of a series of samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TensorPool {
    /// How many samples the pool holds.
    #[serde(default = "default_size")]
    pub pool_size: i64,
    /// The chance that a full pool returns an old sample.
    #[serde(default = "default_probability", with = "crate::model::json::float")]
    pub probability: f64,
    /// Seeds the choice of the entry to remove.
    pub queue_seed: [i64; 2],
    /// Seeds the choice between that entry and the new sample.
    pub coin_seed: [i64; 2],
    /// The samples.
    pub inputs: Vec<Nest<AnyTensor>>,
}

fn default_size() -> i64 {
    PoolOptions::default().size as i64
}

fn default_probability() -> f64 {
    PoolOptions::default().probability
}

impl TensorPool {
    pub(crate) fn options(&self) -> Result<PoolOptions> {
        Ok(PoolOptions { size: count("pool_size", self.pool_size)?, probability: self.probability })
    }
}

impl Op for BuiltIn<TensorPool> {
    type Input = TensorPool;
    type Answer = Vec<Nest<AnyTensor>>;

    fn name(&self) -> &str {
        "tensor_pool"
    }

    fn profile(&self) -> Profile {
        Profile {
            long_sizes: 2,
            is_random: true,
            classes: &["no-pool", "full", "pool>32", "pool>1024", "pool>65535"],
            ..Profile::default()
        }
    }

    fn reference(&self, args: &TensorPool, limits: &Limits) -> Result<Self::Answer> {
        let random = reference::Philox::new(args.queue_seed, args.coin_seed);
        let mut pool = reference::TensorPool::new(args.options()?, random, *limits)?;
        args.inputs.iter().map(|sample| pool.query(sample)).collect()
    }

    fn compare(
        &self,
        args: &TensorPool,
        expected: Self::Answer,
        actual: Self::Answer,
        capabilities: &Capabilities,
    ) -> Result<(), Finding> {
        if capabilities.own_random {
            is_plausible(args.pool_size as usize, args.probability, &args.inputs, &actual)
        } else {
            compare_exactly(expected, actual)
        }
    }

    fn generate(&self, source: &mut Source) -> TensorPool {
        let long = [POOL_SIZE, STEPS_WHEN_FULL]
            .map(|place| source.long_size_at(place).map(|it| it.min(MAX_OBJECTS)));
        let size = long[0].unwrap_or_else(|| source.short(5));
        let steps = size + long[1].unwrap_or_else(|| source.within(0..=12)) - usize::from(size > 0);
        let structure =
            if long == [None; 2] { source.structure() } else { Nest::Leaf(source.numeric_dtype()) };
        let mut bulk = source.bulk();
        let mask = if source.capabilities.corner_cases { -1 } else { i64::MAX };
        let mut seed = || {
            mask & if source.one_in(2) {
                bulk.i64(..)
            } else {
                source.pick(&[1, 2, 87_654_321, -1])
            }
        };
        let [queue_seed, coin_seed] = [[seed(), seed()], [seed(), seed()]];
        let probability = match source.below(8) {
            0..5 => source.pick(&[0.5, 1.0, 1.0, 0.0, 0.9]),
            5 => bulk.f64(),
            // At the first coin, or too near it for float32 to tell apart.
            _ => {
                let coin = jagcheck_types::PoolRandom::coin(&mut reference::Philox::new(
                    queue_seed, coin_seed,
                ));
                f64::from(coin) + source.pick(&[0.0, 1e-12, 1e-7])
            }
        };
        let inputs = match structure {
            // Frequencies show only among samples that all differ, as these do in any dtype.
            Nest::Leaf(dtype) if source.capabilities.own_random => {
                let digits = |step: usize| {
                    let mut bits = (0..).map(|bit| (step >> (bit % 12) & 1) as u64);
                    tensors::from_lanes(dtype, &[12], &mut || {
                        BitLayout::of(dtype).whole(bits.next().unwrap_or(0))
                    })
                };
                (0..steps).map(digits).map(Nest::Leaf).collect()
            }
            _ => (0..steps).map(|_| source.sample(&structure, &mut bulk)).collect(),
        };
        let mut op =
            TensorPool { pool_size: size as i64, probability, queue_seed, coin_seed, inputs };
        match source.flaw(8) {
            Some(0) => op.pool_size = source.pick(&[-1, i64::MIN, i64::MAX, 1 << 32]),
            Some(1) => {
                op.probability = source.pick(&[-0.5, 1.5, 1.0 + f64::EPSILON, -1e-300, f64::NAN])
            }
            Some(_) => {
                let mut other = structure;
                source.alter(&mut other);
                op.inputs.insert(source.position(steps + 1), source.sample(&other, &mut bulk));
            }
            None => {}
        }
        op
    }

    fn exhaustive(&self) -> Vec<TensorPool> {
        let mut all = Vec::new();
        for (pool_size, steps) in (0..4).flat_map(|size| (0..9).map(move |steps| (size, steps))) {
            let inputs: Vec<_> = (1..=steps)
                .map(|it| Nest::Leaf(tensors::counting(DType::Int32, &[], it)))
                .collect();
            let with = |probability| TensorPool {
                pool_size,
                probability,
                queue_seed: [1, 2],
                coin_seed: [1, 3],
                inputs: inputs.clone(),
            };
            all.extend([0.0, 0.5, 1.0].map(with));
        }
        all
    }

    fn simpler(&self, args: &TensorPool) -> Vec<TensorPool> {
        let mut simpler = Vec::new();
        vary!(simpler, args, inputs in shorter(&args.inputs));
        vary!(simpler, args, pool_size in smaller(args.pool_size));
        let steps: Vec<_> = args.inputs.iter().map(simpler_nests).collect();
        let shared = steps.iter().map(Vec::len).min().unwrap_or(0);
        vary!(simpler, args, inputs in (0..shared).map(|at| steps.iter().map(|it| it[at].clone()).collect()));
        vary!(simpler, args, inputs in numbered(&args.inputs));
        vary!(simpler, args, probability in [1.0, 0.5].into_iter().take_while(|&it| it != args.probability));
        vary!(simpler, args, queue_seed in Some([1, 2]).filter(|it| *it != args.queue_seed));
        vary!(simpler, args, coin_seed in Some([1, 3]).filter(|it| *it != args.coin_seed));
        simpler
    }

    fn classify(&self, args: &TensorPool, classes: &mut Classes) {
        args.inputs.iter().take(1).for_each(|sample| classes.nest(sample));
        classes.add_if(args.pool_size == 0, "no-pool");
        classes.add_if((1..args.inputs.len() as i64).contains(&args.pool_size), "full");
        classes.size("pool", args.pool_size.max(0) as usize);
    }

    fn is_within(&self, args: &TensorPool, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        let has_negative_seed = || args.queue_seed.iter().chain(&args.coin_seed).any(|&it| it < 0);
        args.inputs.iter().all(|sample| capabilities.takes_nest(sample))
            && capabilities.takes_corner(|| args.probability.is_nan() || has_negative_seed())
    }

    /// The pool as a state machine whose draws are not known.
    fn laws(&self, args: &TensorPool, answer: Option<&Self::Answer>) -> Law {
        let Some(outputs) = answer else { return Ok(()) };
        require(outputs.len() == args.inputs.len(), "each sample has one answer")?;
        let size = args.pool_size as usize;
        // The samples that have not come back yet, of which the pool holds `size`.
        let mut unreturned = Vec::new();
        for (step, (input, output)) in zip(&args.inputs, outputs).enumerate() {
            if step < size || size == 0 || args.probability == 0.0 {
                require(output == input, "a sample passes through unless an old one is drawn")?;
            } else if output != input || args.probability == 1.0 {
                let leaves = flatten(output, &LAW_LIMITS).ok();
                let position = unreturned.iter().rposition(|earlier| *earlier == leaves);
                unreturned
                    .remove(position.ok_or("an old sample comes back whole, and at most once")?);
            }
            unreturned.push(flatten(input, &LAW_LIMITS).ok());
        }
        Ok(())
    }
}

/// The chance that one test of a frequency fails a correct pool.
const FALSE_ALARM_RATE: f64 = 1e-12;

pub fn is_plausible(
    size: usize,
    probability: f64,
    inputs: &[Nest<AnyTensor>],
    outputs: &[Nest<AnyTensor>],
) -> Result<(), Finding> {
    same(Symptom::WrongForm, "the length", inputs.len(), outputs.len())?;
    let probability = f64::from(probability as f32);

    // For each distinct sample, the steps at which it went in and has not come back since.
    let mut unreturned: HashMap<String, Vec<usize>> = HashMap::new();
    let (mut old, mut newest) = (0, 0);
    for (step, (input, output)) in zip(inputs, outputs).enumerate() {
        let wrong = |what| Err(Symptom::WrongValue.with(format!("item {step}: {what}")));
        let (input, output) = (identity(input), identity(output));
        if size == 0 || step < size || probability == 0.0 {
            if output != input {
                return wrong("the sample should have passed through");
            }
        } else if output != input || probability == 1.0 {
            let Some(stored) = unreturned.get_mut(&output).and_then(Vec::pop) else {
                return wrong("it is no earlier sample that the pool can still hold");
            };
            old += 1;
            newest += usize::from(stored + 1 == step);
        }
        unreturned.entry(input).or_default().push(step);
    }

    // Among equal samples, there is no telling which came back.
    if size == 0 || unreturned.len() < inputs.len() {
        return Ok(());
    }
    let draws = inputs.len().saturating_sub(size);
    is_likely("an old sample", old, draws, probability)?;
    is_likely("the sample just before", newest, draws, probability / size as f64)
}

/// Text that is equal for two nests if they are, whatever the order of their keys.
fn identity(nest: &Nest<AnyTensor>) -> String {
    let joined = |items: &[_]| items.iter().map(identity).collect::<Vec<_>>().join(",");
    match nest {
        Nest::Leaf(tensor) => serde_json::to_string(tensor).unwrap_or_default(),
        Nest::List(items) => format!("[{}]", joined(items)),
        Nest::Tuple(items) => format!("({})", joined(items)),
        Nest::Dict(entries) => {
            let mut entries: Vec<_> =
                entries.iter().map(|(key, value)| format!("{key:?}:{}", identity(value))).collect();
            entries.sort_unstable();
            format!("{{{}}}", entries.join(","))
        }
    }
}

/// Hoeffding's bound on the sum of independent draws.
fn is_likely(what: &str, count: usize, draws: usize, chance: f64) -> Result<(), Finding> {
    let mean = draws as f64 * chance;
    let reach = (draws as f64 * (2.0 / FALSE_ALARM_RATE).ln() / 2.0).sqrt();
    if (count as f64 - mean).abs() <= reach {
        return Ok(());
    }
    let detail = format!("{what} came back {count} times in {draws}, not about {mean:.0}");
    Err(Symptom::WrongFrequency.with(detail))
}
