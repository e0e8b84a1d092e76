//! Helpers of both test binaries.

use std::path::{Path, PathBuf};

use jagcheck::{Backend, Case, Check, Limits, Registry, Report, Target};

pub fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Gives `run` every back end that runs here, with the limits of `check`.
pub fn on_every_backend(
    check: &Check,
    run: impl FnOnce(&mut [&mut dyn Target]) -> Result<Report, jagcheck::HarnessError>,
) -> Report {
    let mut backends: Vec<_> =
        Backend::available().into_iter().map(|it| it.with_limits(check.limits)).collect();
    run(&mut backends.iter_mut().map(|it| it as &mut dyn Target).collect::<Vec<_>>()).unwrap()
}

pub fn check_of(ops: &[&str], cases: u64) -> Check {
    let mut check = Check::default();
    check.ops = ops.iter().map(|&op| op.into()).collect();
    check.cases = Some(cases);
    check
}

/// Every file in `cases/` and `regressions/`.
pub fn stored() -> Vec<Case> {
    let folders = ["tests/cases", "tests/regressions"].map(|it| in_crate(it).read_dir().unwrap());
    let files = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    files
        .flat_map(|path| Registry::default().read_cases(&path, &Limits::DEFAULT).unwrap())
        .collect()
}
