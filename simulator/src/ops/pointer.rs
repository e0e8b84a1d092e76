//! Pointers. Each carries the number of the storage that it came from, in the bits above its
//! address, so that arithmetic, `select` and loops keep track of that with no further code.

use crate::ops::function::{Flow, Function};
use crate::ops::integer::widen;
use crate::tile::lanewise::{map, zip};

const ADDRESS_BITS: u32 = 50;
/// It keeps an address that falls below 0 from borrowing from the number.
const BIAS: i64 = 1 << (ADDRESS_BITS - 1);

/// The number 0 is for a pointer into no storage.
pub const MOST_STORAGES: usize = (1 << (64 - ADDRESS_BITS)) - 1;

pub fn new(storage: Option<usize>, address: i64) -> i64 {
    let number = storage.map_or(0, |index| index as i64 + 1);
    number << ADDRESS_BITS | address.wrapping_add(BIAS) & (2 * BIAS - 1)
}

/// The index of its storage, which is out of range if it has none.
pub fn storage(pointer: i64) -> usize {
    ((pointer as u64 >> ADDRESS_BITS) as usize).wrapping_sub(1)
}

pub fn address(pointer: i64) -> i64 {
    (pointer & (2 * BIAS - 1)) - BIAS
}

pub fn decode(name: &str, width: usize) -> Option<Function> {
    let shift = width.ilog2();
    let advance = move |pointer: i64, offset: i64| pointer.wrapping_add(offset << shift);
    let function = match name {
        "tt.addptr" => {
            Function::new(move |[pointers, offsets]| zip(pointers, &*widen(offsets)?, advance))
        }
        "tt.bitcast" => Function::new(|[pointers]| Ok(pointers.clone())),
        "tt.ptr_to_int" => to_integer(),
        _ => return None,
    };
    Some(function.flowing(Flow::Offset))
}

pub fn to_integer() -> Function {
    Function::new(|[pointers]| map(pointers, address))
}
