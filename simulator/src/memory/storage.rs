//! The storages that a launch knows, and the words for a place in one.

use std::cell::Cell;

use crate::error::{Error, Fault, Result};
use crate::ops::pointer::{self, MOST_STORAGES};

/// One allocation of the host, which several tensors may share.
pub type Storage<'a> = &'a [Cell<u8>];

#[derive(Default)]
pub struct Memory<'a>(Vec<Named<'a>>);

struct Named<'a> {
    bytes: Storage<'a>,
    /// Of the first parameter that points into it.
    name: String,
    /// Where that points.
    origin: i64,
}

impl<'a> Memory<'a> {
    /// Gives its index. One that is known already keeps its name.
    pub fn add(&mut self, bytes: Storage<'a>, name: &str, origin: i64) -> Result<usize> {
        if let Some(index) = self.0.iter().position(|known| std::ptr::eq(known.bytes, bytes)) {
            return Ok(index);
        } else if self.0.len() == MOST_STORAGES {
            return Err(Error::Unsupported(format!("a launch on over {MOST_STORAGES} storages")));
        }
        self.0.push(Named { bytes, name: name.into(), origin });
        Ok(self.0.len() - 1)
    }

    /// The index of the storage that has this address.
    pub fn find(&self, address: i64) -> Option<usize> {
        self.0.iter().position(|known| offset_in(known.bytes, address) < known.bytes.len())
    }

    pub fn bytes(&self, index: usize) -> Option<Storage<'a>> {
        self.0.get(index).map(|known| known.bytes)
    }

    /// As `out[3]`.
    pub fn name_cell(&self, index: usize, address: i64, width: usize) -> String {
        let Named { name, origin, .. } = &self.0[index];
        format!("{name}[{}]", (address - origin).div_euclid(width as i64))
    }

    /// For an access that is outside its storage, or misaligned.
    #[cold]
    pub fn stray(&self, pointer: i64, width: usize, verb: &str) -> Error {
        let (index, address) = (pointer::storage(pointer), pointer::address(pointer));
        let Some(Named { bytes, name, .. }) = self.0.get(index) else {
            return Fault::StrayAccess
                .with(format!("a stray access: it {verb} an address that is in no tensor"));
        };
        let (start, cell) = (address_of(bytes), |address| self.name_cell(index, address, width));
        let reason = match bytes.len().checked_sub(width) {
            None => format!("{name} is empty"),
            Some(_) if address < start => {
                format!("the storage of {name} starts at {}", cell(start))
            }
            Some(last) if address > start + last as i64 => {
                format!("the storage of {name} ends at {}", cell(start + last as i64))
            }
            Some(_) => format!("that address is not a multiple of {width}"),
        };
        Fault::StrayAccess
            .with(format!("a stray access: it {verb} {}, but {reason}", cell(address)))
    }
}

pub fn address_of(storage: Storage) -> i64 {
    storage.as_ptr().addr() as i64
}

/// It is huge for an address before the storage.
pub fn offset_in(storage: Storage, address: i64) -> usize {
    address.wrapping_sub(address_of(storage)) as usize
}
