//! The keywords of one check. Each error says what to change.

use jagcheck_types::DType;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::embed::gaps::Asked;
use crate::rowwise::built_in::Kind;
use crate::rowwise::role::Role;
use crate::rowwise::signature::Signature;

pub struct Request(Map<String, Value>);

/// The op, before the kernel's parameters have narrowed it.
pub struct Described {
    pub name: String,
    pub signature: Signature,
    pub kind: Option<Kind>,
    pub has_reference: bool,
}

#[derive(Deserialize)]
struct OwnOp {
    arguments: Vec<(String, RoleForm)>,
    returns: Vec<RoleForm>,
    has_reference: bool,
}

#[derive(Deserialize)]
struct RoleForm {
    role: String,
    axes: Vec<String>,
    below: Option<String>,
    /// As text, since either end may be infinite.
    within: Option<[String; 2]>,
    dtype: Option<String>,
}

impl Request {
    pub fn parse(json: &str) -> Result<Self, String> {
        serde_json::from_str(json).map(Self).map_err(|error| error.to_string())
    }

    /// `None` if it is not given.
    pub fn get<T: DeserializeOwned>(&self, name: &str, wanted: &str) -> Result<Option<T>, String> {
        let value = self.0.get(name).unwrap_or(&Value::Null);
        Deserialize::deserialize(value).map_err(|_| format!("{name} must be {wanted}, not {value}"))
    }

    /// One that the other language fills in, and not its user.
    pub fn given<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, String> {
        Ok(self.get(name, "of another type")?.unwrap_or_default())
    }

    pub fn flag(&self, name: &str) -> Result<bool, String> {
        Ok(self.get(name, "True or False")?.unwrap_or(false))
    }

    /// The lists that are given, and the names in `only`.
    pub fn asked(&self) -> Asked {
        let given = self.0.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name);
        let lists =
            given.filter(|name| ["dtypes", "index_dtypes", "inner"].contains(&name.as_str()));
        let only = self.0.get("only").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        lists.chain(only).cloned().collect()
    }

    pub fn op(&self) -> Result<Described, String> {
        if let Some(Value::String(name)) = self.0.get("op") {
            let names = Kind::NAMED.map(|it| it.0).join(", ");
            let (_, kind) = Kind::NAMED.into_iter().find(|it| it.0 == name).ok_or_else(|| {
                format!("there is no op {name:?}; name one of {names}, or describe yours with Op")
            })?;
            let (name, signature) = (name.clone(), kind.signature());
            return Ok(Described { name, signature, kind: Some(kind), has_reference: true });
        }
        let own: Option<OwnOp> = self.get("op", "a name or an Op")?;
        let OwnOp { arguments, returns, has_reference } = own.ok_or("there is no op")?;
        let arguments = arguments.into_iter().map(|(name, role)| Ok((name, role.parse()?)));
        let returns = returns.into_iter().map(RoleForm::parse).collect::<Result<_, _>>()?;
        let signature = Signature::new(arguments.collect::<Result<_, String>>()?, returns)?;
        Ok(Described { name: "own_op".into(), signature, kind: None, has_reference })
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
        let within = self.within.map(|ends| ends.map(|it| it.parse().unwrap_or(f64::NAN)));
        Ok(Role { within, dtype: self.dtype.as_deref().map(dtype_named).transpose()?, ..role })
    }
}

pub fn dtype_named(name: &str) -> Result<DType, String> {
    name.parse().map_err(|_| {
        let names: Vec<_> = DType::ALL.iter().map(ToString::to_string).collect();
        format!("jagcheck has no dtype {name:?}; it has {}", names.join(", "))
    })
}
