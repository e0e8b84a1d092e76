//! Reading names. It is apart from the types, because the error it gives mentions them.

use std::str::FromStr;

use crate::arithmetic::Reduction;
use crate::dtype::DType;
use crate::error::Error;
use crate::partition::PartitionType;
use crate::ragged_to_dense::Side;

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::WITH_FLOAT8.iter().find(|dtype| dtype.name() == name);
        found.copied().ok_or_else(|| Error::UnknownName { what: "dtype", name: name.into() })
    }
}

impl FromStr for PartitionType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|kind| kind.name() == name).copied();
        found.ok_or_else(|| Error::UnknownName { what: "partition type", name: name.into() })
    }
}

impl FromStr for Reduction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|reduction| reduction.name() == name).copied();
        let what = "reduction (sum, mean, max or min)";
        found.ok_or_else(|| Error::UnknownName { what, name: name.into() })
    }
}

impl FromStr for Side {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "left" => Ok(Self::Left),
            "right" => Ok(Self::Right),
            _ => Err(Error::UnknownName { what: "side (left or right)", name: name.into() }),
        }
    }
}
