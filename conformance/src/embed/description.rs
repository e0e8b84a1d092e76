//! The op of one check, before its kernel's parameters have narrowed it. Each error says what to change.

use jagcheck_types::DType;
use serde::Deserialize;
use serde_json::Value;

use crate::embed::binding::Parameter;
use crate::embed::keywords::Keywords;
use crate::op::registry::PYTHON_OP;
use crate::ops::{ROW_OPS, row_op};
use crate::rowwise::definition::Definition;
use crate::rowwise::formula::Constraint;
use crate::rowwise::options::AnyOption;
use crate::rowwise::role::Role;
use crate::rowwise::signature::Signature;

#[derive(Default)]
pub struct Described {
    pub name: String,
    pub signature: Signature,
    /// `None` unless it is built in.
    pub definition: Option<&'static dyn Definition>,
    pub has_reference: bool,
    pub has_accepts: bool,
    /// Options that an axis or a constraint names. Each is a size, with these values.
    pub listed_sizes: Vec<(String, Value)>,
}

impl Described {
    pub fn new(request: &Keywords, parameters: &[Parameter]) -> Result<Self, String> {
        let Ok(Some(name)) = request.get::<String>("op", "a name") else {
            let own: Option<OwnOp> = request.get("op", "a name or an Op")?;
            return own.ok_or("there is no op")?.described(parameters);
        };
        let definition = row_op(&name).ok_or_else(|| {
            let names = ROW_OPS.map(|op| op.name()).join(", ");
            format!("there is no op {name:?}; name one of {names}, or describe yours with Op")
        })?;
        Ok(Self {
            name,
            signature: definition.signature(),
            definition: Some(definition),
            ..Self::default()
        })
    }

    /// Whether it only moves items to or from rows of one `width`.
    pub fn has_width(&self) -> bool {
        ["pad", "unpad"].contains(&&*self.name)
    }
}

#[derive(Deserialize)]
struct OwnOp {
    arguments: Vec<(String, RoleForm)>,
    returns: Vec<RoleForm>,
    result_names: Vec<String>,
    updates: Vec<String>,
    options: Vec<(String, Vec<Value>)>,
    constraints: Vec<String>,
    is_exact: bool,
    has_reference: bool,
    has_accepts: bool,
}

#[derive(Deserialize)]
struct RoleForm {
    role: String,
    axes: Vec<String>,
    below: Option<String>,
    /// Numbers are text, since they may not be finite.
    within: Option<[String; 2]>,
    also: Vec<String>,
    dtype: Option<String>,
    is_distinct: bool,
}

impl OwnOp {
    fn described(self, parameters: &[Parameter]) -> Result<Described, String> {
        let Self { result_names, updates, is_exact, has_reference, has_accepts, .. } = self;
        if is_exact && !has_reference {
            return Err("exact holds the results to the reference's, so the op needs one".into());
        }
        let arguments = self.arguments.into_iter().map(|(name, role)| Ok((name, role.parse()?)));
        let arguments = arguments.collect::<Result<_, String>>()?;
        let returns = self.returns.into_iter().map(RoleForm::parse).collect::<Result<_, _>>()?;
        let constraints = self.constraints.iter().map(|text| Constraint::parse(text));
        let constraints = constraints.collect::<Result<Vec<_>, _>>()?.concat();
        let required = parameters.iter().filter(|it| !it.has_default).map(|it| it.name.clone());
        let plain_names =
            required.chain(self.options.iter().map(|(name, _)| name.clone())).collect();
        let mut signature = Signature {
            result_names,
            plain_names,
            constraints,
            is_exact,
            ..Signature::unchecked(arguments, returns)
        };
        for name in updates {
            let names: Vec<_> = signature.arguments.iter().map(|(name, _)| name).collect();
            let position = names
                .iter()
                .position(|&it| *it == name)
                .filter(|it| !signature.updates.contains(it));
            let position = position
                .ok_or(format!("updates has {name:?}; it takes each of {names:?} once at most"))?;
            signature = signature.updating(position);
        }

        let mut listed_sizes = Vec::new();
        for (name, values) in self.options {
            if signature.sizes().contains(&&*name) {
                listed_sizes.push((name, values.into()));
                continue;
            }
            let lack = format!("options has no value for {name}; list at least one");
            signature.options.push(AnyOption::listing(name, values).ok_or(lack)?);
        }
        let signature = signature.checked()?;
        Ok(Described {
            name: PYTHON_OP.into(),
            signature,
            definition: None,
            has_reference,
            has_accepts,
            listed_sizes,
        })
    }
}

impl RoleForm {
    fn parse(self) -> Result<Role, String> {
        let axes: Vec<_> = self.axes.iter().map(String::as_str).collect();
        let role = match (&*self.role, &self.below) {
            (_, Some(below)) => Role::indices(&axes, below),
            ("Packed", _) => Role::packed(&axes),
            ("PerRow", _) => Role::per_row(&axes),
            _ => Role::shared(&axes),
        };
        let number = |text: String| text.parse().unwrap_or(f64::NAN);
        Ok(Role {
            within: self.within.map(|ends| ends.map(number)),
            also: self.also.into_iter().map(number).collect(),
            dtype: self.dtype.as_deref().map(dtype_named).transpose()?,
            is_distinct: self.is_distinct,
            ..role
        })
    }
}

pub fn dtype_named(name: &str) -> Result<DType, String> {
    name.parse().map_err(|_| {
        let names: Vec<_> =
            DType::ALL.iter().chain(DType::FLOAT8).map(ToString::to_string).collect();
        format!("jagcheck has no dtype {name:?}; it has {}", names.join(", "))
    })
}
