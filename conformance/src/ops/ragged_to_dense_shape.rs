//! Inferring the shape of a padded tensor.

use jagcheck_reference::ragged_to_dense as reference;
use jagcheck_types::{Error, Limits, PartitionType, Result, Shape, shape};
use serde::{Deserialize, Serialize};

use crate::model::capabilities::Capabilities;
use crate::model::classes::{Classes, Profile};
use crate::op::generate::shape::all_small_shapes;
use crate::op::generate::source::Source;
use crate::op::interface::Op;
use crate::op::laws::{Law, World, all_lists, erased, require};
use crate::op::simplify::{shorter, simpler_shapes};
use crate::ops::built_in::{AskReference, BuiltIn, vary};

/// `ragged_to_dense_shape`: the shape of the dense tensor, from the shapes of the arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RaggedToDenseShape {
    /// The shape of the flat values.
    pub values: Shape,
    /// The shape of the default.
    pub default: Shape,
    /// The requested shape.
    pub shape: Shape,
    /// The names of [`PartitionType`]s, if the case is valid.
    pub partition_types: Vec<String>,
}

impl RaggedToDenseShape {
    pub(crate) fn types(&self) -> Result<Vec<PartitionType>> {
        self.partition_types.iter().map(|name| name.parse()).collect()
    }
}

impl Op for BuiltIn<RaggedToDenseShape> {
    type Input = RaggedToDenseShape;
    type Answer = Shape;

    fn name(&self) -> &str {
        "ragged_to_dense_shape"
    }

    fn profile(&self) -> Profile {
        Profile::of_inference()
    }

    fn reference(&self, args: &RaggedToDenseShape, _: &Limits) -> Result<Shape> {
        reference::ragged_to_dense_shape(&args.values, &args.default, &args.shape, &args.types()?)
    }

    fn generate(&self, source: &mut Source) -> RaggedToDenseShape {
        let (levels, inner) = (source.pick(&[1, 1, 2, 2, 3, 8]), source.short_axes(3));
        let widened = |sizes: &[usize]| sizes.iter().map(|&size| size as u64).collect::<Vec<_>>();
        let mut values = [vec![source.static_size()], widened(&inner)].concat();
        let mut dense: Vec<_> =
            (0..=levels).map(|_| source.static_size()).chain(widened(&inner)).collect();
        let mut default = source.default_shape(&inner);
        let mut partition_types =
            source.partition_types(levels).iter().map(ToString::to_string).collect();
        match source.flaw(7) {
            Some(0) => values.clear(),
            Some(1) => dense.resize(dense.len() + source.pick(&[0, 2]) - 1, 1),
            Some(2) => dense[levels + inner.len()] ^= 1,
            Some(3 | 4) => default = source.bad_default_shape(&inner),
            Some(_) => source.corrupt_types(&mut partition_types),
            None => {}
        }
        let [values, default, shape] =
            [values, widened(&default), dense].map(|it| source.shape_over(&it));
        RaggedToDenseShape { values, default, shape, partition_types }
    }

    fn exhaustive(&self) -> Vec<RaggedToDenseShape> {
        let names: Vec<_> = PartitionType::ALL.iter().map(ToString::to_string).collect();
        let plain = RaggedToDenseShape {
            values: shape![_],
            default: shape![],
            shape: Shape::UNKNOWN,
            partition_types: names[..1].into(),
        };
        let mut all = Vec::new();
        vary!(all, plain, partition_types in all_lists(&names, 0..=3));
        for values in [
            Shape::UNKNOWN,
            shape![_],
            shape![_, _],
            shape![_, 2],
            shape![_, 2, 1],
            shape![_, 1, 2],
        ] {
            let plain = RaggedToDenseShape { values, ..plain.clone() };
            vary!(all, plain, default in all_small_shapes());
            vary!(all, plain, shape in all_small_shapes());
        }
        all
    }

    fn simpler(&self, args: &RaggedToDenseShape) -> Vec<RaggedToDenseShape> {
        let mut simpler = Vec::new();
        vary!(simpler, args, shape in args.shape.rank().map(|_| Shape::UNKNOWN));
        vary!(simpler, args, partition_types in shorter(&args.partition_types));
        if let Some([_, later @ ..]) = args.shape.dims() {
            let shallower =
                RaggedToDenseShape { shape: later.iter().cloned().collect(), ..args.clone() };
            vary!(simpler, shallower, partition_types in shorter(&args.partition_types));
        }
        vary!(simpler, args, default in simpler_shapes(&args.default));
        vary!(simpler, args, values in simpler_shapes(&args.values));
        vary!(simpler, args, shape in simpler_shapes(&args.shape));
        simpler
    }

    fn classify(&self, args: &RaggedToDenseShape, classes: &mut Classes) {
        classes.shape(&args.values);
        classes.default_rank(args.default.rank(), args.values.rank());
        for kind in args.types().unwrap_or_default() {
            classes.add(format!("partition:{kind}"));
        }
    }

    fn is_within(
        &self,
        args: &RaggedToDenseShape,
        capabilities: &Capabilities,
        refusal: Option<&Error>,
    ) -> bool {
        let is_refused = |op: RaggedToDenseShape| op.reference(&Limits::DEFAULT).is_err();
        // The default clashes with an inner size that only the request gives.
        let is_indirect = || match refusal {
            Some(Error::DefaultShape { .. }) => {
                !is_refused(RaggedToDenseShape { shape: Shape::UNKNOWN, ..args.clone() })
            }
            _ => false,
        };
        let dense = args.reference(&Limits::DEFAULT).unwrap_or_default();
        [&args.values, &args.shape, &dense].into_iter().all(|it| capabilities.takes_static(it))
            && capabilities.takes_partitions(args.partition_types.iter())
            && capabilities.takes_corner(|| refusal == Some(&Error::NoLevels) || is_indirect())
    }

    fn laws(&self, args: &RaggedToDenseShape, answer: Option<&Shape>) -> Law {
        let keeps_request =
            |it: &Shape| jagcheck_reference::shape::refines(&erased(it), &erased(&args.shape));
        require(answer.is_none_or(keeps_request), "the result fits the requested shape")?;
        // With every shape known, the result is the request. The data op checks that case.
        World::all(&self.shapes(args), &[]).try_for_each(|mut world| {
            let [values, default, shape] = [0, 1, 2].map(|which| world.shape(which));
            match (RaggedToDenseShape { values, default, shape, ..args.clone() })
                .reference(&Limits::DEFAULT)
            {
                Ok(real) => world.require_sound(&[real], answer.map(std::slice::from_ref)),
                Err(_) => Ok(()),
            }
        })
    }

    fn shapes<'a>(&self, args: &'a RaggedToDenseShape) -> Vec<&'a Shape> {
        vec![&args.values, &args.default, &args.shape]
    }
}
