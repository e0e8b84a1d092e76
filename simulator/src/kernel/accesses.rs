//! Lowers each op that touches memory to the one instruction that does.

use crate::error::Result;
use crate::ir::tree::Operation;
use crate::ir::types::{Element, Format, Type};
use crate::kernel::builder::{Builder, Typed};
use crate::kernel::instruction::{Access, AccessKind, Op, Ordering};
use crate::ops::atomic::Update;
use crate::ops::function::{Flow, Function};
use crate::ops::{descriptor, pointer, unknown};
use crate::tile::lanes::Tile;
use crate::tile::lanewise::{map, zip};

const BOOL: Element = Element::Integer(1);
const WORD: Element = Element::Integer(64);

/// The scope of an atomic that orders nothing outside its program.
const OWN_PROGRAM: i64 = 2;
/// There is no clock, so a poll with a timeout gives up after this many tries.
const MOST_POLLS: i64 = 4096;

pub fn is_access(name: &str) -> bool {
    matches!(name, "tt.load" | "tt.store")
        || name.starts_with("tt.atomic_")
        || name.starts_with("tt.descriptor_")
}

pub fn lower(code: &mut Builder, operation: &Operation, operands: &[Typed]) -> Result<Vec<Typed>> {
    let mut lowering = Lowering { code, operation };
    let update = || Update::decode(operation).map(AccessKind::Update);
    let result = match (operation.name.trim_start_matches("tt."), operands) {
        ("load" | "atomic_load", [pointers, rest @ ..]) => {
            lowering.load(pointers, rest.first(), rest.get(1), operation.result()?)?
        }
        ("store", [pointers, value, mask @ ..]) => {
            lowering.access(AccessKind::Store, pointers, mask.first(), &[value])?
        }
        ("atomic_rmw" | "atomic_store", [pointers, value, mask @ ..]) => {
            lowering.access(update()?, pointers, mask.first(), &[value])?
        }
        ("atomic_cas", [pointers, expected, value]) => {
            lowering.access(update()?, pointers, None, &[value, expected])?
        }
        ("atomic_poll", [pointers, expected, timeout @ ..]) => {
            lowering.poll(pointers, expected, !timeout.is_empty())?
        }
        ("descriptor_load" | "descriptor_gather", [descriptor, starts @ ..]) => {
            lowering.load_block(descriptor, starts)?
        }
        ("descriptor_store", [descriptor, value, starts @ ..]) => {
            lowering.store_block(AccessKind::Store, descriptor, starts, value)?
        }
        ("descriptor_scatter", [descriptor, starts @ .., value]) => {
            lowering.store_block(AccessKind::Store, descriptor, starts, value)?
        }
        ("descriptor_reduce", [descriptor, value, starts @ ..]) => {
            lowering.store_block(update()?, descriptor, starts, value)?
        }
        _ => return Err(unknown(operation.name)),
    };
    Ok(operation.results.iter().take(1).map(|_| result.clone()).collect())
}

struct Lowering<'l, 'a> {
    code: &'l mut Builder,
    operation: &'l Operation<'a>,
}

impl Lowering<'_, '_> {
    fn load(
        &mut self,
        pointers: &Typed,
        mask: Option<&Typed>,
        other: Option<&Typed>,
        ty: &Type,
    ) -> Result<Typed> {
        let other = other
            .cloned()
            .unwrap_or_else(|| Typed { ty: ty.clone(), ..self.code.constant(0, ty.element) });
        self.access(AccessKind::Load, pointers, mask, &[&other])
    }

    /// The result has the type of the first value. Memory holds a pointer as its address alone.
    fn access(
        &mut self,
        kind: AccessKind,
        pointers: &Typed,
        mask: Option<&Typed>,
        values: &[&Typed],
    ) -> Result<Typed> {
        let ty = &values[0].ty;
        let mut shapes = values.iter().copied().chain(mask).map(|it| &it.ty.shape);
        self.operation.require(shapes.all(|shape| *shape == pointers.ty.shape))?;
        if ty.element.is_pointer() {
            let address = Type { element: WORD, ..ty.clone() };
            let address = self.code.compute(pointer::to_integer(), [values[0]], &address);
            let loaded =
                self.access(kind, pointers, mask, &[&[&address], &values[1..]].concat())?;
            return Ok(if kind == AccessKind::Store {
                loaded
            } else {
                self.code.define(Op::ToPointer, [&loaded], ty)
            });
        }
        let mask = mask.cloned().unwrap_or_else(|| self.code.constant(1, BOOL));
        let access = Access {
            kind,
            element: ty.element,
            lanes: ty.shape.mask(),
            ordering: self.ordering(kind)?,
        };
        Ok(self.code.define(
            Op::Access(access),
            [pointers, &mask].into_iter().chain(values.iter().copied()),
            ty,
        ))
    }

    fn ordering(&self, kind: AccessKind) -> Result<Option<Ordering>> {
        let operation = self.operation;
        if operation.attribute("sem").is_some() {
            // They are relaxed, acquire, release and both, from 1.
            let semantics = if operation.integer("scope")? == OWN_PROGRAM {
                1
            } else {
                operation.integer("sem")?
            };
            return Ok(Some(Ordering {
                acquires: matches!(semantics, 2 | 4),
                releases: matches!(semantics, 3 | 4),
            }));
        }
        // Kernels wait for a flag with a volatile load, and GPUs let them.
        let acquires = operation.flag("isVolatile");
        Ok((acquires || matches!(kind, AccessKind::Update(_)))
            .then_some(Ordering { acquires, releases: false }))
    }

    /// A loop around an atomic load.
    fn poll(&mut self, pointers: &Typed, expected: &Typed, has_timeout: bool) -> Result<Typed> {
        let tries = [self.code.constant(0, WORD)];
        self.code.push(Op::EnterLoop, [], &[]);
        let (outer_block, start) = (self.code.enter_block(), self.code.here());
        let loaded = self.load(pointers, None, None, &expected.ty)?;
        let has_come = [self.code.variable(&Type { element: BOOL, ..expected.ty.clone() })];
        let equal = Function::new(|[a, b]| zip(a, b, |a: i64, b: i64| a == b));
        self.code.push(Op::Compute(equal), [&loaded, expected], &has_come);
        let goes_on = Function::new(move |[has_come, tries]| {
            let has_time = !has_timeout || tries.first::<i64>()? < MOST_POLLS;
            Ok(Tile::uniform(has_time && has_come.values()?.contains(&false)))
        });
        let goes_on = self.code.compute(
            goes_on.flowing(Flow::Whole),
            has_come.iter().chain(&tries),
            &Type::scalar(BOOL),
        );
        let exit = self.code.push(Op::JumpUnless(0), [&goes_on], &[]);
        self.code.push(
            Op::Compute(Function::new(|[tries]| map(tries, |it: i64| it + 1))),
            &tries,
            &tries,
        );
        self.code.push(Op::Repeat { start, is_counted: false }, [], &[]);
        self.code.leave_loop(exit);
        self.code.return_to_block(outer_block);
        Ok(has_come[0].clone())
    }

    fn load_block(&mut self, descriptor: &Typed, starts: &[Typed]) -> Result<Typed> {
        let ty = self.operation.result()?;
        let [pointers, mask] = self.block(descriptor, starts, ty)?;
        let padding = self.code.compute(descriptor::padding(ty.element)?, [descriptor], ty);
        let block = self.load(&pointers, Some(&mask), Some(&padding), ty)?;
        Ok(match ty.element {
            Element::Float(Format::F32) => {
                self.code.compute(descriptor::rounding(), [descriptor, &block], ty)
            }
            _ => block,
        })
    }

    fn store_block(
        &mut self,
        kind: AccessKind,
        descriptor: &Typed,
        starts: &[Typed],
        value: &Typed,
    ) -> Result<Typed> {
        let [pointers, mask] = self.block(descriptor, starts, &value.ty)?;
        self.access(kind, &pointers, Some(&mask), &[value])
    }

    /// Its pointers and its mask.
    fn block(&mut self, descriptor: &Typed, starts: &[Typed], ty: &Type) -> Result<[Typed; 2]> {
        let shapes: Vec<_> = starts.iter().map(|start| &start.ty.shape).collect();
        let [pointers, mask] = descriptor::block(descriptor.ty.element, &ty.shape, &shapes)?;
        Ok([(pointers, Element::Pointer(ty.element.width())), (mask, BOOL)].map(
            |(function, element)| {
                self.code.compute(
                    function,
                    [descriptor].into_iter().chain(starts),
                    &Type { element, ..ty.clone() },
                )
            },
        ))
    }
}
