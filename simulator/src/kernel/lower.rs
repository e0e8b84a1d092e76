//! From the tree to instructions. Regions become jumps, and calls are inlined.

use rustc_hash::FxHashMap;

use crate::error::{Error, Result, malformed};
use crate::ir::cursor::MOST_DEPTH;
use crate::ir::location::{Frame, Location};
use crate::ir::parser::parse;
use crate::ir::tree::{Block, Module, Name, Operation, Variable};
use crate::ir::types::{Element, Type};
use crate::kernel::builder::{Builder, Typed};
use crate::kernel::instruction::{Fold, Kernel, Op, Site};
use crate::kernel::{accesses, analysis, folds, plain};
use crate::ops::function::{Flow, Function};
use crate::tile::lanewise::zip;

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
        if let [result] = &mut results[..]
            && let Some(promise) = plain::promise(operation, &result.ty)
        {
            *result = self.code.define(Op::Promise(promise.into()), [&*result], &result.ty);
        }
        self.bind(&operation.results, results)
    }

    fn results(&mut self, operation: &'m Operation<'a>, operands: &[Typed]) -> Result<Vec<Typed>> {
        let (name, mut values) =
            (operation.name, operation.operands.iter().chain(&operation.results));
        match name {
            _ if values.any(|value| value.ty.element == Element::Unknown) => {
                Err(Error::Unsupported(format!("the op {name} on values of this type")))
            }
            "scf.if" => self.conditional(operation, operands),
            "scf.for" => self.counted_loop(operation, operands),
            "scf.while" => self.open_loop(operation, operands),
            "tt.call" => self.call(operation, operands),
            "tt.reduce" | "tt.scan" | "tt.map_elementwise" => self.fold(operation, operands),
            _ if accesses::is_access(name) => accesses::lower(&mut self.code, operation, operands),
            _ => plain::lower(&mut self.code, operation, operands),
        }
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
        self.code.push(Op::EnterLoop, [], &[]);

        let (outer_block, start) = (self.code.enter_block(), self.code.here());
        let is_less = Function::new(|[a, b]| zip(a, b, |a: i64, b: i64| a < b)).comparing();
        let goes_on = self.code.compute(is_less, [&counter[0], end], &Type::scalar(BOOL));
        let exit = self.code.push(Op::JumpUnless(0), [&goes_on], &[]);
        self.region(operation.region(0)?, &variables, carried)?;
        let add = Function::new(|[a, b]| zip(a, b, i64::saturating_add)).flowing(Flow::Offset);
        self.code.push(Op::Compute(add), [&counter[0], step], counter);
        self.code.push(Op::Repeat { start, is_counted: true }, [], &[]);
        self.code.leave_loop(exit);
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
        self.code.push(Op::EnterLoop, [], &[]);
        let start = self.code.here();
        self.region(operation.region(0)?, &carried, &tested)?;
        let exit = self.code.push(Op::JumpUnless(0), &tested[..1], &[]);
        self.region(operation.region(1)?, &results, &carried)?;
        self.code.push(Op::Repeat { start, is_counted: false }, [], &[]);
        self.code.leave_loop(exit);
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
        let (body, (kind, copies)) = (operation.region(0)?, folds::kind_of(operation)?);
        self.grow(copies * operation.results.len())?;

        let (arguments, results) =
            (self.variables(&body[0].arguments), self.variables(&operation.results));
        let elements =
            results.iter().flat_map(|result| std::iter::repeat_n(result.ty.element, copies));
        let outputs: Vec<_> =
            elements.map(|element| self.code.variable(&Type::scalar(element))).collect();
        let at = self.code.push(Op::Return, operands, &results);
        self.region(body, &arguments, &outputs)?;
        let (is_lanewise, combiner) =
            (folds::is_lanewise(&self.code.instructions[at + 1..]), folds::combiner(body));
        let end = self.code.push(Op::Return, [], &[]) + 1;
        let [arguments, outputs] =
            [arguments, outputs].map(|all| all.iter().map(|it| it.register).collect());
        self.code.instructions[at].op =
            Op::Fold(Fold { kind, arguments, outputs, is_lanewise, combiner, end }.into());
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
