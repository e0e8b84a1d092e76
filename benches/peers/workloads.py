"""The inputs that every library gets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Lengths = Callable[[int], Array]


@dataclass
class Ragged:
    values: Array
    splits: list[Array]
    shape: tuple[int, ...]
    default: int = 0


random = np.random.default_rng(0)


def uniform(least: int, most: int) -> Lengths:
    return lambda rows: random.integers(least, most + 1, rows)


def lognormal(rows: int) -> Array:
    return random.lognormal(5, 0.7, rows).astype(np.int64)


def geometric(rows: int) -> Array:
    return random.geometric(0.25, rows)


def poisson(mean: int) -> Lengths:
    return lambda rows: random.poisson(mean, rows)


def ragged(dtype: str, shape: tuple[int, ...], *levels: Lengths, default: int = 0) -> Ragged:
    count, splits = shape[0], []
    for lengths in levels:
        splits.append(offsets_of(lengths(count)))
        count = splits[-1][-1]
    values = random.integers(2, 100, (count, *shape[len(levels) + 1 :])).astype(dtype)
    return Ragged(values, splits, shape, default)


def padding() -> Iterator[tuple[str, Ragged]]:
    yield "tiny", ragged("int32", (8, 16), uniform(0, 16))
    yield "tokens", ragged("int32", (256, 512), lognormal)
    yield "ids", ragged("int64", (16_384, 16), geometric)
    yield "events", ragged("float32", (1 << 20, 8), poisson(3))
    yield "embeddings", ragged("float32", (512, 200, 128), uniform(1, 200))
    yield "documents", ragged("int32", (512, 32, 48), uniform(1, 32), uniform(1, 48))


def cliffs() -> Iterator[tuple[str, Ragged]]:
    yield "ids of 1 byte", ragged("uint8", (16_384, 16), geometric)
    yield "ids of 2 bytes", ragged("float16", (16_384, 16), geometric)
    yield "ids 13 wide", ragged("int32", (16_384, 13), geometric)
    yield "101 wide", ragged("int32", (4096, 101), uniform(0, 101))
    yield "ids padded with 1", ragged("int64", (16_384, 16), geometric, default=1)
    yield "a giant row", ragged("float32", (64, 1 << 16), lambda rows: (np.arange(rows) == 9) << 16)


def splitting() -> Iterator[tuple[str, Array, list[int]]]:
    yield "split-qkv", random.random((2048, 1536), np.float32), [1024, 256, 256]
    yield "split-narrow", random.random((1 << 18, 12), np.float32), [4, 1, 7]


def adding() -> Iterator[tuple[str, list[Ragged]]]:
    """The values are small whole numbers, so every order of summing gives one result."""
    first = ragged("float32", (1 << 17, 0), poisson(8))
    for count in [2, 8]:
        copies = [(first.values + term, [first.splits[0].copy()]) for term in range(count)]
        yield f"add {count}", [Ragged(values, splits, first.shape) for values, splits in copies]


def offsets_of(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)])


def normal(*shape: int) -> Array:
    return random.standard_normal(shape, np.float32)


def reducing() -> Iterator[tuple[str, Array, Array]]:
    for name, lengths, inner in [
        ("events", 1 + poisson(3)(1 << 18), ()),
        ("scores", np.minimum(lognormal(2048), 900), ()),
        ("embeddings", uniform(1, 200)(512), (128,)),
    ]:
        yield name, normal(lengths.sum(), *inner), offsets_of(lengths)


def multiplying() -> Iterator[tuple[str, Array, Array, Array]]:
    for name, lengths, depth, columns in [
        ("matmul for experts", uniform(0, 512)(16), 512, 512),
        ("matmul, short", uniform(1, 16)(2048), 64, 64),
        ("matmul, few tokens", uniform(1, 4)(32), 1024, 512),
    ]:
        weights = normal(len(lengths), depth, columns)
        yield name, normal(lengths.sum(), depth), offsets_of(lengths), weights


def attending() -> Iterator[tuple[str, list[Array], Array, Array]]:
    """Each has q, k and v, and the offsets of the queries and of the keys."""
    prompts, short = uniform(16, 512)(16), uniform(1, 32)(1024)
    for name, queries, keys, heads, key_heads, size in [
        ("attention, prompts", prompts, prompts, 8, 8, 64),
        ("attention, short", short, short, 4, 4, 32),
        ("attention, decoding", uniform(1, 1)(16), uniform(128, 2048)(16), 32, 8, 128),
    ]:
        q, (k, v) = normal(queries.sum(), heads, size), normal(2, keys.sum(), key_heads, size)
        yield name, [q, k, v], offsets_of(queries), offsets_of(keys)
