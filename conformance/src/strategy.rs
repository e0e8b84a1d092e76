//! Strategies for [proptest](https://docs.rs/proptest), with the feature `proptest`.
//!
//! They draw what `jagcheck check` draws, and shrink as it does: by removing rows, levels and axes
//! and by making values plainer, so that what is reported is still well formed.
//!
//! ```
//! use proptest::prelude::*;
//!
//! proptest!(|(ragged in jagcheck::strategy::ragged_tensors())| {
//!     let innermost = ragged.layout.splits().pop().unwrap();
//!     prop_assert_eq!(innermost[innermost.len() - 1] as usize, ragged.values.shape()[0]);
//! });
//! ```

use std::collections::HashSet;
use std::fmt::{self, Debug};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use jagcheck_types::{AnyTensor, Limits, Nest, Shape};
use proptest::prelude::{Strategy, any};
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use crate::engine::shrink::ShrinkLimits;
use crate::fuzz::target::draw;
use crate::model::capabilities::Capabilities;
use crate::model::case::Case;
use crate::op::generate::source::{Aim, RANDOM_BYTES, Source};
use crate::op::interface::Op;
use crate::op::ragged::{Ragged, RowLayout};
use crate::op::simplify::Structure;
use crate::op::truth::Truth;
use crate::ops::BUILT_IN;

/// Partial shapes, whose rank may be unknown and whose sizes may be unknown, named or vast.
pub fn shapes() -> impl Strategy<Value = Shape> + Clone {
    structures()
}

/// Dense tensors of any dtype, often with special values, and at times with one long axis.
pub fn tensors() -> impl Strategy<Value = AnyTensor> + Clone {
    structures()
}

/// Valid row partitions of any depth. Each can be [encoded](RowLayout::encode) as any type.
pub fn partitions() -> impl Strategy<Value = RowLayout> + Clone {
    structures()
}

/// Valid ragged tensors of any dtype and depth, with empty, long and skewed rows.
pub fn ragged_tensors() -> impl Strategy<Value = Ragged> + Clone {
    structures()
}

/// Small tensors in lists, tuples and dicts.
pub fn nests() -> impl Strategy<Value = Nest<AnyTensor>> + Clone {
    structures()
}

/// Whole cases, valid and invalid, of the built-in ops that `capabilities` has. Shrinking stays
/// within the capabilities, and keeps a valid case valid.
///
/// # Panics
/// If they have no op, name an op or a class that does not exist, or leave nothing to draw.
#[track_caller]
pub fn cases(mut capabilities: Capabilities) -> impl Strategy<Value = Case> + Clone {
    BUILT_IN.validate(&capabilities).unwrap_or_else(|error| panic!("{error}"));
    let complaints = BUILT_IN.resolve_without(&mut capabilities);
    assert!(complaints.is_empty(), "the capabilities are without {}", complaints[0]);
    assert!(!capabilities.ops.is_empty(), "the capabilities have no op");
    let (limits, within) =
        (capabilities.limits.unwrap_or(Limits::DEFAULT), Arc::new(capabilities.clone()));
    Structural {
        capabilities,
        draw: Arc::new(move |source| {
            let case = Case::draw(source);
            source.capabilities().admits(&case.call, &Truth::of(&case, &limits)).then_some(case)
        }),
        simplify: Arc::new(move |case| {
            let (bounds, within) = (ShrinkLimits::of(case, &limits), within.clone());
            let is_kept = move |it: &Case| {
                bounds.truth_of(it).is_some_and(|truth| within.admits(&it.call, &truth))
            };
            Box::new(case.simpler().into_iter().filter(is_kept))
        }),
    }
}

/// The inputs of an op of your own, as it draws and simplifies them.
pub fn inputs<O: Op>(op: O) -> impl Strategy<Value = O::Input> + Clone {
    let (long_sizes, op) = (op.profile().long_sizes, Arc::new(op));
    let simplifier = op.clone();
    Structural {
        capabilities: Capabilities::default(),
        draw: Arc::new(move |source| {
            source.choose_long_size(long_sizes);
            Some(op.generate(source))
        }),
        simplify: Arc::new(move |input| Box::new(simplifier.simpler(input).into_iter())),
    }
}

fn structures<T: Structure>() -> Structural<T> {
    Structural {
        capabilities: Capabilities::default(),
        draw: Arc::new(|source| Some(draw(source))),
        simplify: Arc::new(|value: &T| Box::new(value.simpler().into_iter())),
    }
}

/// Values one step simpler. Each is made only when it is its turn to be tried.
type Steps<T> = Box<dyn Iterator<Item = T>>;

type Draw<T> = dyn Fn(&mut Source) -> Option<T> + Send + Sync;
type Simplify<T> = dyn Fn(&T) -> Steps<T> + Send + Sync;

#[derive(Clone)]
struct Structural<T> {
    capabilities: Capabilities,
    /// `None` asks for another draw.
    draw: Arc<Draw<T>>,
    simplify: Arc<Simplify<T>>,
}

impl<T> Debug for Structural<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<Self>())
    }
}

impl<T: Clone + Debug + 'static> Strategy for Structural<T> {
    type Tree = Tree<T>;
    type Value = T;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let mut bytes = [0; RANDOM_BYTES];
        loop {
            fastrand::Rng::with_seed(any::<u64>().new_tree(runner)?.current()).fill(&mut bytes);
            match (self.draw)(&mut Source::new(&bytes, Aim::Anything, &self.capabilities)) {
                Some(value) => return Ok(Tree::new(value, self.simplify.clone())),
                None => runner.reject_local("the case is outside the capabilities")?,
            }
        }
    }
}

/// Takes the first simpler value that still fails, again and again.
struct Tree<T> {
    /// The simplest value that has failed.
    failing: T,
    /// The value on trial, if it is another.
    candidate: Option<T>,
    /// The steps from `failing` that are still to be tried, once shrinking has begun.
    steps: Option<Steps<T>>,
    simplify: Arc<Simplify<T>>,
    /// Two steps can undo each other, so no value is taken twice.
    taken: HashSet<u64>,
    hasher: RandomState,
}

impl<T: Debug> Tree<T> {
    fn new(failing: T, simplify: Arc<Simplify<T>>) -> Self {
        let (candidate, steps, taken, hasher) = Default::default();
        Self { failing, candidate, steps, simplify, taken, hasher }
    }

    fn advance(&mut self) {
        let Self { failing, steps, simplify, taken, hasher, .. } = self;
        let hash = |value: &T| hasher.hash_one(format!("{value:?}"));
        let steps = steps.get_or_insert_with(|| {
            taken.insert(hash(failing));
            simplify(failing)
        });
        self.candidate = steps.find(|step| !taken.contains(&hash(step)));
    }
}

impl<T: Clone + Debug> ValueTree for Tree<T> {
    type Value = T;

    fn current(&self) -> T {
        self.candidate.as_ref().unwrap_or(&self.failing).clone()
    }

    /// The current value has failed.
    fn simplify(&mut self) -> bool {
        if let Some(candidate) = self.candidate.take() {
            (self.failing, self.steps) = (candidate, None);
        }
        self.advance();
        self.candidate.is_some()
    }

    /// The current value has passed. With no step left, the failing one is current again.
    fn complicate(&mut self) -> bool {
        let was_on_trial = self.candidate.is_some();
        if was_on_trial {
            self.advance();
        }
        was_on_trial
    }
}
