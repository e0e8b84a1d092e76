//! Keeping a bounded part of what a program writes to standard error.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use crate::traps::mutex::lock;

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

/// What one process has written. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Stderr {
    /// Whether it also goes to our own standard error.
    is_shown: bool,
    since_start: Arc<Mutex<Ends>>,
    since_request: Arc<Mutex<Ends>>,
}

impl Stderr {
    pub(crate) fn new(is_shown: bool) -> Self {
        Self { is_shown, ..Self::default() }
    }

    /// Adds what the process has just written.
    pub fn write(&self, bytes: &[u8]) {
        if self.is_shown {
            let _ = io::stderr().write_all(bytes);
        }
        lock(&self.since_start).extend(bytes);
        lock(&self.since_request).extend(bytes);
    }

    pub(crate) fn start_request(&self) {
        *lock(&self.since_request) = Ends::default();
    }

    pub(crate) fn since_start(&self) -> String {
        lock(&self.since_start).to_string()
    }

    pub(crate) fn since_request(&self) -> String {
        lock(&self.since_request).to_string()
    }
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
