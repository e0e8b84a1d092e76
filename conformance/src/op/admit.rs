//! What a target takes: whether a case may go to it, how to make one fit, and what is left untested.

use std::fmt::Display;
use std::sync::Arc;

use jagcheck_types::{
    AnyTensor, ByteString, DType, Dim, Error, IndexType, Nest, PartitionType, RaggedVariant, Shape,
};

use crate::model::answer::Value;
use crate::model::call::Call;
use crate::model::capabilities::Capabilities;
use crate::model::classes::Profile;
use crate::model::json;
use crate::op::entry::Entry;
use crate::op::tensors::{self, BitLayout};
use crate::op::truth::Truth;

/// Even with no elements, sizes that multiply past this are more than array libraries can all hold.
const MAX_MODEST_EXTENT: usize = 1 << 28;

/// A container is two levels of JSON, and many parsers stop at 128.
const MAX_MODEST_DEPTH: usize = 48;

impl Capabilities {
    /// Whether it takes this input, if it has the op.
    pub(crate) fn admits(&self, call: &Call, truth: &Truth) -> bool {
        let is_in = |class: &str| truth.classes.0.contains(class);
        let is_named = || {
            let mut dims = call.0.shapes().into_iter().filter_map(|it| it.dims()).flatten();
            !call.0.profile().always_has_names && dims.any(|dim| matches!(dim, Dim::Named(_)))
        };
        let takes_outcome = match (&truth.refusal, truth.result()) {
            (Some(_), _) if self.valid_only => false,
            (Some(Error::TooManyElements { .. }), _) => {
                self.corner_cases || call.0.profile().counts_elements
            }
            (_, Some(value)) => self.takes_answer(value),
            _ => true,
        };
        takes_outcome
            && (!truth.is_past_limits() || self.limits == Some(truth.limits))
            && !self.without.iter().any(|class| is_in(class))
            && (self.padding_options || !is_in("padding-options"))
            && (self.named_sizes || !is_named())
            && call.0.is_within(self, truth.refusal.as_ref())
    }

    pub(crate) fn takes_class(&self, class: &str) -> bool {
        !self.without.iter().any(|excluded| excluded == class)
    }

    pub(crate) fn takes_corner(&self, is_corner: impl FnOnce() -> bool) -> bool {
        self.corner_cases || !is_corner()
    }

    /// For the static shape of a tensor, which could not exist if its sizes multiply past int64.
    pub(crate) fn takes_static(&self, shape: &Shape) -> bool {
        let sizes = shape.dims().unwrap_or_default().iter().filter_map(Dim::known);
        let extent = || sizes.fold(1_u64, |product, size| product.saturating_mul(size.max(1)));
        self.takes_corner(|| extent() > i64::MAX as u64)
    }

    pub(crate) fn takes_every_tensor(&self) -> bool {
        DType::ALL.iter().all(|dtype| self.dtypes.contains(dtype))
            && [IndexType::Int32, IndexType::Int64].iter().all(|it| self.index_dtypes.contains(it))
            && (self.max_ragged_rank.is_none() && self.exact_bits && !self.no_subnormals)
    }

    pub(crate) fn takes_tensor(&self, tensor: &AnyTensor) -> bool {
        self.dtypes.contains(&tensor.dtype()) && self.takes_elements(tensor)
    }

    pub(crate) fn takes_levels(&self, count: usize, index_type: IndexType) -> bool {
        self.max_ragged_rank.is_none_or(|most| count <= most)
            && (count == 0 || self.index_dtypes.contains(&index_type))
    }

    /// A name that is no partition type at all is invalid input, which is not this check's matter.
    pub(crate) fn takes_partitions<'a>(&self, names: impl Iterator<Item = &'a String>) -> bool {
        let types: Vec<PartitionType> = names.filter_map(|name| name.parse().ok()).collect();
        let levels = types.iter().filter(|&&kind| kind != PartitionType::FirstDimSize).count();
        self.max_ragged_rank.is_none_or(|most| levels <= most)
            && types.iter().all(|kind| self.partition_types.contains(kind))
    }

    pub(crate) fn takes_variant(&self, variant: &RaggedVariant) -> bool {
        self.takes_tensor(&variant.values)
            && self.takes_levels(variant.splits.ragged_rank(), variant.splits.index_type())
    }

    /// For an op that has no need to read the splits, so that checking them is jagcheck's choice.
    pub(crate) fn takes_refusal_of_splits(&self, refusal: Option<&Error>) -> bool {
        use Error::{NoLevels, Partition, RankTooLow};
        self.takes_corner(|| {
            matches!(refusal, Some(Partition { .. } | RankTooLow { .. } | NoLevels))
        })
    }

    pub(crate) fn takes_nest(&self, nest: &Nest<AnyTensor>) -> bool {
        self.takes_nest_at(nest, 0)
    }

    fn takes_nest_at(&self, nest: &Nest<AnyTensor>, depth: usize) -> bool {
        let takes = |child| self.takes_nest_at(child, depth + 1);
        self.takes_corner(|| depth > MAX_MODEST_DEPTH)
            && match nest {
                Nest::Leaf(tensor) => self.takes_tensor(tensor),
                Nest::List(items) | Nest::Tuple(items) => items.iter().all(takes),
                Nest::Dict(entries) => {
                    let is_repeat =
                        |at: usize| entries[..at].iter().any(|it| it.0 == entries[at].0);
                    self.takes_corner(|| (0..entries.len()).any(is_repeat))
                        && entries.iter().map(|(_, value)| value).all(takes)
                }
            }
    }

    fn takes_answer(&self, value: &Value) -> bool {
        let Value::Tensor(tensor) = value else { return true };
        let extent = || tensor.shape().iter().filter(|&&size| size > 0).product::<usize>();
        self.takes_corner(|| extent() > MAX_MODEST_EXTENT)
    }
}

impl Capabilities {
    pub(super) fn takes_elements(&self, tensor: &AnyTensor) -> bool {
        let format = BitLayout::of(tensor.dtype());
        match tensor.as_bytes() {
            Some(_) if !self.changes_floats(format) => true,
            Some(bytes) => format.lanes(bytes).all(|lane| self.fit_float(format, lane) == lane),
            None => {
                self.exact_bits || tensors::elements(tensor).all(|it| str::from_utf8(it).is_ok())
            }
        }
    }

    /// The nearest tensor whose elements the target takes.
    pub(crate) fn fit_tensor(&self, tensor: AnyTensor) -> AnyTensor {
        if self.takes_elements(&tensor) {
            return tensor;
        }
        let Some(bytes) = tensor.as_bytes() else {
            let as_text = |bytes| ByteString::from(&*String::from_utf8_lossy(bytes));
            return tensors::shaped(
                tensor.shape(),
                tensors::elements(&tensor).map(as_text).collect(),
            );
        };
        let format = BitLayout::of(tensor.dtype());
        let mut lanes = format.lanes(bytes).map(|lane| self.fit_float(format, lane));
        tensors::from_lanes(tensor.dtype(), tensor.shape(), &mut || lanes.next().unwrap_or(0))
    }

    /// A case of the tables, which count in int32 under int64 splits, in types that the target has.
    ///
    /// It goes by way of JSON, where every op's tensors look alike.
    pub(crate) fn fit_tabled(&self, entry: &Entry, call: &Call) -> Option<Call> {
        let fitted = json::rewrite(&call.0.to_json(), &mut |key, value| match (
            key,
            &self.index_dtypes[..],
        ) {
            (Some("index_dtype"), [only]) => Some(json::raw(only)),
            _ => Some(json::raw(&self.fit_counting(tensors::from_json(value)?))),
        });
        Some(entry.op.parse(fitted.get()).ok()?.call)
    }

    fn fit_counting(&self, tensor: AnyTensor) -> AnyTensor {
        let Some(counts) =
            tensor.view::<i32>().ok().filter(|_| !self.dtypes.contains(&DType::Int32))
        else {
            return self.fit_tensor(tensor);
        };
        let (dtype, mut counts) = (self.dtypes[0], counts.data().iter());
        let mut lane =
            || BitLayout::of(dtype).whole(counts.next().map_or(0, |&it| it as u8).into());
        self.fit_tensor(tensors::from_lanes(dtype, tensor.shape(), &mut lane))
    }

    fn changes_floats(&self, format: BitLayout) -> bool {
        format.mantissa_bits.is_some() && (self.no_subnormals || !self.exact_bits)
    }

    fn fit_float(&self, format: BitLayout, lane: u64) -> u64 {
        // From here up, each float is a multiple of the least normal one, and so is each sum.
        let least = format.min_normal() * u64::from(format.mantissa_bits.unwrap_or(0) + 1);
        if !self.exact_bits && format.is_nan(lane) {
            format.infinity() + format.min_normal() / 2
        } else if self.no_subnormals && (1..least).contains(&(lane & !format.sign())) {
            lane + least
        } else {
            lane
        }
    }
}

const MAX_OPS_LISTED: usize = 14;

impl Capabilities {
    /// One phrase for each thing that bears on the ops that were `asked` for.
    pub(crate) fn untested(&self, asked: &[Arc<Entry>]) -> Vec<String> {
        let (had, lacked): (Vec<_>, Vec<_>) =
            asked.iter().partition(|entry| self.has_op(entry.name));
        let has = |trait_of: fn(&Profile) -> bool| had.iter().any(|entry| trait_of(&entry.profile));
        let has_shapes = has(|it| it.infers_shapes);
        let keeps_bits = has(|it| !it.infers_shapes && !it.is_arithmetic);
        let has_other_shapes = has(|it| it.infers_shapes && !it.always_has_names);
        let pads = has(|it| it.has_padding_options);

        let mut all = Self::without_ops();
        if has(|it| it.is_arithmetic) && !keeps_bits {
            use DType::{Bool, Complex64, Complex128, String};
            all.dtypes.retain(|it| !matches!(it, Bool | Complex64 | Complex128 | String));
        }
        let lists = [
            match lacked.len() {
                count if count > MAX_OPS_LISTED => Some(format!("{count} other ops")),
                _ => listed("ops", lacked.iter().map(|entry| entry.name)),
            },
            missing("dtypes", &all.dtypes, &self.dtypes),
            missing("partition types", &all.partition_types, &self.partition_types),
            missing("indices of", &all.index_dtypes, &self.index_dtypes),
            self.max_ragged_rank.map(|most| format!("ragged ranks above {most}")),
            listed("input classes", self.without.iter()),
        ];
        let flags = [
            (self.valid_only, "invalid input"),
            (self.no_subnormals, "subnormals"),
            (self.loose_inference && has_shapes, "how much inference finds, beyond being sound"),
            (self.own_random && has(|it| it.is_random), "the pool's exact draws"),
            (!self.padding_options && pads, "left sides and width options (padding_options)"),
            (!self.exact_bits && keeps_bits, "NaN payloads and binary strings (exact_bits)"),
            (!self.named_sizes && has_other_shapes, "names outside split_v_shape (named_sizes)"),
            (!self.corner_cases, "corner cases (corner_cases)"),
            (self.limits.is_none(), "input past a size limit"),
        ];
        let flags = flags.into_iter().map(|(is_left_out, what)| is_left_out.then(|| what.into()));
        lists.into_iter().chain(flags).flatten().collect()
    }

    /// A phrase for those of its ops that cannot use a run's data.
    pub(crate) fn without_data(&self, unsuited: &[Arc<Entry>]) -> Option<String> {
        let had = unsuited.iter().map(|entry| entry.name).filter(|op| self.has_op(op));
        listed("ops that cannot use the data:", had)
    }
}

fn missing<T: PartialEq + Display>(what: &str, all: &[T], taken: &[T]) -> Option<String> {
    listed(what, all.iter().filter(|item| !taken.contains(item)))
}

fn listed(what: &str, items: impl Iterator<Item: Display>) -> Option<String> {
    let items: Vec<_> = items.map(|item| item.to_string()).collect();
    (!items.is_empty()).then(|| format!("{what} {}", items.join(", ")))
}
