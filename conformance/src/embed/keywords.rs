//! The keywords of one check, as the other language sends them. Each error says what to change.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::embed::coverage::Asked;

pub struct Keywords(Map<String, Value>);

impl Keywords {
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
}
