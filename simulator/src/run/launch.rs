//! One launch: its grid, its arguments and the order of its programs.

use std::sync::Arc;

use crate::error::{Error, Fault, Result, malformed};
use crate::ir::types::Element;
use crate::kernel::instruction::{Kernel, Parameter};
use crate::memory::storage::{Storage, address_of};
use crate::observers::flaws::Value;
use crate::observers::trace::Trace;
use crate::ops::convert::to_format;
use crate::ops::{descriptor, pointer};
use crate::run::clock::Clock;
use crate::run::host::Host;
use crate::run::machine::Machine;
use crate::run::scheduler::Scheduler;
use crate::tile::bytes::from_word;
use crate::tile::lanes::Tile;

/// CUDA's limits on the axes of a grid.
const MOST_PROGRAMS: [i64; 3] = [i32::MAX as i64, 65_535, 65_535];
/// Ours on all of them together.
const MOST_SIMULATED: i64 = 1 << 26;

/// A kernel on a grid.
#[derive(Debug)]
pub struct Launch<'l, 'a> {
    /// What each program runs.
    pub kernel: &'l Arc<Kernel>,
    /// How many programs there are along each axis.
    pub grid: [i64; 3],
    /// One for each parameter of the kernel's function.
    pub arguments: &'l [Argument<'a>],
    /// With 0 the programs start in rising order, and with 1 in falling order. Any other is the seed
    /// of a shuffled order, in which programs also take turns at their atomics.
    pub order: u64,
    /// How many programs the GPU holds at once. Those that wait for any more will hang.
    pub resident: usize,
    /// Whether to stop after some milliseconds' worth of steps, as if every program had ended.
    pub is_cut_short: bool,
    /// Whether to measure [the margins](Trace::margins), which takes time.
    pub has_margins: bool,
}

/// The value of one parameter.
#[derive(Debug)]
pub enum Argument<'a> {
    /// Also a bool, or an address.
    Integer(i64),
    /// It is rounded to the parameter's type.
    Float(f64),
    /// A tensor.
    Pointer(Pointer<'a>),
    /// A tensor descriptor that the host has made.
    Descriptor(Descriptor<'a>),
}

/// Where a tensor starts.
#[derive(Debug)]
pub struct Pointer<'a> {
    /// All that the kernel may touch through it.
    pub storage: Storage<'a>,
    /// In bytes.
    pub offset: usize,
    /// How many elements the tensor has. The bound on steps grows with that.
    pub elements: u64,
}

/// The fields of Triton's `TensorDescriptor`.
#[derive(Debug)]
pub struct Descriptor<'a> {
    /// Its tensor.
    pub base: Pointer<'a>,
    /// In elements.
    pub shape: Vec<i64>,
    /// In elements.
    pub strides: Vec<i64>,
    /// A load gives NaN outside the tensor, and not 0.
    pub pads_with_nan: bool,
    /// A load rounds float32 to TF32.
    pub rounds_to_tf32: bool,
}

impl<'a> Launch<'_, 'a> {
    /// Runs every program to its end, or until the first fault.
    ///
    /// # Errors
    /// As [`Error`] says. Memory then has what the programs had written.
    pub fn run(&self, host: &mut dyn Host<'a>) -> Result<Trace> {
        let (kernel, grid) = (self.kernel, self.checked_grid()?);
        if self.arguments.len() != kernel.parameters.len() {
            let (given, taken) = (self.arguments.len(), kernel.parameters.len());
            return Err(malformed(format!(
                "{} takes {taken} arguments, and not {given}",
                kernel.name
            )));
        }
        let elements = self.arguments.iter().flat_map(Argument::pointer).map(|it| it.elements);
        let clock = Clock::new(elements.fold(0, u64::saturating_add), self.is_cut_short);
        let trace = Trace::new(kernel.clone(), grid, self.has_margins);
        let mut machine = Machine::new(kernel, trace, clock, host);
        let mut values = Vec::new();
        for (parameter, argument) in kernel.parameters.iter().zip(self.arguments) {
            let value = self.value(&mut machine, parameter, argument);
            values.push(value.map_err(|error| {
                error.with_line(&format!("in {} of {}", parameter.name, kernel.name))
            })?);
        }
        let scheduler = Scheduler::new(grid.iter().product(), self.order, self.resident);
        match scheduler.run(&mut machine, &values) {
            Err(Error::Interrupted) if self.is_cut_short => Ok(machine.trace),
            outcome => outcome.map(|()| machine.trace),
        }
    }

    fn checked_grid(&self) -> Result<[u32; 3]> {
        let (grid, name) = (self.grid, &self.kernel.name);
        // Triton does not launch it.
        if grid.contains(&0) {
            return Ok([0; 3]);
        } else if let Some(axis) =
            (0..3).find(|&axis| !(1..=MOST_PROGRAMS[axis]).contains(&grid[axis]))
        {
            return Err(Fault::RefusedLaunch.with(format!(
                "a launch that CUDA refuses: axis {axis} of the grid of {name} has {} programs, and stops at {}",
                grid[axis], MOST_PROGRAMS[axis]
            )));
        } else if grid.iter().product::<i64>() > MOST_SIMULATED {
            return Err(Error::Unsupported(format!(
                "a grid of over {MOST_SIMULATED} programs, as {name} has"
            )));
        }
        Ok(grid.map(|size| size as u32))
    }

    fn value(
        &self,
        machine: &mut Machine<'_, 'a>,
        parameter: &Parameter,
        argument: &Argument<'a>,
    ) -> Result<Value> {
        let mut enter = |&Pointer { storage, offset, .. }: &Pointer<'a>| {
            let address = address_of(storage).wrapping_add(offset as i64);
            let index =
                machine.add_storage(storage, &parameter.name, address, self.granule(storage))?;
            Ok::<_, Error>(pointer::new(Some(index), address))
        };
        Ok(Value::from(match (argument, parameter.element) {
            (Argument::Pointer(tensor), Element::Pointer(_)) => Tile::uniform(enter(tensor)?),
            (&Argument::Integer(address), Element::Pointer(_)) => {
                Tile::uniform(machine.pointer_to(address, parameter.usage)?)
            }
            (&Argument::Integer(number), element @ Element::Integer(_)) => {
                from_word(number as u64, element)
            }
            (&Argument::Integer(number), Element::Float(format)) => {
                to_format(&Tile::uniform(number as f64), format)?
            }
            (&Argument::Float(number), Element::Float(format)) => {
                to_format(&Tile::uniform(number), format)?
            }
            (Argument::Descriptor(given), Element::Descriptor { width, .. }) => {
                let &Descriptor { ref base, ref shape, ref strides, pads_with_nan, rounds_to_tf32 } =
                    given;
                descriptor::Descriptor {
                    base: enter(base)?,
                    pads_with_nan,
                    rounds_to_tf32,
                    shape,
                    strides,
                }
                .pack(width)?
            }
            _ => return Err(malformed("an argument does not have its parameter's type")),
        }))
    }

    /// The size of the cells in which a storage is watched, if any parameter can write to it.
    fn granule(&self, storage: Storage) -> Option<usize> {
        let is_in_it = |argument: &Argument| {
            argument.pointer().is_some_and(|it| std::ptr::eq(it.storage, storage))
        };
        let all = self.kernel.parameters.iter().zip(self.arguments);
        let users: Vec<_> = all.filter(|(_, argument)| is_in_it(argument)).map(|it| it.0).collect();
        let is_written = users.iter().any(|user| user.usage.is_written);
        users.iter().map(|user| user.usage.narrowest_access).min().filter(|_| is_written)
    }
}

impl<'a> Argument<'a> {
    fn pointer(&self) -> Option<&Pointer<'a>> {
        match self {
            Self::Pointer(pointer) | Self::Descriptor(Descriptor { base: pointer, .. }) => {
                Some(pointer)
            }
            Self::Integer(_) | Self::Float(_) => None,
        }
    }
}
