//! Every integration test, in one binary so that it links once.

mod agreement;
mod cli;
mod column;
mod fatal;
mod harness;
mod kernels;
mod laws;
mod pool;
mod snapshots;

use std::path::{Path, PathBuf};

use jagcheck::{Backend, Check, Report, Target};

fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Gives `run` every back end that runs here, with the limits of `check`.
fn on_every_backend(
    check: &Check,
    run: impl FnOnce(&mut [&mut dyn Target]) -> Result<Report, jagcheck::HarnessError>,
) -> Report {
    let mut backends: Vec<_> =
        Backend::available().into_iter().map(|it| it.with_limits(check.limits)).collect();
    run(&mut backends.iter_mut().map(|it| it as &mut dyn Target).collect::<Vec<_>>()).unwrap()
}

fn check_of(ops: &[&str], cases: u64) -> Check {
    let mut check = Check::default();
    check.ops = ops.iter().map(|&op| op.into()).collect();
    check.cases = Some(cases);
    check
}
