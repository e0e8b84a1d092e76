//! The report as one web page, which has no script and loads nothing.

use std::fmt::{self, Display};
use std::iter::zip;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::model::escape::{printable, printable_lines};
use crate::model::shown::{Piece, Shown};
use crate::report::failure::Failure;
use crate::report::summary::{OpReport, Report, Tally, Verdict};
use crate::report::text::MAX_FAILURES_SHOWN;

/// Of a longer list, this many items are drawn from its start, and as many more that differ.
const MAX_ITEMS: usize = 24;

/// After this many cells, only what differs is drawn; and after twice as many, nothing.
const MAX_CELLS: usize = 1000;

/// Deeper lists stay text.
const MAX_DEPTH: usize = 16;

pub fn page(report: &Report) -> String {
    let (class, verdict) = match report.verdict() {
        Verdict::Conformed => ("ok", "conformed"),
        Verdict::Failed => ("failed", "failed"),
        Verdict::CouldNotRun => ("partial", "no verdict"),
    };
    let remarks = lines(fmt::from_fn(|f| report.write_remarks(f)));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta name="generator" content="jagcheck";
            meta charset="utf-8";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { "jagcheck: " (verdict) }
            style { (PreEscaped(include_str!("page.css"))) }
            h1 { "jagcheck " span class=(class) { (verdict) } }
            p { (lines(fmt::from_fn(|f| report.write_summary(f)))) }
            @for error in &report.errors { pre.partial { (lines(error)) } }
            @if !report.ops.is_empty() { h2 { "Ops" } div.wide { (table(report)) } }
            @if !report.failures.is_empty() { h2 { "Failures" } }
            @for (number, failure) in report.failures.iter().enumerate() {
                section id={ "failure-" (number) } {
                    h3 { (failure.title()) }
                    p { (printable(&failure.detail)) }
                    @if number < MAX_FAILURES_SHOWN { (account(failure)) }
                }
            }
            @if !report.ops.is_empty() { h2 { "Input classes" } }
            @for op in &report.ops { (classes(op)) }
            @if !remarks.is_empty() { h2 { "Notes" } pre { (remarks) } }
        }
    };
    page.into()
}

fn lines(text: impl Display) -> String {
    printable_lines(&text.to_string())
}

fn table(report: &Report) -> Markup {
    let cell = |op: &str, target: &String, tally: &Tally| {
        let class = match tally {
            Tally { failed: 1.., .. } => "failed",
            Tally { passed: 0, .. } | Tally { excused: 1.., .. } => "partial",
            _ => "ok",
        };
        let is_its = |it: &Failure| it.target == *target && it.case.call.op() == op;
        html! {
            td class=(class) {
                @match report.failures.iter().position(is_its) {
                    Some(number) => a href={ "#failure-" (number) } { (tally) },
                    None => (tally),
                }
            }
        }
    };
    html! {
        table {
            tr { th { "op" } th { "cases" } @for target in &report.targets { th { (printable(target)) } } }
            @for op in &report.ops {
                tr {
                    th { (op.op) } td { (op.cases) }
                    @for (target, tally) in zip(&report.targets, &op.tallies) { (cell(op.op, target, tally)) }
                }
            }
        }
    }
}

fn account(failure: &Failure) -> Markup {
    let ([expected, actual], are_results) = failure.answers();
    let sides =
        [("expected", &expected, &actual, "right"), ("actual", &actual, &expected, "wrong")];
    html! {
        @for remark in failure.remarks() { p { (printable(&remark)) } }
        dl {
            @for (name, value) in failure.case.call.0.describe() {
                dt { (printable(&name)) } dd { (drawing(&value, &value, "")) }
            }
            @for (label, own, other, mark) in sides {
                @if let Some(own) = own {
                    dt { (label) } dd { (drawing(own, other.as_ref().filter(|_| are_results).unwrap_or(own), mark)) }
                }
            }
            dt { "classes" } dd { (printable(&failure.classes.join(" "))) }
            dt { "cases like it" } dd { (failure.count) }
        }
        details { summary { "As text, with how to repeat it" } pre { (lines(failure)) } }
    }
}

fn classes(op: &OpReport) -> Markup {
    let unjudged = |class: &str| op.unjudged.get(class).copied().unwrap_or(0);
    let covered = op.classes.iter().filter(|&(class, &count)| count > unjudged(class)).count();
    html! {
        details {
            summary { (op.op) ": " (covered) " classes judged" }
            table {
                tr { th { "class" } th { "judged" } th { "not judged" } th { "share of the cases" } }
                @for (class, &count) in &op.classes {
                    @let judged = count.saturating_sub(unjudged(class));
                    tr {
                        th { (printable(class)) } td { (judged) } td { (unjudged(class)) }
                        td { meter max=(op.cases) value=(judged) {} }
                    }
                }
            }
        }
    }
}

/// Nested lists as rows of cells. Those that differ from `other` get the class `mark`.
fn drawing(own: &Shown, other: &Shown, mark: &str) -> Markup {
    Pen { mark, cells: 0 }.pieces(&own.pieces, &other.pieces, 0)
}

struct Pen<'a> {
    mark: &'a str,
    cells: usize,
}

impl Pen<'_> {
    fn pieces(&mut self, own: &[Piece], other: &[Piece], depth: usize) -> Markup {
        html! {
            @for (at, piece) in own.iter().enumerate() {
                @match (piece, other.get(at)) {
                    (Piece::List { items, .. }, other) if depth < MAX_DEPTH => {
                        @let others = if let Some(Piece::List { items, .. }) = other { &items[..] } else { &[] };
                        (self.list(items, others, depth + 1))
                    },
                    (_, other) => span { (self.words(piece, other != Some(piece))) },
                }
            }
        }
    }

    /// A list of single values is one row of cells, and any other a column of its items.
    fn list(&mut self, items: &[Vec<Piece>], others: &[Vec<Piece>], depth: usize) -> Markup {
        let gap = |count: usize| html! { @if count > 0 { li.gap { (count) " more" } } };
        let (mut drawn, mut differing, mut skipped) = (Vec::new(), 0, 0);
        for (at, item) in items.iter().enumerate() {
            let other = others.get(at).map_or(&[][..], Vec::as_slice);
            let differs = item != other;
            differing += usize::from(differs);
            let is_wanted = (at < MAX_ITEMS && self.cells < MAX_CELLS)
                || (differs && differing <= MAX_ITEMS && self.cells < 2 * MAX_CELLS);
            if !is_wanted {
                skipped += 1;
                continue;
            }
            self.cells += 1;
            drawn.push(html! {
                (gap(std::mem::take(&mut skipped)))
                li title=(at) {
                    @match &item[..] {
                        [words @ Piece::Words(_)] => code { (self.words(words, differs)) },
                        _ => (self.pieces(item, other, depth)),
                    }
                }
            });
        }
        let is_row = items.iter().all(|item| matches!(item[..], [Piece::Words(_)]));
        html! {
            ol class=(if is_row { "row" } else { "rows" }) {
                @for item in drawn { (item) }
                (gap(skipped))
                @if others.len() > items.len() {
                    li.gap { span { (self.words(format_args!("{} fewer", others.len() - items.len()), true)) } }
                }
            }
        }
    }

    fn words(&self, words: impl Display, differs: bool) -> Markup {
        let text = printable(&words.to_string());
        html! { @if differs { mark class=(self.mark) { (text) } } @else { (text) } }
    }
}

#[cfg(test)]
mod tests {
    use jagcheck_types::{AnyTensor, Tensor};

    use super::*;
    use crate::op::ragged::RowLayout;

    fn marked(own: &Shown, other: &Shown) -> Vec<String> {
        let page = drawing(own, other, "x").into_string();
        let marks = page.split(r#"<mark class="x">"#).skip(1);
        marks.map(|it| it.split_once("</mark>").unwrap().0.into()).collect()
    }

    fn rows(lengths: &[usize], values: impl Into<AnyTensor>) -> Shown {
        Shown::rows(&RowLayout(vec![lengths.into()]), &values.into())
    }

    #[test]
    fn only_what_differs_is_marked() {
        let own = rows(&[2, 0], vec![1_i8, 2]);
        assert_eq!(marked(&own, &rows(&[2, 0], vec![1_i8, 5])), ["2"]);
        assert_eq!(marked(&own, &rows(&[1, 1], vec![1_i16, 4])), ["int8", "2", "1 fewer"]);
        assert_eq!(marked(&Shown::text("a, \"]<"), &own), ["a, &quot;]&lt;"]);
    }

    #[test]
    fn a_wrong_cell_is_drawn_however_far_in_it_lies() {
        let mut cells = vec![0; 300 * 300];
        let shown = |cells: &[i32]| {
            Shown::value(AnyTensor::from(Tensor::new(&[300, 300], cells.into()).unwrap()))
        };
        let right = shown(&cells);
        cells[200 * 300 + 250] = 7;
        assert_eq!(marked(&shown(&cells), &right), ["7"]);
        assert!(drawing(&shown(&cells), &right, "x").0.len() < 100_000);
    }

    #[test]
    fn a_list_of_objects_is_drawn_field_by_field() {
        let input = serde_json::json!({"partitions": [{"type": "ROW_SPLITS", "data": [0, 2]}]});
        let [(_, partitions)] = &Shown::fields(&input)[..] else { panic!() };
        let page = drawing(partitions, partitions, "").into_string();
        assert!(page.contains(r#"<span>&quot;data&quot;:</span><ol class="row">"#), "{page}");
    }
}
