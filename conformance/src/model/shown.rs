//! An argument or an answer as a report shows it: words, and lists inside lists.

use std::fmt::{self, Display, Formatter, Write};

use jagcheck_types::AnyTensor;

/// An argument as a report shows it. It prints on one line, and a web page draws it as cells.
#[derive(Clone, Debug, Default)]
pub struct Shown {
    pub(crate) pieces: Vec<Piece>,
    /// The tensors and indices in it, each with the path to it, such as `[1].values`.
    pub(crate) buffers: Vec<(String, AnyTensor)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// Such as a dtype or a number.
    Words(String),
    List {
        brackets: [char; 2],
        items: Vec<Vec<Piece>>,
    },
}

impl Shown {
    /// Plain words.
    pub fn text(text: impl Display) -> Self {
        Self { pieces: vec![Piece::Words(text.to_string())], buffers: Vec::new() }
    }

    /// This, and then `next`.
    #[must_use]
    pub fn then(mut self, next: Self) -> Self {
        self.pieces.extend(next.pieces);
        self.buffers.extend(next.buffers);
        self
    }
}

impl Display for Shown {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_pieces(f, &self.pieces)
    }
}

impl Display for Piece {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let ([open, close], items) = match self {
            Self::Words(words) => return f.write_str(words),
            Self::List { brackets, items } => (*brackets, items),
        };
        f.write_char(open)?;
        for (position, item) in items.iter().enumerate() {
            f.write_str(if position > 0 { ", " } else { "" })?;
            write_pieces(f, item)?;
        }
        f.write_char(close)
    }
}

fn write_pieces(f: &mut Formatter, pieces: &[Piece]) -> fmt::Result {
    for (position, piece) in pieces.iter().enumerate() {
        write!(f, "{}{piece}", if position > 0 { " " } else { "" })?;
    }
    Ok(())
}
