//! Which keys a query sees, and which queries see a key.

use std::ops::Range;

use jagcheck_types::AttentionOptions;

/// Query `i` sees those of the keys `i + from..i + to` that there are.
#[derive(Clone, Copy)]
pub struct Sight {
    from: isize,
    to: isize,
    keys: isize,
}

impl Sight {
    /// For the last `queries` of a row that has this many `keys`. Both are sizes of memory.
    pub fn new(options: AttentionOptions, queries: usize, keys: usize) -> Self {
        let window = options.window.map_or(keys, |window| window.min(keys)).cast_signed();
        let (queries, keys) = (queries.cast_signed(), keys.cast_signed());
        let position = keys - queries;
        Self { from: position - window, to: if options.causal { position + 1 } else { keys }, keys }
    }

    /// The keys that any of `queries` sees. There must be a query.
    pub fn keys_of(self, queries: Range<usize>) -> Range<usize> {
        self.key(queries.start, self.from)..self.key(queries.end - 1, self.to)
    }

    /// The keys that each of `queries` sees. If there are none, the range may run backwards.
    pub fn keys_of_all(self, queries: Range<usize>) -> Range<usize> {
        self.key(queries.end - 1, self.from)..self.key(queries.start, self.to)
    }

    /// The queries that see `key`. They may run past the last.
    pub fn queries_of(self, key: usize) -> Range<usize> {
        let query = |distance: isize| (key.cast_signed() + 1 - distance).max(0).cast_unsigned();
        query(self.to)..query(self.from)
    }

    fn key(self, query: usize, distance: isize) -> usize {
        (query.cast_signed() + distance).clamp(0, self.keys).cast_unsigned()
    }
}
