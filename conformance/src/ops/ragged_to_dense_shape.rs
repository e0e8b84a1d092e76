use jagcheck_reference::ragged_to_dense as reference;
use jagcheck_types::{Error, Limits, PartitionType, Result, Shape, shape};
use serde::{Deserialize, Serialize};

use crate::Capabilities;
use crate::backend::Rig;
use crate::classes::Classes;
use crate::generate::{Source, all_lists, all_small_shapes};
use crate::laws::{Law, World, erased, require};
use crate::op::Op;
use crate::shrink::{shorter, simpler_shapes};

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
    fn types(&self) -> Result<Vec<PartitionType>> {
        self.partition_types.iter().map(|name| name.parse()).collect()
    }
}

impl Op for RaggedToDenseShape {
    const NAME: &str = "ragged_to_dense_shape";
    type Answer = Shape;

    fn reference(&self, _: &Limits) -> Result<Shape> {
        reference::ragged_to_dense_shape(&self.values, &self.default, &self.shape, &self.types()?)
    }

    fn optimized(&self, _: &Rig) -> Result<Shape> {
        let infer = jagcheck_optimized::ragged_to_dense::ragged_to_dense_shape;
        infer(&self.values, &self.default, &self.shape, &self.types()?)
    }

    fn generate(source: &mut Source) -> Self {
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
        Self { values, default, shape, partition_types }
    }

    fn exhaustive() -> Vec<Self> {
        let names: Vec<_> = PartitionType::ALL.iter().map(ToString::to_string).collect();
        let plain = Self {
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
            let plain = Self { values, ..plain.clone() };
            vary!(all, plain, default in all_small_shapes());
            vary!(all, plain, shape in all_small_shapes());
        }
        all
    }

    fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        vary!(simpler, self, shape in self.shape.rank().map(|_| Shape::UNKNOWN));
        vary!(simpler, self, partition_types in shorter(&self.partition_types));
        if let Some([_, later @ ..]) = self.shape.dims() {
            let shallower = Self { shape: later.iter().cloned().collect(), ..self.clone() };
            vary!(simpler, shallower, partition_types in shorter(&self.partition_types));
        }
        vary!(simpler, self, default in simpler_shapes(&self.default));
        vary!(simpler, self, values in simpler_shapes(&self.values));
        vary!(simpler, self, shape in simpler_shapes(&self.shape));
        simpler
    }

    fn classify(&self, classes: &mut Classes) {
        classes.shape(&self.values);
        classes.default_rank(self.default.rank(), self.values.rank());
        for kind in self.types().unwrap_or_default() {
            classes.add(format!("partition:{kind}"));
        }
    }

    fn is_within(&self, capabilities: &Capabilities, refusal: Option<&Error>) -> bool {
        let is_refused = |op: Self| op.reference(&Limits::DEFAULT).is_err();
        // The default clashes with an inner size that only the request gives.
        let is_indirect = || match refusal {
            Some(Error::DefaultShape { .. }) => {
                !is_refused(Self { shape: Shape::UNKNOWN, ..self.clone() })
            }
            _ => false,
        };
        let dense = self.reference(&Limits::DEFAULT).unwrap_or_default();
        [&self.values, &self.shape, &dense].into_iter().all(|it| capabilities.takes_static(it))
            && capabilities.takes_partitions(self.partition_types.iter())
            && capabilities.takes_corner(|| refusal == Some(&Error::NoLevels) || is_indirect())
    }

    fn laws(&self, answer: Option<&Shape>) -> Law {
        let keeps_request =
            |it: &Shape| jagcheck_reference::shape::refines(&erased(it), &erased(&self.shape));
        require(answer.is_none_or(keeps_request), "the result fits the requested shape")?;
        // With every shape known, the result is the request. The data op checks that case.
        World::all(&self.shapes(), &[]).try_for_each(|mut world| {
            let [values, default, shape] = [0, 1, 2].map(|which| world.shape(which));
            match (Self { values, default, shape, ..self.clone() }).reference(&Limits::DEFAULT) {
                Ok(real) => world.require_sound(&[real], answer.map(std::slice::from_ref)),
                Err(_) => Ok(()),
            }
        })
    }

    fn shapes(&self) -> Vec<&Shape> {
        vec![&self.values, &self.default, &self.shape]
    }
}
