//! The command line's grammar. The comments here are its help.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use jagcheck_types::Limits;

use crate::model::shard::Shard;
use crate::report::save::Outputs;

/// Checks ragged-tensor kernels against an executable specification.
#[derive(Parser)]
#[command(
    name = "jagcheck",
    version,
    after_help = "Exit status: 0 all conformed; 1 a failure was found; 2 could not run."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Refuse a result with more axes
    #[arg(long, global = true, help_heading = "Limits", value_name = "N", default_value_t = Limits::DEFAULT.rank)]
    max_rank: usize,
    /// Refuse a nest with more containers around any part
    #[arg(long, global = true, help_heading = "Limits", value_name = "N", default_value_t = Limits::DEFAULT.nest_depth)]
    max_nest_depth: usize,
    /// Refuse a result that needs more bytes
    #[arg(long, global = true, help_heading = "Limits", value_name = "N", default_value_t = Limits::DEFAULT.output_bytes)]
    max_output_bytes: usize,
}

impl Arguments {
    pub fn limits(&self) -> Limits {
        let mut limits = Limits::DEFAULT;
        (limits.rank, limits.nest_depth, limits.output_bytes) =
            (self.max_rank, self.max_nest_depth, self.max_output_bytes);
        limits
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// List the back ends that run here
    Backends,
    /// Generate cases, compare with the reference, and shrink and save what fails
    Check(CheckArguments),
    /// Run stored cases, against their `expect` or else the reference
    Replay {
        /// Files of JSON Lines, or folders of them; - is standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        run: RunArguments,
        /// Save each failing case in this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Join the JSON reports of a run's shards into one verdict
    Merge {
        /// Reports that --json wrote, or folders of them
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        reports: ReportArguments,
        /// Save each failing case in this folder [default: jagcheck-failures]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Print one back end's answer to each case
    Eval {
        /// The back end that answers
        #[arg(long, value_name = "NAME", default_value = "reference")]
        backend: String,
        /// A file of JSON Lines; - is standard input
        file: PathBuf,
    },
    /// Run the harness against its catalogue of faulty kernels
    Selftest {
        /// The first seed [default: random]
        #[arg(long, value_name = "N")]
        seed: Option<u64>,
        /// How many seeds must each catch every fault
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
        seeds: u64,
        /// Check sound kernels of arithmetic instead, for false alarms, with this many cases per op
        #[arg(long, value_name = "CASES", conflicts_with = "seeds")]
        sound: Option<u64>,
    },
    /// Write the seed corpus of each fuzz target
    Corpus {
        /// Receives a folder for each target
        folder: PathBuf,
    },
    /// Turn a fuzzer's artifact into a shrunk case
    Artifact {
        /// The fuzz target that found it
        target: String,
        /// The artifact
        file: PathBuf,
        /// Save the case in this folder
        #[arg(long, value_name = "DIR", default_value = FAILURES)]
        out: PathBuf,
    },
    /// Hold a library for `--library`, and answer cases
    #[command(hide = true)]
    Worker { library: PathBuf },
}

pub const FAILURES: &str = "jagcheck-failures";

#[derive(Args)]
pub struct CheckArguments {
    #[command(flatten)]
    pub run: RunArguments,
    /// Cases per op [default: 6000, or 200 with --data, or as many as --time allows]
    #[arg(long, value_name = "N")]
    pub cases: Option<u64>,
    /// Stop starting cases after this long in all
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time: Option<Duration>,
    /// Decides every case [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Do part K, from 1, of the N parts of a seeded run
    #[arg(long, value_name = "K/N", requires = "seed")]
    pub shard: Option<Shard>,
    /// Draw cases from the real rows in these files or folders of Parquet, Arrow IPC or JSON Lines
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub data: Vec<PathBuf>,
    /// The column of nested lists in --data, or a field as outer.field [default: the only one]
    #[arg(long, value_name = "NAME", requires = "data")]
    pub column: Option<String>,
    /// Leave out every case with a long row or axis, for a slow target
    #[arg(long, conflicts_with_all = ["huge", "data"])]
    pub small: bool,
    /// Add cases whose answers have more than 2^31 cells (needs 2.2 GB)
    #[arg(long)]
    pub huge: bool,
    /// Stop at the first failure
    #[arg(long)]
    pub fail_fast: bool,
    /// Save each shrunk failure in this folder [default: jagcheck-failures]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct RunArguments {
    /// A back end to check; repeat for more [default: all that run here]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub backend: Vec<String>,
    /// Check this shell command, which speaks JSON Lines
    #[arg(long, value_name = "CMD", conflicts_with_all = ["backend", "library"])]
    pub command: Option<String>,
    /// Check this shared library, built against jagcheck.h
    #[arg(long, value_name = "FILE", conflicts_with = "backend")]
    pub library: Option<PathBuf>,
    /// An operation to check; repeat for more [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub op: Vec<String>,
    /// Run this many cases at once [default: every core for back ends, and otherwise 1]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// How long a target may take over one case
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "60")]
    pub timeout: Duration,
    /// How long a command or library may take to start
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "30")]
    pub start_timeout: Duration,
    /// Excuse the failures that this file lists by op, input class and symptom
    #[arg(long, value_name = "FILE")]
    pub expected_failures: Option<PathBuf>,
    /// The least share of an op's cases that a target must answer for the run to pass
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "0.1")]
    pub min_judged: f64,
    /// Pass on all that a command or library writes to standard error
    #[arg(long)]
    pub show_stderr: bool,
    #[command(flatten)]
    pub reports: ReportArguments,
}

#[derive(Args)]
pub struct ReportArguments {
    /// Also list how many cases were in each input class
    #[arg(long)]
    pub classes: bool,
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write the report as a web page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl ReportArguments {
    pub fn outputs(&self, failures: Option<PathBuf>) -> Outputs {
        let [json, junit, html] = [&self.json, &self.junit, &self.html].map(Clone::clone);
        Outputs { failures, json, junit, html }
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (0.0..=1.0).contains(it)).ok_or("expected a number from 0 to 1")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|it| !it.is_zero()).ok_or("expected a number of seconds above 0")
}

/// The files that `--json`, `--junit` and `--html` name, which must not be left saying that all passed.
///
/// With the usage wrong, the word after a flag may be anything. So a file that exists is taken only
/// if it is such a report.
pub fn outputs(command_line: &[OsString]) -> Outputs {
    let report = |flag, mark| value_of(flag, command_line).filter(|path| is_free(path, mark));
    Outputs {
        failures: None,
        json: report("--json", "{\n  \"seed\": "),
        junit: report("--junit", "<testsuites name=\"jagcheck\""),
        html: report("--html", "<meta name=\"generator\" content=\"jagcheck\">"),
    }
}

fn value_of(flag: &str, command_line: &[OsString]) -> Option<PathBuf> {
    command_line.iter().enumerate().find_map(|(at, word)| {
        match word.as_bytes().strip_prefix(flag.as_bytes())? {
            [] => command_line
                .get(at + 1)
                .filter(|it| !it.as_bytes().starts_with(b"-"))
                .map(Into::into),
            [b'=', value @ ..] => Some(std::ffi::OsStr::from_bytes(value).into()),
            _ => None,
        }
    })
}

fn is_free(path: &Path, mark: &str) -> bool {
    let mut start = Vec::new();
    let mut read = || std::fs::File::open(path)?.take(128).read_to_end(&mut start);
    !path.exists()
        || (path.is_file() && read().is_ok() && String::from_utf8_lossy(&start).contains(mark))
}
