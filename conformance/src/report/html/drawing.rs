//! Nested lists as rows of cells, with those that differ from another value marked.
//!
//! It draws from the text that a terminal shows, so that no op needs code for it.

use std::fmt::{Display, Formatter, Result};

use crate::report::html::text::Text;

/// Of a longer list, this many items are drawn from its start, and as many more that differ.
const MAX_ITEMS: usize = 24;

/// After this many cells, only what differs is drawn; and after twice as many, nothing.
const MAX_CELLS: usize = 1000;

/// Deeper brackets stay text.
const MAX_DEPTH: usize = 16;

/// What stands between two commas: words, such as a dtype or a number, and lists.
type Item<'a> = Vec<Piece<'a>>;

#[derive(PartialEq)]
enum Piece<'a> {
    Words(&'a str),
    List(Vec<Item<'a>>),
}

pub struct Drawing<'a> {
    own: Item<'a>,
    other: Option<Item<'a>>,
    /// The class of what differs.
    mark: &'static str,
}

impl<'a> Drawing<'a> {
    pub fn new(text: &'a str, other: Option<&'a str>, mark: &'static str) -> Self {
        let parse = |mut text| item(&mut text, 0);
        Self { own: parse(text), other: other.map(parse), mark }
    }
}

/// Takes one item from the start of `rest`. At the top, that is all of it.
fn item<'a>(rest: &mut &'a str, depth: usize) -> Item<'a> {
    let mut pieces = Vec::new();
    loop {
        let words;
        (words, *rest) = rest.split_at(words_length(rest, depth));
        pieces.extend(Some(words.trim()).filter(|it| !it.is_empty()).map(Piece::Words));
        let Some(inside) = rest.strip_prefix(['[', '(', '{']) else { return pieces };
        *rest = inside;
        let mut items = Vec::new();
        loop {
            items.extend(Some(item(rest, depth + 1)).filter(|it| !it.is_empty()));
            let mut letters = rest.chars();
            let has_more = letters.next() == Some(',');
            *rest = letters.as_str();
            if !has_more {
                break;
            }
        }
        pieces.push(Piece::List(items));
    }
}

/// The bytes up to the next bracket or comma that is not in a string, and counts at this depth.
fn words_length(text: &str, depth: usize) -> usize {
    let (mut is_quoted, mut is_escaped, mut open) = (false, false, 0);
    let end = text.bytes().position(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_quoted,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'[' | b'(' | b'{' if depth < MAX_DEPTH => return true,
            b'[' | b'(' | b'{' => open += 1,
            b']' | b')' | b'}' if open > 0 => open -= 1,
            b']' | b')' | b'}' | b',' => return depth > 0 && open == 0,
            _ => {}
        }
        false
    });
    end.unwrap_or(text.len())
}

impl Display for Drawing<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let other = self.other.as_ref().unwrap_or(&self.own);
        Pen { f, mark: self.mark, cells: 0 }.item(&self.own, other)
    }
}

struct Pen<'a, 'f> {
    f: &'a mut Formatter<'f>,
    mark: &'static str,
    cells: usize,
}

impl Pen<'_, '_> {
    fn item(&mut self, own: &[Piece], other: &[Piece]) -> Result {
        for (at, piece) in own.iter().enumerate() {
            match (piece, other.get(at)) {
                (Piece::Words(words), other) => self.words("span", words, other != Some(piece))?,
                (Piece::List(items), Some(Piece::List(others))) => self.list(items, others)?,
                (Piece::List(items), _) => self.list(items, &[])?,
            }
        }
        Ok(())
    }

    /// A list of single values is one row of cells, and any other a column of its items.
    fn list(&mut self, items: &[Item], others: &[Item]) -> Result {
        let is_row = items.iter().all(|item| matches!(item[..], [Piece::Words(_)]));
        write!(self.f, r#"<ol class="{}">"#, if is_row { "row" } else { "rows" })?;
        let (mut differing, mut skipped) = (0, 0);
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
            self.gap(std::mem::take(&mut skipped))?;
            self.cells += 1;
            write!(self.f, r#"<li title="{at}">"#)?;
            match item[..] {
                [Piece::Words(words)] => self.words("code", words, differs)?,
                _ => self.item(item, other)?,
            }
        }
        self.gap(skipped)?;
        if others.len() > items.len() {
            let lacking = format!("{} fewer", others.len() - items.len());
            write!(self.f, r#"<li class="gap">"#)?;
            self.words("span", &lacking, true)?;
        }
        write!(self.f, "</ol>")
    }

    fn gap(&mut self, count: usize) -> Result {
        if count == 0 { Ok(()) } else { write!(self.f, r#"<li class="gap">{count} more"#) }
    }

    fn words(&mut self, tag: &str, words: &str, differs: bool) -> Result {
        match differs {
            true => write!(
                self.f,
                r#"<{tag}><mark class="{}">{}</mark></{tag}>"#,
                self.mark,
                Text(words)
            ),
            false => write!(self.f, "<{tag}>{}</{tag}>", Text(words)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(own: &str, other: &str) -> Vec<String> {
        let page = Drawing::new(own, Some(other), "x").to_string();
        let marks = page.split(r#"<mark class="x">"#).skip(1);
        marks.map(|it| it.split_once("</mark>").unwrap().0.into()).collect()
    }

    #[test]
    fn only_what_differs_is_marked() {
        assert_eq!(marked("int8 [[1, 2], [], [3]]", "int8 [[1, 5], [], [3]]"), ["2"]);
        assert_eq!(marked("int8 [[1, 2], []]", "int16 [[1], [4]]"), ["int8", "2", "1 fewer"]);
        assert_eq!(marked(r#"["a, \"]<", "b"]"#, r#"["", "b"]"#), [r"&quot;a, \&quot;]&lt;&quot;"]);
    }

    #[test]
    fn a_wrong_cell_is_drawn_however_far_in_it_lies() {
        let mut rows = vec![vec![0; 300]; 300];
        let right = format!("{rows:?}");
        rows[200][250] = 7;
        let wrong = format!("{rows:?}");
        assert_eq!(marked(&wrong, &right), ["7"]);
        assert!(Drawing::new(&wrong, Some(&right), "x").to_string().len() < 100_000);
    }

    #[test]
    fn cut_and_deep_text_loses_nothing() {
        assert_eq!(marked("[[1, 2…", "[[1]]"), ["2…"]);
        assert_eq!(marked("a], b", ""), ["a], b"]);
        let deep = |core| format!("{}{core}{}", "[".repeat(9000), "]".repeat(9000));
        assert!(matches!(&marked(&deep("1, 2"), &deep("1"))[..], [all] if all.contains("[1, 2]")));
    }
}
