//! The faults and the sound styles on the path that `check()` takes, which has its own planner.

use std::collections::BTreeMap;

use crate::engine::settings::Check;
use crate::model::answer::{Answer, Value};
use crate::model::capabilities::Capabilities;
use crate::model::finding::Symptom;
use crate::report::summary::Report;
use crate::rowwise::batch::Batch;
use crate::rowwise::built_in::Kind;
use crate::rowwise::judge::Meaning;
use crate::rowwise::op::RowOp;
use crate::rowwise::scope::Scope;
use crate::selftest::arithmetic::mistake::Mistake;
use crate::selftest::arithmetic::style::Style;
use crate::selftest::arithmetic::{OPS, answer, modest};
use crate::targets::kernel::Kernel;

const SEEDS: u64 = 10;

/// With every float and every option, as for a kernel that names them all.
fn run(op: &str, style: Style, mistake: Option<Mistake>, check: Check) -> Report {
    let (_, kind) = Kind::NAMED.into_iter().find(|(name, _)| *name == op).unwrap();
    let options: BTreeMap<_, _> =
        kind.options().into_iter().map(|(name, _)| (name.into(), None)).collect();
    let scope = Scope { dtypes: modest(&[]).dtypes, options, ..Scope::default() };
    let row_op = RowOp::of(op, kind.signature(), Meaning::BuiltIn(kind), scope).unwrap();
    let mut kernel = Kernel::new(style.name, row_op, |batch: &Batch, _| {
        let call = kind.arithmetic((&kind.signature(), batch)).unwrap();
        match answer(style, mistake, &call) {
            Some(Answer::Ok(Value::Tensor(result))) => Ok(vec![result]),
            other => panic!("the model kernel gave {other:?}"),
        }
    });
    kernel.capabilities = Capabilities { grade: style.grade, ..modest(&[op]) };
    let check = Check { ops: vec![op.into()], fail_fast: true, ..check };
    check.run(&mut [&mut kernel]).unwrap()
}

#[test]
#[ignore = "takes a minute"]
fn every_fault_is_caught_on_each_seed() {
    let mut hunts = Vec::new();
    for (op, mistakes) in OPS {
        for &(mistake, description) in mistakes {
            for seed in 0..SEEDS {
                let report =
                    run(op, Style::TILED, Some(mistake), Check { seed, ..Check::default() });
                // A panic would be a fault of the model kernel, and not the one that was planted.
                let caught = report.failures.iter().find(|it| it.symptom != Symptom::Panic);
                let caught = caught.unwrap_or_else(|| panic!("{description}, on seed {seed}"));
                hunts.push((caught.found_after, description));
            }
        }
    }
    hunts.sort_unstable();
    let (median, most) = (hunts[hunts.len() / 2].0, hunts[hunts.len() - 1]);
    println!("The median catch took {median} cases, and the slowest {most:?}");
}

#[test]
#[ignore = "takes a minute"]
fn no_sound_style_raises_an_alarm() {
    for style in Style::ALL {
        for (op, _) in OPS {
            run(op, style, None, Check { cases: Some(1000), ..Check::default() })
                .assert_conformed();
        }
    }
}
