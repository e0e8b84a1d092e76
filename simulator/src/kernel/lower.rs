//! From the tree to instructions. Regions become jumps, and calls are inlined.

use rustc_hash::FxHashMap;

use crate::error::{Error, Result, malformed};
use crate::ir::cursor::MOST_DEPTH;
use crate::ir::location::{Frame, Location};
use crate::ir::parser::parse;
use crate::ir::tree::{Block, Module, Name, Operation, Variable};
use crate::ir::types::{Element, Format, Type};
use crate::kernel::builder::{Builder, Typed};
use crate::kernel::instruction::{Fold, FoldKind, Kernel, Op, Print, Promise, Site};
use crate::kernel::{accesses, analysis};
use crate::ops;
use crate::ops::function::{Flow, Function};
use crate::tile::lanewise::zip;
use crate::tile::trees::Combiner;

/// Inlining can multiply the size of a module.
const MOST_VALUES: usize = 1 << 21;

const BOOL: Element = Element::Integer(1);

impl Kernel {
    /// Reads a module of TTIR in generic form. `name_site` puts a call stack into words, for the
    /// messages that name a line. An op that is not simulated is an error only when it is run.
    ///
    /// # Errors
    /// If the text is malformed, over 64 MiB long, or nested over 64 deep.
    pub fn parse(text: &str, name_site: &mut dyn FnMut(&[Frame]) -> String) -> Result<Self> {
        let module = &parse(text)?;
        let is_public = |function: &&Operation| function.text("sym_visibility") != "private";
        let function =
            module.functions.iter().find(is_public).ok_or_else(|| malformed("it has no kernel"))?;
        let functions = module.functions.iter().map(|it| (it.text("sym_name"), it)).collect();
        let (code, scope, sites, site_of, depth, size) = Default::default();
        let mut lowering =
            Lowering { module, functions, name_site, code, scope, sites, site_of, depth, size };

        let body = function.region(0)?;
        if body[0].arguments.iter().any(|parameter| parameter.ty.shape.rank() > 0) {
            return Err(function.malformed("a tensor as a parameter"));
        }
        let parameters = lowering.variables(&body[0].arguments);
        lowering.locate(function);
        lowering.region(body, &parameters, &[])?;
        lowering.code.push(Op::Return, [], &[]);
        Ok(analysis::finish(
            function.text("sym_name"),
            &body[0].arguments,
            lowering.code,
            lowering.sites,
        ))
    }
}

struct Lowering<'m, 'a> {
    module: &'m Module<'a>,
    functions: FxHashMap<String, &'m Operation<'a>>,
    name_site: &'m mut dyn FnMut(&[Frame]) -> String,
    code: Builder,
    /// The values of the function at hand.
    scope: FxHashMap<Name<'a>, Typed>,
    sites: Vec<String>,
    site_of: FxHashMap<&'m Location<'a>, Site>,
    depth: usize,
    /// How many ops and values there have been.
    size: usize,
}

impl<'m, 'a> Lowering<'m, 'a> {
    /// Its first block takes `arguments`. What it yields or returns is left in `results`.
    fn region(
        &mut self,
        blocks: &'m [Block<'a>],
        arguments: &[Typed],
        results: &[Typed],
    ) -> Result<()> {
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return Err(malformed(format!("its calls and regions nest over {MOST_DEPTH} deep")));
        }
        let mut arguments_of = FxHashMap::from_iter([(blocks[0].label, arguments.to_vec())]);
        for block in &blocks[1..] {
            arguments_of.insert(block.label, self.variables(&block.arguments));
        }
        let (outer_site, mut starts, mut jumps) =
            (self.code.site, FxHashMap::default(), Vec::new());
        for block in blocks {
            let (last, others) =
                block.operations.split_last().ok_or_else(|| malformed("a block is empty"))?;
            let outer_block = self.code.enter_block();
            starts.insert(block.label, self.code.here());
            self.bind(&block.arguments, arguments_of[block.label].clone())?;
            others.iter().try_for_each(|operation| self.operation(operation))?;

            let operands = self.operands(last)?;
            let mut leave = |code: &mut Builder, values: &[Typed], label: Option<&'a str>| {
                let targets =
                    label.map_or(Some(results), |it| arguments_of.get(it).map(Vec::as_slice));
                code.copy(values, targets.ok_or_else(|| last.malformed("an unknown successor"))?)?;
                if label.is_some() || blocks.len() > 1 {
                    jumps.push((code.push(Op::Jump(0), [], &[]), label));
                }
                Ok::<_, Error>(())
            };
            match (&last.successors[..], &last.integers("operandSegmentSizes")?[..]) {
                ([], _) => leave(&mut self.code, &operands, None)?,
                (&[next], _) => leave(&mut self.code, &operands, Some(next))?,
                (&[then, otherwise], &[1, count, _]) if count < operands.len() => {
                    let branch = self.code.push(Op::JumpUnless(0), &operands[..1], &[]);
                    leave(&mut self.code, &operands[1..=count], Some(then))?;
                    self.code.aim(branch, self.code.here());
                    leave(&mut self.code, &operands[1 + count..], Some(otherwise))?;
                }
                _ => _ = self.code.push(Op::Unsupported(format!("the op {}", last.name)), [], &[]),
            }
            self.code.return_to_block(outer_block);
        }
        for (at, label) in jumps {
            self.code.aim(at, label.map_or(self.code.here(), |label| starts[label]));
        }
        self.code.site = outer_site;
        self.depth -= 1;
        Ok(())
    }

    fn operation(&mut self, operation: &'m Operation<'a>) -> Result<()> {
        let operands = self.operands(operation)?;
        let mut results = match self.results(operation, &operands) {
            Err(Error::Unsupported(what)) => {
                self.code.push(Op::Unsupported(what), [], &[]);
                self.variables(&operation.results)
            }
            results => results?,
        };
        let hints = ["tt.divisibility", "tt.contiguity", "tt.constancy"];
        if let ([result], true) =
            (&mut results[..], hints.iter().any(|it| operation.attribute(it).is_some()))
        {
            // A list of equal numbers is printed as one.
            let of_each_axis = |hint| {
                let numbers = operation.integers(hint).unwrap_or_default();
                numbers.into_iter().cycle().take(result.ty.shape.rank().max(1)).collect()
            };
            let [divisibility, contiguity, constancy] = hints.map(of_each_axis);
            let promise = Promise { ty: result.ty.clone(), divisibility, contiguity, constancy };
            *result = self.code.define(Op::Promise(promise.into()), [&*result], &result.ty);
        }
        self.bind(&operation.results, results)
    }

    fn results(&mut self, operation: &'m Operation<'a>, operands: &[Typed]) -> Result<Vec<Typed>> {
        if operation
            .operands
            .iter()
            .chain(&operation.results)
            .any(|it| it.ty.element == Element::Unknown)
        {
            return Err(Error::Unsupported(format!(
                "the op {} on values of this type",
                operation.name
            )));
        }
        let op = match operation.name {
            "scf.if" => return self.conditional(operation, operands),
            "scf.for" => return self.counted_loop(operation, operands),
            "scf.while" => return self.open_loop(operation, operands),
            "tt.call" => return self.call(operation, operands),
            "tt.reduce" | "tt.scan" | "tt.map_elementwise" => {
                return self.fold(operation, operands);
            }
            name if accesses::is_access(name) => {
                return accesses::lower(&mut self.code, operation, operands);
            }
            _ if ops::moves_nothing(operation) => {
                return Ok(vec![Typed { ty: operation.result()?.clone(), ..operands[0] }]);
            }
            "tt.get_program_id" => Op::ProgramId(operation.integer("axis")? as usize % 3),
            "tt.get_num_programs" => Op::ProgramCount(operation.integer("axis")? as usize % 3),
            "tt.int_to_ptr" if operation.operand(0)?.shape == operation.result()?.shape => {
                Op::ToPointer
            }
            "tt.assert" => Op::Assert(format!("the assertion {:?}", operation.text("message"))),
            "llvm.intr.assume" => Op::Assert("an assumption".into()),
            "tt.print" => Op::Print(Box::new(Print {
                prefix: operation.text("prefix"),
                types: operands.iter().map(|operand| operand.ty.clone()).collect(),
                are_signed: operation.integers("isSigned")?.iter().map(|&it| it == 1).collect(),
            })),
            "gpu.barrier" | "ttg.barrier" | "ttg.local_barrier" => Op::Barrier,
            // Launches never overlap here, so there is nothing to wait for.
            "tt.grid_dependency_wait" | "tt.grid_dependency_launch_dependents" => {
                return Ok(Vec::new());
            }
            "tt.elementwise_inline_asm" => return self.assembly(operation),
            _ => {
                let functions = ops::decode(operation)?.into_iter().zip(&operation.results);
                return Ok(functions
                    .map(|(function, it)| self.code.compute(function, operands, &it.ty))
                    .collect());
            }
        };
        if matches!(op, Op::ProgramId(_) | Op::ProgramCount(_) | Op::ToPointer) {
            return Ok(vec![self.code.define(op, operands, operation.result()?)]);
        }
        operation.require(!matches!(op, Op::Assert(_)) || !operands.is_empty())?;
        self.code.push(op, operands, &[]);
        Ok(Vec::new())
    }

    /// Before 3.9, Triton writes the ops on the dependencies of a grid this way.
    fn assembly(&mut self, operation: &Operation) -> Result<Vec<Typed>> {
        let text = operation.text("asm_string");
        if !text.starts_with("griddepcontrol.") {
            let words: Vec<_> = text.split_whitespace().collect();
            return Err(Error::Unsupported(format!(
                "the inline assembly `{:.60}`",
                words.join(" ")
            )));
        }
        let dummy =
            |it: &Variable| Typed { ty: it.ty.clone(), ..self.code.constant(0, it.ty.element) };
        Ok(operation.results.iter().map(dummy).collect())
    }

    fn conditional(
        &mut self,
        operation: &'m Operation<'a>,
        operands: &[Typed],
    ) -> Result<Vec<Typed>> {
        operation.require(operands.len() == 1)?;
        let results = self.variables(&operation.results);
        let mut exit = self.code.push(Op::JumpUnless(0), operands, &[]);
        self.region(operation.region(0)?, &[], &results)?;
        if let Ok(otherwise) = operation.region(1) {
            let branch = std::mem::replace(&mut exit, self.code.push(Op::Jump(0), [], &[]));
            self.code.aim(branch, self.code.here());
            self.region(otherwise, &[], &results)?;
        }
        self.code.aim(exit, self.code.here());
        Ok(results)
    }

    fn counted_loop(
        &mut self,
        operation: &'m Operation<'a>,
        operands: &[Typed],
    ) -> Result<Vec<Typed>> {
        let [first, end, step, initial @ ..] = operands else {
            return Err(operation.malformed("no bounds"));
        };
        operation
            .require(first.ty.shape.rank() == 0 && first.ty == end.ty && first.ty == step.ty)?;
        let sources = [std::slice::from_ref(first), initial].concat();
        let variables: Vec<_> =
            sources.iter().map(|source| self.code.variable(&source.ty)).collect();
        self.code.copy(&sources, &variables)?;
        let (counter, carried) = variables.split_at(1);

        let (outer_block, start) = (self.code.enter_block(), self.code.here());
        let is_less = Function::new(|[a, b]| zip(a, b, |a: i64, b: i64| a < b));
        let goes_on = self.code.compute(is_less, [&counter[0], end], &Type::scalar(BOOL));
        let exit = self.code.push(Op::JumpUnless(0), [&goes_on], &[]);
        self.region(operation.region(0)?, &variables, carried)?;
        let add = Function::new(|[a, b]| zip(a, b, i64::saturating_add)).flowing(Flow::Offset);
        self.code.push(Op::Compute(add), [&counter[0], step], counter);
        self.code.push(Op::Repeat { start, is_counted: true }, [], &[]);
        self.code.aim(exit, self.code.here());
        self.code.return_to_block(outer_block);
        Ok(carried.into())
    }

    /// The first region gives a condition, and the values for the second or for the op's results.
    fn open_loop(
        &mut self,
        operation: &'m Operation<'a>,
        operands: &[Typed],
    ) -> Result<Vec<Typed>> {
        let (carried, results) =
            (self.variables(&operation.operands), self.variables(&operation.results));
        let tested = [vec![self.code.variable(&Type::scalar(BOOL))], results.clone()].concat();
        self.code.copy(operands, &carried)?;
        let start = self.code.here();
        self.region(operation.region(0)?, &carried, &tested)?;
        let exit = self.code.push(Op::JumpUnless(0), &tested[..1], &[]);
        self.region(operation.region(1)?, &results, &carried)?;
        self.code.push(Op::Repeat { start, is_counted: false }, [], &[]);
        self.code.aim(exit, self.code.here());
        Ok(results)
    }

    fn call(&mut self, operation: &'m Operation<'a>, operands: &[Typed]) -> Result<Vec<Typed>> {
        let callee = *self
            .functions
            .get(&operation.text("callee"))
            .ok_or_else(|| operation.malformed("an unknown callee"))?;
        let (results, callers_scope) =
            (self.variables(&operation.results), std::mem::take(&mut self.scope));
        self.region(callee.region(0)?, operands, &results)?;
        self.scope = callers_scope;
        Ok(results)
    }

    fn fold(&mut self, operation: &'m Operation<'a>, operands: &[Typed]) -> Result<Vec<Typed>> {
        let (shape, body) = (operation.operand(0)?.shape.clone(), operation.region(0)?);
        let axis = || shape.axis(operation.integer("axis")? as usize);
        let (kind, arity, copies, result_bits) = match operation.name {
            "tt.reduce" => (FoldKind::Reduce(axis()?), 2, 1, shape.bits() - axis()?.bits),
            "tt.scan" => (
                FoldKind::Scan { axis: axis()?, is_reversed: operation.flag("reverse") },
                2,
                1,
                shape.bits(),
            ),
            _ => {
                let pack = operation.integer("pack")? as usize;
                operation.require(pack.is_power_of_two() && pack.ilog2() <= shape.bits())?;
                (FoldKind::Map { pack_bits: pack.ilog2() }, pack, pack, shape.bits())
            }
        };
        operation.require(operands.iter().all(|operand| operand.ty.shape == shape))?;
        operation.require(
            operation.results.iter().all(|result| result.ty.shape.bits() == result_bits),
        )?;
        operation.require(body[0].arguments.len() == arity * operands.len())?;
        operation
            .require(body[0].arguments.iter().all(|argument| argument.ty.shape.rank() == 0))?;
        operation.require(
            matches!(kind, FoldKind::Map { .. }) || operation.results.len() == operands.len(),
        )?;
        self.grow(copies * operation.results.len())?;

        let (arguments, results) =
            (self.variables(&body[0].arguments), self.variables(&operation.results));
        let elements =
            results.iter().flat_map(|result| std::iter::repeat_n(result.ty.element, copies));
        let outputs: Vec<_> =
            elements.map(|element| self.code.variable(&Type::scalar(element))).collect();
        let at = self.code.push(Op::Return, operands, &results);
        self.region(body, &arguments, &outputs)?;
        let is_lanewise =
            self.code.instructions[at + 1..].iter().all(|instruction| match &instruction.op {
                Op::Compute(function) => function.flow.is_lanewise() && instruction.lanes == 1,
                op => matches!(op, Op::Copy),
            });
        let end = self.code.push(Op::Return, [], &[]) + 1;
        let [arguments, outputs] =
            [arguments, outputs].map(|all| all.iter().map(|it| it.register).collect());
        self.code.instructions[at].op = Op::Fold(
            Fold { kind, arguments, outputs, is_lanewise, combiner: combiner(body), end }.into(),
        );
        Ok(results)
    }

    /// Also makes its line that of the instructions to come.
    fn operands(&mut self, operation: &'m Operation<'a>) -> Result<Vec<Typed>> {
        self.locate(operation);
        self.grow(1 + operation.operands.len() + operation.results.len())?;
        let find = |operand: &Variable| {
            self.scope.get(&operand.name).filter(|it| it.ty == operand.ty).cloned()
        };
        let operands: Option<_> = operation.operands.iter().map(find).collect();
        operands.ok_or_else(|| {
            operation.malformed("an operand that is not defined, or has another type")
        })
    }

    fn locate(&mut self, operation: &'m Operation<'a>) {
        self.code.site = *self.site_of.entry(&operation.location).or_insert_with(|| {
            self.sites.push((self.name_site)(&operation.location.frames(&self.module.aliases)));
            self.sites.len() as Site - 1
        });
    }

    fn variables(&mut self, variables: &[Variable]) -> Vec<Typed> {
        variables.iter().map(|variable| self.code.variable(&variable.ty)).collect()
    }

    fn bind(&mut self, variables: &[Variable<'a>], values: Vec<Typed>) -> Result<()> {
        self.grow(values.len())?;
        if !variables.iter().map(|it| &it.ty).eq(values.iter().map(|it| &it.ty)) {
            return Err(malformed("a block or an op declares values that it does not get"));
        }
        self.scope.extend(variables.iter().map(|variable| variable.name).zip(values));
        Ok(())
    }

    fn grow(&mut self, count: usize) -> Result<()> {
        self.size += count;
        if self.size > MOST_VALUES {
            return Err(malformed(format!(
                "with its calls inlined, it has over {MOST_VALUES} ops and values"
            )));
        }
        Ok(())
    }
}

fn combiner(body: &[Block]) -> Option<Combiner> {
    let [Block { arguments, operations, .. }] = body else { return None };
    let [only, last] = &operations[..] else { return None };
    let are_same =
        |a: &[Variable], b: &[Variable]| a.iter().map(|it| it.name).eq(b.iter().map(|it| it.name));
    let is_plain = are_same(&only.operands, arguments) && are_same(&last.operands, &only.results);
    match (only.name, only.result().ok()?.element) {
        ("arith.addf", Element::Float(Format::F32)) if is_plain => Some(Combiner::Sum),
        ("arith.maxnumf", Element::Float(Format::F32)) if is_plain => Some(Combiner::Maximum),
        _ => None,
    }
}
