//! The options of a row-wise op. A batch holds them as plain values, which a built-in op reads as its
//! own types.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub type Options = BTreeMap<String, Value>;

/// The type of one option.
pub trait OpOption: Serialize + DeserializeOwned {
    const NAME: &str;

    /// What a kernel that does not name the option is held to.
    fn usual() -> Self;

    /// Values that every run must judge.
    fn goals() -> Vec<Self> {
        Vec::new()
    }

    /// Values that are each one step simpler, boldest step first.
    fn simpler(&self) -> Vec<Self>;

    /// Whether some input can be valid with it.
    fn is_valid(&self) -> bool {
        true
    }

    fn entry(self) -> (String, Value) {
        (Self::NAME.into(), plain(self))
    }
}

/// An [`OpOption`] without its type, or an option that is only a list of values.
#[derive(Clone, Debug)]
pub struct AnyOption {
    name: Cow<'static, str>,
    values: OptionValues,
}

#[derive(Clone, Debug)]
enum OptionValues {
    Typed {
        usual: fn() -> Value,
        goals: fn() -> Vec<Value>,
        simpler: fn(&Value) -> Vec<Value>,
        is_valid: fn(&Value) -> serde_json::Result<bool>,
    },
    /// There is at least one, and the earlier are the simpler.
    Listed(Vec<Value>),
}

impl AnyOption {
    pub const fn of<T: OpOption>() -> Self {
        let values = OptionValues::Typed {
            usual: || plain(T::usual()),
            goals: || T::goals().into_iter().map(plain).collect(),
            simpler: |value| T::deserialize(value).iter().flat_map(T::simpler).map(plain).collect(),
            is_valid: |value| Ok(T::deserialize(value)?.is_valid()),
        };
        Self { name: Cow::Borrowed(T::NAME), values }
    }

    /// `None` if there are no values.
    pub fn listing(name: String, values: Vec<Value>) -> Option<Self> {
        (!values.is_empty())
            .then(|| Self { name: name.into(), values: OptionValues::Listed(values) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its values, if it is only a list of them.
    pub fn listed(&self) -> Option<&Vec<Value>> {
        if let OptionValues::Listed(all) = &self.values { Some(all) } else { None }
    }

    pub fn usual(&self) -> Value {
        match &self.values {
            OptionValues::Typed { usual, .. } => usual(),
            OptionValues::Listed(all) => all[0].clone(),
        }
    }

    pub fn goals(&self) -> Vec<Value> {
        match &self.values {
            OptionValues::Typed { goals, .. } => goals(),
            OptionValues::Listed(all) => all.clone(),
        }
    }

    pub fn simpler(&self, value: &Value) -> Vec<Value> {
        match &self.values {
            OptionValues::Typed { simpler, .. } => simpler(value),
            OptionValues::Listed(all) => {
                all.iter().take_while(|it| *it != value).cloned().collect()
            }
        }
    }

    /// It fails if the value is not of the option's type.
    pub fn is_valid(&self, value: &Value) -> serde_json::Result<bool> {
        match &self.values {
            OptionValues::Typed { is_valid, .. } => is_valid(value),
            OptionValues::Listed(all) => Ok(all.contains(value)),
        }
    }

    pub fn takes(&self, value: &Value) -> bool {
        self.is_valid(value).unwrap_or(false)
    }
}

fn plain(option: impl Serialize) -> Value {
    serde_json::to_value(option).expect("an option has no keys")
}
