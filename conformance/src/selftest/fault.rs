//! A kernel with one mistake in it.

use std::fmt;
use std::sync::Arc;

use jagcheck_types::{Limits, Result};

use crate::engine::config::Check;
use crate::memory::slices::Memory;
use crate::model::answer::{Answer, Value};
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::op::entry::Entry;
use crate::op::interface::Op;
use crate::ops::built_in::{BuiltIn, built_in};
use crate::report::failure::Failure;
use crate::targets::target::{Runtime, Target};

pub const LIMITS: &Limits = &Limits::DEFAULT;

/// A kernel for one op, with one mistake in it.
pub struct Fault {
    pub(super) op: &'static str,
    pub(super) mistake: &'static str,
    /// Its op, unless that is built in.
    pub(super) own_ops: Vec<Arc<Entry>>,
    capabilities: Capabilities,
    kernel: Box<FaultyKernel>,
}

type FaultyKernel = dyn Fn(&Case, &Memory) -> Option<Answer>;

impl Fault {
    /// The operation that it implements.
    pub fn op(&self) -> &'static str {
        self.op
    }

    pub(super) fn new<A: Clone + 'static, V: Into<Value>>(
        mistake: &'static str,
        kernel: impl Fn(&A) -> Result<V> + 'static,
    ) -> Self
    where
        BuiltIn<A>: Op<Input = A>,
    {
        Self::with_memory(mistake, move |op, _| kernel(op))
    }

    pub(super) fn with_memory<A: Clone + 'static, V: Into<Value>>(
        mistake: &'static str,
        kernel: impl Fn(&A, &Memory) -> Result<V> + 'static,
    ) -> Self
    where
        BuiltIn<A>: Op<Input = A>,
    {
        let op = Entry::new(built_in::<A>()).name;
        let capabilities =
            Capabilities { ops: vec![op.into()], padding_options: true, ..Capabilities::default() };
        Self::within(capabilities, op, mistake, move |case, memory| {
            Some(kernel(case.call.args()?, memory).into())
        })
    }

    pub(super) fn within(
        capabilities: Capabilities,
        op: &'static str,
        mistake: &'static str,
        kernel: impl Fn(&Case, &Memory) -> Option<Answer> + 'static,
    ) -> Self {
        Self { op, mistake, own_ops: Vec::new(), capabilities, kernel: Box::new(kernel) }
    }

    /// A kernel that is right, but about arguments that it has misread.
    pub(super) fn misreading<A: Clone + 'static>(
        mistake: &'static str,
        misread: impl Fn(&mut A) + 'static,
    ) -> Self
    where
        BuiltIn<A>: Op<Input = A>,
    {
        Self::new(mistake, move |op: &A| {
            let mut op = op.clone();
            misread(&mut op);
            built_in().reference(&op, LIMITS)
        })
    }

    /// The first failure of a default run, shrunk.
    pub(super) fn hunt(&mut self, seed: u64) -> Option<Failure> {
        let check = Check { seed, ops: vec![self.op.into()], fail_fast: true, ..Check::default() };
        check.run(&mut [self]).ok()?.failures.pop()
    }
}

impl Target for Fault {
    fn name(&self) -> &str {
        self.mistake
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn runtime(&mut self) -> Runtime<'_> {
        Runtime { own_ops: self.own_ops.clone(), ..Runtime::default() }
    }

    fn answer(&mut self, case: &Case, memory: &Memory) -> Answer {
        (self.kernel)(case, memory)
            .unwrap_or_else(|| Answer::Unsupported(format!("it is only {}", self.op)))
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.op, self.mistake)
    }
}
