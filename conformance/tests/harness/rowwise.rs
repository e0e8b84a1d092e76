//! Ops that are only described, with a reference for one row or with none.

use jagcheck::rowwise::{Batch, Role, RowOp, Scope, Storage};
use jagcheck::{AnyTensor, Check, Failure, Kernel, Memory, Report, Symptom, Tensor};

/// Each item less the one before it in its row.
fn difference() -> RowOp {
    RowOp::new("difference", [("x", Role::packed(&["n"]))], [Role::packed(&["n"])]).unwrap()
}

fn with_reference(op: RowOp) -> RowOp {
    op.with_reference(|row| {
        let x = row[0].view::<f64>()?.data();
        let before = [0.0].iter().chain(x);
        Ok(vec![x.iter().zip(before).map(|(a, b)| a - b).collect::<Vec<_>>().into()])
    })
}

/// `starts_afresh` says, of an item's place in the batch and in its row, whether none comes before.
fn report_on(op: RowOp, starts_afresh: fn(usize, usize) -> bool) -> Report {
    let kernel = |batch: &Batch, memory: &Memory| {
        let x = memory.input(batch.tensor("x").view::<f32>()?.data());
        let mut out = Vec::new();
        for row in batch.offsets("n").windows(2) {
            for (in_row, at) in (row[0] as usize..row[1] as usize).enumerate() {
                out.push(if starts_afresh(at, in_row) { x[at] } else { x[at] - x[at - 1] });
            }
        }
        Ok(vec![AnyTensor::from(out)])
    };
    run(&mut Kernel::new("mine", op, kernel))
}

fn run(kernel: &mut Kernel) -> Report {
    let mut check = Check::default();
    (check.cases, check.fail_fast) = (Some(100), true);
    check.run(&mut [kernel]).unwrap()
}

fn shrunk(report: &Report) -> (Symptom, Vec<i64>) {
    let Failure { symptom, case, .. } = &report.failures[0];
    (*symptom, case.call.args::<Batch>().unwrap().offsets("n"))
}

#[test]
fn a_right_kernel_conforms_with_a_reference_and_without() {
    for op in [difference(), with_reference(difference())] {
        report_on(op, |_, in_row| in_row == 0).assert_conformed();
    }
}

#[test]
fn a_read_of_the_row_before_needs_no_reference() {
    let report = report_on(difference(), |at, _| at == 0);
    assert_eq!(shrunk(&report), (Symptom::Inconsistent, vec![0, 1, 2]));
}

#[test]
fn a_wrong_second_block_needs_one() {
    let fault = |_, in_row| in_row % 64 == 0;
    report_on(difference(), fault).assert_conformed();
    let report = report_on(with_reference(difference()), fault);
    assert_eq!(shrunk(&report), (Symptom::WrongValue, vec![0, 65]));

    let mut scope = Scope::default();
    scope.lengths = Some(0..=64);
    report_on(with_reference(difference()).with_scope(scope).unwrap(), fault).assert_conformed();
}

/// Its error grows with the row, while that of a reference which adds in float64 does not.
#[test]
fn a_sum_of_one_term_at_a_time_is_right() {
    let items = Role::packed(&["n"]).within(0.0, 1.0);
    let op =
        RowOp::new("total", [("x", items)], [Role::per_row(&[])]).unwrap().with_reference(|row| {
            let total: f64 = row[0].view::<f64>()?.data().iter().sum();
            Ok(vec![Tensor::new(&[], vec![total])?.into()])
        });
    let mut scope = Scope::default();
    (scope.rows, scope.lengths) = (Some(1..=2), Some(4000..=4097));
    let kernel = |batch: &Batch, _: &Memory| {
        let (x, offsets) = (batch.tensor("x").view::<f32>()?.data(), batch.offsets("n"));
        let totals = offsets.windows(2).map(|it| x[it[0] as usize..it[1] as usize].iter().sum());
        Ok(vec![AnyTensor::from(totals.collect::<Vec<f32>>())])
    };
    run(&mut Kernel::new("mine", op.with_scope(scope).unwrap(), kernel)).assert_conformed();
}

/// A write of `k` to a cache in pages. `slot_of` gives where it puts an item that has this slot.
fn report_on_write(slot_of: fn(i64, usize) -> Option<usize>) -> Report {
    let items = Role::packed(&["n", "2*r"]);
    let op = RowOp::new("write", [("k", items.clone()), ("cache", items.updated())], []).unwrap();
    let mut scope = Scope::default();
    scope.storage.insert("cache".into(), Storage::paged(&[4, 16]).skip(-1));
    let op = op.with_reference(|row| Ok(vec![row[0].clone()])).exact();
    let op = op.with_constraints(&["r % 3 == 0", "r <= 12"]).unwrap().with_scope(scope).unwrap();
    let kernel = move |batch: &Batch, _: &Memory| {
        let (pages, d) = (batch.pages("cache"), 2 * batch.size("r"));
        assert_eq!(d % 6, 0);
        let pool = pages.pool("cache");
        let mut cache = pool.view::<f32>()?.data().to_vec();
        for (key, slot) in batch.tensor("k").view::<f32>()?.data().chunks(d).zip(pages.slots()) {
            if let Some(slot) = slot_of(slot, cache.len() / d) {
                cache[slot * d..][..d].copy_from_slice(key);
            }
        }
        Ok(vec![Tensor::new(pool.shape(), cache)?.into()])
    };
    run(&mut Kernel::new("mine", op, kernel))
}

#[test]
fn a_write_to_pages_must_skip_padding() {
    let report = report_on_write(|slot, _| slot.try_into().ok());
    report.assert_conformed();
    assert!(report.to_string().contains("\n100 cases in "), "{report}");

    let report = report_on_write(|slot, count| Some(slot.rem_euclid(count as i64) as usize));
    assert!(report.failures[0].classes.contains(&"padding-rows".into()), "{report}");
    assert_eq!(shrunk(&report), (Symptom::InputChanged, vec![0, 1]));
}

#[test]
fn roles_that_do_not_fit_are_refused() {
    let refusal = |argument, result| RowOp::new("op", [("x", argument)], [result]).unwrap_err();
    let flaws = [
        (refusal(Role::shared(&["d"]), Role::per_row(&["d"])), "needs an argument that is packed"),
        (refusal(Role::packed(&["n"]), Role::packed(&["n", "d"])), "returns has the axis d"),
        (refusal(Role::packed(&["n", "n"]), Role::packed(&["n"])), "that is a ragged axis"),
        (refusal(Role::packed(&["n"]).within(1.0, 0.0), Role::packed(&["n"])), "no number is"),
    ];
    for (error, words) in flaws {
        assert!(error.to_string().contains(words), "{error}");
    }
}
