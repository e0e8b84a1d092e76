//! How one tensor belongs to the rows, and what it can hold.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{AnyTensor, DType, IndexType};

use crate::op::tensors::{highest_integer, is_signed, numbers_of, tensor_of};
use crate::rowwise::batch::Batch;
use crate::rowwise::formula::{Formula, is_name};

/// Past this, a description is more likely a mistake.
const MAX_AXES: usize = 8;

/// What memory that belongs to no row holds, where that is not NaN.
const STALE_NUMBER: f64 = 77.0;

/// The axes of an argument or a result, and the values that it can hold.
///
/// An axis is a name, a fixed size in digits, or a formula of those such as `"2*r"`. Axes of one name
/// have one size.
#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub(crate) axes: Vec<Axis>,
    /// For indices, the size that they lie under.
    pub(crate) below: Option<Axis>,
    pub(crate) within: Option<[f64; 2]>,
    pub(crate) dtype: Option<DType>,
    pub(crate) also: Vec<f64>,
    pub(crate) is_distinct: bool,
    pub(crate) is_updated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Axis {
    /// All rows, end to end. Only a first axis can be this, or the next.
    Ragged(Formula),
    Rows,
    Size(Formula),
    /// The length of the longest row.
    Longest,
    /// Any number of last axes.
    Inner,
}

impl Role {
    /// All rows end to end along the first axis, which is the ragged one.
    pub fn packed(axes: &[&str]) -> Self {
        let (first, rest) = axes.split_first().unwrap_or((&"", &[]));
        let mut role = Self::shared(rest);
        role.axes.insert(0, Axis::Ragged(formula_of(first)));
        role
    }

    /// One entry with these axes for each row.
    pub fn per_row(axes: &[&str]) -> Self {
        let mut role = Self::shared(axes);
        role.axes.insert(0, Axis::Rows);
        role
    }

    /// One tensor for all the rows.
    pub fn shared(axes: &[&str]) -> Self {
        let axes = axes.iter().map(|it| Axis::Size(formula_of(it))).collect();
        let (below, within, dtype, also, is_distinct, is_updated) = Default::default();
        Self { axes, below, within, dtype, also, is_distinct, is_updated }
    }

    /// Packed integers, with repeats, under the size `below`.
    pub fn indices(axes: &[&str], below: &str) -> Self {
        Self { below: Some(Axis::Size(formula_of(below))), ..Self::packed(axes) }
    }

    /// Keeps its values from `low` to `high`, either of which may be infinite.
    pub fn within(self, low: f64, high: f64) -> Self {
        Self { within: Some([low, high]), ..self }
    }

    /// Gives it a dtype of its own.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Draws these values besides the usual ones, such as -inf or a sentinel among indices.
    pub fn also(self, values: &[f64]) -> Self {
        Self { also: values.into(), ..self }
    }

    /// Has no index twice along the last axis, in one row.
    pub fn distinct(self) -> Self {
        Self { is_distinct: true, ..self }
    }

    /// Makes it an argument that the kernel changes. Its new value comes after the op's results.
    pub fn updated(self) -> Self {
        Self { is_updated: true, ..self }
    }

    /// With any number of further axes.
    pub(crate) fn with_inner(mut self) -> Self {
        self.axes.push(Axis::Inner);
        self
    }

    pub(crate) fn ragged_axis(&self) -> Option<&Formula> {
        if let Some(Axis::Ragged(formula)) = self.axes.first() { Some(formula) } else { None }
    }

    /// The names in its axes other than the ragged one.
    pub(crate) fn named_sizes(&self) -> impl Iterator<Item = &str> {
        self.axes.iter().flat_map(Axis::named_sizes)
    }

    pub(crate) fn is_shared(&self) -> bool {
        !matches!(self.axes.first(), Some(Axis::Ragged(_) | Axis::Rows))
    }

    /// Whether it is a float whenever the op's own dtype is.
    pub(crate) fn can_be_float(&self) -> bool {
        self.below.is_none() && self.dtype.is_none_or(|it| Format::of(it).is_some())
    }

    pub(crate) fn dtype_in(&self, batch: &Batch) -> DType {
        self.dtype.unwrap_or(match self.below {
            Some(_) => dtype_of(batch.index_dtype),
            None => batch.dtype,
        })
    }

    pub(crate) fn shape_in(&self, batch: &Batch) -> Vec<usize> {
        let sizes = |axis: &Axis| match axis {
            Axis::Inner => batch.inner.clone(),
            _ => vec![axis.size_in(batch)],
        };
        self.axes.iter().flat_map(sizes).collect()
    }

    /// How many indices of its first axis each row has.
    pub(crate) fn lengths_in<'b>(&self, batch: &'b Batch) -> Cow<'b, [usize]> {
        self.ragged_axis().map_or_else(|| vec![1; batch.rows()].into(), |it| batch.lengths_on(it))
    }

    /// The positions of each row's elements. Every row has all of a shared tensor.
    pub(crate) fn parts_in(&self, batch: &Batch) -> Vec<Range<usize>> {
        let shape = self.shape_in(batch);
        if self.is_shared() {
            return vec![0..shape.iter().product(); batch.rows()];
        }
        let item = shape[1..].iter().product::<usize>();
        let part =
            |end: &mut usize, length| Some(std::mem::replace(end, *end + length * item)..*end);
        self.lengths_in(batch).iter().scan(0, part).collect()
    }

    /// The same, but none of a shared tensor, which is no row's own.
    pub(crate) fn own_parts_in(&self, batch: &Batch) -> Vec<Range<usize>> {
        if self.is_shared() { Vec::new() } else { self.parts_in(batch) }
    }

    /// The parts that rows of padding have.
    pub(crate) fn padding_in(&self, batch: &Batch) -> Vec<Range<usize>> {
        let parts = if batch.padding_rows.is_empty() { Vec::new() } else { self.parts_in(batch) };
        batch.padding_rows.iter().map(|&row| parts[row].clone()).collect()
    }

    /// Its shape as the reference for one row sees it.
    pub(crate) fn row_shape_in(&self, batch: &Batch, row: usize) -> Vec<usize> {
        let sizes = |axis: &Axis| match axis {
            Axis::Ragged(formula) => Some(formula.size(&|name| batch.size_in_row(name, row))),
            Axis::Rows => None,
            _ => Some(axis.size_in(batch)),
        };
        self.axes.iter().filter_map(sizes).collect()
    }

    /// A value that it can hold, and that would spoil a result.
    pub(crate) fn stale_number(&self) -> f64 {
        let [low, high] = self.within.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        if self.below.is_some() { 0.0 } else { STALE_NUMBER.clamp(low, high) }
    }

    /// Its [further values](Self::also), as a dtype holds them. One that is finite stays so.
    pub(crate) fn also_in(&self, dtype: DType) -> Vec<f64> {
        if self.also.is_empty() {
            return Vec::new();
        }
        let most = Format::of(dtype).map_or(f64::MAX, |format| format.largest);
        let held =
            self.also.iter().map(|&it| if it.is_finite() { it.clamp(-most, most) } else { it });
        numbers_of(&tensor_of(dtype, &[self.also.len()], held))
    }

    /// Says whether a number is one of those.
    pub(crate) fn is_also(&self, dtype: DType) -> impl Fn(f64) -> bool {
        let also = self.also_in(dtype);
        move |number| also.iter().any(|&it| it == number || (it.is_nan() && number.is_nan()))
    }

    /// The indices, each moved on to the first that the role allows there. A sentinel stays.
    pub(crate) fn with_valid_indices(&self, batch: &Batch, indices: &AnyTensor) -> AnyTensor {
        let below = self.below.as_ref().map_or(1, |axis| axis.size_in(batch).max(1)) as u64;
        let mut numbers = numbers_of(indices);
        let groups = match indices.shape() {
            [_, .., last @ (1..)] => {
                (0..numbers.len()).step_by(*last).map(|at| at..at + last).collect()
            }
            _ => self.parts_in(batch),
        };
        for group in groups {
            let mut taken = HashSet::new();
            for number in numbers[group].iter_mut().filter(|it| !self.also.contains(it)) {
                let mut onward = (0..below).map(|step| (*number as u64 % below + step) % below);
                let free = onward.find(|&index| !self.is_distinct || taken.insert(index));
                *number = free.unwrap_or(0) as f64;
            }
        }
        tensor_of(self.dtype_in(batch), indices.shape(), numbers)
    }

    /// Whether it can hold the values of a tensor that has its shape.
    pub(crate) fn allows_values(&self, batch: &Batch, tensor: &AnyTensor) -> bool {
        if self.below.is_some() {
            return self.with_valid_indices(batch, tensor) == *tensor;
        }
        let Some([low, high]) = self.within else { return true };
        let is_also = self.is_also(tensor.dtype());
        numbers_of(tensor)
            .iter()
            .all(|&it| it.is_nan() || (low..=high).contains(&it) || is_also(it))
    }

    /// Says what is wrong, as the end of a sentence.
    pub(crate) fn check(&self, ragged: &[&str]) -> Result<(), String> {
        self.axes.iter().chain(&self.below).try_for_each(|axis| axis.check(ragged))?;
        let dtype = self.dtype.or(self.below.as_ref().map(|_| DType::Int32));
        match self {
            _ if self.axes.len() > MAX_AXES => Err(format!("has more than {MAX_AXES} axes")),
            Self { within: Some([low, high]), .. }
                if low.partial_cmp(high).is_none_or(|it| it.is_gt()) =>
            {
                Err(format!("is within {low} and {high}, and no number is"))
            }
            Self { dtype: Some(dtype), .. } if !is_real(*dtype) => {
                Err(format!("has the dtype {dtype}; it must be a float, an integer or bool"))
            }
            Self { below: Some(_), dtype: Some(dtype), .. }
                if !matches!(dtype, DType::Int32 | DType::Int64) =>
            {
                Err(format!("has the dtype {dtype}, but indices are int32 or int64"))
            }
            Self { below: None, is_distinct: true, .. } => {
                Err("is distinct, but only indices can be".into())
            }
            Self { is_updated: true, .. } if self.is_shared() => Err(
                "is updated and shared, but rows that all change one tensor are not independent"
                    .into(),
            ),
            _ => dtype.map_or(Ok(()), |dtype| self.check_also(dtype)),
        }
    }

    /// As [`Self::check`], of its further values in this dtype.
    pub(crate) fn check_also(&self, dtype: DType) -> Result<(), String> {
        let highest = highest_integer(dtype).unwrap_or(1) as f64;
        let lowest = if is_signed(dtype) { -highest - 1.0 } else { 0.0 };
        let is_held = |value: f64| match Format::of(dtype) {
            Some(_) => !(value.is_infinite() && dtype == DType::Float8E4M3Fn),
            None => value.fract() == 0.0 && (lowest..=highest).contains(&value),
        };
        let unheld = self.also.iter().find(|&&value| !is_held(value));
        unheld.map_or(Ok(()), |value| {
            Err(format!("is also to have {value}, which {dtype} cannot hold"))
        })
    }
}

/// Text that is no formula is kept as a name, for [`Axis::check`] to refuse.
fn formula_of(text: &str) -> Formula {
    text.parse().unwrap_or_else(|_| Formula::Name(text.into()))
}

impl Axis {
    pub fn size_named(name: &str) -> Self {
        Self::Size(Formula::Name(name.into()))
    }

    pub fn formula(&self) -> Option<&Formula> {
        if let Self::Ragged(formula) | Self::Size(formula) = self { Some(formula) } else { None }
    }

    pub fn named_sizes(&self) -> Vec<&str> {
        if let Self::Size(formula) = self { formula.names() } else { Vec::new() }
    }

    pub fn size_in(&self, batch: &Batch) -> usize {
        match self {
            Self::Ragged(formula) => batch.lengths_on(formula).iter().sum(),
            Self::Rows => batch.rows(),
            Self::Size(formula) => formula.size(&|name| batch.sizes.get(name).copied()),
            Self::Longest => batch.longest(),
            Self::Inner => batch.inner.iter().product(),
        }
    }

    fn check(&self, ragged: &[&str]) -> Result<(), String> {
        let Some(formula) = self.formula() else { return Ok(()) };
        let names = formula.names();
        let as_ragged = names.iter().find(|name| ragged.contains(name));
        match (self, formula, as_ragged) {
            (_, Formula::Name(text), _) if !is_name(text) && !text.is_empty() => {
                let cause = text.parse::<Formula>().err().unwrap_or_default();
                Err(format!(
                    "has the axis {text:?}, which is neither a name nor a size, since {cause}"
                ))
            }
            (Self::Ragged(_), ..) if as_ragged.is_none_or(|name| name.is_empty()) => {
                Err("must have the name of its ragged axis first".into())
            }
            (Self::Size(_), _, Some(name)) => Err(format!(
                "uses {name} as a size, but that is a ragged axis, which can only be the first of a packed role"
            )),
            _ if names.contains(&"") => Err("has an axis with no name".into()),
            _ if names.contains(&"rows") => {
                Err("has an axis named rows; that axis is implied by a role for each row".into())
            }
            (_, Formula::Number(0), _) => Err("has a size of 0".into()),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ragged(formula) | Self::Size(formula) => write!(f, "{formula}"),
            Self::Rows => f.write_str("rows"),
            Self::Longest => f.write_str("the longest row"),
            Self::Inner => f.write_str("…"),
        }
    }
}

pub fn is_real(dtype: DType) -> bool {
    !matches!(dtype, DType::Complex64 | DType::Complex128 | DType::String)
}

pub fn dtype_of(index_type: IndexType) -> DType {
    if index_type == IndexType::Int32 { DType::Int32 } else { DType::Int64 }
}
