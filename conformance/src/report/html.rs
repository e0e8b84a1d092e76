//! The report as one web page, which has no script and loads nothing.

mod drawing;
mod text;

use std::fmt::{self, Formatter, Result};

use self::drawing::Drawing;
use self::text::{Lines, Text};
use crate::report::failure::Failure;
use crate::report::summary::{OpReport, Report, Tally, Verdict};
use crate::report::text::MAX_FAILURES_SHOWN;
use crate::spec::render;

const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<meta name="generator" content="jagcheck">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
"#;

pub fn page(report: &Report) -> String {
    fmt::from_fn(|f| write_page(f, report)).to_string()
}

fn write_page(f: &mut Formatter, report: &Report) -> Result {
    let (class, verdict) = match report.verdict() {
        Verdict::Conformed => ("ok", "conformed"),
        Verdict::Failed => ("failed", "failed"),
        Verdict::CouldNotRun => ("partial", "no verdict"),
    };
    writeln!(f, "{HEAD}<title>jagcheck: {verdict}</title>")?;
    writeln!(f, "<style>\n{}</style>", include_str!("html/page.css"))?;
    writeln!(f, r#"<h1>jagcheck <span class="{class}">{verdict}</span></h1>"#)?;
    writeln!(f, "<p>{}</p>", Lines(fmt::from_fn(|f| report.write_summary(f))))?;
    report
        .errors
        .iter()
        .try_for_each(|it| writeln!(f, r#"<pre class="partial">{}</pre>"#, Lines(it)))?;
    if !report.ops.is_empty() {
        write_table(f, report)?;
    }
    if !report.failures.is_empty() {
        writeln!(f, "<h2>Failures</h2>")?;
    }
    for (number, failure) in report.failures.iter().enumerate() {
        writeln!(f, r#"<section id="failure-{number}"><h3>{}</h3>"#, Text(failure.title()))?;
        writeln!(f, "<p>{}</p>", Text(&failure.detail))?;
        if number < MAX_FAILURES_SHOWN {
            write_failure(f, failure)?;
        }
        writeln!(f, "</section>")?;
    }
    if !report.ops.is_empty() {
        writeln!(f, "<h2>Input classes</h2>")?;
    }
    report.ops.iter().try_for_each(|op| write_classes(f, op))?;
    match fmt::from_fn(|f| report.write_remarks(f)).to_string() {
        remarks if remarks.is_empty() => Ok(()),
        remarks => writeln!(f, "<h2>Notes</h2>\n<pre>{}</pre>", Lines(remarks)),
    }
}

fn write_table(f: &mut Formatter, report: &Report) -> Result {
    write!(f, "<h2>Ops</h2>\n<div class=\"wide\"><table>\n<tr><th>op<th>cases")?;
    report.targets.iter().try_for_each(|it| write!(f, "<th>{}", Text(it)))?;
    for op in &report.ops {
        write!(f, "\n<tr><th>{}<td>{}", Text(op.op), op.cases)?;
        for (target, tally) in report.targets.iter().zip(&op.tallies) {
            let class = match tally {
                Tally { failed: 1.., .. } => "failed",
                Tally { passed: 0, .. } | Tally { excused: 1.., .. } => "partial",
                _ => "ok",
            };
            let is_its = |it: &Failure| it.target == *target && it.case.call.op() == op.op;
            write!(f, r#"<td class="{class}">"#)?;
            match report.failures.iter().position(is_its) {
                Some(number) => write!(f, r##"<a href="#failure-{number}">{tally}</a>"##)?,
                None => write!(f, "{tally}")?,
            }
        }
    }
    writeln!(f, "\n</table></div>")
}

fn write_failure(f: &mut Formatter, failure: &Failure) -> Result {
    failure.remarks().try_for_each(|it| writeln!(f, "<p>{}</p>", Text(it)))?;
    let entry = |f: &mut Formatter, label: &str, content: &dyn fmt::Display| {
        writeln!(f, "<dt>{}<dd>{content}", Text(label))
    };
    writeln!(f, "<dl>")?;
    for (name, value) in render::arguments(&failure.case.call) {
        entry(f, &name, &Drawing::new(&value, None, ""))?;
    }
    let ([expected, actual], are_results) = failure.answers();
    let sides =
        [("expected", &expected, &actual, "right"), ("actual", &actual, &expected, "wrong")];
    for (label, own, other, mark) in sides {
        if let Some(own) = own {
            entry(f, label, &Drawing::new(own, other.as_deref().filter(|_| are_results), mark))?;
        }
    }
    entry(f, "classes", &Text(failure.classes.join(" ")))?;
    entry(f, "cases like it", &failure.count)?;
    writeln!(f, "</dl>\n<details><summary>As text, with how to repeat it</summary>")?;
    writeln!(f, "<pre>{}</pre></details>", Lines(failure))
}

fn write_classes(f: &mut Formatter, op: &OpReport) -> Result {
    let unjudged = |class: &str| op.unjudged.get(class).copied().unwrap_or(0);
    let covered = op.classes.iter().filter(|&(class, &count)| count > unjudged(class)).count();
    writeln!(f, "<details><summary>{}: {covered} classes judged</summary><table>", Text(op.op))?;
    writeln!(f, "<tr><th>class<th>judged<th>not judged<th>share of the cases")?;
    for (class, &count) in &op.classes {
        let (left_out, all) = (unjudged(class), op.cases);
        let judged = count.saturating_sub(left_out);
        write!(f, "<tr><th>{}<td>{judged}<td>{left_out}", Text(class))?;
        writeln!(f, r#"<td><meter max="{all}" value="{judged}"></meter>"#)?;
    }
    writeln!(f, "</table></details>")
}
