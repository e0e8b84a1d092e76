//! The tensors that go into a row-wise op, and those that come out.

use jagcheck_types::DType;

use crate::model::finding::Symptom;
use crate::rowwise::role::{Axis, Role};

/// Past this, a description is more likely a mistake.
const MAX_AXES: usize = 8;

#[derive(Clone, Debug)]
pub struct Signature {
    pub arguments: Vec<(String, Role)>,
    pub returns: Vec<Role>,
    /// The arguments whose gradients are judged, by position.
    pub differentiated: Vec<usize>,
    /// The kernel fills `out`. If it returns tensors as well, they come after all the others.
    pub has_out: bool,
}

impl Signature {
    /// Says what to change, unless the roles fit together.
    pub fn new(arguments: Vec<(String, Role)>, returns: Vec<Role>) -> Result<Self, String> {
        let signature = Self { arguments, returns, differentiated: Vec::new(), has_out: false };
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
