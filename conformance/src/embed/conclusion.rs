//! The last steps of a check, whether it ran whole or in parts: its scripts, hints and gaps.

use std::path::Path;

use crate::embed::advice;
use crate::embed::target::BoundKernel;
use crate::model::escape::shell_word;
use crate::model::finding::Symptom;
use crate::report::failure::{Failure, Repeats, Script};
use crate::report::save::file_name;
use crate::report::summary::{Report, Untested};

/// `untested` is what the host knows to be left out.
pub fn conclude(kernel: &BoundKernel, untested: &[String], report: &mut Report) {
    let BoundKernel { op, capabilities, name, .. } = kernel;
    for failure in &mut report.failures {
        let script = written_script(failure);
        let note = match &script {
            Script::File(path) => {
                let is_like_a_flag = path.to_string_lossy().starts_with('-');
                let path = if is_like_a_flag { &Path::new(".").join(path) } else { path };
                format!("python {}", shell_word(path.as_os_str()))
            }
            Script::Lacking(reason) | Script::Text(reason) => format!("none, since {reason}"),
        };
        let has_ended_job = (failure.symptom, failure.repeats)
            == (Symptom::Crash, Repeats::Untried)
            && !failure.identity.is_isolated;
        let hints = advice::hints(op, failure).into_iter();
        let hints = hints.chain(has_ended_job.then_some("with isolate=True a crash is shrunk"));
        let hints = hints.map(|it| ("hint".into(), it.into()));
        failure.notes = [("script".into(), note)].into_iter().chain(hints).collect();
        failure.script = Some(script);
    }

    let reach = report.part.as_ref().map(|it| it.reach.clone()).unwrap_or_default();
    let mut what = advice::untested(op, &reach, &capabilities.without);
    what.extend(untested.iter().cloned());
    what.extend(report.untested.drain(..).flat_map(|it| it.what));
    if report.failures.is_empty() {
        report.untested.push(Untested { target: name.clone(), what });
    }
}

/// Writes the script beside the saved case.
fn written_script(failure: &mut Failure) -> Script {
    let (Some(saved), script) = (&failure.saved, failure.script.take()) else {
        return Script::Lacking("the case was not saved".into());
    };
    let Some(Script::Text(text)) = script else {
        return script.unwrap_or_else(|| Script::Lacking("its process had to end".into()));
    };
    // Kernels of one name, as in a parametrized test, can fail on the same case.
    let path = saved.with_file_name(file_name(failure.case.call.op(), &text, "py"));
    std::fs::write(&path, text)
        .map_or_else(|it| Script::Lacking(it.to_string()), |()| Script::File(path))
}
