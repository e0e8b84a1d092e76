//! What the ops of arithmetic share. Each names the axes of its tensors, and from those come its
//! simpler inputs, its flaws, its classes and the law that rows are independent.

pub mod classes;
pub mod flaws;
pub mod laws;
pub mod operands;
pub mod real_rows;
pub mod simpler;
pub mod values;

use std::fmt::Debug;

use jagcheck_reference::arithmetic::{Bounded, are_alike};
use jagcheck_types::{AnyTensor, Error, Grade, Indices, Limits, Result, Rules, Splits};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::operands::{Axis, Operands};
use crate::model::capabilities::Capabilities;
use crate::model::classes::Classes;
use crate::model::profile::Profile;
use crate::model::ranged::Ranged;
use crate::ops::built_in::BuiltIn;
use crate::spec::generate::source::Source;
use crate::spec::laws::{LAW_LIMITS, Law};
use crate::spec::op::Op;
use crate::spec::render;

/// The arguments of an op of arithmetic.
pub trait Arithmetic: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &str;
    /// The axes of each tensor, and those of the answer.
    const AXES: &[&[Axis]];
    const ANSWER: &[Axis];
    /// How many of the extents that it draws can be the long one.
    const LONG_SIZES: usize;

    fn operands(&self) -> Operands;

    /// The same options, with other tensors and offsets.
    fn with(&self, operands: Operands) -> Self;

    /// The reference, given the offsets at their width.
    fn bounded(&self, offsets: &[Indices], rules: Rules, limits: &Limits) -> Result<Bounded>;

    /// Draws a valid input.
    fn draw(source: &mut Source) -> Self;

    fn small_inputs() -> Vec<Self>;

    /// What must hold of the ranges of a small valid input.
    fn own_laws(&self, ranges: &Bounded) -> Law;

    /// Draws an input with a flaw in its options, if they can have one.
    fn with_bad_options(&self, _: &mut Source) -> Option<Self> {
        None
    }

    fn simpler_options(&self) -> Vec<Self> {
        Vec::new()
    }

    fn classify_options(&self, _: &mut Classes) {}

    /// Whether the options make a corner case of a valid input.
    fn is_corner(&self) -> bool {
        false
    }

    /// Those of the conventions in `rules` that bear on this input, with defaults for the rest.
    fn conventions(&self, _: Rules) -> Rules {
        Rules::default()
    }

    /// `None` if the sizes of the tensors and the offsets disagree.
    fn answer_shape(&self) -> Option<Vec<usize>> {
        let operands = self.operands();
        let rows = operands.layouts(Self::AXES)?[0].count_at(0);
        let sizes = Self::ANSWER.iter().map(|&axis| match axis {
            Axis::Rows => Some(vec![rows]),
            Axis::Inner => Some(operands.tensors[0].shape()[1..].into()),
            _ => Some(vec![operands.size(Self::AXES, axis)?]),
        });
        Some(sizes.collect::<Option<Vec<_>>>()?.concat())
    }

    /// For laws, which have no use for an error.
    fn under(&self, grade: Grade) -> Result<Bounded, String> {
        let mut rules = Rules::default();
        rules.grade = grade;
        self.ranges(rules, &LAW_LIMITS).map_err(|error| format!("a law's input is valid: {error}"))
    }
}

impl<A: Arithmetic> Ranged for A {
    fn ranges(&self, rules: Rules, limits: &Limits) -> Result<Bounded> {
        let Operands { offsets, index_dtype, .. } = self.operands();
        let offsets = Splits::new(index_dtype, offsets)?;
        self.bounded(&offsets.levels().collect::<Vec<_>>(), rules, limits)
    }

    fn relevant(&self, rules: Rules) -> Rules {
        let (mut relevant, dtype) = (self.conventions(rules), self.operands().dtype());
        if !are_alike(dtype, rules.grade, relevant.grade) {
            let mut alike = Grade::ALL.iter().filter(|&&it| are_alike(dtype, it, rules.grade));
            relevant.grade = *alike.next().unwrap_or(&rules.grade);
        }
        relevant
    }
}

impl<A: Arithmetic> Op for BuiltIn<A> {
    type Input = A;
    type Answer = AnyTensor;

    fn name(&self) -> &str {
        A::NAME
    }

    fn profile(&self) -> Profile {
        Profile {
            classes: classes::NAMES,
            is_arithmetic: true,
            plain_classes: &["dtype:float32", "last-row-empty", "reduction:sum"],
            ..Profile::of_data(A::LONG_SIZES)
        }
    }

    fn reference(&self, args: &A, limits: &Limits) -> Result<AnyTensor> {
        Ok(args.ranges(Rules::default(), limits)?.nearest().clone())
    }

    fn ranged<'a>(&self, args: &'a A) -> Option<&'a dyn Ranged> {
        Some(args)
    }

    fn generate(&self, source: &mut Source) -> A {
        let (flaw, valid) = (source.flaw(flaws::COUNT + 1), A::draw(source));
        match flaw {
            None => valid,
            Some(flaws::COUNT) => valid.with_bad_options(source).unwrap_or(valid),
            Some(flaw) => valid.with(valid.operands().with_flaw(flaw, source)),
        }
    }

    fn exhaustive(&self) -> Vec<A> {
        A::small_inputs()
    }

    fn simpler(&self, args: &A) -> Vec<A> {
        let (operands, with) = (args.operands(), |operands| args.with(operands));
        let smaller = operands.smaller(A::AXES).into_iter().map(with);
        let plainer = operands.plainer().into_iter().map(with);
        smaller.chain(args.simpler_options()).chain(plainer).collect()
    }

    fn classify(&self, args: &A, classes: &mut Classes) {
        args.operands().classify(A::AXES, classes);
        args.classify_options(classes);
    }

    fn is_within(&self, args: &A, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        let operands = args.operands();
        // Many libraries do have a mean of integers, or a product.
        let is_corner = || match refusal {
            Some(error) => {
                matches!(error, Error::UnsupportedDType { .. } | Error::NotFinite { .. })
            }
            None => operands.is_corner(A::AXES) || args.is_corner(),
        };
        operands.tensors.iter().all(|tensor| capabilities.takes_tensor(tensor))
            && capabilities.takes_levels(1, operands.index_dtype)
            && capabilities.takes_corner(is_corner)
    }

    fn laws(&self, args: &A, answer: Option<&AnyTensor>) -> Law {
        let operands = args.operands();
        let Some(answer) = answer.filter(|it| laws::is_small(&operands, it)) else { return Ok(()) };
        let graded = Grade::ALL.iter().map(|&grade| args.under(grade));
        let graded = graded.collect::<Result<Vec<_>, _>>()?;
        laws::require_nested(&graded, answer)?;
        let alone = |operands| args.with(operands).under(Grade::Strict);
        laws::require_independent(&operands, (A::AXES, A::ANSWER), &graded[0], alone)?;
        args.own_laws(&graded[0])
    }

    fn sketch(&self, args: &A) -> Option<String> {
        let operands = args.operands();
        let layout = operands.layouts(A::AXES)?.into_iter().next()?;
        Some(render::rows(&layout, &operands.tensors[0])).filter(|_| A::AXES.len() == 1)
    }
}
