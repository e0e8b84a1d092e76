//! Attention within each row.

mod decoder;
mod head;
mod panel;
mod reader;
mod row;
mod sight;

use std::ops::Range;

use bytemuck::cast_slice_mut;
use jagcheck_types::{AttentionOptions, Element, Error, Indices, Result, Tensor, TensorView};

use self::decoder::Decoder;
use self::head::Workspace;
use self::row::{Row, Sharing};
use self::sight::Sight;
use super::checks::{Cover, check_float, check_size, sizes_of};
use super::job::{Cuts, Job, Offsets, Operand, PRODUCTS_PER_BYTE};
use super::number::{Float, Stored, with_float};
use crate::kernels::Kernels;
use crate::shape::Sizes;

impl Kernels {
    /// Attention of each row of `q` `[nq, h, d]` over the same row of `k` `[nk, g, d]` and `v`
    /// `[nk, g, e]`, giving `[nq, h, e]`.
    ///
    /// Head `i` reads key head `i / (h / g)`. A query that sees no key gives 0. Scratch memory, for
    /// each thread, grows with the keys of one row.
    ///
    /// # Errors
    /// If the dtype is not a float; if a rank or a size is not as above; if the offsets do not rise
    /// from 0 to `nq` and `nk`, or differ in number; if `g` does not divide `h`; if the scale is not
    /// finite; past a limit.
    ///
    /// ```
    /// use jagcheck_optimized::{AttentionOptions, Kernels, TensorView};
    ///
    /// let same = TensorView::new(&[2, 1, 1], &[1.0, 1.0])?;
    /// let v = TensorView::new(&[2, 1, 1], &[10.0, 20.0])?;
    /// let causal = AttentionOptions::new(1.0).with_causal(true);
    /// let attended = Kernels::new().attention(same, same, v, &[0, 2], &[0, 2], causal)?;
    /// assert_eq!(attended.data(), [10.0, 15.0]);
    /// # Ok::<(), jagcheck_optimized::Error>(())
    /// ```
    pub fn attention<'a, T: Element>(
        &self,
        q: impl Into<TensorView<'a, T>>,
        k: impl Into<TensorView<'a, T>>,
        v: impl Into<TensorView<'a, T>>,
        q_offsets: impl Into<Indices<'a>>,
        k_offsets: impl Into<Indices<'a>>,
        options: AttentionOptions,
    ) -> Result<Tensor<T>> {
        let (q, k, v) = (q.into(), k.into(), v.into());
        let offsets = [q_offsets.into(), k_offsets.into()];
        self.run_job(&Attention::new(self, [&q, &k, &v].map(Operand::new), offsets, options)?)
    }

    /// As [`Self::attention`], into a buffer of `nq * h * e` elements.
    ///
    /// # Errors
    /// Also if `out` has another size.
    #[expect(clippy::too_many_arguments, reason = "they are those of `attention`, and the buffer")]
    pub fn attention_into<'a, T: Element>(
        &self,
        q: impl Into<TensorView<'a, T>>,
        k: impl Into<TensorView<'a, T>>,
        v: impl Into<TensorView<'a, T>>,
        q_offsets: impl Into<Indices<'a>>,
        k_offsets: impl Into<Indices<'a>>,
        options: AttentionOptions,
        out: &mut [T],
    ) -> Result<()> {
        let (q, k, v) = (q.into(), k.into(), v.into());
        let offsets = [q_offsets.into(), k_offsets.into()];
        self.run_job_into(
            &Attention::new(self, [&q, &k, &v].map(Operand::new), offsets, options)?,
            out,
        )
    }
}

struct Attention<'a> {
    tensors: [Operand<'a>; 3],
    q_offsets: Offsets<'a>,
    k_offsets: Offsets<'a>,
    options: AttentionOptions,
    queries: usize,
    sharing: Sharing,
}

impl<'a> Attention<'a> {
    fn new(
        kernels: &Kernels,
        tensors @ [q, k, v]: [Operand<'a>; 3],
        [q_offsets, k_offsets]: [Indices<'a>; 2],
        options: AttentionOptions,
    ) -> Result<Self> {
        check_float("attention", q.dtype)?;
        let [queries, heads, key_size] = sizes_of("q", q.shape)?;
        let [keys, key_heads, k_key_size] = sizes_of("k", k.shape)?;
        let [values, value_heads, value_size] = sizes_of("v", v.shape)?;
        let cover = |argument, tensor, size| Cover { argument, tensor, size };
        let q_offsets = Offsets::new(kernels, q_offsets, cover("q_offsets", "q", queries))?;
        let k_offsets = Offsets::new(kernels, k_offsets, cover("k_offsets", "k", keys))?;
        let (expected, actual) = (q_offsets.rows() + 1, k_offsets.rows() + 1);
        if actual != expected {
            return Err(Error::ElementCount { argument: "k_offsets", expected, actual });
        }
        check_size("k", 2, k_key_size, key_size)?;
        check_size("v", 0, values, keys)?;
        check_size("v", 1, value_heads, key_heads)?;
        if heads.checked_rem(key_heads) != Some(0) {
            return Err(Error::HeadsDoNotDivide { heads, key_heads });
        }
        if !options.scale.is_finite() {
            return Err(Error::NotFinite { argument: "scale", value: options.scale });
        }
        let sharing = Sharing { key_heads, group: heads / key_heads, key_size, value_size };
        Ok(Self { tensors, q_offsets, k_offsets, options, queries, sharing })
    }

    /// What the queries of `row` from `first` on see, with keys counted from the row's first.
    fn sight(&self, row: usize, first: usize) -> Sight {
        let queries = self.q_offsets.start(row + 1) - first;
        Sight::new(self.options, queries, self.k_offsets.items(row).len())
    }

    fn write_as<T: Stored<Wide: Float>>(
        &self,
        kernels: &Kernels,
        queries: Range<usize>,
        mut out: &mut [T],
    ) {
        let [q, k, v] = self.tensors.map(Operand::data::<T>);
        let Sharing { key_heads, group, key_size, value_size } = self.sharing;
        let mut workspace = Workspace::new(kernels, self.sharing, self.options.scale);
        let mut decoder = Decoder::new(kernels, self.sharing, self.options.scale);
        for (row, queries) in self.q_offsets.rows_over(queries) {
            let (sight, first_key) = (self.sight(row, queries.start), self.k_offsets.start(row));
            let elements = self.elements_before(queries.len());
            let own = out.split_off_mut(..elements).expect("an item for each query");
            let (later_out, out) = (&*out, own);
            if sight.keys_of(0..queries.len()).is_empty() {
                out.fill(T::zeroed());
                continue;
            }
            let own = Row {
                q: &q[queries.start * key_heads * group * key_size..],
                k: &k[first_key * key_heads * key_size..],
                v: &v[first_key * key_heads * value_size..],
                out,
                queries: queries.len(),
                sight,
            };
            // The whole row decides, so that no sum depends on where the threads cut it.
            let all = self.q_offsets.items(row);
            let seen = self.sight(row, all.start).keys_of(0..all.len());
            if decoder.suits(all.len(), seen.len()) {
                decoder.attend(own, seen);
                continue;
            }
            let later_keys = self.k_offsets.start(row + 1) * key_heads;
            let later = [
                &q[queries.end * key_heads * group * key_size..],
                &k[later_keys * key_size..],
                &v[later_keys * value_size..],
                later_out,
            ];
            workspace.look_ahead(later, queries.len(), self.pairs(row, queries.len()));
            workspace.attend(own);
        }
    }

    /// The number of keys that the first `count` queries of `row` see, roughly, and one for each.
    fn pairs(&self, row: usize, count: usize) -> usize {
        let seen = self.sight(row, self.q_offsets.start(row)).keys_of(count / 2..count / 2 + 1);
        count.saturating_mul(seen.len() + 1)
    }
}

impl Job for Attention<'_> {
    fn shape(&self) -> Sizes {
        let Sharing { key_heads, group, value_size, .. } = self.sharing;
        Sizes::from_slice(&[self.queries, key_heads * group, value_size])
    }

    fn cuts(&self, kernels: &Kernels) -> Cuts {
        let (offsets, Sharing { key_heads, group, key_size, value_size }) =
            (self.q_offsets, self.sharing);
        let pair_cost = (key_heads * group * (key_size + value_size)).div_ceil(PRODUCTS_PER_BYTE);
        let mut pairs_before = vec![0_usize];
        for row in 0..offsets.rows() {
            pairs_before
                .push(pairs_before[row].saturating_add(self.pairs(row, offsets.items(row).len())));
        }
        kernels.even_cuts(self.queries, &|query| {
            let row = offsets.row_of(query).min(offsets.rows() - 1);
            let pairs =
                pairs_before[row].saturating_add(self.pairs(row, query - offsets.start(row)));
            pairs.saturating_mul(pair_cost)
        })
    }

    fn elements_before(&self, query: usize) -> usize {
        query * self.sharing.key_heads * self.sharing.group * self.sharing.value_size
    }

    fn write(&self, kernels: &Kernels, queries: Range<usize>, out: &mut [u8]) {
        let dtype = self.tensors[0].dtype;
        with_float!(dtype, T => self.write_as::<T>(kernels, queries, cast_slice_mut(out)));
    }
}
