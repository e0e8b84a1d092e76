//! The last steps of a check, whether it ran whole or in parts: its scripts, hints and gaps.

use std::path::Path;

use crate::embed::coverage::Gaps;
use crate::embed::kernel::BoundKernel;
use crate::model::escape::shell_word;
use crate::report::failure::{Failure, Script};
use crate::report::save::{file_name, write_atomically};
use crate::report::summary::{Report, Untested};

/// `untested` is what the host knows to be left out.
pub fn conclude(kernel: &BoundKernel, untested: &[String], report: &mut Report) {
    let BoundKernel { op, binding, capabilities, asked, name, .. } = kernel;
    let names = op.signature.arguments.iter().map(|(name, _)| name);
    let unnamed = names.filter(|name| !binding.names(name));
    let remarks: Vec<_> =
        unnamed.map(|it| format!("it has no parameter {it}, and so does not get that")).collect();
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
        let has_ended_job =
            failure.symptom.is_breakdown() && report.interrupted && !failure.identity.is_isolated;
        let isolate = has_ended_job.then(|| "with isolate=True this is shrunk".into());
        let hints = failure.hints.iter().chain(&remarks).cloned().chain(isolate);
        let hints = hints.map(|hint| ("hint".into(), hint));
        failure.notes = [("script".into(), note)].into_iter().chain(hints).collect();
        failure.script = Some(script);
    }

    let of_parts: Vec<_> = report.untested.drain(..).flat_map(|it| it.what).collect();
    // The gaps of a run that was cut short would only hide why it was.
    if report.failures.is_empty() && report.errors.is_empty() {
        let coverage = report.part.as_ref().and_then(|it| it.coverage.clone()).unwrap_or_default();
        let gaps = Gaps { op, asked, coverage: &coverage };
        report.errors.extend(gaps.errors());
        let what = [gaps.untested(&capabilities.without), untested.into(), of_parts].concat();
        report.untested.push(Untested::new(name, what));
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
    write_atomically(&path, &text)
        .map_or_else(|it| Script::Lacking(it.to_string()), |()| Script::File(path))
}
