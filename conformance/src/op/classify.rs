//! Sorting the parts of an input into classes.

use jagcheck_types::{
    AnyTensor, DType, Dim, Error, IndexType, Nest, RaggedVariant, Shape, Side, Sides,
};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::model::capabilities::Capabilities;
use crate::model::case::{Case, Placement};
use crate::model::classes::{Classes, cause_of};
use crate::model::json;
use crate::op::ragged::{Ragged, RowLayout};
use crate::op::simplify::resolved;
use crate::op::tensors::{self, BitLayout, numbers_of, tensor_of};

impl Classes {
    /// `refusal` is the reference's, which says why the input is invalid.
    pub(crate) fn of(case: &Case, refusal: Option<&Error>) -> Self {
        let mut classes = Self::default();
        case.call.0.classify(&mut classes);
        classes.add(if refusal.is_some() { "invalid" } else { "valid" });
        classes.0.extend(refusal.and_then(cause_of).map(Into::into));
        classes.add_if(case.setup.threads > 1, "threads");
        classes.add_if(case.setup.wide_offsets, "wide-offsets");
        classes.add_if(matches!(case.setup.placement, Placement::Misaligned(_)), "misaligned");
        classes
    }

    /// Notes the order of magnitude of a length or count.
    pub(crate) fn size(&mut self, what: &str, size: usize) {
        if let Some(bound) = [65_535, 1024, 32].into_iter().find(|&bound| size > bound) {
            self.add(format!("{what}>{bound}"));
        }
    }

    /// Adds the classes of a partial shape.
    pub fn shape(&mut self, shape: &Shape) {
        self.add_if(shape.rank().is_none(), "unknown-rank");
        self.add_if(shape.rank() == Some(0), "scalar");
        self.add_if(shape.rank() > Some(8), "rank>8");
        for dim in shape.dims().unwrap_or_default() {
            match dim {
                Dim::Unknown => self.add("unknown-size"),
                Dim::Named(_) => self.add("named-size"),
                Dim::Known(0) => self.add("zero-size"),
                Dim::Known(size) => self.add_if(*size > i32::MAX as u64, "size>int32"),
            }
        }
    }

    /// Adds a tensor's dtype, and the special values in it.
    pub fn tensor(&mut self, tensor: &AnyTensor) {
        self.add(format!("dtype:{}", tensor.dtype()));
        self.add_if(tensors::count(tensor) == 0, "no-values");
        self.add_if(tensor.shape().len() > 8, "rank>8");
        self.special_values(tensor);
    }

    pub(crate) fn special_values(&mut self, tensor: &AnyTensor) {
        // float16 holds every such number, and lays out its bits as the other floats do.
        if tensor.dtype().is_float8() {
            return self.special_values(&tensor_of(
                DType::Float16,
                tensor.shape(),
                numbers_of(tensor),
            ));
        }
        let format = BitLayout::of(tensor.dtype());
        let bytes = tensor.as_bytes().filter(|_| tensor.dtype() != DType::Bool);
        let sign = format.sign();
        let mut last = "";
        for lane in format.lanes(bytes.unwrap_or_default()) {
            let class = match (format.mantissa_bits, lane & !sign) {
                (Some(_), _) if format.is_nan(lane) => "nan",
                (Some(_), 0) if lane != 0 => "negative-zero",
                (Some(_), magnitude) if (1..format.min_normal()).contains(&magnitude) => {
                    "subnormal"
                }
                (Some(_), magnitude) if magnitude == format.infinity() => "infinity",
                (None, _) if lane == sign || lane == sign - 1 => "integer-extreme",
                (None, _) if (lane as i64).unsigned_abs() > 1 << 53 => "integer>2^53",
                _ => continue,
            };
            if std::mem::replace(&mut last, class) != class {
                self.add(class);
            }
        }
    }

    /// Padding often takes another way into a kernel than values do, so it has classes of its own.
    pub(crate) fn special_default(&mut self, default: &AnyTensor) {
        let mut own = Self::default();
        own.special_values(default);
        for class in own.0 {
            self.add(format!("default:{class}"));
            self.add(class);
        }
    }

    /// Adds the ragged rank, and what is special about the rows: empty, long, many or skewed.
    pub fn layout(&mut self, layout: &RowLayout) {
        match layout.0.len() {
            rank @ ..=6 => self.add(format!("ragged-rank:{rank}")),
            _ => self.add("ragged-rank>6"),
        }
        let sizes = layout.bounding_sizes();
        self.add_if(sizes[0] == 0, "no-rows");
        for (level, (lengths, &longest)) in layout.0.iter().zip(&sizes[1..]).enumerate() {
            self.size("rows", lengths.len());
            self.size("length", longest);
            if lengths.contains(&0) {
                self.add(if level + 1 == layout.0.len() { "empty-row" } else { "empty-outer-row" });
            }
            let total: usize = lengths.iter().sum();
            self.add_if(longest > 16 && lengths.len() > 2 && longest > total / 2, "skewed");
        }
    }

    /// Notes whether the dense form, with these sizes, cuts or pads the rows.
    pub(crate) fn resizing(&mut self, layout: &RowLayout, sizes: &[Dim]) {
        let rows = sizes.first().and_then(Dim::known);
        self.add_if(rows.is_some_and(|rows| rows != layout.count_at(0) as u64), "other-row-count");
        for (natural, size) in layout.bounding_sizes().into_iter().zip(sizes) {
            let size = size.known().map_or(natural, |size| size as usize);
            self.add_if(size < natural, "cut");
            self.add_if(size > natural, "extended");
        }
    }

    /// Notes how a default lines up with the values, whose first axis it need not have.
    pub(crate) fn default_rank(&mut self, default: Option<usize>, values: Option<usize>) {
        self.add_if(default != Some(0), "tensor-default");
        if let Some((default @ 1.., values)) = default.zip(values) {
            self.add_if(default + 1 < values, "low-rank-default");
            self.add_if(default == values, "full-rank-default");
        }
    }

    pub(crate) fn sides(&mut self, sides: Sides) {
        self.add_if(sides != Sides::RIGHT, "padding-options");
        self.add_if(sides.pad == Side::Left, "pad-left");
        self.add_if(sides.cut == Side::Left, "cut-left");
    }

    pub(crate) fn axis(&mut self, axis: i64, shape: &[usize]) {
        self.add_if(axis < 0, "negative-axis");
        if let Some(axis) = resolved(axis, shape.len()) {
            self.add_if(axis > 0, "outer-axes");
            self.add_if(axis + 1 < shape.len(), "inner-axes");
            self.size("length", shape[axis]);
            self.size("rows", shape[..axis].iter().product());
        }
    }

    pub(crate) fn pieces(&mut self, sizes: &[i64]) {
        self.add_if(sizes.contains(&-1), "rest");
        self.add_if(sizes == [-1], "only-rest");
        self.add_if(sizes.contains(&0), "empty-piece");
        self.size("pieces", sizes.len());
    }

    pub(crate) fn index_type(&mut self, index_type: IndexType) {
        self.add(if index_type == IndexType::Int32 { "index:int32" } else { "index:int64" });
    }

    /// Adds the classes of the values and of the rows.
    pub fn ragged(&mut self, ragged: &Ragged) {
        self.tensor(&ragged.values);
        self.add_if(ragged.values.shape().len() > 1, "inner-axes");
        self.layout(&ragged.layout);
    }

    pub(crate) fn variant(&mut self, variant: &RaggedVariant) {
        self.tensor(&variant.values);
        self.add_if(variant.values.shape().len() > 1, "inner-axes");
        self.add_if(variant.splits.ragged_rank() == 0, "ragged-rank:0");
        if let Some(layout) = RowLayout::of_variant(variant) {
            self.layout(&layout);
            self.index_type(variant.splits.index_type());
        }
    }

    /// Adds the kinds of container in a nest.
    pub fn nest(&mut self, nest: &Nest<AnyTensor>) {
        let (mut pending, mut has_leaf) = (vec![(nest, 0)], false);
        while let Some((part, depth)) = pending.pop() {
            has_leaf |= matches!(part, Nest::Leaf(_));
            self.add_if(depth > 32, "depth>32");
            let (class, children): (_, Vec<_>) = match part {
                Nest::Leaf(_) => continue,
                Nest::List(items) => ("list", items.iter().collect()),
                Nest::Tuple(items) => ("tuple", items.iter().collect()),
                Nest::Dict(entries) => {
                    self.add_if(!entries.is_sorted_by_key(|(key, _)| key), "unsorted-keys");
                    ("dict", entries.iter().map(|(_, value)| value).collect())
                }
            };
            self.add(class);
            self.add_if(children.is_empty(), "empty-container");
            pending.extend(children.into_iter().map(|child| (child, depth + 1)));
        }
        self.add_if(!has_leaf, "no-leaves");
    }
}

pub fn classify(input: &impl Serialize, classes: &mut Classes) {
    tensors_in(input).iter().for_each(|tensor| match tensor.splits.ragged_rank() {
        0 => classes.tensor(&tensor.values),
        _ => classes.variant(tensor),
    });
}

pub fn are_within(input: &impl Serialize, capabilities: &Capabilities) -> bool {
    capabilities.takes_every_tensor()
        || tensors_in(input).iter().all(|it| capabilities.takes_variant(it))
}

/// A dense tensor is given as a ragged one with no splits.
fn tensors_in(input: &impl Serialize) -> Vec<RaggedVariant> {
    let mut found = Vec::new();
    json::rewrite(&json::raw(input), &mut |_, value| {
        let text = Some(value.get()).filter(|text| text.starts_with('{'))?;
        let dense = |values: AnyTensor| RaggedVariant { values, splits: Default::default() };
        found.push(
            serde_json::from_str(text).or_else(|_| serde_json::from_str(text).map(dense)).ok()?,
        );
        Some(RawValue::NULL.to_owned())
    });
    found
}
