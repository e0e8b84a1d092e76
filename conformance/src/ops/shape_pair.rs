//! Operations on two shapes.

use std::convert::identity;
use std::iter::zip;

use jagcheck_reference::{shape as reference, shape};
use jagcheck_types::{Dim, Error, Limits, Result, Shape};
use serde::{Deserialize, Serialize};

use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::op::generate::shape::all_small_shapes;
use crate::op::generate::source::Source;
use crate::op::interface::Op;
use crate::op::laws::{Law, World, all_lists, erased, require, require_sound};
use crate::op::simplify::{simpler_numbers, simpler_shape_pairs};
use crate::ops::built_in::{BuiltIn, vary};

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

        impl Op for BuiltIn<$op> {
            type Input = $op;
            type Answer = $answer;

            fn name(&self) -> &str {
                $name
            }

            fn profile(&self) -> Profile {
                Profile::of_inference()
            }

            fn reference(&self, args: &$op, _: &Limits) -> Result<$answer> {
                $wrap(reference::$function(&args.a, &args.b))
            }

            fn generate(&self, source: &mut Source) -> $op {
                let (a, b) = generate_pair(source);
                $op { a, b }
            }

            fn exhaustive(&self) -> Vec<$op> {
                all_small_pairs().map(|(a, b)| $op { a, b }).collect()
            }

            fn simpler(&self, args: &$op) -> Vec<$op> {
                let pairs = simpler_shape_pairs(&args.a, &args.b);
                pairs.into_iter().map(|(a, b)| $op { a, b }).collect()
            }

            fn classify(&self, args: &$op, classes: &mut Classes) {
                classes.shape(&args.a);
                classes.shape(&args.b);
            }

            fn laws(&self, args: &$op, answer: Option<&$answer>) -> Law {
                $function(&args.a, &args.b, answer)
            }

            fn shapes<'a>(&self, args: &'a $op) -> Vec<&'a Shape> {
                vec![&args.a, &args.b]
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

impl Op for BuiltIn<ShapeMerge> {
    type Input = ShapeMerge;
    type Answer = Shape;

    fn name(&self) -> &str {
        "shape_merge"
    }

    fn profile(&self) -> Profile {
        Profile { classes: &["skip"], ..Profile::of_inference() }
    }

    fn reference(&self, args: &ShapeMerge, _: &Limits) -> Result<Shape> {
        match &args.skip {
            Some(skip) => reference::merge_skipping(&args.a, &args.b, skip),
            None => reference::merge(&args.a, &args.b),
        }
    }

    fn generate(&self, source: &mut Source) -> ShapeMerge {
        let (a, b) = generate_pair(source);
        let rank = a.rank().or(b.rank()).unwrap_or(1);
        let count = source.one_in(3).then(|| source.short(2));
        ShapeMerge {
            a,
            b,
            skip: count.map(|count| (0..count).map(|_| source.axis(rank)).collect()),
        }
    }

    fn exhaustive(&self) -> Vec<ShapeMerge> {
        all_small_pairs().map(|(a, b)| ShapeMerge { a, b, skip: None }).collect()
    }

    fn simpler(&self, args: &ShapeMerge) -> Vec<ShapeMerge> {
        let mut simpler = Vec::new();
        if let Some(skip) = &args.skip {
            vary!(simpler, args, skip in [None]);
            vary!(simpler, args, skip in simpler_numbers(skip).into_iter().map(Some));
        }
        vary!(simpler, args, (a, b) in simpler_shape_pairs(&args.a, &args.b));
        simpler
    }

    fn classify(&self, args: &ShapeMerge, classes: &mut Classes) {
        classes.shape(&args.a);
        classes.shape(&args.b);
        classes.add_if(args.skip.is_some(), "skip");
    }

    fn is_within(&self, args: &ShapeMerge, capabilities: &Capabilities, _: Option<&Error>) -> bool {
        let axes = 0..args.a.rank().unwrap_or(0) as i64;
        capabilities.takes_corner(|| args.skip.iter().flatten().any(|axis| !axes.contains(axis)))
    }

    fn laws(&self, args: &ShapeMerge, answer: Option<&Shape>) -> Law {
        match (&args.skip, answer) {
            (None, _) => merge(&args.a, &args.b, answer),
            (Some(_), Some(_)) => covers_both(&args.a, &args.b, answer),
            (Some(_), None) => Ok(()),
        }
    }

    fn shapes<'a>(&self, args: &'a ShapeMerge) -> Vec<&'a Shape> {
        vec![&args.a, &args.b]
    }
}

/// The assignments to `a`, each with whether it also fits `b`.
fn worlds_of(a: &Shape, b: &Shape) -> Vec<(World, bool)> {
    let hints: Vec<_> = b.dims().unwrap_or_default().iter().filter_map(Dim::known).collect();
    let with_fit = |mut world: World| {
        let fits = world.fits(&world.shape(0), b);
        (world, fits)
    };
    World::all(&[a], &hints).map(with_fit).collect()
}

pub fn refines(a: &Shape, b: &Shape, answer: Option<&bool>) -> Law {
    if answer == Some(&true) {
        require(worlds_of(a, b).iter().all(|(_, fits)| *fits), "all that fits a fits b")?;
    }
    let [plain_a, plain_b] = [a, b].map(erased);
    let refines =
        if *b == plain_b { answer == Some(&true) } else { shape::refines(&plain_a, &plain_b) };
    require(refines == (shape::join(&plain_a, &plain_b) == plain_b), "a ≤ b just if a ∨ b is b")
}

/// Whatever fits both shapes fits `claim`.
pub fn covers_both(a: &Shape, b: &Shape, claim: Option<&Shape>) -> Law {
    worlds_of(a, b).into_iter().filter(|(_, fits)| *fits).try_for_each(|(mut world, _)| {
        world.require_sound(&[world.shape(0)], claim.map(std::slice::from_ref))
    })
}

pub fn merge(a: &Shape, b: &Shape, answer: Option<&Shape>) -> Law {
    covers_both(a, b, answer)?;
    let swapped = shape::merge(b, a).ok();
    require(swapped.as_ref().map(erased) == answer.map(erased), "a ∧ b is b ∧ a")?;
    let Some(meet) = answer.map(erased) else { return Ok(()) };
    require([a, b].map(erased).iter().all(|it| shape::join(it, &meet) == *it), "a ∨ (a ∧ b) is a")
}

pub fn compatible(a: &Shape, b: &Shape, answer: Option<&bool>) -> Law {
    require(answer == Some(&shape::merge(b, a).is_ok()), "compatible shapes have a meet")
}

pub fn join(a: &Shape, b: &Shape, answer: Option<&Shape>) -> Law {
    for which in 0..2 {
        require_sound(&[a, b], answer, |world| Some(world.shape(which)))?;
    }
    require(answer == Some(&shape::join(b, a)), "a ∨ b is b ∨ a")?;
    let [a, b, join] = [a, b, answer.unwrap_or(&Shape::UNKNOWN)].map(erased);
    require(!shape::refines(&a, &b) || join == b, "a ∨ b is the least upper bound")?;
    require(shape::merge(&a, &join) == Ok(a), "a ∧ (a ∨ b) is a")
}

pub fn broadcast(a: &Shape, b: &Shape, answer: Option<&Shape>) -> Law {
    require(answer == shape::broadcast(b, a).ok().as_ref(), "broadcasting commutes")?;
    require_sound(&[a, b], answer, |world| {
        let size = |which: usize, back| *world.shapes[which].iter().nth_back(back).unwrap_or(&1);
        let rank = world.shapes[0].len().max(world.shapes[1].len());
        let both = (0..rank).rev().map(|back| match (size(0, back), size(1, back)) {
            (1, size) | (size, 1) => Some(Dim::Known(size)),
            (a, b) => (a == b).then_some(Dim::Known(a)),
        });
        both.collect()
    })
}

pub fn broadcastable(a: &Shape, b: &Shape, answer: Option<&bool>) -> Law {
    require(answer == Some(&shape::broadcast(b, a).is_ok()), "broadcastable shapes broadcast")
}

pub fn concat(a: &Shape, b: &Shape, answer: Option<&Shape>) -> Law {
    require_sound(&[a, b], answer, |it| {
        Some(it.shapes.concat().into_iter().map(Dim::Known).collect())
    })
}

pub fn diff(a: &Shape, b: &Shape, answer: Option<&Vec<usize>>) -> Law {
    let agree = shape::compatible(&erased(a), &erased(b));
    require(agree == answer.is_some_and(Vec::is_empty), "compatible shapes differ nowhere")?;
    World::all(&[a, b], &[]).try_for_each(|world| {
        let differs =
            |&axis| zip(&world.shapes[0], &world.shapes[1]).nth(axis).is_some_and(|(a, b)| a != b);
        require(answer.into_iter().flatten().all(differs), "the axes named certainly differ")
    })
}
