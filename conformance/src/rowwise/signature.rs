//! The tensors that go into a row-wise op and come out of it, and how each belongs to the rows.

use std::fmt;
use std::ops::Range;

use jagcheck_reference::arithmetic::Format;
use jagcheck_types::{DType, IndexType};

use crate::model::finding::Symptom;
use crate::rowwise::batch::{AnyOption, Batch};

/// Past this, a description is more likely a mistake.
const MAX_AXES: usize = 8;

#[derive(Clone, Debug)]
pub struct Signature {
    pub arguments: Vec<(String, Role)>,
    pub returns: Vec<Role>,
    pub options: &'static [AnyOption],
    /// The arguments whose gradients are judged, by position.
    pub differentiated: Vec<usize>,
    /// The kernel fills `out`. If it returns tensors as well, they come after all the others.
    pub has_out: bool,
}

impl Signature {
    /// That of a built-in op, which needs no checking.
    pub fn of<const N: usize>(
        arguments: [(&str, Role); N],
        result: Role,
        options: &'static [AnyOption],
    ) -> Self {
        let arguments = arguments.map(|(name, role)| (name.into(), role)).into();
        Self {
            arguments,
            returns: vec![result],
            options,
            differentiated: Vec::new(),
            has_out: false,
        }
    }

    /// Says what to change, unless the roles fit together.
    pub fn new(arguments: Vec<(String, Role)>, returns: Vec<Role>) -> Result<Self, String> {
        let signature =
            Self { arguments, returns, options: &[], differentiated: Vec::new(), has_out: false };
        let ragged = signature.ragged_axes();
        if ragged.is_empty() {
            return Err("an op needs a packed argument, to have rows".into());
        } else if signature.returns.is_empty() {
            return Err("returns is empty; give it the role of each result".into());
        }
        for (position, (name, role)) in signature.arguments.iter().enumerate() {
            if !is_name(name) || signature.arguments[..position].iter().any(|it| it.0 == *name) {
                return Err(format!("{name:?} is no name of its own for an argument"));
            }
            check_role(role, &ragged).map_err(|flaw| format!("the argument {name} {flaw}"))?;
        }
        let is_given = |axis: &Axis| signature.arguments.iter().any(|it| it.1.axes.contains(axis));
        for role in &signature.returns {
            check_role(role, &ragged).map_err(|flaw| format!("returns {flaw}"))?;
            let is_named = |axis: &&Axis| matches!(axis, Axis::Ragged(_) | Axis::Size(_));
            if role.is_shared() {
                return Err(
                    "returns has a shared role, but a result must belong to the rows: make \
                            it packed, or one for each row"
                        .into(),
                );
            } else if let Some(axis) = role.axes.iter().filter(is_named).find(|it| !is_given(it)) {
                return Err(format!(
                    "returns has the axis {axis}, which no argument has in that way; the ragged \
                     axes are {ragged:?}, the other sizes are {:?}, and a fixed size is a number",
                    signature.sizes_in(signature.arguments.iter().map(|it| &it.1))
                ));
            }
        }
        Ok(signature)
    }

    pub fn ragged_axes(&self) -> Vec<&str> {
        let roles = self.arguments.iter().map(|it| &it.1).chain(&self.returns);
        distinct(roles.filter_map(Role::ragged_axis))
    }

    pub fn sizes(&self) -> Vec<&str> {
        self.sizes_in(self.arguments.iter().map(|it| &it.1).chain(&self.returns))
    }

    pub fn has_inner_axes(&self) -> bool {
        self.returns.iter().any(|role| role.axes.contains(&Axis::Inner))
    }

    /// The batch with the dtype, the axes and the sizes that its tensors have under this signature.
    ///
    /// It may come from a signature whose axes were [tied](Self::tie) in another way. So a ragged
    /// axis that it lacks is its first, and a size that nothing gives is that of its longest row.
    pub fn measure(&self, mut batch: Batch) -> Batch {
        let (lengths, mut sizes) = (std::mem::take(&mut batch.lengths), batch.sizes.clone());
        for axis in self.ragged_axes() {
            let own = lengths.get(axis).or(lengths.values().next());
            batch.lengths.insert(axis.into(), own.cloned().unwrap_or_default());
        }
        // Where tensors disagree, the first has the last word.
        for (name, role) in self.arguments.iter().rev() {
            let Some(tensor) = batch.tensors.get(name) else { continue };
            batch.dtype = tensor.dtype();
            for (at, axis) in role.axes.iter().enumerate() {
                match (axis, tensor.shape().get(at..).unwrap_or_default()) {
                    (Axis::Size(name), [size, ..]) => _ = sizes.insert(name.clone(), *size),
                    (Axis::Inner, inner) => batch.inner = inner.into(),
                    _ => {}
                }
            }
        }
        let size = |name: &str| (name.into(), sizes.get(name).copied().unwrap_or(batch.longest()));
        batch.sizes = self.sizes().into_iter().map(size).collect();
        batch
    }

    /// The sizes that no argument has as an axis.
    pub fn unseen_sizes(&self) -> impl Iterator<Item = &str> {
        let seen: Vec<_> = self.arguments.iter().flat_map(|(_, role)| role.named_sizes()).collect();
        self.sizes().into_iter().filter(move |name| !seen.contains(name))
    }

    /// Makes one axis stand for another, so that both have one size.
    pub fn tie(&mut self, axis: &Axis, to: &Axis) {
        for role in self.arguments.iter_mut().map(|it| &mut it.1).chain(&mut self.returns) {
            let axes = role.axes.iter_mut().chain(&mut role.below);
            axes.filter(|it| *it == axis).for_each(|it| *it = to.clone());
        }
    }

    /// The gradient that comes back for each float result, with the number of that result.
    pub fn upstream(&self) -> impl Iterator<Item = (usize, String, Role)> {
        let results = self.returns.iter().enumerate();
        results.filter(|(_, role)| !self.differentiated.is_empty() && role.can_be_float()).map(
            |(at, role)| {
                let suffix = if self.returns.len() > 1 { at.to_string() } else { String::new() };
                (at, format!("grad_out{suffix}"), Role { within: None, ..role.clone() })
            },
        )
    }

    /// The arguments, and then the upstream gradients.
    pub fn inputs(&self) -> Vec<(String, Role)> {
        let upstream = self.upstream().map(|(_, name, role)| (name, role));
        self.arguments.iter().cloned().chain(upstream).collect()
    }

    /// What a report calls each result and then each gradient, with its role.
    pub fn results(&self) -> Vec<(String, &Role)> {
        let name = |at| match self.returns.len() {
            1 => "the result".into(),
            _ => format!("result {at}"),
        };
        let gradients = self.differentiated.iter().map(|&at| &self.arguments[at]);
        let gradients = gradients.map(|(name, role)| (format!("the gradient of {name}"), role));
        self.returns
            .iter()
            .enumerate()
            .map(|(at, role)| (name(at), role))
            .chain(gradients)
            .collect()
    }

    /// What a wrong cell in one of them is called.
    pub fn symptom_in(&self, result: usize) -> Symptom {
        if result < self.returns.len() { Symptom::WrongValue } else { Symptom::WrongGradient }
    }

    fn sizes_in<'a>(&self, roles: impl Iterator<Item = &'a Role>) -> Vec<&'a str> {
        let axes = roles.flat_map(|role| role.axes.iter().chain(&role.below));
        distinct(axes.filter_map(|it| if let Axis::Size(name) = it { Some(&**name) } else { None }))
    }
}

/// Says what is wrong, as the end of a sentence.
fn check_role(role: &Role, ragged: &[&str]) -> Result<(), String> {
    for axis in role.axes.iter().chain(&role.below) {
        match axis {
            Axis::Ragged(name) if !is_name(name) => {
                return Err("must have the name of its ragged axis first".into());
            }
            Axis::Size(name) if !is_name(name) => {
                return Err(format!("has the axis {name:?}, which is neither a name nor a size"));
            }
            Axis::Size(name) if ragged.contains(&&**name) => {
                return Err(format!(
                    "uses {name} as a size, but that is a ragged axis, which can only be the first of a packed role"
                ));
            }
            Axis::Ragged(name) | Axis::Size(name) if name == "rows" => {
                return Err(
                    "has an axis named rows; that axis is implied by a role for each row".into()
                );
            }
            Axis::Fixed(0) => return Err("has a size of 0".into()),
            _ => {}
        }
    }
    match role {
        _ if role.axes.len() > MAX_AXES => Err(format!("has more than {MAX_AXES} axes")),
        Role { within: Some([low, high]), .. }
            if low.partial_cmp(high).is_none_or(|it| it.is_gt()) =>
        {
            Err(format!("is within {low} and {high}, and no number is"))
        }
        Role { dtype: Some(dtype), .. } if !is_real(*dtype) => {
            Err(format!("has the dtype {dtype}; it must be a float, an integer or bool"))
        }
        Role { below: Some(_), dtype: Some(dtype), .. }
            if !matches!(dtype, DType::Int32 | DType::Int64) =>
        {
            Err(format!("has the dtype {dtype}, but indices are int32 or int64"))
        }
        _ => Ok(()),
    }
}

pub fn is_real(dtype: DType) -> bool {
    !matches!(dtype, DType::Complex64 | DType::Complex128 | DType::String)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && text.chars().all(|it| it.is_alphanumeric() || it == '_')
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    names.fold(Vec::new(), |mut all, name| {
        all.extend((!all.contains(&name)).then_some(name));
        all
    })
}

/// The axes of an argument or a result, and the values that it can hold.
///
/// An axis is a name, or a fixed size in digits. Axes of one name have one size.
#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub(crate) axes: Vec<Axis>,
    /// For indices, the size that they lie under.
    pub(crate) below: Option<Axis>,
    pub(crate) within: Option<[f64; 2]>,
    pub(crate) dtype: Option<DType>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Axis {
    /// All rows, end to end. Only a first axis can be this, or the next.
    Ragged(String),
    Rows,
    Size(String),
    Fixed(usize),
    /// The length of the longest row.
    Longest,
    /// Any number of last axes.
    Inner,
}

impl Role {
    /// All rows end to end along the first axis, which is the ragged one.
    pub fn packed(axes: &[&str]) -> Self {
        let mut role = Self::shared(axes);
        match role.axes.first_mut() {
            Some(first) => *first = Axis::Ragged(first.to_string()),
            None => role.axes.push(Axis::Ragged(String::new())),
        }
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
        let axes = axes.iter().map(|it| Axis::named(it)).collect();
        Self { axes, below: None, within: None, dtype: None }
    }

    /// Packed integers, with repeats, under the size `below`.
    pub fn indices(axes: &[&str], below: &str) -> Self {
        Self { below: Some(Axis::named(below)), ..Self::packed(axes) }
    }

    /// Keeps its values from `low` to `high`, either of which may be infinite.
    pub fn within(self, low: f64, high: f64) -> Self {
        Self { within: Some([low, high]), ..self }
    }

    /// Gives it a dtype of its own.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// With any number of further axes.
    pub(crate) fn with_inner(mut self) -> Self {
        self.axes.push(Axis::Inner);
        self
    }

    pub(crate) fn ragged_axis(&self) -> Option<&str> {
        if let Some(Axis::Ragged(name)) = self.axes.first() { Some(name) } else { None }
    }

    pub(crate) fn named_sizes(&self) -> impl Iterator<Item = &str> {
        self.axes
            .iter()
            .filter_map(|it| if let Axis::Size(name) = it { Some(&**name) } else { None })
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

    /// The positions of each row's elements. Every row has all of a shared tensor.
    pub(crate) fn parts_in(&self, batch: &Batch) -> Vec<Range<usize>> {
        let shape = self.shape_in(batch);
        if self.is_shared() {
            return vec![0..shape.iter().product(); batch.rows()];
        }
        let (item, ones) = (shape[1..].iter().product::<usize>(), vec![1; batch.rows()]);
        let lengths = self.ragged_axis().map_or(&ones, |axis| &batch.lengths[axis]);
        let part =
            |end: &mut usize, length| Some(std::mem::replace(end, *end + length * item)..*end);
        lengths.iter().scan(0, part).collect()
    }

    /// The same, but none of a shared tensor, which is no row's own.
    pub(crate) fn own_parts_in(&self, batch: &Batch) -> Vec<Range<usize>> {
        if self.is_shared() { Vec::new() } else { self.parts_in(batch) }
    }

    /// Its shape as the reference for one row sees it.
    pub(crate) fn row_shape_in(&self, batch: &Batch, row: usize) -> Vec<usize> {
        let sizes = |axis: &Axis| match axis {
            Axis::Ragged(name) => Some(batch.lengths[name][row]),
            Axis::Rows => None,
            _ => Some(axis.size_in(batch)),
        };
        self.axes.iter().filter_map(sizes).collect()
    }
}

impl Axis {
    fn named(name: &str) -> Self {
        name.parse().map_or_else(|_| Self::Size(name.into()), Self::Fixed)
    }

    pub fn size_in(&self, batch: &Batch) -> usize {
        match self {
            Self::Ragged(name) => batch.lengths[name].iter().sum(),
            Self::Rows => batch.rows(),
            Self::Size(name) => batch.sizes[name],
            Self::Fixed(size) => *size,
            Self::Longest => batch.longest(),
            Self::Inner => batch.inner.iter().product(),
        }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ragged(name) | Self::Size(name) => name.fmt(f),
            Self::Rows => f.write_str("rows"),
            Self::Fixed(size) => size.fmt(f),
            Self::Longest => f.write_str("the longest row"),
            Self::Inner => f.write_str("…"),
        }
    }
}

pub fn dtype_of(index_type: IndexType) -> DType {
    if index_type == IndexType::Int32 { DType::Int32 } else { DType::Int64 }
}
