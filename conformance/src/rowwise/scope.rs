//! The inputs that a kernel of a row-wise op is to get.

use std::collections::BTreeMap;
use std::iter::zip;
use std::ops::RangeInclusive;

use jagcheck_types::{DType, IndexType, Rules};

use crate::model::layout::Layout;
use crate::rowwise::batch::Repeat;
use crate::rowwise::domain::Domain;
use crate::rowwise::input::Input;
use crate::rowwise::role::is_real;
use crate::rowwise::signature::{EACH_ROW, Signature};
use crate::rowwise::storage::{PoolKind, Storage};

/// The most that each size is, unless the scope or its blocks say more.
const MOST_ROWS: usize = 1025;
pub const MOST_LENGTH: usize = 4097;
const MOST_SIZE: usize = 1025;
/// Or unless a search finds that the kernel does something new beyond that.
const MOST_UNUSUAL_SIZE: usize = (1 << 15) + 1;

/// No size that a scope names may be above this.
const LIMIT: usize = 1 << 24;

/// Which inputs a [`RowOp`](crate::rowwise::RowOp) draws. Start from the default and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scope {
    /// Each case has one of these, in every tensor whose role has none of its own. By default,
    /// float32.
    pub dtypes: Vec<DType>,
    /// The widths of indices; by default, both.
    pub index_dtypes: Vec<IndexType>,
    /// How many rows a case can have; by default, from 1 to 1,025.
    pub rows: Option<RangeInclusive<usize>>,
    /// How long a row can be; by default, from 0 to 4,097.
    pub lengths: Option<RangeInclusive<usize>>,
    /// The only values of some sizes, by name.
    pub only: BTreeMap<String, Vec<usize>>,
    /// The kernel's tile sizes, whose edges are tried first.
    pub blocks: Vec<usize>,
    /// The arguments that the kernel gets in a pool, by name.
    pub storage: BTreeMap<String, Storage>,

    /// How large any other size can be; by default, from 1 to 1,025.
    pub(crate) sizes: Option<RangeInclusive<usize>>,
    /// The shapes that `…` can be, where `None` is any size.
    pub(crate) inner: Vec<Vec<Option<usize>>>,
    /// The options that are drawn, each with its only values if it has some.
    pub(crate) options: BTreeMap<String, Option<Vec<serde_json::Value>>>,
    pub(crate) is_strided: bool,
    /// The last stride of each argument is 1 all the same.
    pub(crate) has_dense_last_axis: bool,
    /// Upstream gradients come from the framework, whatever the kernel asks of its arguments.
    pub(crate) has_strided_upstream: bool,
    pub(crate) has_far_strides: bool,
    pub(crate) has_far_pages: bool,
    pub(crate) has_spare_rows: bool,
    /// The kernel's conventions, which decide the pages that it needs.
    pub(crate) rules: Rules,
    pub(crate) repeats: Vec<Repeat>,
    /// Whether any Triton kernel would run in the simulator, which follows a schedule.
    pub(crate) has_schedules: bool,
    pub(crate) has_unusual_sizes: bool,
    /// The size named `width` is that of padded rows, and so can pass the longest.
    pub(crate) has_padded_width: bool,
    /// The only values of every other size, where each new one is a compilation.
    pub(crate) few_sizes: Option<Vec<usize>>,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            dtypes: vec![DType::Float32],
            index_dtypes: vec![IndexType::Int64, IndexType::Int32],
            rows: None,
            lengths: None,
            only: BTreeMap::new(),
            blocks: Vec::new(),
            storage: BTreeMap::new(),
            sizes: None,
            inner: vec![vec![None], vec![], vec![None, None]],
            options: BTreeMap::new(),
            is_strided: false,
            has_dense_last_axis: false,
            has_strided_upstream: false,
            has_far_strides: false,
            has_far_pages: false,
            has_spare_rows: false,
            rules: Rules::default(),
            repeats: Vec::new(),
            has_schedules: false,
            has_unusual_sizes: false,
            has_padded_width: false,
            few_sizes: None,
        }
    }
}

impl Scope {
    /// Whether a size that it does not bound can be larger than any that is drawn at random.
    pub(crate) fn with_unusual_sizes(self, has_unusual_sizes: bool) -> Self {
        Self { has_unusual_sizes, ..self }
    }

    pub(crate) fn rows_domain(&self) -> Domain {
        self.domain("rows", &self.rows, 1, MOST_ROWS)
    }

    pub(crate) fn length_domain(&self, axis: &str) -> Domain {
        match axis {
            EACH_ROW => Domain::only(1),
            _ => self.domain(axis, &self.lengths, 0, MOST_LENGTH),
        }
    }

    pub(crate) fn size_domain(&self, name: &str) -> Domain {
        match &self.few_sizes {
            _ if self.has_padded_width && name == "width" => {
                let longest = self.length_domain("n").nearest(usize::MAX);
                self.domain(name, &None, 1, longest.max(MOST_SIZE))
            }
            Some(few) if !self.only.contains_key(name) => Domain::List(few.clone()),
            _ => self.domain(name, &self.sizes, 1, MOST_SIZE),
        }
    }

    /// That of a size or of a ragged axis.
    pub(crate) fn domain_of(&self, signature: &Signature, name: &str) -> Domain {
        if signature.ragged_axes().contains(&name) {
            self.length_domain(name)
        } else {
            self.size_domain(name)
        }
    }

    pub(crate) fn inner_domain(&self, size: Option<usize>) -> Domain {
        size.map_or_else(|| self.size_domain(""), |size| Domain::List(vec![size]))
    }

    /// The shape of `…` for aimed cases: one with a free axis, if any has.
    pub(crate) fn widest_inner(&self) -> &[Option<usize>] {
        self.inner.iter().find(|shape| shape.contains(&None)).unwrap_or(&self.inner[0])
    }

    /// Whether `actual` has this one of the shapes of `…`.
    pub(crate) fn has_inner(&self, shape: &[Option<usize>], actual: &[usize]) -> bool {
        let mut pairs = shape.iter().zip(actual);
        shape.len() == actual.len()
            && pairs.all(|(&size, &actual)| self.inner_domain(size).contains(actual))
    }

    /// Whether the input at this position may have a layout that suits its shape.
    pub(crate) fn allows_layout(
        &self,
        signature: &Signature,
        position: usize,
        layout: Layout,
        shape: &[usize],
    ) -> bool {
        let may_vary = match signature.arguments.get(position) {
            None => self.has_strided_upstream,
            Some((name, role)) => {
                self.is_strided
                    && role.below.is_none()
                    && !self.storage.contains_key(name)
                    && !(role.is_updated && matches!(layout, Layout::Broadcast(_)))
                    && (!self.has_dense_last_axis || layout.has_dense_last_axis(shape))
            }
        };
        may_vary && (self.has_far_strides || layout != Layout::Far)
    }

    pub(crate) fn pool_kinds(&self, signature: &Signature) -> Vec<PoolKind> {
        PoolKind::all(signature, &self.storage)
    }

    pub(crate) fn has_padding_rows(&self) -> bool {
        self.storage.values().any(|storage| storage.skip.is_some())
    }

    fn domain(
        &self,
        name: &str,
        range: &Option<RangeInclusive<usize>>,
        least: usize,
        most: usize,
    ) -> Domain {
        let most = if self.has_unusual_sizes { MOST_UNUSUAL_SIZE } else { most };
        let most = self.blocks.iter().map(|block| 2 * block + 1).fold(most, usize::max);
        let range = || Domain::Range(range.clone().unwrap_or(least..=most));
        self.only.get(name).cloned().map_or_else(range, Domain::List)
    }

    /// Says what to change, unless it has inputs for this signature.
    pub(crate) fn validate(&self, signature: &Signature) -> Result<(), String> {
        let lists = [
            ("dtypes", self.dtypes.len()),
            ("index_dtypes", self.index_dtypes.len()),
            ("inner", self.inner.len()),
        ];
        let only = self.only.iter().map(|(name, values)| (&**name, values.len()));
        if let Some((name, _)) = lists.into_iter().chain(only).find(|(_, count)| *count == 0) {
            return Err(format!("the list for {name} is empty, so no case can be drawn"));
        } else if let Some(dtype) = self.dtypes.iter().find(|&&it| !is_real(it)) {
            return Err(format!("dtypes has {dtype}; each must be a float, an integer or bool"));
        }
        for (name, range) in [("rows", &self.rows), ("lengths", &self.lengths)] {
            if range.as_ref().is_some_and(|it| it.is_empty() || *it.start() > LIMIT) {
                return Err(format!("{name} must be the least, up to {LIMIT}, and then the most"));
            }
        }
        let mut known = [signature.sizes(), signature.ragged_axes(), vec!["rows"]].concat();
        known.retain(|&name| name != EACH_ROW);
        if let Some(name) = self.only.keys().find(|it| !known.contains(&&***it)) {
            return Err(format!("only has {name:?}, but the op's sizes are {known:?}"));
        }
        self.storage.iter().try_for_each(|(name, storage)| storage.check(signature, name))?;
        for (name, role) in
            signature.arguments.iter().filter(|it| it.1.dtype.is_none() && it.1.below.is_none())
        {
            let checked = self.dtypes.iter().try_for_each(|&dtype| role.check_also(dtype));
            checked.map_err(|flaw| format!("the argument {name} {flaw}"))?;
        }
        let inner = self.inner.iter().flatten().flatten();
        let mut sizes = self.only.values().flatten().chain(&self.blocks).chain(inner);
        if self.blocks.contains(&0) || sizes.any(|&size| size > LIMIT) {
            return Err(format!("a block must be at least 1, and no size may be above {LIMIT}"));
        }
        Ok(())
    }

    /// Whether it has a well-formed batch.
    pub(crate) fn contains(&self, Input { signature, batch }: Input) -> bool {
        let has_lengths = |(axis, lengths): (&String, &Vec<usize>)| {
            let domain = self.length_domain(axis);
            lengths.iter().all(|&length| domain.contains(length))
        };
        let has_inner = |shape: &Vec<_>| self.has_inner(shape, &batch.inner);
        let has_option = |(name, value)| {
            self.options[name].as_ref().is_none_or(|allowed: &Vec<_>| allowed.contains(value))
        };
        let has_layout = |(name, &layout): (&String, &Layout)| {
            let position = signature.arguments.iter().position(|(own, _)| own == name);
            let shape = batch.tensors.get(name).map(|tensor| tensor.shape());
            shape.is_some_and(|it| {
                self.allows_layout(signature, position.unwrap_or(usize::MAX), layout, it)
            })
        };
        let kinds = self.pool_kinds(signature);
        self.dtypes.contains(&batch.dtype)
            && self.index_dtypes.contains(&batch.index_dtype)
            && self.rows_domain().contains(batch.rows())
            && batch.lengths.iter().all(has_lengths)
            && batch.sizes.iter().all(|(name, &size)| self.size_domain(name).contains(size))
            && (!signature.has_inner_axes() || self.inner.iter().any(has_inner))
            && self.options.keys().eq(batch.options.keys())
            && batch.options.iter().all(has_option)
            && batch.layouts.iter().all(has_layout)
            && kinds.len() == batch.pools.len()
            && zip(&kinds, &batch.pools)
                .all(|(kind, pool)| kind.contains(pool, batch, self.has_far_pages))
            && (batch.padding_rows.is_empty() || self.has_padding_rows())
            && !(batch.repeat.is_some() && batch.is_far())
            && batch.repeat.is_none_or(|repeat| self.repeats.contains(&repeat))
            && batch.hollow.is_none()
            && batch.spare_rows <= if self.has_spare_rows { MOST_LENGTH } else { 0 }
    }
}
