//! A pinned release: a scratch copy of its folder, in which the command runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::comparison;

pub struct Release {
    pub version: String,
    scratch: TempDir,
}

pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Release {
    pub fn all() -> Vec<Self> {
        let versions = files_in(&pinned());
        assert!(!versions.is_empty());
        versions.iter().map(|version| Self::open(version)).collect()
    }

    /// For a test that holds of every release alike.
    pub fn any() -> Self {
        Self::all().remove(0)
    }

    fn open(version: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        copy_folder(&pinned().join(version), scratch.path());
        Self { version: version.into(), scratch }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.scratch.path().join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    pub fn json_lines(&self, file: &str) -> Vec<Value> {
        self.read(file).lines().map(parse).collect()
    }

    pub fn write(&self, file: &str, text: &str) {
        write_with_folders(&self.path(file), text);
    }

    /// The paths of the files in `folder`, as words of a command line.
    pub fn words_for(&self, folder: &str) -> String {
        files_in(&self.path(folder)).iter().map(|name| format!("{folder}/{name} ")).collect()
    }

    /// Runs the command on `arguments`, which are quoted as in a shell.
    pub fn run(&self, arguments: &str) -> Outcome {
        self.run_on(arguments, Stdio::null())
    }

    pub fn run_on(&self, arguments: &str, input: impl Into<Stdio>) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_jagcheck"));
        command.args(shlex::split(arguments).unwrap()).current_dir(&self.scratch).stdin(input);
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Outcome { status: output.status.code().unwrap(), out, err }
    }

    /// The JSON report of a run that has to end with one of `statuses`.
    #[track_caller]
    pub fn report(&self, arguments: &str, statuses: &[i32]) -> Value {
        let Outcome { status, out, err } = self.run(&format!("{arguments} --json report.json"));
        assert!(statuses.contains(&status), "{arguments}: status {status}\n{out}{err}");
        let report = parse(&self.read("report.json"));
        fs::remove_file(self.path("report.json")).unwrap();
        report
    }

    /// Asserts that `today` has all that the release gave in its place, an object in `file`.
    #[track_caller]
    pub fn assert_keeps(&self, file: &str, today: &Value) {
        let recorded = parse(&self.read(file));
        if let Err(loss) = comparison::keeps(&recorded, today) {
            panic!("{}/{file}: {loss}", self.version);
        }
    }
}

pub fn files_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Nests go deeper than serde_json does unasked.
pub fn parse(json: &str) -> Value {
    let mut input = serde_json::Deserializer::from_str(json);
    input.disable_recursion_limit();
    serde::Deserialize::deserialize(&mut input).unwrap_or_else(|error| panic!("{error}: {json}"))
}

pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("{array} is not an array"))
}

/// The sum of one count over every op and target.
pub fn total(report: &Value, count: &str) -> usize {
    let tallies = items(&report["ops"]).iter().flat_map(|op| items(&op["tallies"]));
    tallies.map(|tally| tally[count].as_u64().unwrap() as usize).sum()
}

fn pinned() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release/pinned")
}

fn write_with_folders(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in &files_in(from) {
        if from.join(name).is_dir() {
            copy_folder(&from.join(name), &to.join(name));
        } else {
            fs::copy(from.join(name), to.join(name)).unwrap();
        }
    }
}
