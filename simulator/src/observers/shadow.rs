//! A note beside each cell of a storage. Only the pages that are touched take memory.

use rustc_hash::FxHashMap;

const PAGE: usize = 256;

#[derive(Clone, Copy, Default)]
pub struct Note {
    /// The index of the cell's history.
    pub history: u32,
    /// The lane that last changed it with a plain store.
    pub lane: u32,
}

pub struct Shadow {
    /// A cell has 2 to this many bytes.
    granule_bits: u32,
    pages: Vec<[Note; PAGE]>,
    index_of: FxHashMap<usize, usize>,
    /// The number and the index of the page that was last used.
    recent: (usize, usize),
}

impl Shadow {
    pub fn new(granule: usize) -> Self {
        let (pages, index_of) = Default::default();
        Self { granule_bits: granule.ilog2(), pages, index_of, recent: (usize::MAX, 0) }
    }

    pub fn granule_bits(&self) -> u32 {
        self.granule_bits
    }

    pub fn get(&self, address: usize) -> Option<Note> {
        let cell = address >> self.granule_bits;
        Some(self.pages[*self.index_of.get(&(cell / PAGE))?][cell % PAGE])
    }

    /// The notes from this address up to `end`, or else to the end of their page.
    #[inline]
    pub fn notes(&mut self, address: usize, end: usize) -> &mut [Note] {
        let (cell, count) = (address >> self.granule_bits, (end - address) >> self.granule_bits);
        if self.recent.0 != cell / PAGE {
            self.turn_to(cell / PAGE);
        }
        &mut self.pages[self.recent.1][cell % PAGE..(cell % PAGE + count.max(1)).min(PAGE)]
    }

    fn turn_to(&mut self, page: usize) {
        let index = *self.index_of.entry(page).or_insert_with(|| {
            self.pages.push([Note::default(); PAGE]);
            self.pages.len() - 1
        });
        self.recent = (page, index);
    }
}
