//! The cases of a run on real data.

use std::collections::BTreeSet;

use jagcheck::ops::{Attention, RowContract, RowCumsum, RowMatmul, RowReduce, RowSoftmax};
use jagcheck::{
    Answer, AnyTensor, Case, Check, Column, DType, Limits, Memory, Report, Symptom, Tensor, Verdict,
};
use jagcheck_reference::arithmetic::{read_floats, write_floats};

use crate::column::file_of;
use crate::finding::{Custom, right};
use crate::{ARITHMETIC_OPS, check_of, on_every_backend};

fn check_on(content: &str, ops: &[&str], cases: u64) -> Check {
    let mut check = check_of(ops, cases);
    check.data = Some(Column::sample(&[file_of(content).path().into()], None, 0).unwrap());
    check
}

/// Gives `note` each valid case.
fn run(check: &Check, mut note: impl FnMut(&Case)) -> Report {
    let mut notes = Custom("notes", |case: &Case, _: &Memory| {
        if case.call.reference(&Limits::DEFAULT).is_ok() {
            note(case);
        }
        right(case)
    });
    check.run(&mut [&mut notes]).unwrap()
}

/// The tensor that holds the rows, and its offsets.
fn rows_in(case: &Case) -> (&AnyTensor, &[i64]) {
    let call = &case.call;
    let rows = [
        call.args::<RowReduce>().map(|it| (&it.values, &it.offsets[..])),
        call.args::<RowSoftmax>().map(|it| (&it.values, &it.offsets[..])),
        call.args::<RowCumsum>().map(|it| (&it.values, &it.offsets[..])),
        call.args::<RowMatmul>().map(|it| (&it.values, &it.offsets[..])),
        call.args::<RowContract>().map(|it| (&it.a, &it.offsets[..])),
        call.args::<Attention>().map(|it| (&it.v, &it.k_offsets[..])),
    ];
    rows.into_iter().flatten().next().unwrap()
}

#[test]
fn each_op_of_arithmetic_starts_with_all_the_rows() {
    let columns = [
        ("[1,2,3]\n[]\n[4,5,6]", vec![0, 3, 3, 6]),
        ("[[1],[2,3]]\n[[4,5,6]]", vec![0, 1, 3, 6]),
        ("[[1.0,2],[3,4]]\n[[5,6]]", vec![0, 2, 3]),
    ];
    for (content, offsets) in columns {
        let mut ops = BTreeSet::new();
        run(&check_on(content, &ARITHMETIC_OPS, 1), |case| {
            let (values, own) = rows_in(case);
            assert_eq!((read_floats(values), own), (vec![1., 2., 3., 4., 5., 6.], &offsets[..]));
            ops.insert(case.call.op());
        })
        .assert_conformed();
        assert_eq!(ops.len(), ARITHMETIC_OPS.len());
    }
}

#[test]
fn arithmetic_gets_real_rows_in_every_float_and_conforms() {
    let content = "[0.5,-3e38,NaN]\n[1e-40,-Infinity]\n[]\n[7,8,9,10,1e300]";
    let (check, mut dtypes) = (check_on(content, &ARITHMETIC_OPS, 60), Vec::new());
    run(&check, |case| dtypes.push(rows_in(case).0.dtype())).assert_conformed();
    let floats = [DType::Float16, DType::BFloat16, DType::Float32, DType::Float64];
    assert!(floats.iter().all(|it| dtypes.contains(it)), "{dtypes:?}");
    for content in [content, "[true,false]\n[true]", "[-300,9007199254740993]\n[1]"] {
        let check = check_on(content, &ARITHMETIC_OPS, 60);
        on_every_backend(&check, |targets| check.run(targets)).assert_conformed();
    }
}

#[test]
fn a_softmax_of_zeros_fails_on_token_ids() {
    let mut zeros = Custom("zeros", |case: &Case, _: &Memory| match case.call.args() {
        Some(RowSoftmax { values, .. }) if case.call.reference(&Limits::DEFAULT).is_ok() => {
            let zeros = std::iter::repeat_n(0.0, values.shape().iter().product());
            Answer::Ok(write_floats(values.dtype(), values.shape(), zeros).into())
        }
        _ => right(case),
    });
    let report = check_on("[101,7592,102]\n[101,102]", &[], 5).run(&mut [&mut zeros]).unwrap();
    let failed: Vec<_> = report.failures.iter().map(|it| (it.case.call.op(), it.symptom)).collect();
    assert_eq!(failed, [("row_softmax", Symptom::WrongValue)]);
}

#[test]
fn an_op_that_cannot_use_the_rows_is_listed_and_gets_no_other_cases() {
    let phrase = |report: &Report| {
        let mut phrases = report.untested.iter().flat_map(|it| &it.what);
        phrases.find(|it| it.starts_with("ops that cannot use the data")).unwrap().clone()
    };
    let all = run(&check_on("[1]", &[], 2), |_| {});
    assert!(phrase(&all).contains("tensor_pool") && !phrase(&all).contains("row_softmax"));
    for content in ["[\"a\"]", "[]\n[]"] {
        let some = run(&check_on(content, &["split_v", "row_softmax"], 2), |_| {});
        assert!(phrase(&some).ends_with(": row_softmax") && some.ops.len() == 1, "{some}");
        let alone = run(&check_on(content, &["row_softmax"], 2), |_| panic!("it has no case"));
        assert!(alone.verdict() != Verdict::Conformed && phrase(&alone) == phrase(&some));
    }
}

#[test]
fn many_empty_rows_are_sampled() {
    let column = check_on(&"[]\n".repeat(100_000), &[], 0).data.unwrap();
    // The first row is the extreme one, which may not have been drawn too.
    let rows = column.to_variant().splits.to_vecs()[0].len() - 1;
    assert!((1 << 15..=(1 << 15) + 1).contains(&rows), "{rows}");
    assert!(column.to_string().starts_with("100000 rows"));
}

#[test]
fn a_giant_row_is_cut_in_the_sample_and_again_in_each_batch() {
    let content = format!("[7]\n[{}2]\n[8]", "1,".repeat(3 << 20));
    let check = check_on(&content, &["variant_zeros_like"], 12);
    let column = check.data.as_ref().unwrap();
    assert!(column.to_string().ends_with("only the start of the largest row"), "{column}");
    let mut expected = vec![1; 2 + (1 << 20)];
    (expected[0], expected[1 + (1 << 20)]) = (7, 8);
    assert!(column.to_variant().values == Tensor::new(&[expected.len()], expected).unwrap().into());

    let mut counts = Vec::new();
    run(&check, |case| {
        let input = &case.call.args::<jagcheck::ops::VariantZerosLike>().unwrap().input;
        let is_whole = case.id.as_str().is_some_and(|id| id.ends_with("/0") || id.ends_with("/1"));
        counts.extend((!is_whole).then(|| input.values.shape()[0]));
    })
    .assert_conformed();
    assert_eq!(counts.iter().max(), Some(&(1 << 17)));
}
