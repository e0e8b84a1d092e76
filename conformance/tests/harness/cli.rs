//! The command, as scripts see it.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::program::SPLITTER;

pub const JAGCHECK: &str = env!("CARGO_BIN_EXE_jagcheck");

pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn outcome_of(command: &mut Command, input: &str) -> Outcome {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A command that has already refused its arguments does not read.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code().unwrap(), out, err }
}

/// Runs the command in a folder of its own, on arguments that may hold spaces.
pub fn jagcheck_with(arguments: &[&str]) -> Outcome {
    let (mut command, folder) = (Command::new(JAGCHECK), tempfile::tempdir().unwrap());
    outcome_of(command.args(arguments).current_dir(&folder), "")
}

pub fn jagcheck_in(folder: &Path, arguments: &str, input: &str) -> Outcome {
    let mut command = Command::new(JAGCHECK);
    outcome_of(command.args(arguments.split(' ')).current_dir(folder), input)
}

fn jagcheck(arguments: &str, input: &str) -> Outcome {
    jagcheck_in(tempfile::tempdir().unwrap().path(), arguments, input)
}

/// Gives the first replay command in `report` to a shell.
pub fn replay_as_printed(report: &str, folder: &Path) -> Outcome {
    let command = report.lines().find_map(|line| line.trim().strip_prefix("replay")).unwrap();
    let command = command.trim().replacen("jagcheck", "\"$0\"", 1);
    outcome_of(Command::new("sh").args(["-c", &command, JAGCHECK]).current_dir(folder), "")
}

const WRONG_CASE: &str =
    r#"{"id":"a<b","op":"shape_join","args":{"a":[2],"b":[2]},"expect":{"ok":[3]}}"#;

#[test]
fn backends_that_run_go_to_standard_output_and_the_rest_to_standard_error() {
    let Outcome { status, out, err } = jagcheck("backends", "");
    let names: Vec<_> = out.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!((status, &names[..2]), (0, &["reference", "scalar"][..]));
    for name in jagcheck::Backend::NAMES {
        assert_ne!(names.contains(name), err.contains(&format!("back end {name} cannot run")));
    }
}

#[test]
fn check_ends_with_a_table_and_repeats_with_its_seed() {
    let [first, second] = [(); 2].map(|()| {
        jagcheck("check --backend scalar --op frame,split_v --cases 30 --seed 5 --classes", "")
    });
    assert_eq!((first.status, &first.out), (0, &second.out));
    assert!(
        first
            .out
            .contains("op       cases  scalar\nsplit_v     30      ok\nframe       30      ok\n"),
        "{}",
        first.out
    );
    assert!(first.out.contains("  pad-end\n") && first.out.ends_with("seed 5: all conformed.\n"));
}

#[test]
fn time_alone_ends_a_run() {
    assert_eq!(jagcheck("check --time 0.3 --op shape_join", "").status, 0);
}

#[test]
fn what_cannot_run_exits_2_with_the_reason() {
    let absent = if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" };
    let commands = [
        ("check --cases 0", "No case ran"),
        ("check --op pad", "there is no op \"pad\"; there are: shape_info,"),
        ("check --backend fast", "there is no back end \"fast\""),
        (&format!("check --backend {absent}"), "cannot run here"),
        ("check --shard 1/2", "--seed"),
        ("check --seed 1 --shard 3/2", "K from 1 to N"),
        ("check --time nan", "seconds above 0"),
        ("check --data absent.jsonl --column x", "absent.jsonl: No such file"),
        ("check --cases 1 --op frame --json .", "Not written: .: "),
        ("replay -", "No case ran"),
        ("eval -", "no case ran"),
        ("artifact nothing x", "there is no fuzz target"),
    ];
    for (arguments, reason) in commands {
        let Outcome { status, out, err } = jagcheck(arguments, "");
        assert!(
            status == 2 && format!("{out}{err}").contains(reason),
            "{arguments}: {status} {out}{err}"
        );
    }
}

#[test]
fn replay_names_a_bad_line() {
    let Outcome { status, err, .. } =
        jagcheck("replay -", &format!("{WRONG_CASE}\n{{\"op\":\"frame\",\"args\":{{}}}}"));
    assert_eq!((status, &*err), (2, "error: -:2: missing field `signal`\n"));
}

#[test]
fn a_failure_exits_1_and_its_replay_command_works_from_an_awkward_folder() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = "replay - --backend scalar --out=-it's$HOME --json r/a.json --junit r/a.xml";
    let Outcome { status, out, .. } = jagcheck_in(folder.path(), arguments, WRONG_CASE);
    assert_eq!(status, 1);
    assert_eq!(replay_as_printed(&out, folder.path()).status, 1);

    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let report: Value = serde_json::from_str(&read("r/a.json")).unwrap();
    assert_eq!(report["failures"][0]["case"], serde_json::from_str::<Value>(WRONG_CASE).unwrap());
    assert_eq!(report["ops"][0]["tallies"][0]["failed"], 1);
    assert!(read("r/a.xml").contains("failures=\"1\"") && read("r/a.xml").contains("a&lt;b"));
}

#[test]
fn an_expected_failures_file_excuses_a_failure() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("known"),
        r#"{"op":"shape_join","classes":["valid"],"reason":"why"}"#,
    )
    .unwrap();
    let Outcome { status, out, .. } =
        jagcheck_in(folder.path(), "replay - --expected-failures known", WRONG_CASE);
    assert!(status == 0 && out.contains("ok, 1 excused"), "{out}");
}

#[test]
fn eval_answers_every_line_in_order() {
    let lines = [
        r#"{"id":1,"op":"split_v_shape","args":{"input":["n",null],"sizes":null,"axis":1,"num_split":2}}"#,
        r#"{"id":2,"op":"shape_merge","args":{"a":[1],"b":[2]}}"#,
        r#"{"id":3,"op":"transpose","args":{}}"#,
        r#"{"id":4,"op":"shape_info","args":{"shape":[-1]}}"#,
    ];
    let Outcome { status, out, err } = jagcheck("eval --backend scalar -", &lines.join("\r\n"));
    let answers: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(answers[0], json!({"id": 1, "ok": [["n", "#0"], ["n", "#1"]]}));
    assert_eq!(answers[1]["error"]["kind"], "shape_mismatch");
    assert!(
        answers[2]["unsupported"].is_string()
            && answers[3]["id"] == 4
            && answers[3]["error"].is_object()
    );
    assert!(status == 2 && err.starts_with("error: -:4: "));
    assert_eq!(jagcheck("eval --backend scalar -", &lines[..3].join("\n")).status, 0);
}

#[test]
fn a_nest_past_the_limit_is_refused_until_the_limit_is_raised() {
    let case = |depth| {
        format!(
            r#"{{"op":"nest_flatten","args":{{"nest":{}{}}}}}"#,
            r#"{"list":["#.repeat(depth),
            "]}".repeat(depth)
        )
    };
    assert!(jagcheck("eval -", &case(256)).out.contains(r#""ok":[]"#));
    assert!(jagcheck("eval -", &case(257)).out.contains("deeper than the limit of 256"));
    assert!(jagcheck("eval -", &case(200_000)).err.contains("nests more than"));
    assert!(jagcheck("eval - --max-nest-depth 20000", &case(20_000)).out.contains(r#""ok":[]"#));
}

#[test]
fn each_fuzz_target_has_a_corpus_whose_files_are_artifacts() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(jagcheck_in(folder.path(), "corpus seeds", "").status, 0);
    for name in jagcheck::fuzz::Subject::all().into_iter().map(|subject| subject.name()) {
        assert!(crate::in_crate(&format!("../fuzz/fuzz_targets/{name}.rs")).exists());
        let Outcome { status, out, .. } =
            jagcheck_in(folder.path(), &format!("artifact {name} seeds/{name}/seed-0"), "");
        assert!(status == 0 && out.contains(r#""op":"#), "{out}");
    }
}

#[test]
fn no_report_holds_a_secret_of_the_command_and_its_replay_asks_for_it() {
    let crashing = format!("{SPLITTER}; read case; echo \"key $API_KEY\" >&2; exit 3");
    let commands = [(crashing, 1), ("echo \"key $API_KEY\"".into(), 2)];
    for (command, status) in commands {
        let folder = tempfile::tempdir().unwrap();
        let mut jagcheck = Command::new(JAGCHECK);
        jagcheck.args("check --cases 1 --json r.json --junit r.xml --html r.html".split(' '));
        jagcheck.arg(format!("--command=export API_KEY=hunter2; {command}"));
        let outcome = outcome_of(jagcheck.current_dir(&folder), "");
        assert_eq!(outcome.status, status, "{}{}", outcome.out, outcome.err);
        let files = ["r.json", "r.xml", "r.html"];
        let files = files.map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap());
        for text in files.into_iter().chain([outcome.out.clone() + &outcome.err]) {
            assert!(text.contains("key ***") && !text.contains("hunter2"), "{text}");
        }
        if status == 1 {
            let Outcome { status, err, .. } = replay_as_printed(&outcome.out, folder.path());
            assert!(status == 2 && err.contains("API_KEY: parameter"), "{err}");
        }
    }
}

#[test]
fn replay_warns_of_an_empty_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("lost.jsonl"), "\n").unwrap();
    std::fs::write(folder.path().join("kept.jsonl"), WRONG_CASE).unwrap();
    let Outcome { status, err, .. } = jagcheck_in(folder.path(), "replay . --backend scalar", "");
    assert_eq!((status, &*err), (1, "warning: ./lost.jsonl has no case\n"));
}
