//! Fitting a tensor on a line, with what matters in it.

use std::iter::zip;

use jagcheck_types::AnyTensor;

use crate::model::shown::{Piece, Shown};
use crate::op::render::element_text;
use crate::op::tensors::{elements, unravel};

/// Longer values are shown in part.
pub const LINE_CHARS: usize = 160;

/// How many cells of a long result are shown, and how many of those come before the wrong one.
const WINDOW: usize = 6;
const BEFORE: usize = 2;

/// On a line that has room, so many equal neighbours are still counted and not listed.
const LONG_RUN: usize = 8;

#[derive(Clone, Copy)]
struct Brevity {
    least_run: usize,
    /// How many runs are kept from the start of each list.
    kept: usize,
}

/// Equal neighbours are counted. If that is too long, the middle of each list is left out.
pub fn abridged(shown: &Shown) -> String {
    let mut text = pieces_text(&shown.pieces, Brevity { least_run: LONG_RUN, kept: usize::MAX });
    for kept in [usize::MAX, 8, 4, 2, 1] {
        if text.chars().count() > LINE_CHARS {
            text = pieces_text(&shown.pieces, Brevity { least_run: 2, kept });
        }
    }
    text
}

fn pieces_text(pieces: &[Piece], brevity: Brevity) -> String {
    let text = |piece: &Piece| match piece {
        Piece::Words(words) => words.clone(),
        Piece::List { brackets: [open, close], items } => {
            format!("{open}{}{close}", items_text(items, brevity))
        }
    };
    pieces.iter().map(text).collect::<Vec<_>>().join(" ")
}

/// The last run is always kept, and so is the first with a number that is not finite.
fn items_text(items: &[Vec<Piece>], brevity: Brevity) -> String {
    let run_text = |run: &[Vec<Piece>]| match (pieces_text(&run[0], brevity), run.len()) {
        (item, count) if count < brevity.least_run => vec![item; count].join(", "),
        (item, count) => format!("{item} × {count}"),
    };
    let runs: Vec<_> = items.chunk_by(|a, b| a == b).map(run_text).collect();
    let odd = runs.iter().position(|run| run.contains("nan") || run.contains("inf"));
    let is_kept = |at: usize| at < brevity.kept || at + 1 == runs.len() || Some(at) == odd;
    let mut texts: Vec<_> =
        runs.iter().enumerate().map(|(at, run)| if is_kept(at) { run } else { "…" }).collect();
    texts.dedup_by(|a, b| *a == "…" && *b == "…");
    texts.join(", ")
}

/// The cells around one position, along the last axis, after their index.
pub fn window(tensor: &AnyTensor, position: usize) -> String {
    let mut index = unravel(position, tensor.shape());
    let (Some(column), Some(&width)) = (index.pop(), tensor.shape().last()) else {
        return element_text(tensor, position);
    };
    let start = column.saturating_sub(BEFORE).min(width.saturating_sub(WINDOW));
    let end = width.min(start + WINDOW);
    let cells: Vec<_> =
        (start..end).map(|at| element_text(tensor, position - column + at)).collect();
    let outer: String = index.iter().map(|at| format!("{at}, ")).collect();
    format!("{} at [{outer}{start}:{end}]: [{}]", tensor.dtype(), cells.join(", "))
}

/// The least slice that has every cell in which two tensors of one shape differ, if any does.
pub fn extent_of_differences([right, actual]: [&AnyTensor; 2]) -> Option<String> {
    let differing = zip(elements(right), elements(actual)).enumerate().filter(|(_, (a, b))| a != b);
    let ends = |(position, _)| {
        unravel(position, actual.shape()).into_iter().map(|at| [at, at + 1]).collect()
    };
    let widened = |a: Vec<[usize; 2]>, b| {
        zip(a, b).map(|(a, b): (_, [usize; 2])| [a[0].min(b[0]), a[1].max(b[1])]).collect()
    };
    let slices =
        differing.map(ends).reduce(widened)?.into_iter().map(|[start, end]| match end - start {
            1 => start.to_string(),
            _ => format!("{start}:{end}"),
        });
    Some(format!(
        "within [{}] of shape {:?}",
        slices.collect::<Vec<_>>().join(", "),
        actual.shape()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::op::tensors::shaped;

    fn table(cell: impl Fn(usize, usize) -> f32) -> AnyTensor {
        shaped(&[17, 64], (0..17 * 64).map(|at| cell(at / 64, at % 64)).collect())
    }

    #[test]
    fn a_long_tensor_shows_what_stands_out_in_it() {
        let one_differs = table(|row, column| if (row, column) == (16, 40) { 5.0 } else { 1.0 });
        let text = "float32 [[1.0 × 64] × 16, [1.0 × 40, 5.0, 1.0 × 23]]";
        assert_eq!(abridged(&Shown::value(one_differs)), text);

        let varied = table(
            |row, column| if (row, column) == (9, 30) { f32::NAN } else { (row + column) as f32 },
        );
        let text = abridged(&Shown::value(varied));
        assert!(
            text.chars().count() <= LINE_CHARS && text.contains("[9.0, 10.0, …, \"nan\", …, 72.0]"),
            "{text}"
        );
        assert_eq!(abridged(&Shown::value(AnyTensor::from(vec![1_u8; 3]))), "uint8 [1, 1, 1]");
    }

    #[test]
    fn a_long_result_is_shown_where_it_is_wrong() {
        let (right, actual) =
            (table(|_, _| 1.0), table(|row, column| f32::from(row < 16 || column < 32)));
        assert_eq!(
            window(&actual, 16 * 64 + 32),
            "float32 at [16, 30:36]: [1.0, 1.0, 0.0, 0.0, 0.0, 0.0]"
        );
        assert_eq!(
            extent_of_differences([&right, &actual]).unwrap(),
            "within [16, 32:64] of shape [17, 64]"
        );
    }
}
