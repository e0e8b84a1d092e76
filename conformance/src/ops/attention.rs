//! Attention within each row.

use std::iter::{repeat_n, zip};

use jagcheck_reference::arithmetic::{self as reference, Bounded, Cell, Format, read_floats};
use jagcheck_types::json::JsonElement;
use jagcheck_types::{
    AnyTensor, AttentionOptions, CausalAlignment, DType, Grade, IndexType, Limits, Result, Rules,
};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::model::classes::Classes;
use crate::model::json::float;
use crate::op::generate::numbers::Numbers;
use crate::op::generate::source::{Source, Values};
use crate::op::laws::{Law, require};
use crate::op::simplify::smaller;
use crate::op::tensors::{count, like, reshaped};
use crate::rowwise::allowance::largest_finite;
use crate::rowwise::batch::{Batch, lengths_of};
use crate::rowwise::definition::{Definition, RealRows, TypedInput, at_width};
use crate::rowwise::describe::classify_numbers;
use crate::rowwise::draft::Workload;
use crate::rowwise::draw;
use crate::rowwise::goal::{Goal, PoolProbe};
use crate::rowwise::input::Input;
use crate::rowwise::options::{AnyOption, OpOption, Options};
use crate::rowwise::role::Role;
use crate::rowwise::scope::{MOST_LENGTH, Scope};
use crate::rowwise::signature::Signature;

/// A kernel may hold a window in an int32, and add a position to it.
const MAX_MODEST_WINDOW: usize = 1 << 20;

/// An exponential costs about as much as this many terms.
const EXP_TERMS: usize = 12;

/// `attention`: each row's queries attend to that row's keys.
#[derive(Clone, Debug)]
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

    /// `None` if the shapes disagree. The values of the offsets may still be wrong.
    pub(crate) fn answer_shape(&self) -> Option<Vec<usize>> {
        let [&[queries, heads, d], k, &[keys, key_heads, e]] =
            [&self.q, &self.k, &self.v].map(AnyTensor::shape)
        else {
            return None;
        };
        let has_rows = !self.q_offsets.is_empty() && self.q_offsets.len() == self.k_offsets.len();
        (has_rows && k == [keys, key_heads, d]).then(|| vec![queries, heads, e])
    }

    /// The number of queries and of keys in each row that has a query.
    fn rows(&self) -> impl Iterator<Item = (i64, i64)> {
        zip(lengths_of(&self.q_offsets), lengths_of(&self.k_offsets))
            .filter(|&(queries, _)| queries > 0)
    }
}

/// `None` stands for 1 / √d.
struct Scale(Option<f64>);

#[derive(Serialize, Deserialize)]
struct Causal(bool);

#[derive(Serialize, Deserialize)]
struct Window(Option<usize>);

impl Scale {
    fn for_head_size(&self, d: usize) -> f64 {
        self.0.unwrap_or(1.0 / (d.max(1) as f64).sqrt())
    }
}

// An invalid case can have a scale that is not finite, which is written as a tensor's element is.
impl Serialize for Scale {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_ref().map(f64::to_json).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Scale {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = Option::<Value>::deserialize(deserializer)?;
        given.map(float::deserialize).transpose().map(Self).map_err(D::Error::custom)
    }
}

impl OpOption for Scale {
    const NAME: &str = "scale";

    fn usual() -> Self {
        Self(None)
    }

    fn simpler(&self) -> Vec<Self> {
        [Some(1.0), Some(0.5)].into_iter().take_while(|&scale| scale != self.0).map(Self).collect()
    }

    fn is_valid(&self) -> bool {
        self.0.is_none_or(f64::is_finite)
    }
}

impl OpOption for Causal {
    const NAME: &str = "causal";

    fn usual() -> Self {
        Self(false)
    }

    fn goals() -> Vec<Self> {
        vec![Self(false), Self(true)]
    }

    fn simpler(&self) -> Vec<Self> {
        if self.0 { vec![Self(false)] } else { Vec::new() }
    }
}

impl OpOption for Window {
    const NAME: &str = "window";

    fn usual() -> Self {
        Self(None)
    }

    fn goals() -> Vec<Self> {
        vec![Self(None), Self(Some(1))]
    }

    fn simpler(&self) -> Vec<Self> {
        let Some(window) = self.0 else { return Vec::new() };
        let narrower = smaller(window.try_into().unwrap_or(i64::MAX));
        [None]
            .into_iter()
            .chain(narrower.into_iter().map(|it| Some(it as usize)))
            .map(Self)
            .collect()
    }
}

pub struct AttentionOp;

impl Definition for AttentionOp {
    fn name(&self) -> &'static str {
        "attention"
    }

    fn signature(&self) -> Signature {
        const OPTIONS: &[AnyOption] =
            &[AnyOption::of::<Scale>(), AnyOption::of::<Causal>(), AnyOption::of::<Window>()];
        let arguments = [
            ("q", Role::packed(&["nq", "h", "d"])),
            ("k", Role::packed(&["nk", "g", "d"])),
            ("v", Role::packed(&["nk", "g", "e"])),
        ];
        Signature::of(arguments, Role::packed(&["nq", "h", "e"]), OPTIONS)
    }

    fn offsets(&self) -> &'static [(&'static str, &'static str)] {
        &[("q_offsets", "nq"), ("k_offsets", "nk")]
    }

    fn typed(&self, input @ Input { batch, .. }: Input) -> Box<dyn TypedInput> {
        let [q, k, v] = ["q", "k", "v"].map(|name| input.tensor(name));
        let [q_offsets, k_offsets] = ["nq", "nk"].map(|axis| input.offsets(axis));
        let (Causal(causal), Window(window)) = (batch.option(), batch.option());
        let (scale, index_dtype) = (scale_of(batch), batch.index_dtype);
        Box::new(Attention { q, k, v, q_offsets, k_offsets, index_dtype, scale, causal, window })
    }

    fn resolve_options(&self, Input { batch, .. }: Input) -> Options {
        let (causal, window) = (batch.option::<Causal>(), batch.option::<Window>());
        [Scale(Some(scale_of(batch))).entry(), causal.entry(), window.entry()].into()
    }

    fn first_needed(&self, input: Input, rules: Rules, argument: &str, row: usize) -> usize {
        let [queries, keys] = ["nq", "nk"].map(|axis| input.lengths(axis)[row]);
        let has_later_start = rules.causal_alignment != CausalAlignment::Start && argument != "q";
        match input.batch.option() {
            Window(Some(window)) if has_later_start && queries > 0 => {
                keys.saturating_sub(queries).saturating_sub(window)
            }
            _ => 0,
        }
    }

    fn workload(&self, signature: &Signature) -> Workload {
        Workload {
            terms: Some(|size| size([0, 1]) * (size([0, 2]) + size([2, 2]) + EXP_TERMS as f64)),
            length_power: if signature.ragged_axes().len() == 1 { 2 } else { 1 },
            gradient_factor: 4.0,
            heads: vec!["h".into(), "g".into()],
            most_heads: 0,
        }
    }

    fn largest_size(&self) -> usize {
        MOST_LENGTH
    }

    fn fit_sizes(
        &self,
        source: &mut Source,
        scope: &Scope,
        goal: Option<&Goal>,
        batch: &mut Batch,
    ) {
        let (Some(&heads), Some(&key_heads)) = (batch.sizes.get("h"), batch.sizes.get("g")) else {
            return;
        };
        if heads % key_heads.max(1) == 0 {
            return;
        }
        let fits = |&fewer: &usize| heads % fewer == 0 && scope.size_domain("g").contains(fewer);
        let (name, size) = match (1..key_heads).rfind(fits) {
            Some(fewer) if !goal.is_some_and(|goal| goal.fixes_size("g")) => ("g", fewer),
            _ => ("h", key_heads * source.pick(&[1, 2])),
        };
        batch.sizes.insert(name.into(), scope.size_domain(name).nearest(size));
    }

    fn draw_options(&self, source: &mut Source, input: Input, goal: Option<&Goal>) -> Options {
        let usual = Scale(None).for_head_size(input.size_at(0, 2));
        let keys = input.lengths("nk").iter().copied().max().unwrap_or(0);
        let has_corners = source.capabilities().corner_cases;
        let scale = match has_corners && source.one_in(32) {
            true => source.pick(&[0.0, -1.0]),
            false => source.pick(&[usual, usual, 1.0, 0.3, 0.125, 2.0]),
        };
        let probe = goal.and_then(Goal::pool_probe);
        let window = match source.below(12) {
            // Only a window leaves pages to free, and it would hide a fault in the first ones.
            _ if matches!(probe, Some(PoolProbe::Loose(_))) => Some(source.within(1..=4)),
            _ if probe.is_some() => None,
            // It would cut the long sum that the case is meant to have.
            _ if source.values == Values::Swamped || is_long_and_random(source, input) => None,
            4..7 if keys > 32 => Some(source.within(0..=keys)),
            0..7 => None,
            7 | 8 => Some(source.within(0..=4)),
            9 => Some(source.within(0..=keys + 1)),
            10 if keys > 17 => Some(source.block_edge(keys)),
            11 if has_corners && source.one_in(4) => {
                Some(source.pick(&[i64::MAX as usize, 1 << 32, 1 << 31]))
            }
            _ => Some(keys.saturating_sub(source.below(4))),
        };
        [Scale(Some(scale)).entry(), Causal(source.one_in(2)).entry(), Window(window).entry()]
            .into()
    }

    fn draw_tensors(
        &self,
        source: &mut Source,
        input @ Input { signature, batch }: Input,
    ) -> Vec<AnyTensor> {
        let [q, k] = queries_and_keys(source, input);
        if source.values == Values::Large {
            // The scores are what is to overflow.
            source.values = Values::Random;
        }
        let (keys, width) = (input.lengths("nk"), input.size_at(2, 1) * input.size_at(2, 2));
        let mut v =
            source.terms(batch.dtype, keys, width, keys.iter().copied().fold(1 << 12, usize::max));
        if source.last_item_counts() {
            // Values that are all alike would give the same result without the last.
            v.change_rows(|items| items[items.len() - 1].iter_mut().for_each(|it| *it = -*it));
        }
        let shape = |argument: usize| signature.arguments[argument].1.shape_in(batch);
        let tensors =
            source.float_tensors(batch.dtype, [(q, shape(0)), (k, shape(1)), (v, shape(2))]);
        let upstream = signature
            .upstream()
            .next()
            .map(|(.., role)| loss_scaled(draw::upstream(source, &role, batch), &tensors, input));
        tensors.into_iter().chain(upstream).collect()
    }

    fn add_own_flaw(&self, source: &mut Source, batch: &mut Batch) {
        if source.one_in(3) {
            return batch
                .options
                .extend([Scale(Some(source.pick(&[f64::NAN, f64::INFINITY]))).entry()]);
        }
        // A number of key heads that is unlikely to divide that of the queries.
        let key_heads = source.pick(&[batch.sizes["h"] + 1, batch.sizes["g"] + 1, 0]);
        for name in ["k", "v"] {
            let tensor = batch.tensor(name);
            let other = reshaped(tensor, &[tensor.shape()[0], key_heads, tensor.shape()[2]]);
            batch.tensors.insert(name.into(), other);
        }
    }

    /// Every mask, on a row of up to 4 queries and 4 keys that follows another.
    fn small_batches(&self) -> Vec<Batch> {
        let mut batches = Vec::new();
        for (queries, keys) in (0..25).map(|pair| (pair / 5, pair % 5)) {
            for window in [None, Some(0), Some(1), Some(2)] {
                batches.extend([false, true].map(|causal| {
                    Batch {
                        lengths: [("nq".into(), vec![1, queries]), ("nk".into(), vec![1, keys])]
                            .into(),
                        sizes: ["h", "g", "d", "e"].map(|name| (name.into(), 1)).into(),
                        options: [
                            Scale(Some(0.25)).entry(),
                            Causal(causal).entry(),
                            Window(window).entry(),
                        ]
                        .into(),
                        ..Batch::blank()
                    }
                }));
            }
        }
        batches
    }

    fn real_argument(&self) -> (&'static str, usize) {
        // An element costs one query this much, with its key and its score.
        ("v", 16)
    }

    /// Each row has a query for every key if that is affordable, and else fewer.
    fn fit_real_rows(&self, source: &mut Source, rows: &RealRows, batch: &mut Batch) {
        let (d, e, heads) = (source.within(1..=4), rows.width(), source.pick(&[1, 1, 2]));
        let terms = rows.lengths.iter().sum::<usize>() * heads * (d + e + EXP_TERMS) / 2;
        let affordable = (4 * rows.budget / terms.max(1)).max(1);
        let most = affordable.min(source.pick(&[usize::MAX, usize::MAX, 1, 4]));
        batch
            .lengths
            .insert("nq".into(), rows.lengths.iter().map(|&keys| keys.min(most)).collect());
        batch.sizes = [("h", heads), ("g", 1), ("d", d), ("e", e)]
            .map(|(name, size)| (name.into(), size))
            .into();
    }
}

/// The batch has its tensors, which need not be valid.
fn scale_of(batch: &Batch) -> f64 {
    batch.option::<Scale>().for_head_size(batch.tensor("q").shape().get(2).copied().unwrap_or(1))
}

fn is_long_and_random(source: &Source, input: Input) -> bool {
    source.values == Values::Random && input.batch.longest() > 1024
}

/// As in training, the upstream gradient is scaled down until those on the way fit the dtype.
fn loss_scaled(upstream: AnyTensor, [q, k, v]: &[AnyTensor; 3], input: Input) -> AnyTensor {
    let size = |tensor| largest_finite(read_floats(tensor).into_iter());
    let scale = input.batch.option::<Scale>().for_head_size(input.size_at(0, 2)).abs();
    let of_scores = 2.0 * input.size_at(2, 2) as f64 * size(&upstream) * size(v);
    let most = of_scores * (size(q).max(size(k)).max(1.0) * scale).max(1.0);
    let room = Format::of(DType::Float16).filter(|_| input.batch.dtype == DType::Float16);
    let factor = room.map_or(1.0, |it| (it.largest / most).log2().floor().exp2().min(1.0));
    like(&upstream, read_floats(&upstream).into_iter().map(|it| it * factor))
}

/// Either ordinary numbers, or such that one channel gives the scores of a family.
fn queries_and_keys(source: &mut Source, input @ Input { batch, .. }: Input) -> [Numbers; 2] {
    let (heads, key_heads, d) = (input.size_at(0, 1), input.size_at(1, 1), input.size_at(0, 2));
    let mut q = source.fractions(input.lengths("nq"), heads * d);
    let mut k = source.fractions(input.lengths("nk"), key_heads * d);
    let scale =
        Some(batch.option::<Scale>().for_head_size(d)).filter(|&it| it != 0.0).unwrap_or(1.0);
    let spread = match source.values {
        // Scores far below their maximum have noise that would hide that of a long sum.
        Values::Random if is_long_and_random(source, input) => Some(1.0),
        Values::Random => Some(source.pick(&[1.0, 0.3, 2.0, 0.3])),
        Values::Large => Some(0.75),
        Values::Swamped => Some(0.0),
        Values::Any | Values::Sound | Values::LastItemCounts => None,
    };
    if let Some(spread) = spread {
        q.elements().for_each(|number| *number *= spread / (scale * (d as f64).sqrt()));
        return [q, k];
    }
    let style = if source.last_item_counts() { 7 } else { source.below(8) };
    if style < 3 || d == 0 {
        return [q, k];
    }
    // Noise in the other channels makes the queries differ. Without it, equal scores are exact.
    let noise = if source.last_item_counts() { 0.0 } else { source.pick(&[0.25, 0.0]) };
    q.elements().for_each(|number| *number = (*number * noise).clamp(-1.0, 1.0));
    if style == 3 {
        return [q, k];
    }
    // Past this, a bound on the scores could overflow under `narrow`, which would judge nothing.
    let largest = Format::of(batch.dtype).map_or(0.0, |format| format.largest);
    let reach = largest * scale.abs().min(0.5) / (2.5 * (d + 1) as f64);
    let mut scores = source.scores(batch.dtype, input.lengths("nk"), key_heads, reach);
    let channel = source.position(d);
    q.elements().skip(channel).step_by(d).for_each(|number| *number = 1.0);
    let channels = k.elements().skip(channel).step_by(d);
    channels.zip(scores.elements()).for_each(|(number, score)| *number = *score / scale);
    [q, k]
}

impl TypedInput for Attention {
    fn ranges(&self, rules: Rules, limits: &Limits) -> Result<Bounded> {
        at_width(self.index_dtype, [&self.q_offsets, &self.k_offsets], |offsets| {
            reference::attention(
                [&self.q, &self.k, &self.v],
                offsets,
                self.options(),
                rules,
                limits,
            )
        })
    }

    fn gradients(&self, upstream: &AnyTensor, _: &AnyTensor, rules: Rules) -> Result<Vec<Bounded>> {
        let tensors = [&self.q, &self.k, &self.v, upstream];
        let offsets = [&self.q_offsets, &self.k_offsets].map(|offsets| offsets[..].into());
        reference::attention_gradients(tensors, offsets, self.options(), rules, &Limits::DEFAULT)
    }

    fn is_valid(&self) -> bool {
        self.q.shape()[1].checked_rem(self.k.shape()[1]) == Some(0)
    }

    fn is_corner(&self) -> bool {
        self.scale <= 0.0 || self.window > Some(MAX_MODEST_WINDOW)
    }

    fn classify(&self, classes: &mut Classes) {
        classify_numbers([&self.q, &self.k, &self.v], classes);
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

    fn laws(&self, _: &Bounded) -> Law {
        let ones = like(&self.v, repeat_n(1.0, count(&self.v)));
        let averages = Self { v: ones, ..self.clone() }.under(Grade::Strict)?;
        let is_right = |cell: &Cell| {
            cell.value == 1.0 || !cell.is_judged() || (cell.value, cell.bound) == (0.0, 0.0)
        };
        require(
            averages.cells().iter().all(is_right),
            "values of 1 give 1, or 0 for a query that sees no key",
        )
    }
}
