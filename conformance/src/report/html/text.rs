//! Text that stays text on a page.

use std::fmt::{Display, Formatter, Result};

use quick_xml::escape::escape;

use crate::model::escape::printable;

/// One line.
pub struct Text<T>(pub T);

/// Text that keeps its line breaks.
pub struct Lines<T>(pub T);

impl<T: Display> Display for Text<T> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(&escape(printable(&self.0.to_string())))
    }
}

impl<T: Display> Display for Lines<T> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.0.to_string().lines().try_for_each(|line| writeln!(f, "{}", Text(line)))
    }
}
