//! Where each row of a batch lies in a pool, and the indices that tell a kernel so.
//!
//! Pages are counted from the first after the pool's gap, if it has one. Only what a kernel is given
//! counts the gap too.

use std::collections::HashMap;
use std::iter::zip;
use std::ops::Range;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{AnyTensor, Tensor};

use crate::memory::violation::item_bytes;
use crate::op::tensors::{scatter, tensor_of};
use crate::rowwise::batch::{Batch, offsets_of};
use crate::rowwise::pool::Pool;
use crate::rowwise::storage::far_width;

/// The pools and the indices of some arguments that have [`Storage`](crate::rowwise::Storage).
///
/// Whatever belongs to no row holds NaN or a stale number, and must stay as it is.
#[derive(Clone, Debug)]
pub struct Pages<'a> {
    batch: &'a Batch,
    pub(crate) pool: &'a Pool,
    lengths: Vec<usize>,
    /// The pages of each row. Those of padding are all the `unused` one.
    rows: Vec<Vec<usize>>,
    count: usize,
    unused: usize,
    /// How many pages the gap has.
    pub(crate) first: usize,
}

/// The items that a row has in one page.
pub struct PageOfRow {
    pub row: usize,
    /// Their places in the row.
    pub places: Range<usize>,
    /// Among the items of all rows.
    first_item: usize,
    first_slot: usize,
}

impl Batch {
    /// Those of the argument of this name.
    ///
    /// # Panics
    /// If the scope gives it no storage.
    pub fn pages(&self, name: &str) -> Pages<'_> {
        let pool = self.pool_of(name);
        Pages::new(self, pool.unwrap_or_else(|| panic!("the scope has no storage for {name:?}")))
    }
}

impl<'a> Pages<'a> {
    pub(crate) fn new(batch: &'a Batch, pool: &'a Pool) -> Self {
        let lengths = match &pool.axis {
            Some(axis) => batch.lengths_on(axis).into_owned(),
            None => vec![1; batch.rows()],
        };
        let first =
            pool.arrangement.gap.div_ceil(far_width(pool, batch).unwrap_or(1) * pool.page_size);
        // The page that the index of padding points into is no row's.
        let skipped = pool.skip.and_then(|skip| usize::try_from(skip).ok());
        let reserved = skipped.and_then(|slot| (slot / pool.page_size).checked_sub(first));
        let needed: usize = lengths.iter().map(|length| length.div_ceil(pool.page_size)).sum();
        let count = needed + 1 + usize::from(skipped.is_some()) + pool.arrangement.spare_pages;

        let mut free: Vec<_> = (0..count).filter(|&page| Some(page) != reserved).collect();
        match pool.arrangement.order {
            0 => {}
            1 => free.reverse(),
            seed => fastrand::Rng::with_seed(seed).shuffle(&mut free),
        }
        let unused = free[free.len() - 1];
        let mut pages = Self { batch, pool, lengths, rows: Vec::new(), count, unused, first };
        pages.rows = pages.handed_out(&free);
        pages
    }

    fn handed_out(&self, free: &[usize]) -> Vec<Vec<usize>> {
        let (size, mut free) = (self.pool.page_size, free.iter().copied());
        // Each full page, by the one before it and its contents.
        let mut prefixes = HashMap::new();
        let mut rows = Vec::new();
        for (row, (&length, start)) in zip(&self.lengths, offsets_of(&self.lengths)).enumerate() {
            let mut pages = Vec::new();
            for place in (0..length).step_by(size) {
                let mut next = || free.next().expect("the pool has a page for each");
                let items = start as usize + place..start as usize + place + size;
                pages.push(if self.is_padding(row) {
                    self.unused
                } else if self.pool.arrangement.shares_pages && place + size <= length {
                    *prefixes
                        .entry((pages.last().copied(), self.contents(items)))
                        .or_insert_with(next)
                } else {
                    next()
                });
            }
            rows.push(pages);
        }
        rows
    }

    /// The bytes of these items in each tensor.
    fn contents(&self, items: Range<usize>) -> Vec<&'a [u8]> {
        let bytes_of = |name: &String| {
            let tensor = self.batch.tensor(name);
            let size = item_cells(tensor) * item_bytes(tensor.dtype());
            &tensor.as_bytes().unwrap_or_default()[items.start * size..items.end * size]
        };
        self.pool.tensors.keys().map(bytes_of).collect()
    }

    pub(crate) fn is_padding(&self, row: usize) -> bool {
        self.pool.skip.is_some() && self.batch.padding_rows.contains(&row)
    }

    /// How many items a page holds. It is 1 for arguments with an entry for each row.
    pub fn page_size(&self) -> usize {
        self.pool.page_size
    }

    /// The pool of one of the arguments: `[pages, page size, …]`, or `[slots, …]`.
    pub fn pool(&self, name: &str) -> AnyTensor {
        self.pool_from(name, &|_| 0)
    }

    /// `[rows, most pages]`. An entry that no row uses points at a page that no row has.
    pub fn table(&self) -> Tensor<i64> {
        let needed = self.rows.iter().map(Vec::len).max().unwrap_or(0).max(1);
        let width = needed + self.pool.arrangement.spare_columns;
        let row = |pages: &'_ Vec<usize>| {
            let entry = |at| (self.first + pages.get(at).unwrap_or(&self.unused)) as i64;
            (0..width).map(entry).collect::<Vec<_>>()
        };
        Tensor::new(&[self.rows.len(), width], self.rows.iter().flat_map(row).collect())
            .expect("each row is as wide")
    }

    /// For each item, or each row, its page times the page size, plus its place in the page.
    pub fn slots(&self) -> Vec<i64> {
        let slots = self.pages_of_rows().flat_map(|page| {
            let skip = self.pool.skip.filter(|_| self.is_padding(page.row));
            let first = self.first * self.pool.page_size + page.first_slot;
            (first..first + page.places.len()).map(move |slot| skip.unwrap_or(slot as i64))
        });
        slots.collect()
    }

    /// The pages of all rows, end to end.
    pub(crate) fn page_ids(&self) -> Vec<i64> {
        self.rows.iter().flatten().map(|page| (self.first + page) as i64).collect()
    }

    /// Where each row starts among those, and where the last ends.
    pub(crate) fn page_offsets(&self) -> Vec<i64> {
        offsets_of(&self.rows.iter().map(Vec::len).collect::<Vec<_>>())
    }

    /// That of a tensor's pool, without the gap.
    pub(crate) fn shape(&self, name: &str) -> Vec<usize> {
        let page = self.pool.axis.iter().map(|_| self.pool.page_size);
        let item = self.batch.tensor(name).shape()[1..].iter().copied();
        [self.count].into_iter().chain(page).chain(item).collect()
    }

    /// `first_needed` gives the first item of a row that any result depends on.
    pub(crate) fn pool_from(&self, name: &str, first_needed: &dyn Fn(usize) -> usize) -> AnyTensor {
        let (tensor, arrangement) = (self.batch.tensor(name), self.pool.arrangement);
        let is_nan = arrangement.has_nan && Format::of(tensor.dtype()).is_some();
        let filler = if is_nan { f64::NAN } else { self.pool.tensors[name] };
        let is_freed =
            |page: &PageOfRow| arrangement.frees_pages && page.places.end <= first_needed(page.row);
        let held =
            self.pages_of_rows().filter(|page| !self.is_padding(page.row) && !is_freed(page));
        let width = item_cells(tensor);
        let mut runs = held.map(|page| (page.cells(width), page.stored_cells(width).start));
        scatter(tensor, &self.shape(name), &mut runs, &tensor_of(tensor.dtype(), &[], [filler]))
    }

    /// The rows of a tensor that has the [shape](Self::shape) of this argument's pool.
    pub(crate) fn rows_of(&self, name: &str, pool: &AnyTensor) -> AnyTensor {
        let tensor = self.batch.tensor(name);
        let width = item_cells(tensor);
        let mut runs =
            self.pages_of_rows().map(|page| (page.stored_cells(width), page.cells(width).start));
        scatter(pool, tensor.shape(), &mut runs, &tensor_of(pool.dtype(), &[], [0.0]))
    }

    pub(crate) fn pages_of_rows(&self) -> impl Iterator<Item = PageOfRow> {
        let (size, starts) = (self.pool.page_size, offsets_of(&self.lengths));
        zip(&self.rows, starts).enumerate().flat_map(move |(row, (pages, start))| {
            zip(pages, (0..).step_by(size)).map(move |(page, place)| PageOfRow {
                row,
                places: place..self.lengths[row].min(place + size),
                first_item: start as usize + place,
                first_slot: page * size,
            })
        })
    }

    /// The pages of each row, as a report shows them. Padding has none.
    pub(crate) fn lists(&self) -> Vec<Vec<usize>> {
        let own = |(row, pages): (usize, &Vec<usize>)| {
            pages.iter().filter(|_| !self.is_padding(row)).map(|page| self.first + page).collect()
        };
        self.rows.iter().enumerate().map(own).collect()
    }
}

impl PageOfRow {
    /// Where its items lie in a tensor whose items have so many cells.
    pub fn cells(&self, width: usize) -> Range<usize> {
        self.first_item * width..(self.first_item + self.places.len()) * width
    }

    /// The same, in its pool.
    pub fn stored_cells(&self, width: usize) -> Range<usize> {
        self.first_slot * width..(self.first_slot + self.places.len()) * width
    }
}

pub fn item_cells(tensor: &AnyTensor) -> usize {
    tensor.shape()[1..].iter().product()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::op::tensors::numbers_of;
    use crate::rowwise::pool::{Arrangement, FAR_CELLS};

    /// Rows of 3, 0 and 4 items, of which the first two are alike, in pages of 2.
    fn batch(skip: Option<i64>, arrangement: Arrangement) -> Batch {
        let (tensors, axis) = ([("x".into(), 0.0)].into(), Some("n".parse().unwrap()));
        Batch {
            lengths: [("n".into(), vec![3, 0, 4])].into(),
            tensors: [("x".into(), vec![1_i32, 2, 3, 1, 2, 6, 7].into())].into(),
            pools: vec![Pool { tensors, axis, page_size: 2, skip, arrangement }],
            ..Batch::blank()
        }
    }

    #[test]
    fn every_index_leads_to_its_item_in_any_order() {
        for (order, shares_pages) in (0..20).map(|it| (it, it % 2 == 0)) {
            let batch = batch(None, Arrangement { order, shares_pages, ..Arrangement::default() });
            let (pages, items) = (batch.pages("x"), numbers_of(batch.tensor("x")));
            let (pool, table) = (numbers_of(&pages.pool("x")), pages.table());
            let by_slot: Vec<_> = pages.slots().iter().map(|&slot| pool[slot as usize]).collect();
            let page = |&entry: &i64| &pool[2 * entry as usize..][..2];
            let by_table: Vec<_> = table.data().iter().flat_map(page).copied().collect();
            assert_eq!(by_slot, items);
            assert_eq!(by_table, [1, 2, 3, 0, 0, 0, 0, 0, 1, 2, 6, 7].map(f64::from));
            assert_eq!(table.data()[0] == table.data()[4], shares_pages);
            assert_eq!(pages.rows_of("x", &pages.pool("x")), *batch.tensor("x"));
        }
    }

    #[test]
    fn padding_has_no_page_and_no_row_has_the_slot_that_stands_for_it() {
        let batch = Batch { padding_rows: [0].into(), ..batch(Some(0), Arrangement::default()) };
        assert_eq!(batch.pages("x").slots(), [0, 0, 0, 2, 3, 4, 5]);
        assert_eq!(
            numbers_of(&batch.pages("x").pool("x"))[..7],
            [0, 0, 1, 2, 6, 7, 0].map(f64::from)
        );
    }

    #[test]
    fn a_page_is_freed_only_if_no_row_needs_any_of_it() {
        let arrangement =
            Arrangement { frees_pages: true, shares_pages: true, ..Arrangement::default() };
        let batch = batch(None, arrangement);
        let first_page = |needed: [usize; 3]| {
            numbers_of(&batch.pages("x").pool_from("x", &|row| needed[row]))[0]
        };
        assert_eq!([[2, 0, 1], [2, 0, 2]].map(first_page), [1.0, 0.0]);
    }

    #[test]
    fn a_gap_moves_the_indices_and_takes_no_room() {
        let batch = batch(None, Arrangement { gap: FAR_CELLS, ..Arrangement::default() });
        assert_eq!(
            (batch.pages("x").slots()[0], batch.pages("x").shape("x")),
            (3 << 30, vec![5, 2])
        );
    }
}
