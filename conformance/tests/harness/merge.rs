//! The reports of a run's shards, joined, are the report of the run.

use std::fs::{read_to_string, remove_file, write};
use std::path::Path;

use tempfile::tempdir;

use crate::cli::{Outcome, jagcheck_in, replay_as_printed};
use crate::jobs::{TWO_BUGS, findings};
use crate::library::build;

const SOUND: &str = "check --seed 2 --cases 12 --small --backend scalar --op frame,row_softmax";

/// Writes `parts/K.json`.
fn run_shards(folder: &Path, check: &str, count: usize) {
    for shard in 1..=count {
        let line = format!("{check} --shard {shard}/{count} --json parts/{shard}.json --out own");
        assert_eq!(jagcheck_in(folder, &line, "").err, "");
    }
    let _ = std::fs::remove_dir_all(folder.join("own"));
}

/// Gives the merge's outcome, which must be that of the whole run in every format.
fn merged_as_whole(folder: &Path, check: &str, count: usize) -> Outcome {
    run_shards(folder, check, count);
    let outputs =
        |name| format!("--classes --json {name}.json --junit {name}.xml --html {name}.html");
    let merged = jagcheck_in(folder, &format!("merge parts {}", outputs("merged")), "");
    if merged.status == 1 {
        assert_eq!(replay_as_printed(&merged.out, folder).status, 1);
    }
    let whole = jagcheck_in(folder, &format!("{check} {}", outputs("whole")), "");
    assert_eq!((merged.status, &merged.out), (whole.status, &whole.out), "{}", merged.err);
    assert_eq!(findings(&folder.join("merged.json")), findings(&folder.join("whole.json")));
    let text = |file: &str| read_to_string(folder.join(file)).unwrap();
    assert_eq!(text("merged.html"), text("whole.html"));
    // The second line has the time.
    assert!(text("merged.xml").lines().skip(2).eq(text("whole.xml").lines().skip(2)));
    merged
}

fn merge(folder: &Path, arguments: &str) -> Outcome {
    jagcheck_in(folder, &format!("merge {arguments}"), "")
}

#[test]
fn a_sound_run_passes_even_in_more_shards_than_it_has_cases() {
    assert_eq!(merged_as_whole(tempdir().unwrap().path(), SOUND, 9).status, 0);
}

#[test]
fn each_failure_comes_once_and_is_saved_again() {
    let folder = build("cc", TWO_BUGS, &[]);
    let check = "check --seed 1 --cases 120 --small --library ./kernels.so";
    let Outcome { status, out, .. } = merged_as_whole(folder.path(), check, 4);
    assert!(status == 1 && out.ends_with(": 2 failures.\n"), "{out}");
}

#[test]
fn an_expected_failure_is_stale_only_if_no_shard_met_it() {
    let folder = build("cc", TWO_BUGS, &[]);
    let entries = ["[]", r#"["no-rows"]"#, r#"["dtype:string"]"#]
        .map(|it| format!("{{\"op\":\"ragged_to_dense\",\"classes\":{it}}}\n"));
    write(folder.path().join("known"), entries.concat()).unwrap();
    let check =
        "check --seed 1 --cases 24 --small --library ./kernels.so --expected-failures known";
    let Outcome { status, out, .. } = merged_as_whole(folder.path(), check, 12);
    assert!(status == 0 && out.matches("Expected to fail, but").count() == 1, "{out}");
}

#[test]
fn the_share_that_was_judged_is_that_of_the_whole() {
    let folder = tempdir().unwrap();
    let program = r#"echo '{"name":"shy","ops":["frame"]}'
        i=0; while read -r _; do i=$((i+1)); echo "{\"id\":\"$i\",\"unsupported\":\"no\"}"; done"#;
    write(folder.path().join("shy"), program).unwrap();
    let check = "check --seed 0 --cases 8 --small --command sh\tshy";
    let Outcome { status, out, .. } = merged_as_whole(folder.path(), check, 2);
    assert!(
        status == 2 && out.matches("Only 0 of").count() == 1 && out.contains("0 of 8"),
        "{out}"
    );
}

#[test]
fn a_missing_shard_is_never_a_verdict() {
    let folder = build("cc", TWO_BUGS, &[]);
    for check in [SOUND, "check --seed 1 --cases 12 --small --library ./kernels.so"] {
        run_shards(folder.path(), check, 6);
        for shard in [1, 4, 5] {
            remove_file(folder.path().join(format!("parts/{shard}.json"))).unwrap();
        }
        let Outcome { status, out, .. } = merge(folder.path(), "parts --junit all.xml");
        assert!(status == 2 && out.contains("no report of shards 1, 4 to 5, of 6."), "{out}");
        assert!(read_to_string(folder.path().join("all.xml")).unwrap().contains("errors=\"1\""));
    }
}

#[test]
fn a_shard_that_did_not_start_or_finish_says_why() {
    let folder = tempdir().unwrap();
    run_shards(folder.path(), SOUND, 2);
    let second = folder.path().join("parts/2.json");
    let mut report = findings(&second);
    (report["seconds"], report["errors"]) =
        (0.into(), ["The run was interrupted by SIGTERM."].into());
    write(&second, report.to_string()).unwrap();
    let Outcome { status, out, .. } = merge(folder.path(), "parts");
    assert!(
        status == 2 && out.contains("In shard 2: The run was interrupted by SIGTERM."),
        "{out}"
    );

    jagcheck_in(folder.path(), "check --backend none --json parts/2.json", "");
    let Outcome { status, out, .. } = merge(folder.path(), "parts");
    assert!(status == 2 && out.contains("2.json holds no run: there is no back end"), "{out}");
    assert_eq!(merge(folder.path(), "parts/2.json").status, 2);
}

#[test]
fn parts_of_different_runs_are_refused() {
    let folder = tempdir().unwrap();
    run_shards(folder.path(), SOUND, 2);
    for (old, new, shard, cause) in [
        ("--seed 2", "--seed 3", "2/2", r#"differ in seed, with "2" and "3""#),
        ("--cases 12", "--cases 13", "2/2", "differ in cases"),
        ("scalar", "reference", "2/2", "differ in targets"),
        ("frame,", "", "2/2", "differ in ops"),
        (" --small", "", "2/2", "differ in small"),
        ("--small", "--small --min-judged 0", "2/2", "differ in min-judged"),
        ("--small", "--small --max-rank 9", "2/2", "differ in "),
        ("check", "check", "2/3", "one has 2 shards, and the other 3"),
        ("check", "check", "1/2", "are both shard 1/2"),
    ] {
        let line = format!("{} --shard {shard} --json parts/2.json", SOUND.replace(old, new));
        assert_eq!(jagcheck_in(folder.path(), &line, "").status, 0);
        let Outcome { status, err, .. } = merge(folder.path(), "parts --json all.json");
        assert!(status == 2 && err.contains(cause), "{err}");
        assert_ne!(findings(&folder.path().join("all.json"))["errors"][0], "");
    }
}

#[test]
fn a_report_may_be_saved_in_any_unicode_but_must_be_whole() {
    let folder = tempdir().unwrap();
    run_shards(folder.path(), SOUND, 2);
    let (clean, file) = (merge(folder.path(), "parts").out, folder.path().join("parts/1.json"));
    let text = read_to_string(&file).unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into_bytes()]
    {
        write(&file, bytes).unwrap();
        assert_eq!(merge(folder.path(), "parts").out, clean);
    }
    let old = text.replace("\"part\"", "\"other\"");
    for (content, cause) in
        [(&text[..text.len() / 2], "EOF"), ("[]", "a report"), (&old, "too old")]
    {
        write(&file, content).unwrap();
        let Outcome { status, err, .. } = merge(folder.path(), "parts");
        assert!(status == 2 && err.contains("parts/1.json") && err.contains(cause), "{err}");
    }
}

#[test]
fn an_input_is_not_overwritten() {
    let folder = tempdir().unwrap();
    run_shards(folder.path(), SOUND, 2);
    let Outcome { status, err, .. } = merge(folder.path(), "parts --json ./parts/1.json");
    assert!(status == 2 && err.contains("both a report to merge and an output"), "{err}");
    assert_eq!(merge(folder.path(), "parts").status, 0);
}

/// A failure is shown as it was, so every kind of answer must survive its JSON.
#[test]
fn the_report_of_a_replay_is_read_back_whole() {
    let folder = tempdir().unwrap();
    let mut cases = crate::stored();
    // With another's answer, a case fails and shows both.
    let answers: Vec<_> = cases.iter().map(|it| (it.call.op(), it.expect.clone())).collect();
    for (case, (op, answer)) in cases.iter_mut().zip(&answers[1..]) {
        case.expect = answer.clone().filter(|_| *op == case.call.op());
    }
    let lines: String = cases.iter().map(|case| format!("{case}\n")).collect();
    let whole =
        jagcheck_in(folder.path(), "replay - --backend scalar --out o --json r.json", &lines);
    let merged = merge(folder.path(), "r.json --out o --json m.json");
    assert!(whole.status == 1 && whole.out.matches("FAILED").count() > 500, "{}", whole.err);
    assert_eq!((merged.status, merged.out), (1, whole.out), "{}", merged.err);
    assert!(findings(&folder.path().join("m.json")) == findings(&folder.path().join("r.json")));
}
