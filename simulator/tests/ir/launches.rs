//! Launches of small kernels, on four words of memory.

use std::cell::Cell;
use std::sync::Arc;

use jagcheck_simulator::{Argument, Error, Fault, Host, Kernel, Launch, Pointer, Result, Trace};

struct Patient;
impl Host<'_> for Patient {}

/// A kernel with this body, the parameter `%out`, and the values `%id`, `%one` and `%own = out + id`.
pub fn module(body: &str) -> String {
    format!(
        r#""builtin.module"() ({{ "tt.func"() <{{sym_name = "kernel"}}> ({{
        ^bb0(%out: !tt.ptr<i32>):
            %id = "tt.get_program_id"() <{{axis = 0 : i32}}> : () -> i32
            %one = "arith.constant"() <{{value = 1 : i32}}> : () -> i32
            %own = "tt.addptr"(%out, %id) : (!tt.ptr<i32>, i32) -> !tt.ptr<i32>
            {body}
            "tt.return"() : () -> ()
        }}) : () -> () }}) : () -> ()"#
    )
}

fn launch(body: &str, programs: i64, order: u64, resident: usize) -> Result<[i32; 4]> {
    traced(body, programs, order, resident).map(|(words, _)| words)
}

fn traced(body: &str, programs: i64, order: u64, resident: usize) -> Result<([i32; 4], Trace)> {
    let kernel = &Arc::new(Kernel::parse(&module(body), &mut |_| "its line".into())?);
    let mut words = [0_i32; 4];
    let storage = Cell::from_mut(bytemuck::cast_slice_mut(&mut words)).as_slice_of_cells();
    let arguments = &[Argument::Pointer(Pointer { storage, offset: 0, elements: 4 })];
    let trace = Launch {
        kernel,
        grid: [programs, 1, 1],
        arguments,
        order,
        resident,
        is_cut_short: false,
        has_margins: true,
    }
    .run(&mut Patient)?;
    Ok((words, trace))
}

fn fault_of<T: std::fmt::Debug>(outcome: Result<T>) -> (Fault, String) {
    match outcome {
        Err(Error::Fault(fault, message)) => (fault, message),
        other => panic!("{other:?}"),
    }
}

const STORE_ID: &str = r#""tt.store"(%own, %id) : (!tt.ptr<i32>, i32) -> ()"#;
const TAKE_TICKET: &str = r#"
    %ticket = "tt.atomic_rmw"(%out, %one) <{atomic_rmw_op = 4 : i32, scope = 1 : i32, sem = 4 : i32}> : (!tt.ptr<i32>, i32) -> i32"#;

#[test]
fn a_store_past_the_storage_is_stray() {
    assert_eq!(launch(STORE_ID, 4, 0, 1), Ok([0, 1, 2, 3]));
    let message = "a stray access: it wrote out[4], but the storage of out ends at out[3]\n  in program 4 of kernel, at its line";
    assert_eq!(fault_of(launch(STORE_ID, 5, 0, 1)), (Fault::StrayAccess, message.into()));
}

#[test]
fn the_order_decides_which_program_comes_first_and_is_the_same_each_time() {
    let body = format!(
        r#"{TAKE_TICKET}
        %next = "tt.addptr"(%own, %one) : (!tt.ptr<i32>, i32) -> !tt.ptr<i32>
        "tt.store"(%next, %ticket) : (!tt.ptr<i32>, i32) -> ()"#
    );
    let tickets = |order| launch(&body, 3, order, 8).unwrap();
    assert_eq!([tickets(0), tickets(1)], [[3, 0, 1, 2], [3, 2, 1, 0]]);
    let shuffled: std::collections::BTreeSet<_> = (2..60).map(tickets).collect();
    assert!(shuffled.len() == 6 && tickets(7) == tickets(7));
}

#[test]
fn programs_can_all_meet_only_if_the_gpu_holds_them() {
    let body = format!(
        r#"{TAKE_TICKET}
        %all = "tt.get_num_programs"() <{{axis = 0 : i32}}> : () -> i32
        "scf.while"() ({{
            %come = "tt.load"(%out) <{{isVolatile = true}}> : (!tt.ptr<i32>) -> i32
            %waits = "arith.cmpi"(%come, %all) <{{predicate = 2 : i64}}> : (i32, i32) -> i1
            "scf.condition"(%waits) : (i1) -> ()
        }}, {{ "scf.yield"() : () -> () }}) : () -> ()"#
    );
    (0..4).for_each(|order| assert_eq!(launch(&body, 4000, order, 4000), Ok([4000, 0, 0, 0])));
    assert_eq!(fault_of(launch(&body, 4000, 0, 3000)).0, Fault::Hang);
}

#[test]
fn an_unknown_op_is_named_and_is_no_fault() {
    let error = launch(r#""tt.novelty"() : () -> ()"#, 1, 0, 1).unwrap_err();
    assert_eq!(
        error,
        Error::Unsupported("the op tt.novelty\n  in program 0 of kernel, at its line".into())
    );
}

#[test]
fn a_grid_is_held_to_the_limits_of_cuda_and_then_to_ours() {
    assert_eq!(launch(STORE_ID, 0, 0, 1), Ok([0; 4]));
    [-1, 1 << 31]
        .into_iter()
        .for_each(|it| assert_eq!(fault_of(launch("", it, 0, 1)).0, Fault::RefusedLaunch));
    assert!(matches!(launch("", 1 << 30, 0, 1), Err(Error::Unsupported(_))));
}

#[test]
fn a_loop_has_a_way_for_no_turn_for_one_and_for_several() {
    let body = r#"%zero = "arith.constant"() <{value = 0 : i32}> : () -> i32
        "scf.for"(%zero, %id, %one) ({ ^bb0(%turn: i32): "scf.yield"() : () -> () }) : (i32, i32, i32) -> ()"#;
    let ways = |programs| traced(body, programs, 0, 1).unwrap().1.ways().len();
    // The first turn also takes the loop's test the other way.
    assert_eq!([1, 2, 3, 9].map(ways), [2, 4, 5, 5]);
}

#[test]
fn a_margin_is_the_nearest_that_a_comparison_has_come_from_each_side() {
    let body = r#"%limit = "arith.constant"() <{value = 50 : i32}> : () -> i32
        %square = "arith.muli"(%id, %id) : (i32, i32) -> i32
        %is_less = "arith.cmpi"(%square, %limit) <{predicate = 2 : i64}> : (i32, i32) -> i1"#;
    let margins = |programs| {
        let all = traced(body, programs, 0, 1).unwrap().1.margins().into_iter();
        Vec::from_iter(std::collections::BTreeSet::from_iter(all.map(|(_, margin)| margin)))
    };
    assert_eq!([margins(4), margins(20)], [vec![9 - 50], vec![49 - 50, 64 - 50]]);
}
