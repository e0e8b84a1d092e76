//! Every command and flag in a release's help still parses, and has the default that it had.

use crate::release::{Outcome, Release};

fn help(release: &Release, command: &str) -> String {
    let Outcome { status, out, err } = release.run(&format!("{command} -h"));
    assert_eq!(status, 0, "{} took `{command}`: {err}", release.version);
    out
}

/// Each flag of `command`, with the name of its value and its default if it has them.
fn flags_of(release: &Release, command: &str) -> Vec<String> {
    let help = help(release, command);
    let entries = help.split("\n      --").skip(1).map(|entry| {
        let usage = entry.split("  ").next().unwrap().trim_end();
        let default = entry.split_once("[default: ").and_then(|(_, rest)| rest.split_once(']'));
        let is_description = |it: &str| it.contains(' ') || ["all", "random"].contains(&it);
        match default.filter(|(default, _)| !is_description(default)) {
            Some((default, _)) => format!("{command} --{usage} = {default}"),
            None => format!("{command} --{usage}"),
        }
    });
    entries.collect()
}

#[test]
fn every_flag_parses_and_keeps_its_default() {
    for release in Release::all() {
        let recorded = release.read("command_line.txt");
        assert!(!recorded.is_empty());
        for line in recorded.lines() {
            let (usage, default) = line.split_once(" = ").unzip();
            let usage = usage.unwrap_or(line);
            let (flag, value) = usage.split_once(" <").unzip();
            let example = if value == Some("K/N>") { "1/2" } else { "1" };
            // Help is printed only if all before it has parsed.
            help(&release, &flag.map_or(usage.into(), |flag| format!("{flag}={example}")));
            if let (Some(flag), Some(default)) = (flag, default) {
                let today = flags_of(&release, flag.split(' ').next().unwrap());
                let today = today.iter().find(|it| it.starts_with(&format!("{flag} ")));
                assert!(
                    today.is_some_and(|it| it.ends_with(&format!(" = {default}"))),
                    "{line}: {today:?}"
                );
            }
        }
    }
}
