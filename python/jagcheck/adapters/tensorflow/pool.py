"""`tf.nest`, and the tensor pool of TF-GAN."""

import runpy
from importlib.metadata import distribution
from typing import Any

import tensorflow as tf

from ...adapter import Array, Unsupported

# This file stands alone, while importing the package needs releases of TensorFlow that are gone.
POOL_FILE = "tensorflow_gan/python/features/random_tensor_pool.py"
gan_pool = runpy.run_path(str(distribution("tensorflow-gan").locate_file(POOL_FILE)))["tensor_pool"]

# The older conditionals leave the random op in the graph itself, where it can be seeded.
tf.compat.v1.disable_control_flow_v2()


def nest_flatten(nest: Any) -> Any:
    return tf.nest.flatten(nest)


def nest_pack(structure: Any, leaves: list[Array]) -> Any:
    return tf.nest.pack_sequence_as(structure, leaves)


def dtypes_of(sample: Any) -> Any:
    return tf.nest.map_structure(lambda it: tf.as_dtype(it.dtype), sample)


def tensor_pool(
    pool_size: int,
    probability: float,
    queue_seed: list[int],
    coin_seed: list[int],
    inputs: list[Any],
) -> list[Any]:
    dtypes = dtypes_of(inputs[0]) if inputs else tf.int32
    if any(dtypes_of(sample) != dtypes for sample in inputs):
        raise Unsupported("samples that differ in structure or dtype, for one graph")
    if pool_size >= 2**31:
        raise Unsupported("a pool size past int32")

    with tf.Graph().as_default() as graph:
        sample = tf.nest.map_structure(tf.compat.v1.placeholder, dtypes)
        pooled = gan_pool(sample, pool_size, probability)
    seeds = {"RandomShuffleQueueV2": queue_seed, "RandomUniform": coin_seed}
    for op in graph.get_operations():
        for name, seed in zip(("seed", "seed2"), seeds.get(op.type, [])):
            op._set_attr(name, tf.compat.v1.AttrValue(i=seed))

    config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        feeds = (dict(zip(tf.nest.flatten(sample), tf.nest.flatten(it))) for it in inputs)
        return [session.run(pooled, feed) for feed in feeds]


OPS = (nest_flatten, nest_pack, tensor_pool)
