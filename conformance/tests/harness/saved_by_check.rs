//! The failures that `check()` in Python saves are cases like any other.

use jagcheck::{Backend, Check, Limits, Registry};

use crate::cli::{Outcome, jagcheck_with};
use crate::in_crate;

#[test]
fn the_command_replays_those_of_version_1_and_says_what_it_leaves_out() {
    let folder = in_crate("tests/regressions/check");
    let Outcome { status, out, .. } =
        jagcheck_with(&["replay", "--backend", "scalar", folder.to_str().unwrap()]);
    assert!(status == 0 && out.contains("9 cases"), "{out}");
    assert!(out.contains("ragged_to_dense") && out.contains("dense_to_ragged"), "{out}");
    assert!(
        out.contains("gradients, spare rows, strides, which only check() in Python gives"),
        "{out}"
    );
}

#[test]
fn the_conditions_of_a_call_are_further_keys_among_the_arguments() {
    let ones = r#"{"dtype":"float32","shape":[2],"data":[1.0,1.0]}"#;
    let plain = format!(r#""values":{ones},"offsets":[0,2],"index_dtype":"int32""#);
    let conditions = format!(
        r#""grad_out":{ones},"layouts":{{"values":"stepped"}},"spare_rows":1,"repeat":"called_twice""#
    );
    let parse = |op: &str, args: String| {
        Registry::default()
            .parse_case(&format!(r#"{{"op":"{op}","args":{{{args}}}}}"#), &Limits::DEFAULT)
    };
    let scan = parse("row_cumsum", format!("{plain},{conditions}")).unwrap();
    assert_eq!(scan.to_string(), parse("row_cumsum", plain.clone()).unwrap().to_string());
    let pad = parse("pad", format!(r#"{plain},"width":3,"padding":-1"#)).unwrap();
    let padded = jagcheck::Tensor::new(&[1, 3], vec![1_f32, 1.0, -1.0]).unwrap();
    assert_eq!(
        pad.call.reference(&Limits::DEFAULT).unwrap(),
        jagcheck::AnyTensor::from(padded).into()
    );
    Check::default()
        .replay(&[scan, pad], &mut [&mut Backend::named("scalar").unwrap()])
        .unwrap()
        .assert_conformed();

    let refusal = |op, more: &str| parse(op, format!("{plain},{more}")).unwrap_err().to_string();
    let falling = plain.replace("[0,2]", "[2,0]") + r#","width":3,"padding":0"#;
    assert!(parse("pad", falling).unwrap_err().to_string().contains("offsets that fit them"));
    let endless = format!(
        r#""dtype":"float32","index_dtype":"int64","tensors":{{"values":{ones}}},"lengths":{{"n":[{0},{0}]}}"#,
        i64::MAX
    );
    assert!(parse("row_cumsum", endless).unwrap_err().to_string().contains("lengths add up"));
    assert!(refusal("row_cumsum", r#""spare":1"#).contains("unknown field `spare`"));
    assert!(refusal("pad", r#""width":3,"padding":1e39"#).contains("does not hold the padding"));
}
