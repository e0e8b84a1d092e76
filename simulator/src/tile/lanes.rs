//! A tile: the lanes of one tensor, or one scalar.
//!
//! Most tiles of a kernel are broadcasts of a row, a column or a number. So a tile says along which
//! bits of a lane's index it *varies*, and holds one value for each setting of those bits. A splat, a
//! broadcast and a reshape then move no data, and a scalar is a tile that varies along none.

use std::cell::RefCell;
use std::iter::repeat_n;
use std::rc::Rc;
use std::thread::LocalKey;

use crate::error::{Error, Result, malformed};

#[derive(Clone, Debug)]
pub struct Tile {
    /// A mask of bits of the index.
    pub varies: u32,
    pub values: Values,
}

/// An integer of any width is held with its sign extended, and so is a pointer. A float of fewer than
/// 32 bits is held as the `f32` that it is equal to.
#[derive(Clone, Debug)]
pub enum Values {
    Bool(Held<bool>),
    Integer(Held<i64>),
    F32(Held<f32>),
    F64(Held<f64>),
}

#[derive(Clone, Debug)]
pub enum Held<T: Lane> {
    One(T),
    Many(Rc<[T]>),
}

/// Buffers that tiles have given up, by the logarithm of their length. Nearly every op needs one,
/// and these are still in the cache and need no clearing.
pub type Spares<T> = RefCell<[Vec<Rc<[T]>>; 17]>;
const MOST_SPARES_OF_A_LENGTH: usize = 8;

impl<T: Lane> Held<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }

    fn with_any_values(bits: u32) -> Self {
        let spare = T::spares().with_borrow_mut(|spares| spares.get_mut(bits as usize)?.pop());
        Self::Many(spare.unwrap_or_else(|| repeat_n(T::default(), 1 << bits).collect()))
    }

    #[inline(never)]
    fn give_up(values: &Rc<[T]>) {
        T::spares().with_borrow_mut(|spares| {
            let alike = spares.get_mut(values.len().ilog2() as usize);
            if let Some(alike) = alike.filter(|alike| alike.len() < MOST_SPARES_OF_A_LENGTH) {
                alike.push(values.clone());
            }
        });
    }
}

impl<T: Lane> Drop for Held<T> {
    #[inline]
    fn drop(&mut self) {
        if let Self::Many(values) = self
            && Rc::strong_count(values) == 1
        {
            Self::give_up(values);
        }
    }
}

pub trait Lane: Copy + Default + PartialOrd + 'static {
    fn wrap(held: Held<Self>) -> Values;
    fn unwrap(values: &Values) -> Option<&[Self]>;
    fn spares() -> &'static LocalKey<Spares<Self>>;
}

macro_rules! lanes {
    ($($variant:ident($lane:ty)),*) => {$(
        impl Lane for $lane {
            fn wrap(held: Held<Self>) -> Values {
                Values::$variant(held)
            }

            fn unwrap(values: &Values) -> Option<&[Self]> {
                if let Values::$variant(held) = values { Some(held.as_slice()) } else { None }
            }

            fn spares() -> &'static LocalKey<Spares<Self>> {
                thread_local!(static SPARES: Spares<$lane> = Spares::default());
                &SPARES
            }
        }
    )*};
}
lanes!(Bool(bool), Integer(i64), F32(f32), F64(f64));

/// Evaluates `$body` with the tile's values as a slice of their own type.
macro_rules! with_values {
    ($tile:expr, $values:ident => $body:expr) => {{
        use $crate::tile::lanes::Values;
        match &$tile.values {
            Values::Bool(held) => match held.as_slice() {
                $values => $body,
            },
            Values::Integer(held) => match held.as_slice() {
                $values => $body,
            },
            Values::F32(held) => match held.as_slice() {
                $values => $body,
            },
            Values::F64(held) => match held.as_slice() {
                $values => $body,
            },
        }
    }};
}
pub(crate) use with_values;

impl Tile {
    pub fn uniform<T: Lane>(value: T) -> Self {
        Self { varies: 0, values: T::wrap(Held::One(value)) }
    }

    /// `fill` must set every value.
    #[inline]
    pub fn build<T: Lane>(varies: u32, fill: impl FnOnce(&mut [T])) -> Self {
        let mut held = match varies {
            0 => Held::One(T::default()),
            _ => Held::with_any_values(varies.count_ones()),
        };
        fill(match &mut held {
            Held::One(value) => std::slice::from_mut(value),
            Held::Many(values) => Rc::make_mut(values),
        });
        Self { varies, values: T::wrap(held) }
    }

    /// From the value at each place.
    pub fn from_fn<T: Lane>(varies: u32, mut value: impl FnMut(usize) -> T) -> Self {
        Self::build(varies, |values| (0..).zip(values).for_each(|(at, it)| *it = value(at)))
    }

    pub fn values<T: Lane>(&self) -> Result<&[T]> {
        T::unwrap(&self.values).ok_or_else(ill_typed)
    }

    /// The value of the first lane.
    pub fn first<T: Lane>(&self) -> Result<T> {
        Ok(self.values()?[0])
    }

    /// Whether any lane of a tile of bools is set.
    pub fn any(&self) -> Result<bool> {
        // With no early exit, it vectorizes.
        Ok(self.values::<bool>()?.iter().fold(false, |any, &lane| any | lane))
    }
}

impl Default for Tile {
    fn default() -> Self {
        Self::uniform(false)
    }
}

#[cold]
pub fn ill_typed() -> Error {
    malformed("an operand has the wrong type")
}
