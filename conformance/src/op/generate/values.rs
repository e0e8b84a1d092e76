//! The elements of tensors, and nests of tensors.

use jagcheck_types::{AnyTensor, ByteString, DType, Nest};

use crate::op::generate::source::Source;
use crate::op::laws::all_lists;
use crate::op::simplify::numbered;
use crate::op::tensors::{self, BitLayout, counting, from_lanes, shaped};

/// Kernels have the most fast paths for these, so they get half of all cases.
const COMMON_DTYPES: [DType; 6] =
    [DType::Int32, DType::Float32, DType::Int64, DType::Float64, DType::Float16, DType::UInt8];

impl Source<'_> {
    /// A dtype that the target takes.
    pub fn dtype(&mut self) -> DType {
        let taken = &self.capabilities.dtypes;
        let dtype = if self.one_in(2) { self.pick(DType::ALL) } else { self.pick(&COMMON_DTYPES) };
        if taken.contains(&dtype) { dtype } else { self.pick(taken) }
    }

    pub(crate) fn numeric_dtype(&mut self) -> DType {
        Some(self.dtype())
            .filter(|it| ![DType::Bool, DType::String].contains(it))
            .unwrap_or(DType::Float32)
    }

    pub(crate) fn dtype_other_than(&mut self, dtype: DType) -> DType {
        let others: Vec<_> =
            self.capabilities.dtypes.iter().copied().filter(|&other| other != dtype).collect();
        if others.is_empty() { dtype } else { self.pick(&others) }
    }

    /// The sizes of a few short axes.
    pub(crate) fn short_axes(&mut self, most: usize) -> Vec<usize> {
        let rank = self.within(0..=if self.is_crowded() { most.min(1) } else { most });
        let mut sizes: Vec<usize> = (0..rank).map(|_| self.short(3)).collect();
        // Axes of size 1 cost nothing, and take the rank past what fits on the stack.
        if !self.is_crowded() && self.one_in(32) {
            let at = self.within(0..=rank);
            sizes.splice(at..at, vec![1; self.within(4..=9)]);
        }
        sizes
    }

    /// A tensor whose elements show their position, or are everyday numbers, or are special ones
    /// such as NaN, -0 and the extremes.
    pub fn tensor(&mut self, dtype: DType, shape: &[usize]) -> AnyTensor {
        self.capabilities.fit_tensor(self.any_tensor(dtype, shape))
    }

    fn any_tensor(&mut self, dtype: DType, shape: &[usize]) -> AnyTensor {
        let (style, mut bulk, format) = (self.below(6), self.bulk(), BitLayout::of(dtype));
        if dtype == DType::String && style > 1 {
            return shaped(shape, (0..shape.iter().product()).map(|_| string(&mut bulk)).collect());
        }
        match style {
            0 => counting(dtype, shape, bulk.u64(1..100)),
            1 => from_lanes(dtype, shape, &mut || bulk.u64(..)),
            2 | 3 => from_lanes(dtype, shape, &mut || everyday(format, &mut bulk)),
            4 => from_lanes(dtype, shape, &mut || special(format, &mut bulk)),
            _ => from_lanes(dtype, shape, &mut || match bulk.u8(..4) {
                0 => special(format, &mut bulk),
                _ => everyday(format, &mut bulk),
            }),
        }
    }

    /// Padding. Zero, and one value throughout, are what users give and kernels special-case.
    pub(crate) fn filler(&mut self, dtype: DType, shape: &[usize]) -> AnyTensor {
        match self.below(6) {
            0 => tensors::zeros(dtype, shape),
            1 => self.capabilities.fit_tensor(from_lanes(dtype, shape, &mut || u64::MAX)),
            _ => self.tensor(dtype, shape),
        }
    }
}

/// Floats of similar size with every mantissa bit in use, so that sums round and order matters.
fn everyday(format: BitLayout, bulk: &mut fastrand::Rng) -> u64 {
    if format.mantissa_bits.is_none() {
        return bulk.u64(..) >> bulk.u32(..64);
    }
    let near_one = format.one() - 3 * format.min_normal() + bulk.u64(..8 * format.min_normal());
    near_one | if bulk.bool() { format.sign() } else { 0 }
}

fn special(format: BitLayout, bulk: &mut fastrand::Rng) -> u64 {
    let Some(_) = format.mantissa_bits.filter(|_| bulk.u8(..6) == 0) else {
        return bulk.choice(format.special_lanes()).unwrap_or(0);
    };
    // A subnormal or a NaN, with any payload.
    let exponent = if bulk.bool() { format.infinity() } else { 0 };
    exponent | bulk.u64(1..format.min_normal()) | (format.sign() * bulk.u64(..2))
}

/// For each dtype, a vector of all its special values.
pub fn all_special_values() -> impl Iterator<Item = AnyTensor> {
    DType::ALL.iter().map(|&dtype| {
        let lanes = BitLayout::of(dtype).special_lanes();
        let mut cycle = lanes.iter().copied().cycle();
        from_lanes(dtype, &[lanes.len()], &mut || cycle.next().unwrap_or(0))
    })
}

fn string(bulk: &mut fastrand::Rng) -> ByteString {
    match bulk.u8(..16) {
        0 | 1 => ByteString::default(),
        2 => b"\xff\0 not text"[..].into(),
        3 => "\"é\\\n😀".into(),
        // Long enough for a length of two bytes on the wire.
        4 => "long ".repeat(bulk.usize(25..28)).as_str().into(),
        _ => bulk.u16(..).to_string().as_str().into(),
    }
}

/// Keys whose order by code point is not their order by case, number, length or UTF-16.
const KEYS: [&str; 10] = ["b", "a", "B", "10", "9", "", "ab", "é", "\u{ff5e}", "😀"];

/// Every nest of one container, or of two with up to two children each. Leaves are numbered.
pub fn all_small_nests() -> Vec<Nest<AnyTensor>> {
    let around = |children: &[Nest<AnyTensor>]| {
        let containers = |items: Vec<_>| {
            [
                Nest::List(items.clone()),
                Nest::Tuple(items.clone()),
                Nest::dict(KEYS.into_iter().zip(items)),
            ]
        };
        all_lists(children, 0..=2).into_iter().flat_map(containers).collect()
    };
    let leaf = vec![Nest::Leaf(tensors::zeros(DType::Int32, &[]))];
    let shallow = [leaf.clone(), around(&leaf)].concat();
    let all = [leaf, around(&shallow)].concat();
    all.into_iter()
        .flat_map(|nest| numbered(std::slice::from_ref(&nest)).unwrap_or(vec![nest]))
        .collect()
}

impl Source<'_> {
    /// A structure, with the dtype of each leaf.
    pub(crate) fn structure(&mut self) -> Nest<DType> {
        let mut structure = self.branching(3);
        if self.one_in(24) {
            for _ in 0..self.pick(&[8, 8, 33, 33, 60, 130, 255]) {
                structure = self.container(vec![structure]);
            }
        }
        structure
    }

    /// Small tensors in lists, tuples and dicts.
    pub fn nest(&mut self) -> Nest<AnyTensor> {
        let (structure, mut bulk) = (self.structure(), self.bulk());
        self.sample(&structure, &mut bulk)
    }

    fn branching(&mut self, depth: usize) -> Nest<DType> {
        if depth == 0 || self.below(5) < 2 {
            return Nest::Leaf(self.dtype());
        }
        let count = if depth == 1 && self.one_in(16) { KEYS.len() } else { self.short(3) };
        let children = (0..count).map(|_| self.branching(depth - 1)).collect();
        self.container(children)
    }

    fn container<L>(&mut self, children: Vec<Nest<L>>) -> Nest<L> {
        match self.below(3) {
            0 => Nest::List(children),
            1 => Nest::Tuple(children),
            _ => Nest::dict(KEYS.into_iter().cycle().skip(self.below(KEYS.len())).zip(children)),
        }
    }

    /// Tensors of any shape in this structure, with each dict's keys in any order.
    pub(crate) fn sample(
        &mut self,
        structure: &Nest<DType>,
        bulk: &mut fastrand::Rng,
    ) -> Nest<AnyTensor> {
        let mut samples = |items: &[_]| items.iter().map(|item| self.sample(item, bulk)).collect();
        match structure {
            Nest::List(items) => Nest::List(samples(items)),
            Nest::Tuple(items) => Nest::Tuple(samples(items)),
            Nest::Dict(entries) => {
                let entries =
                    entries.iter().map(|(key, value)| (key.clone(), self.sample(value, bulk)));
                let mut entries: Vec<_> = entries.collect();
                bulk.shuffle(&mut entries);
                Nest::Dict(entries)
            }
            Nest::Leaf(dtype) => {
                let shape = [&[][..], &[], &[2], &[0], &[1, 2]][bulk.usize(..5)];
                let tensor = tensors::from_lanes(*dtype, shape, &mut || bulk.u64(..));
                Nest::Leaf(self.capabilities.fit_tensor(tensor))
            }
        }
    }

    /// Changes one leaf's dtype or one container, at any depth.
    pub(crate) fn alter(&mut self, structure: &mut Nest<DType>) {
        let descend = !self.one_in(3);
        match structure {
            Nest::List(items) | Nest::Tuple(items) if descend && !items.is_empty() => {
                let at = self.position(items.len());
                self.alter(&mut items[at]);
            }
            Nest::Dict(entries) if !entries.is_empty() => {
                let at = self.position(entries.len());
                match self.below(8) {
                    0 => entries[at].0.push('x'),
                    1 => drop(entries.remove(at)),
                    2 => entries.push(entries[at].clone()),
                    _ => self.alter(&mut entries[at].1),
                }
            }
            Nest::Leaf(dtype) if descend => *dtype = self.dtype_other_than(*dtype),
            Nest::List(items) | Nest::Tuple(items) if self.one_in(2) => {
                items.push(self.pick(&[Nest::Leaf(DType::Int32), Nest::List(Vec::new())]));
            }
            Nest::List(items) => *structure = Nest::Tuple(std::mem::take(items)),
            Nest::Tuple(items) => *structure = Nest::List(std::mem::take(items)),
            Nest::Leaf(_) | Nest::Dict(_) => *structure = Nest::List(vec![structure.clone()]),
        }
    }
}
