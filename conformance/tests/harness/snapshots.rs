//! What people read: inference tables, error messages and failure reports.
//!
//! No right answer rests on a snapshot; those are in `cases/`.

use std::collections::BTreeSet;
use std::fmt::Write;

use jagcheck::{Answer, Backend, Case, Limits, Memory, Result, Shape, Target, shape};
use jagcheck_reference::split_v::split_v_shape;

use crate::check_of;
use crate::finding::fault;

fn shown<T: serde::Serialize>(result: Result<T>) -> String {
    result.map_or_else(|error| format!("error: {error}"), |it| serde_json::to_string(&it).unwrap())
}

#[test]
fn split_v_inference() {
    let mut table = String::new();
    for input in [Shape::UNKNOWN, shape![], shape![3, 5], shape!["n", _]] {
        for axis in [None, Some(1), Some(2)] {
            for sizes in [None, Some(&[2, 3][..]), Some(&[2, -1]), Some(&[2, 2])] {
                let pieces = shown(split_v_shape(&input, sizes, axis, 2, &Limits::DEFAULT));
                writeln!(
                    table,
                    "{:<10} axis {:<4} sizes {:<6} -> {pieces}",
                    shown(Ok(&input)),
                    shown(Ok(axis)),
                    shown(Ok(sizes))
                )
                .unwrap();
            }
        }
    }
    insta::assert_snapshot!(table);
}

#[test]
fn lattice_inference() {
    use jagcheck_reference::shape::{broadcast, join, merge};
    let shapes =
        [Shape::UNKNOWN, shape![_], shape!["n"], shape!["m"], shape![0], shape![1], shape![2, "n"]];
    let mut table = format!("{:<8} {:<8} {:<8} {:<8} broadcast\n", "a", "b", "merge", "join");
    for (a, b) in
        shapes.iter().enumerate().flat_map(|(at, a)| shapes[at..].iter().map(move |b| (a, b)))
    {
        let cells = [Ok(a.clone()), Ok(b.clone()), merge(a, b), Ok(join(a, b)), broadcast(a, b)];
        let cells = cells
            .map(|cell| format!("{:<8}", if cell.is_ok() { shown(cell) } else { "error".into() }));
        writeln!(table, "{}", cells.join(" ").trim_end()).unwrap();
    }
    insta::assert_snapshot!(table);
}

#[test]
fn error_messages() {
    let refusal =
        |case: &Case| match Backend::named("reference").unwrap().answer(case, &Memory::default()) {
            Answer::Error { message, .. } => Some(format!("{}: {message}\n", case.call.op())),
            _ => None,
        };
    let mut messages: Vec<_> = crate::stored().iter().filter_map(refusal).collect();
    messages.sort();
    let mut wordings = BTreeSet::new();
    messages.retain(|message| wordings.insert(message.replace(|it: char| !it.is_alphabetic(), "")));
    insta::assert_snapshot!(messages.concat());
}

#[test]
fn failure_reports() {
    let mistakes = [
        ("wrong_value", "the padding passes through float64"),
        ("shared_unknown", "the outputs share one unknown"),
        ("over_read", "one element past each row is read"),
        ("accepted", "only the outer splits are compared"),
        ("long_row", "a last block of exactly 1,024 rows is skipped"),
        ("nest", "a tuple comes back as a list"),
        ("narrow_sum", "the sum is kept in the tensors' dtype"),
        ("causal_mask", "the causal mask is aligned at the start"),
    ];
    for (name, mistake) in mistakes {
        let mut target = fault(mistake);
        let mut check = check_of(&[target.op()], 0);
        (check.cases, check.fail_fast) = (None, true);
        insta::assert_snapshot!(name, check.run(&mut [&mut target]).unwrap().to_string());
    }
}
