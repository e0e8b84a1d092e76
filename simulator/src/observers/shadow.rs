//! A note beside each cell of a storage. Only the pages that are touched take memory.

use std::cell::Cell;

use rustc_hash::FxHashMap;

const PAGE: usize = 256;
const MOST_SPARE_PAGES: usize = 8192;

#[derive(Clone, Copy, Default)]
pub struct Note {
    /// The index of the cell's history.
    pub history: u32,
    /// The lane that last loaded or changed it, not atomically, less the number of its element in memory.
    /// So the cells of a contiguous store all get the same note.
    pub lane: u32,
}

impl PartialEq for Note {
    // With no branch, so that a loop over notes vectorizes.
    fn eq(&self, other: &Self) -> bool {
        (self.history == other.history) & (self.lane == other.lane)
    }
}

thread_local! {
    /// Room from an earlier launch, since new memory costs a page fault for each 512 cells.
    static SPARE: Cell<Vec<[Note; PAGE]>> = Cell::default();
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
        let (pages, index_of) = (SPARE.take(), FxHashMap::default());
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

impl Drop for Shadow {
    fn drop(&mut self) {
        self.pages.clear();
        // The thread may be ending.
        _ = SPARE.try_with(|spare| {
            let both = [spare.take(), std::mem::take(&mut self.pages)].into_iter();
            let kept =
                both.filter(|pages| pages.capacity() <= MOST_SPARE_PAGES).max_by_key(Vec::capacity);
            spare.set(kept.unwrap_or_default());
        });
    }
}
