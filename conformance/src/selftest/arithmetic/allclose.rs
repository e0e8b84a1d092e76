//! The test that most kernels get, for comparison: normal values, and a fixed tolerance.

use std::iter::{repeat_with, zip};

use fastrand::Rng;
use jagcheck_reference::arithmetic::{read_floats, write_floats};
use jagcheck_types::{AnyTensor, DType, IndexType, Limits, Reduction};

use crate::model::answer::{Answer, Value};
use crate::model::call::Call;
use crate::model::case::{Case, Setup};
use crate::ops::arithmetic::Arithmetic;
use crate::ops::arithmetic::operands::offsets_of;
use crate::ops::built_in::built_in;
use crate::ops::{Attention, RowContract, RowCumsum, RowMatmul, RowReduce, RowSoftmax};
use crate::spec::generate::numbers::normal;
use crate::targets::target::Target;
use crate::traps::memory::Memory;

const CASES: usize = 30;

/// Each dtype, with the relative and absolute tolerance that it is given.
const TOLERANCES: [(DType, f64); 3] =
    [(DType::Float32, 1e-4), (DType::Float16, 1e-2), (DType::BFloat16, 1e-2)];

/// Some cases of one op, each with its real result and its tolerance.
pub struct Allclose(Vec<(Case, AnyTensor, f64)>);

impl Allclose {
    /// `None` for an op that is not arithmetic.
    pub fn of(op: &str, seed: u64) -> Option<Self> {
        let mut random = Rng::with_seed(seed);
        let cases = (0..CASES).map(|number| {
            let (dtype, tolerance) = TOLERANCES[number % TOLERANCES.len()];
            let call = draw(op, dtype, number, &mut random)?;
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
fn draw(op: &str, dtype: DType, number: usize, random: &mut Rng) -> Option<Call> {
    fn call<A: Arithmetic>(args: A) -> Option<Call> {
        Some(Call::new(built_in::<A>(), args))
    }
    let lengths = [(); 3].map(|()| random.usize(1..=100));
    let (n, offsets, index_dtype) = (lengths.iter().sum(), offsets_of(&lengths), IndexType::Int64);
    let mut tensor = |shape: &[usize]| {
        write_floats(dtype, shape, repeat_with(|| normal(random)).take(shape.iter().product()))
    };
    let values = tensor(&[n, 16]);
    match op {
        "row_reduce" => {
            call(RowReduce { values, offsets, index_dtype, reduction: Reduction::ALL[number % 4] })
        }
        "row_softmax" => call(RowSoftmax { values, offsets, index_dtype }),
        "row_cumsum" => call(RowCumsum { values, offsets, index_dtype }),
        "row_matmul" => {
            call(RowMatmul { values, offsets, index_dtype, weights: tensor(&[3, 16, 16]) })
        }
        "row_contract" => {
            call(RowContract { a: values, b: tensor(&[n, 16]), offsets, index_dtype })
        }
        "attention" => call(Attention {
            q: tensor(&[n, if number.is_multiple_of(5) { 4 } else { 2 }, 16]),
            k: tensor(&[n, 2, 16]),
            v: tensor(&[n, 2, 16]),
            q_offsets: offsets.clone(),
            k_offsets: offsets,
            index_dtype,
            scale: 0.25,
            causal: !number.is_multiple_of(4),
            window: (number % 4 == 1).then_some(16),
        }),
        _ => None,
    }
}
