//! Instructions, which read and write numbered registers.

use smallvec::SmallVec;

use crate::ir::types::{Axis, Element, Type};
use crate::ops::atomic::Update;
use crate::ops::function::Function;
use crate::tile::trees::Combiner;

pub type Register = usize;
pub type Registers = SmallVec<[Register; 4]>;

/// An index into [`Kernel::sites`].
pub type Site = u32;

/// One specialization of a kernel, ready to be launched.
pub struct Kernel {
    pub(crate) name: String,
    /// They are in the first registers.
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) register_count: usize,
    /// Of the pointers that it makes of integers.
    pub(crate) usage_of_addresses: Usage,
    /// The lines of its source, in the host's words.
    pub(crate) sites: Vec<String>,
}

pub struct Parameter {
    pub name: String,
    pub element: Element,
    pub usage: Usage,
}

/// What a kernel can do through a pointer.
#[derive(Clone, Copy)]
pub struct Usage {
    pub is_written: bool,
    /// In bytes.
    pub narrowest_access: usize,
}

pub struct Instruction {
    pub op: Op,
    pub operands: Registers,
    pub results: Registers,
    /// Registers that nothing reads after it. Freeing them keeps a program in the cache.
    pub dead: Registers,
    pub site: Site,
    /// The lanes of its largest result.
    pub lanes: u32,
    /// Whether its result is a term of some address.
    pub feeds_address: bool,
}

pub enum Op {
    Compute(Function),
    ProgramId(usize),
    ProgramCount(usize),
    /// Finds the storage of each address.
    ToPointer,
    /// Holds a register to its hints.
    Promise(Box<Promise>),
    /// With the words for what the operand promises.
    Assert(String),
    Print(Box<Print>),
    Access(Access),
    Barrier,
    /// Its body follows it.
    Fold(Box<Fold>),
    /// All at once, so that two registers can be swapped.
    Copy,
    Jump(usize),
    JumpUnless(usize),
    /// These two enclose a loop, so that its turns can be counted.
    EnterLoop,
    LeaveLoop,
    /// The jump back to the start of a loop. A counted loop is one that must end.
    Repeat {
        start: usize,
        is_counted: bool,
    },
    /// Ends the kernel, or the body of a fold.
    Return,
    /// It is an error only if it is reached.
    Unsupported(String),
}

/// Its operands are the pointers, the mask and the value. For a load, the value is that of masked
/// lanes. A swap also has the value that it expects.
#[derive(Clone, Copy)]
pub struct Access {
    pub kind: AccessKind,
    pub element: Element,
    /// The bits of a lane's index.
    pub lanes: u32,
    /// `None` unless it is atomic.
    pub ordering: Option<Ordering>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    Store,
    Update(Update),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ordering {
    pub acquires: bool,
    pub releases: bool,
}

/// What `multiple_of`, `max_contiguous` and `max_constancy` say of each axis. Any may be empty.
pub struct Promise {
    pub ty: Type,
    pub divisibility: Vec<usize>,
    pub contiguity: Vec<usize>,
    pub constancy: Vec<usize>,
}

pub struct Print {
    pub prefix: String,
    pub types: Vec<Type>,
    pub are_signed: Vec<bool>,
}

/// An op that applies a body to the lanes of its operands.
pub struct Fold {
    pub kind: FoldKind,
    pub arguments: Registers,
    pub outputs: Registers,
    /// Whether the body can take whole tiles in place of scalars.
    pub is_lanewise: bool,
    /// What the body is, if it is one of the commonest.
    pub combiner: Option<Combiner>,
    /// The instruction after the body.
    pub end: usize,
}

#[derive(Clone, Copy)]
pub enum FoldKind {
    Reduce(Axis),
    Scan {
        axis: Axis,
        is_reversed: bool,
    },
    /// The body takes 2^`pack_bits` neighbours of each operand.
    Map {
        pack_bits: u32,
    },
}

impl Kernel {
    /// That of its function.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name).finish_non_exhaustive()
    }
}
