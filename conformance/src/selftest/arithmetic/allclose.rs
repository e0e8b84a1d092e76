//! The test that most kernels get, for comparison: normal values, and a fixed tolerance.

use std::iter::{repeat_with, zip};

use fastrand::Rng;
use jagcheck_reference::arithmetic::{read_floats, write_floats};
use jagcheck_types::{AnyTensor, DType, Limits, Reduction};
use serde_json::json;

use crate::memory::slices::Memory;
use crate::model::answer::{Answer, Value};
use crate::model::case::{Case, Setup};
use crate::op::generate::numbers::normal;
use crate::ops::{BUILT_IN, row_op};
use crate::rowwise::batch::Batch;
use crate::rowwise::signature::Signature;
use crate::targets::target::Target;

const CASES: usize = 30;

/// Each dtype, with the relative and absolute tolerance that it is given.
const TOLERANCES: [(DType, f64); 3] =
    [(DType::Float32, 1e-4), (DType::Float16, 1e-2), (DType::BFloat16, 1e-2)];

/// Some cases of one op, each with its real result and its tolerance.
pub struct Allclose(Vec<(Case, AnyTensor, f64)>);

impl Allclose {
    /// `None` for an op that is not arithmetic.
    pub fn of(op: &str, seed: u64) -> Option<Self> {
        let (mut random, entry) = (Rng::with_seed(seed), BUILT_IN.find(op).ok()?);
        let signature = row_op(op)?.signature();
        let cases = (0..CASES).map(|number| {
            let (dtype, tolerance) = TOLERANCES[number % TOLERANCES.len()];
            let call = entry.call(&draw(&signature, dtype, number, &mut random));
            let expected = call.reference(&Limits::DEFAULT).ok()?.try_into().ok()?;
            Some((
                Case::new(format!("{op}/allclose/{number}"), call, Setup::default()),
                expected,
                tolerance,
            ))
        });
        cases.collect::<Option<_>>().map(Self)
    }

    pub fn rejects(&self, target: &mut dyn Target) -> bool {
        self.0.iter().any(|(case, expected, tolerance)| {
            let Answer::Ok(Value::Tensor(actual)) = target.answer(case, &Memory::default()) else {
                return true;
            };
            !zip(read_floats(expected), read_floats(&actual)).all(|(expected, actual)| {
                (actual - expected).abs() <= tolerance * (1.0 + expected.abs())
            })
        })
    }
}

/// Three rows of 1 to 100 items, with inner sizes of 16 and every option of the op.
fn draw(signature: &Signature, dtype: DType, number: usize, random: &mut Rng) -> Batch {
    let lengths = [(); 3].map(|()| random.usize(1..=100));
    let size = |name| match name {
        "h" if number.is_multiple_of(5) => 4,
        "h" | "g" => 2,
        _ => 16,
    };
    let options = json!({
        "reduction": Reduction::ALL[number % 4],
        "scale": 0.25,
        "causal": !number.is_multiple_of(4),
        "window": (number % 4 == 1).then_some(16),
    });
    let mut batch = Batch {
        dtype,
        lengths: signature
            .ragged_axes()
            .into_iter()
            .map(|axis| (axis.into(), lengths.into()))
            .collect(),
        sizes: signature.sizes().into_iter().map(|name| (name.into(), size(name))).collect(),
        inner: Vec::from_iter(signature.has_inner_axes().then_some(16)),
        options: signature
            .options
            .iter()
            .map(|it| (it.name().into(), options[it.name()].clone()))
            .collect(),
        ..Batch::blank()
    };
    for (name, role) in &signature.arguments {
        let shape = role.shape_in(&batch);
        let numbers = repeat_with(|| normal(random)).take(shape.iter().product());
        batch.tensors.insert(name.clone(), write_floats(dtype, &shape, numbers));
    }
    batch
}
