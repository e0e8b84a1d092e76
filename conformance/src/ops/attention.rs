//! Attention within each row.

pub mod draw;

use std::iter::{repeat_n, zip};

use jagcheck_reference::arithmetic::{self as reference, Bounded, Cell, write_floats};
use jagcheck_types::{
    AnyTensor, AttentionOptions, DType, Grade, IndexType, Indices, Limits, Result, Rules,
};
use serde::{Deserialize, Serialize};

use crate::model::classes::Classes;
use crate::ops::arithmetic::Arithmetic;
use crate::ops::arithmetic::operands::Axis::{self, Items, Size};
use crate::ops::arithmetic::operands::{Operands, lengths_of, offsets_of};
use crate::ops::vary::vary;
use crate::spec::generate::source::Source;
use crate::spec::laws::{Law, require};
use crate::spec::simplify::{removals, smaller};
use crate::spec::tensors::{count, counting, reshaped};

/// `attention`: each row's queries attend to that row's keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Attention {
    /// The queries: `[nq, h, d]`.
    pub q: AnyTensor,
    /// The keys: `[nk, g, d]`, where `g` divides `h`.
    pub k: AnyTensor,
    /// The values: `[nk, g, e]`.
    pub v: AnyTensor,
    /// Where each row of queries starts, and the last ends.
    pub q_offsets: Vec<i64>,
    /// The same, for keys and values.
    pub k_offsets: Vec<i64>,
    /// The width at which a kernel is to get the offsets.
    pub index_dtype: IndexType,
    /// See [`AttentionOptions::scale`].
    #[serde(with = "crate::model::json::float")]
    pub scale: f64,
    /// See [`AttentionOptions::causal`].
    pub causal: bool,
    /// See [`AttentionOptions::window`].
    pub window: Option<usize>,
}

impl Attention {
    /// The scale and the masks.
    pub fn options(&self) -> AttentionOptions {
        AttentionOptions::new(self.scale).with_causal(self.causal).with_window(self.window)
    }

    pub(crate) fn of(operands: Operands, options: AttentionOptions) -> Self {
        let ([q, k, v], [q_offsets, k_offsets], index_dtype) = operands.into_parts();
        let AttentionOptions { scale, causal, window, .. } = options;
        Self { q, k, v, q_offsets, k_offsets, index_dtype, scale, causal, window }
    }

    /// The number of queries and of keys in each row that has a query.
    fn rows(&self) -> impl Iterator<Item = (i64, i64)> {
        zip(lengths_of(&self.q_offsets), lengths_of(&self.k_offsets)).filter(|row| row.0 > 0)
    }

    /// With fewer key heads, and without the query heads that read those.
    fn fewer_heads(&self) -> Vec<Self> {
        let operands = self.operands();
        if operands.layouts(Self::AXES).is_none() {
            return Vec::new();
        }
        let (heads, key_heads) = (self.q.shape()[1], self.k.shape()[1]);
        let group = heads / key_heads.max(1);
        let ranges = removals(key_heads).into_iter().filter(|range| range.len() < key_heads);
        let fewer = ranges.map(|range| {
            let queries = range.start * group..range.end * group;
            let fewer = operands.clone().without(Self::AXES, Size('g'), range);
            self.with(fewer.without(Self::AXES, Size('h'), queries))
        });
        fewer.collect()
    }
}

impl Arithmetic for Attention {
    const NAME: &str = "attention";
    const AXES: &[&[Axis]] = &[
        &[Items(0), Size('h'), Size('d')],
        &[Items(1), Size('g'), Size('d')],
        &[Items(1), Size('g'), Size('e')],
    ];
    const ANSWER: &[Axis] = &[Items(0), Size('h'), Size('e')];
    const LONG_SIZES: usize = draw::LONG_SIZES;

    fn operands(&self) -> Operands {
        let Self { q, k, v, q_offsets, k_offsets, .. } = self;
        Operands::new([q, k, v], [q_offsets, k_offsets], self.index_dtype)
    }

    fn with(&self, operands: Operands) -> Self {
        Self::of(operands, self.options())
    }

    fn bounded(&self, offsets: &[Indices], rules: Rules, limits: &Limits) -> Result<Bounded> {
        let Self { q, k, v, .. } = self;
        reference::attention([q, k, v], [offsets[0], offsets[1]], self.options(), rules, limits)
    }

    fn draw(source: &mut Source) -> Self {
        let (operands, options) = draw::draw(source);
        Self::of(operands, options)
    }

    /// Every mask, on a row of up to 4 queries and 4 keys that follows another.
    fn small_inputs() -> Vec<Self> {
        let mut inputs = Vec::new();
        for (queries, keys) in (0..25).map(|pair| (pair / 5, pair % 5)) {
            let tensor =
                |length: usize, first| counting(DType::Float32, &[1 + length, 1, 1], first);
            let tensors = [&tensor(queries, 1), &tensor(keys, 1), &tensor(keys, 5)];
            let offsets = [&offsets_of(&[1, queries]), &offsets_of(&[1, keys])];
            let operands = Operands::new(tensors, offsets, IndexType::Int64);
            for window in [None, Some(0), Some(1), Some(2)] {
                let options = AttentionOptions::new(0.25).with_window(window);
                inputs.extend(
                    [false, true].map(|it| Self::of(operands.clone(), options.with_causal(it))),
                );
            }
        }
        inputs
    }

    fn own_laws(&self, _: &Bounded) -> Law {
        let ones = write_floats(self.v.dtype(), self.v.shape(), repeat_n(1.0, count(&self.v)));
        let averages = Self { v: ones, ..self.clone() }.under(Grade::Strict)?;
        let is_one = |cell: &Cell| cell.value == 1.0 || cell.allows(0.0) && !cell.is_judged();
        let holds =
            averages.cells().iter().all(|it| is_one(it) || it.bound == 0.0 && it.value == 0.0);
        require(holds, "values of 1 give 1, or 0 for a query that sees no key")
    }

    fn with_bad_options(&self, source: &mut Source) -> Option<Self> {
        if source.one_in(3) {
            return Some(Self { scale: source.pick(&[f64::NAN, f64::INFINITY]), ..self.clone() });
        }
        // A number of key heads that is unlikely to divide that of the queries.
        let key_heads = source.pick(&[self.q.shape()[1] + 1, self.k.shape()[1] + 1, 0]);
        let [k, v] =
            [&self.k, &self.v].map(|it| reshaped(it, &[it.shape()[0], key_heads, it.shape()[2]]));
        Some(Self { k, v, ..self.clone() })
    }

    fn simpler_options(&self) -> Vec<Self> {
        let mut simpler = self.fewer_heads();
        let narrower = smaller(self.window.map_or(0, |it| it.min(i64::MAX as usize) as i64));
        vary!(simpler, self, window in self.window.map(|_| None));
        vary!(simpler, self, window in narrower.into_iter().map(|it| Some(it as usize)));
        vary!(simpler, self, causal in self.causal.then_some(false));
        let scales = [1.0, 0.5].into_iter().take_while(|&scale| scale != self.scale);
        vary!(simpler, self, scale in scales);
        simpler
    }

    fn classify_options(&self, classes: &mut Classes) {
        classes.add_if(self.causal, "causal");
        classes.add_if(self.window.is_some(), "window");
        classes.add_if(self.scale != 1.0, "scaled");
        classes.add_if(self.q.shape().get(1) != self.k.shape().get(1), "grouped-heads");
        for (queries, keys) in self.rows() {
            classes.add_if(keys > queries, "more-keys");
            classes.add_if(queries > keys, "more-queries");
            classes.add_if(keys == 0 || (self.causal && queries > keys), "no-key");
        }
    }

    fn is_corner(&self) -> bool {
        self.scale <= 0.0 || self.window > Some(draw::MAX_MODEST_WINDOW)
    }

    fn conventions(&self, rules: Rules) -> Rules {
        let (mut conventions, is_masked) = (Rules::default(), self.causal || self.window.is_some());
        if is_masked && self.rows().any(|(queries, keys)| queries != keys) {
            conventions.causal_alignment = rules.causal_alignment;
        }
        if self.rows().any(|(queries, keys)| keys == 0 || (is_masked && queries > keys)) {
            conventions.no_key = rules.no_key;
        }
        conventions
    }
}
