//! Arithmetic is judged by ranges: they are as narrow as documented, and a failure says what would
//! explain it.

use jagcheck::{
    Answer, AnyTensor, Capabilities, Case, CausalAlignment, DType, EmptyMax, EmptyMean, Failure,
    Grade, Implementation, Limits, Memory, NanInMax, NoKey, Registry, Report, Symptom, Target,
    Verdict, selftest,
};
use serde_json::{Value as Json, json};

use crate::finding::{fault, right};
use crate::{ARITHMETIC_OPS, check_of};

/// Gives these answers in turn, whatever it is asked.
struct Scripted {
    capabilities: Capabilities,
    answers: Vec<AnyTensor>,
}

impl Target for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn answer(&mut self, _: &Case, _: &Memory) -> Answer {
        self.answers.rotate_left(1);
        Answer::Ok(self.answers[0].clone().into())
    }
}

fn tensor(dtype: &str, shape: &[usize], data: Json) -> Json {
    json!({"dtype": dtype, "shape": shape, "data": data})
}

fn vector(dtype: &str, data: Json) -> Json {
    tensor(dtype, &[data.as_array().unwrap().len()], data)
}

fn reduce(reduction: &str, values: Json, offsets: &[i64]) -> Json {
    json!({"op": "row_reduce", "args": {
        "values": values, "offsets": offsets, "index_dtype": "int64", "reduction": reduction,
    }})
}

/// Causal attention in which every score is 0, so that a query gets the mean of what it sees.
fn attend(queries: usize, values: &[f32]) -> Json {
    let column = |data: &[f32]| tensor("float32", &[data.len(), 1, 1], json!(data));
    json!({"op": "attention", "args": {
        "q": column(&vec![0.0; queries]), "k": column(values), "v": column(values),
        "q_offsets": [0, queries], "k_offsets": [0, values.len()], "index_dtype": "int64",
        "scale": 1, "causal": true, "window": null,
    }})
}

fn judge(case: &Json, answers: &[Json], declare: impl Fn(&mut Capabilities)) -> Report {
    let mut capabilities = Capabilities::default();
    capabilities.ops = ARITHMETIC_OPS.map(Into::into).into();
    declare(&mut capabilities);
    let answers = answers.iter().map(|it| serde_json::from_str(&it.to_string()).unwrap()).collect();
    let cases = [Registry::default().parse_case(&case.to_string(), &Limits::DEFAULT).unwrap()];
    check_of(&[], 0).replay(&cases, &mut [&mut Scripted { capabilities, answers }]).unwrap()
}

fn passes(case: &Json, answer: Json) -> bool {
    judge(case, &[answer], |_| {}).verdict() == Verdict::Conformed
}

/// The answer is wrong by default and right once that is declared, and the report says so.
#[track_caller]
fn assert_explained(case: Json, answer: Json, words: &str, declare: fn(&mut Capabilities)) {
    let answers = [answer];
    let report = judge(&case, &answers, |_| {});
    assert!(report.verdict() == Verdict::Failed && report.to_string().contains(words), "{report}");
    assert_eq!(report.failures[0].would_pass_with.len(), 1);
    judge(&case, &answers, declare).assert_conformed();
}

#[test]
fn sound_styles_raise_no_alarm() {
    let mut check = check_of(&[], 300);
    check.small = true;
    selftest::run_sound(&check).unwrap().assert_conformed();
}

#[test]
#[ignore = "takes a minute"]
fn sound_styles_raise_no_alarm_in_a_default_run() {
    selftest::run_sound(&check_of(&[], 6000)).unwrap().assert_conformed();
}

#[test]
fn a_narrow_accumulator_is_reported_once_whatever_its_inputs() {
    let mut target = fault("the sum is kept in the tensors' dtype");
    let report = check_of(&["row_reduce"], 1000).run(&mut [&mut target]).unwrap();
    let is_narrow =
        |it: &&Failure| it.would_pass_with.get("grade").is_some_and(|it| it == "narrow");
    let counts: Vec<_> = report.failures.iter().filter(is_narrow).map(|it| it.count).collect();
    assert!(matches!(counts[..], [count] if count >= 20), "{report}");
}

#[test]
fn one_lost_term_among_thousands_shows() {
    let case = reduce("sum", vector("float32", json!(vec![1000; 4000])), &[0, 4000]);
    assert!(passes(&case, vector("float32", json!([4_000_000]))));
    assert!(!passes(&case, vector("float32", json!([4_000_000.25]))));
}

#[test]
fn the_range_of_a_sum_is_the_documented_one() {
    for (dtype, unit) in [("float32", f64::from(f32::EPSILON)), ("float64", f64::EPSILON)] {
        // Two terms whose sizes add up to 1 have a bound of 3 units.
        let case = reduce("sum", vector(dtype, json!([0.5, -0.5])), &[0, 2]);
        for (units, is_right) in [(3.0, true), (-3.0, true), (3.001, false), (-3.001, false)] {
            assert_eq!(passes(&case, vector(dtype, json!([units * unit]))), is_right, "{units}");
        }
    }
}

#[test]
fn a_row_with_nan_is_not_judged_but_its_neighbour_is() {
    let case = reduce("sum", vector("float32", json!(["nan", 1, -1])), &[0, 1, 3]);
    assert!(passes(&case, vector("float32", json!([7, -0.0]))));
    assert!(!passes(&case, vector("float32", json!(["nan", "nan"]))));
    let report = judge(&case, &[vector("float32", json!([7, 0]))], |_| {}).to_string();
    assert!(report.contains("50% of cells judged exactly, 0% within a bound, 50% not"), "{report}");
}

/// One query of 300 on keys of 300 and 299, whose scores leave float16.
fn large_scores() -> Json {
    let column = |data: &[f32]| tensor("float16", &[data.len(), 1, 1], json!(data));
    json!({"op": "attention", "args": {
        "q": column(&[300.0]), "k": column(&[300.0, 299.0]), "v": column(&[2.0, 5.0]),
        "q_offsets": [0, 1], "k_offsets": [0, 2], "index_dtype": "int64",
        "scale": 1, "causal": false, "window": null,
    }})
}

#[test]
fn the_reference_gives_the_true_value_whether_or_not_it_is_judged() {
    let columns = tensor("float32", &[3, 3], json!([3e38, "nan", "inf", 3e38, 1, 1, -3e38, 1, 1]));
    let sums = tensor("float32", &[1, 3], json!([3e38, "nan", "inf"]));
    let average = tensor("float16", &[1, 1, 1], json!([2]));
    for (case, answer) in [(reduce("sum", columns, &[0, 3]), sums), (large_scores(), average)] {
        let case = Registry::default().parse_case(&case.to_string(), &Limits::DEFAULT).unwrap();
        let [given, true_value] = [
            AnyTensor::try_from(case.call.reference(&Limits::DEFAULT).unwrap()).unwrap(),
            serde_json::from_str(&answer.to_string()).unwrap(),
        ];
        assert_eq!(format!("{given:?}"), format!("{true_value:?}"));
    }
}

#[test]
fn an_overflow_in_16_bits_is_excused_only_under_narrow() {
    let words = "leaves the range of float16";
    for cell in ["nan", "inf"] {
        let answer = tensor("float16", &[1, 1, 1], json!([cell]));
        assert_explained(large_scores(), answer, words, |it| it.grade = Grade::Narrow);
    }
}

#[test]
fn a_stored_nan_stands_for_a_cell_that_some_grade_leaves_open() {
    let mut case = large_scores();
    case["expect"] = json!({"ok": tensor("float16", &[1, 1, 1], json!(["nan"]))});
    assert!(passes(&case, tensor("float16", &[1, 1, 1], json!([2]))));
    assert!(!passes(&case, tensor("float16", &[1, 1, 1], json!(["nan"]))));
}

#[test]
fn a_slight_error_fails_only_where_the_values_are_random() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut random = |shape: &[usize]| {
        let numbers = (0..shape.iter().product()).map(|_: usize| 2.0 * rng.f64() - 1.0);
        tensor("bfloat16", shape, numbers.collect())
    };
    let mut case = json!({"op": "row_matmul", "args": {
        "values": random(&[4, 1024]), "weights": random(&[1, 1024, 64]),
        "offsets": [0, 4], "index_dtype": "int64",
    }});
    let parsed = Registry::default().parse_case(&case.to_string(), &Limits::DEFAULT).unwrap();
    let real = AnyTensor::try_from(parsed.call.reference(&Limits::DEFAULT).unwrap()).unwrap();
    let times = |factor: f64| {
        let cells = jagcheck_reference::arithmetic::read_floats(&real);
        tensor("bfloat16", &[4, 64], cells.iter().map(|it| it * factor).collect())
    };
    assert!(passes(&case, times(1.02)));
    case["args"]["random"] = true.into();
    assert!(passes(&case, times(1.0)));
    let report = judge(&case, &[times(1.02)], |_| {}).to_string();
    assert!(report.contains("what rounding explains, as if multiplied by 1.0"), "{report}");
}

#[test]
fn a_failure_names_the_grade_that_explains_it() {
    let ones = reduce("sum", vector("bfloat16", json!(vec![1; 512])), &[0, 512]);
    let words = "looks like a bfloat16 accumulator";
    assert_explained(ones, vector("bfloat16", json!([256])), words, |it| it.grade = Grade::Narrow);

    let cell = |shape: &[usize], number: f32| tensor("float32", shape, json!([number]));
    let product = json!({"op": "row_matmul", "args": {
        "values": cell(&[1, 1], 2049.0), "weights": cell(&[1, 1, 1], 1.0),
        "offsets": [0, 1], "index_dtype": "int64",
    }});
    assert_explained(product, cell(&[1, 1], 2048.0), "TF32", |it| it.grade = Grade::Tf32);
}

#[test]
fn a_failure_names_the_convention_that_explains_it() {
    let (empty, floats) = (vector("float32", json!([])), |data| vector("float32", data));
    let of_nothing = |reduction| reduce(reduction, empty.clone(), &[0, 0]);
    assert_explained(of_nothing("max"), floats(json!([0])), r#"empty_max="zero""#, |it| {
        it.empty_max = EmptyMax::Zero;
    });
    assert_explained(of_nothing("min"), floats(json!([f32::MAX])), r#"empty_max="lowest""#, |it| {
        it.empty_max = EmptyMax::Lowest;
    });
    assert_explained(of_nothing("mean"), floats(json!([0])), r#"empty_mean="zero""#, |it| {
        it.empty_mean = EmptyMean::Zero;
    });
    let column = |data| tensor("float32", &[1, 1, 1], data);
    assert_explained(attend(1, &[2.0, 4.0]), column(json!([2])), "causal_alignment=", |it| {
        it.causal_alignment = CausalAlignment::Start;
    });
    assert_explained(attend(1, &[]), column(json!(["nan"])), r#"no_key="open""#, |it| {
        it.no_key = NoKey::Open;
    });
}

#[test]
fn a_failure_that_nothing_explains_gets_no_advice() {
    let case = reduce("sum", vector("float16", json!([1, 2])), &[0, 2]);
    let report = judge(&case, &[vector("float16", json!([2]))], |_| {});
    assert_eq!(report.failures[0].detail, "cell [0] is 2.0, but must be 3.0");
    assert!(report.failures[0].would_pass_with.is_empty());
}

#[test]
fn a_maximum_must_keep_nan_only_if_the_target_says_so() {
    let case = reduce("max", vector("float32", json!([1, "nan"])), &[0, 2]);
    let drops_it = [vector("float32", json!([1]))];
    judge(&case, &drops_it, |_| {}).assert_conformed();
    assert_eq!(judge(&case, &drops_it, |it| it.nan_in_max = NanInMax::Nan).failures.len(), 1);
}

#[test]
fn changing_bits_are_reported_and_fail_only_a_target_that_claims_to_repeat() {
    let case = reduce("sum", vector("float32", json!([0.5, 0.5])), &[0, 2]);
    let answers = [1.0, 1.0_f32.next_up()].map(|sum| vector("float32", json!([sum])));
    let report = judge(&case, &answers, |_| {});
    report.assert_conformed();
    assert!(report.to_string().contains("Its bits changed in 1 of 1 reruns"), "{report}");
    let report = judge(&case, &answers, |it| it.repeatable = true);
    assert_eq!(report.failures[0].symptom, Symptom::Unrepeatable);
}

#[test]
fn a_second_answer_out_of_range_is_reviewed_like_a_first() {
    let case = reduce("max", vector("float32", json!([0.5])), &[0, 1, 1]);
    // The script starts from its second answer.
    let answers = [json!([0.5, 0]), json!([0.5, "-inf"])].map(|it| vector("float32", it));
    let report = judge(&case, &answers, |_| {});
    assert_eq!(report.failures[0].symptom, Symptom::Unrepeatable);
    assert_eq!(report.failures[0].would_pass_with["empty_max"], "zero");
    assert!(report.to_string().contains("Its bits changed in 1 of 1 reruns"), "{report}");
}

#[test]
fn a_stored_answer_out_of_range_fails_the_reference() {
    let mut case = reduce("sum", vector("float32", json!([0.5, 0.5])), &[0, 2]);
    case["expect"] = json!({"ok": vector("float32", json!([1.001]))});
    let cases = [Registry::default().parse_case(&case.to_string(), &Limits::DEFAULT).unwrap()];
    let mut reference = jagcheck::Backend::named("reference").unwrap();
    let report = check_of(&[], 0).replay(&cases, &mut [&mut reference]).unwrap();
    assert_eq!(report.verdict(), Verdict::Failed);
}

#[test]
fn an_unwritten_float_shows_though_the_right_answer_is_near_zero() {
    struct Forgetful;

    impl Implementation for Forgetful {
        fn row_cumsum(
            &mut self,
            args: &jagcheck::ops::RowCumsum,
            memory: &Memory,
        ) -> Result<AnyTensor, jagcheck::Refusal> {
            let out = memory.output::<f32>(2);
            out[0] = args.values.view::<f32>()?.data()[0];
            Ok(out.to_vec().into())
        }
    }

    let case = json!({"op": "row_cumsum", "args": {
        "values": vector("float32", json!([0.5, -0.5])), "offsets": [0, 2], "index_dtype": "int64",
    }});
    let cases = [Registry::default().parse_case(&case.to_string(), &Limits::DEFAULT).unwrap()];
    let report = check_of(&[], 0).replay(&cases, &mut [&mut Forgetful]).unwrap();
    assert_eq!(report.failures[0].symptom, Symptom::WrongValue, "{report}");
}

#[test]
fn most_cells_are_judged() {
    struct Right;

    impl Target for Right {
        fn name(&self) -> &str {
            "right"
        }

        fn capabilities(&self) -> Capabilities {
            let mut capabilities = Capabilities::default();
            capabilities.ops = ARITHMETIC_OPS.map(Into::into).into();
            capabilities.dtypes = vec![DType::Float16];
            (capabilities.valid_only, capabilities.corner_cases) = (true, false);
            capabilities
        }

        fn answer(&mut self, case: &Case, _: &Memory) -> Answer {
            right(case)
        }
    }

    // float16 overflows soonest, and so has the most rows that cannot be judged.
    for op in ARITHMETIC_OPS {
        let report = check_of(&[op], 300).run(&mut [&mut Right]).unwrap();
        let cells = report.scrutiny["right"];
        assert!(cells.exact > 0 && cells.exact + cells.bounded > 3 * cells.unjudged, "{report}");
    }
}
