//! Which arguments a kernel gets in a pool, and which of those share their indices.

use std::collections::BTreeMap;

use crate::rowwise::batch::Batch;
use crate::rowwise::pool::{Arrangement, FAR_CELLS, Pool};
use crate::rowwise::role::Role;
use crate::rowwise::signature::Signature;

const MAX_PAGE_SIZE: usize = 1 << 16;
/// No case that is drawn has more spare pages or columns.
const MAX_SPARE: usize = 64;

/// How a kernel gets an argument: in a pool, with indices that say where each row lies.
///
/// [`Batch::pages`] gives both. Arguments with one ragged axis and equal storage share their indices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Storage {
    page_sizes: Option<Vec<usize>>,
    pub(crate) skip: Option<i64>,
}

impl Storage {
    /// For a packed argument: a pool `[pages, page size, …]`, with one of these page sizes.
    pub fn paged(page_sizes: &[usize]) -> Self {
        let mut page_sizes = page_sizes.to_vec();
        page_sizes.sort_unstable();
        page_sizes.dedup();
        Self { page_sizes: Some(page_sizes), skip: None }
    }

    /// For an argument with an entry for each row: a pool `[slots, …]`.
    pub fn pooled() -> Self {
        Self { page_sizes: None, skip: None }
    }

    /// Makes some rows padding, whose slots are this index. They must change nothing in the pool.
    pub fn skip(self, index: i32) -> Self {
        Self { skip: Some(index.into()), ..self }
    }

    /// Says what to change, unless it suits the argument of this name.
    pub(crate) fn check(&self, signature: &Signature, name: &str) -> Result<(), String> {
        let Some((_, role)) = signature.arguments.iter().find(|(own, _)| own == name) else {
            let names: Vec<_> = signature.arguments.iter().map(|(own, _)| own).collect();
            return Err(format!("storage has {name:?}, but the op's arguments are {names:?}"));
        };
        let is_size = |size: &usize| (1..=MAX_PAGE_SIZE).contains(size);
        let flaw = match (&self.page_sizes, role.ragged_axis()) {
            _ if role.is_shared() => "is shared by all rows, and so has no pages or slots; leave it out".into(),
            (Some(_), None) => "has an entry for each row, and only a packed argument is paged; make it pooled".into(),
            (None, Some(_)) => "is packed, and only an argument with an entry for each row is pooled; make it paged".into(),
            (Some(sizes), _) if sizes.is_empty() || !sizes.iter().all(is_size) => {
                format!("has the page sizes {sizes:?}; list some from 1 to {MAX_PAGE_SIZE}")
            }
            _ => return Ok(()),
        };
        Err(format!("in storage, {name} {flaw}"))
    }
}

/// The pools that some arguments can be in together.
#[derive(Clone, Debug)]
pub struct PoolKind {
    /// With the least page size.
    pub plainest: Pool,
    /// In rising order.
    pub page_sizes: Vec<usize>,
    pub is_updated: bool,
    pub has_gradient: bool,
}

impl PoolKind {
    pub fn all(signature: &Signature, storage: &BTreeMap<String, Storage>) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for (position, (name, role)) in signature.arguments.iter().enumerate() {
            let Some(kind) = storage.get(name).map(|storage| Self::of(role, storage)) else {
                continue;
            };
            let at = all.iter().position(|other| other.shares_indices_with(&kind));
            let at = at.unwrap_or_else(|| {
                all.push(kind);
                all.len() - 1
            });
            all[at].plainest.tensors.insert(name.clone(), role.stale_number());
            all[at].is_updated |= role.is_updated;
            all[at].has_gradient |= signature.differentiated.contains(&position);
        }
        all
    }

    fn of(role: &Role, storage: &Storage) -> Self {
        let page_sizes = storage.page_sizes.clone().unwrap_or(vec![1]);
        let plainest = Pool {
            tensors: BTreeMap::new(),
            axis: role.ragged_axis().cloned(),
            page_size: page_sizes[0],
            skip: storage.skip,
            arrangement: Arrangement::default(),
        };
        Self { plainest, page_sizes, is_updated: false, has_gradient: false }
    }

    fn shares_indices_with(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|it| (&it.plainest.axis, it.plainest.skip, &it.page_sizes));
        own == others
    }

    /// That of one of its tensors, by which it can be found.
    pub fn first_name(&self) -> &str {
        self.plainest.tensors.keys().next().expect("a pool has a tensor")
    }

    pub fn largest_page(&self) -> usize {
        self.page_sizes[self.page_sizes.len() - 1]
    }

    /// Whether the lengths on this ragged axis decide how many pages a row has.
    pub fn lies_along(&self, axis: &str) -> bool {
        self.plainest.axis.iter().any(|own| own.names().contains(&axis))
    }

    /// A page that is written, or that has a gradient, is one row's alone.
    pub fn can_share(&self) -> bool {
        self.plainest.axis.is_some() && !self.is_updated && !self.has_gradient
    }

    /// A gradient is as large as its pool.
    pub fn can_be_far(&self) -> bool {
        !self.has_gradient
    }

    pub fn contains(&self, pool: &Pool, batch: &Batch, has_far_pages: bool) -> bool {
        let Arrangement { spare_pages, spare_columns, shares_pages, gap, .. } = pool.arrangement;
        let may_be_far = || has_far_pages && self.can_be_far() && far_width(pool, batch).is_some();
        let Pool { tensors, axis, skip, .. } = &self.plainest;
        (tensors, axis, skip) == (&pool.tensors, &pool.axis, &pool.skip)
            && self.page_sizes.contains(&pool.page_size)
            && spare_pages.max(spare_columns) <= MAX_SPARE
            && (!shares_pages || self.can_share())
            && (gap == 0 || (gap == FAR_CELLS && may_be_far()))
    }
}

/// The cells in an item of the tensor by which a gap is measured. `None` if the pool cannot be far.
///
/// It is the narrowest that is about as wide as the widest, as keys are beside values. Scales stay far
/// under 2^31 cells, as they do in a real pool. So do slots times heads, which a kernel may well count
/// in 32 bits, since the last axis must have two cells or more.
pub fn far_width(pool: &Pool, batch: &Batch) -> Option<usize> {
    let items = || pool.tensors.keys().map(|name| &batch.tensor(name).shape()[1..]);
    let cells = |item: &[usize]| item.iter().product::<usize>();
    let widest = items().max_by_key(|item| (cells(item), item.len()))?;
    let is_alike =
        |item: &&[usize]| item.len() == widest.len() && 4 * cells(item) >= cells(widest).max(1);
    items().filter(is_alike).filter(|item| item.last() >= Some(&2)).map(cells).min()
}
