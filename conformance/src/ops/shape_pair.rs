//! Operations on two shapes.

use std::convert::identity;

use jagcheck_optimized::shape as optimized;
use jagcheck_reference::shape as reference;
use jagcheck_types::{Error, Limits, Result, Shape};
use serde::{Deserialize, Serialize};

use crate::Capabilities;
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{Source, all_lists, all_small_shapes};
use crate::laws::{Law, lattice};
use crate::op::Op;
use crate::shrink::{simpler_numbers, simpler_shape_pairs};

fn generate_pair(source: &mut Source) -> (Shape, Shape) {
    let first = source.shape();
    let second = source.shape_like(&first);
    if source.one_in(2) { (second, first) } else { (first, second) }
}

fn all_small_pairs() -> impl Iterator<Item = (Shape, Shape)> {
    all_lists(&all_small_shapes(), 2..=2).into_iter().map(|it| (it[0].clone(), it[1].clone()))
}

macro_rules! shape_pairs {
    ($($op:ident $name:literal: $wrap:ident($function:ident) -> $answer:ty;)*) => {$(
        #[doc = concat!("`", $name, "`: see [`jagcheck_reference::shape::", stringify!($function), "`].")]
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $op {
            /// The left operand.
            pub a: Shape,
            /// The right operand.
            pub b: Shape,
        }

        impl Op for $op {
            const NAME: &str = $name;
            type Answer = $answer;

            fn reference(&self, _: &Limits) -> Result<$answer> {
                $wrap(reference::$function(&self.a, &self.b))
            }

            fn optimized(&self, _: &Rig) -> Result<$answer> {
                $wrap(optimized::$function(&self.a, &self.b))
            }

            fn generate(source: &mut Source) -> Self {
                let (a, b) = generate_pair(source);
                Self { a, b }
            }

            fn exhaustive() -> Vec<Self> {
                all_small_pairs().map(|(a, b)| Self { a, b }).collect()
            }

            fn simpler(&self) -> Vec<Self> {
                let pairs = simpler_shape_pairs(&self.a, &self.b);
                pairs.into_iter().map(|(a, b)| Self { a, b }).collect()
            }

            fn classify(&self, classes: &mut Classes) {
                classes.shape(&self.a);
                classes.shape(&self.b);
            }

            fn laws(&self, answer: Option<&$answer>) -> Law {
                lattice::$function(&self.a, &self.b, answer)
            }

            fn shapes(&self) -> Vec<&Shape> {
                vec![&self.a, &self.b]
            }
        }
    )*};
}

shape_pairs! {
    ShapeRefines "shape_refines": Ok(refines) -> bool;
    ShapeJoin "shape_join": Ok(join) -> Shape;
    ShapeCompatible "shape_compatible": Ok(compatible) -> bool;
    ShapeBroadcast "shape_broadcast": identity(broadcast) -> Shape;
    ShapeBroadcastable "shape_broadcastable": Ok(broadcastable) -> bool;
    ShapeConcat "shape_concat": Ok(concat) -> Shape;
    ShapeDiff "shape_diff": identity(diff) -> Vec<usize>;
}

/// `shape_merge`: the shape of whatever fits both.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShapeMerge {
    /// The left operand.
    pub a: Shape,
    /// The right operand.
    pub b: Shape,
    /// Axes that keep the size in `a`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<Vec<i64>>,
}

impl Op for ShapeMerge {
    const NAME: &str = "shape_merge";
    type Answer = Shape;

    fn reference(&self, _: &Limits) -> Result<Shape> {
        match &self.skip {
            Some(skip) => reference::merge_skipping(&self.a, &self.b, skip),
            None => reference::merge(&self.a, &self.b),
        }
    }

    fn optimized(&self, _: &Rig) -> Result<Shape> {
        match &self.skip {
            Some(skip) => optimized::merge_skipping(&self.a, &self.b, skip),
            None => optimized::merge(&self.a, &self.b),
        }
    }

    fn generate(source: &mut Source) -> Self {
        let (a, b) = generate_pair(source);
        let rank = a.rank().or(b.rank()).unwrap_or(1);
        let count = source.one_in(3).then(|| source.short(2));
        Self { a, b, skip: count.map(|count| (0..count).map(|_| source.axis(rank)).collect()) }
    }

    fn exhaustive() -> Vec<Self> {
        all_small_pairs().map(|(a, b)| Self { a, b, skip: None }).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        if let Some(skip) = &self.skip {
            vary!(simpler, self, skip in [None]);
            vary!(simpler, self, skip in simpler_numbers(skip).into_iter().map(Some));
        }
        vary!(simpler, self, (a, b) in simpler_shape_pairs(&self.a, &self.b));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.shape(&self.a);
        classes.shape(&self.b);
        classes.add_if(self.skip.is_some(), "skip");
    }

    fn is_within(&self, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        let axes = 0..self.a.rank().unwrap_or(0) as i64;
        capabilities.takes_corner(|| self.skip.iter().flatten().any(|axis| !axes.contains(axis)))
    }

    fn laws(&self, answer: Option<&Shape>) -> Law {
        match (&self.skip, answer) {
            (None, _) => lattice::merge(&self.a, &self.b, answer),
            (Some(_), Some(_)) => lattice::covers_both(&self.a, &self.b, answer),
            (Some(_), None) => Ok(()),
        }
    }

    fn shapes(&self) -> Vec<&Shape> {
        vec![&self.a, &self.b]
    }
}
