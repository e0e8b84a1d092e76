//! Keeping a bounded part of what a program writes to standard error.

use std::collections::VecDeque;
use std::fmt;

/// A stack trace has the faulting line at its top in some languages, and at its end in others.
const HEAD_BYTES: usize = 16 << 10;
const TAIL_BYTES: usize = 48 << 10;

/// The start and the end of a stream. It prints as text, with a line in place of the middle.
#[derive(Debug, Default)]
pub struct Ends {
    head: Vec<u8>,
    omitted: usize,
    tail: VecDeque<u8>,
}

impl Ends {
    pub fn extend(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let surplus = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..surplus);
        self.omitted += surplus;
    }
}

impl fmt::Display for Ends {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.head.clone();
        if self.omitted > 0 {
            bytes.extend(format!("\n… {} bytes left out …\n", self.omitted).bytes());
        }
        bytes.extend(&self.tail);
        f.write_str(&String::from_utf8_lossy(&bytes))
    }
}

/// What one process has written.
#[derive(Debug, Default)]
pub struct Stderr {
    pub since_start: Ends,
    pub since_request: Ends,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_middle_of_a_long_stream_is_left_out() {
        let mut ends = Ends::default();
        ends.extend(b"top ");
        assert_eq!(ends.to_string(), "top ");
        ends.extend(&[b'.'; HEAD_BYTES + TAIL_BYTES]);
        ends.extend(b" end");
        let text = ends.to_string();
        assert!(text.starts_with("top .") && text.ends_with(". end"));
        assert!(text.contains(".\n… 8 bytes left out …\n."));
    }
}
