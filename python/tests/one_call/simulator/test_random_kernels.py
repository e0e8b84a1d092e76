"""Random kernels give the very bits that NumPy does, in every dtype."""

import os
import random
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from jagcheck.testing import simulate

ml_dtypes = pytest.importorskip("ml_dtypes")

SEEDS = int(os.environ.get("JAGCHECK_SEEDS", "3"))
STEPS = 14

DTYPES = {
    "int1": np.bool_,
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bfloat16": ml_dtypes.bfloat16,
    "float8e4nv": ml_dtypes.float8_e4m3fn,
    "float8e5": ml_dtypes.float8_e5m2,
}


def tree_sum(x, axis):
    while x.shape[axis] > 1:
        x = np.add(*np.split(x, 2, axis))
    return x


def tree_scan(x, axis):
    if x.shape[axis] == 1:
        return x
    first, second = (tree_scan(half, axis) for half in np.split(x, 2, axis))
    return np.concatenate([first, first.take([-1], axis) + second], axis)


def quotient(a, b):
    """Triton rounds toward 0."""
    return (a - np.fmod(a, b)) // b


def looped(a, b):
    for turn in range(3):
        a = a + b if turn % 2 else a * b
    return a


def whole(a):
    """Small integers, whose products and sums no order can change."""
    return (a > 0).astype(np.float32) - 2 * (a < 0)


# Each is its source in Triton, and the same in NumPy. The tiles are square.
MOVES = [
    ("tl.trans({a})", lambda a, b: a.T),
    ("tl.flip({a}, 1)", lambda a, b: a[:, ::-1]),
    ("tl.where(rows < columns, {a}, {b})", lambda a, b: np.where(np.tri(len(a), dtype=bool), b, a)),
    ("tl.where({a} < {b}, {b}, {a})", lambda a, b: np.where(a < b, b, a)),
    ("tl.where({a} != {b}, {a}, {b})", lambda a, b: np.where(a != b, a, b)),
    (
        "tl.gather({a}, (rows + 3 * columns) % N, 0)",
        lambda a, b: np.take_along_axis(
            a, np.add.outer(range(len(a)), 3 * np.arange(len(a))) % len(a), 0
        ),
    ),
    (
        "tl.split(tl.join({a}, {b}).reshape(2, N, N).permute(1, 2, 0))[1]",
        lambda a, b: np.stack([a, b], -1).reshape(2, *a.shape)[1],
    ),
]
BITS = [
    ("{a} & {b}", np.bitwise_and),
    ("{a} | {b}", np.bitwise_or),
    ("{a} ^ {b}", np.bitwise_xor),
]
ARITHMETIC = [
    ("{a} + {b}", np.add),
    ("{a} - {b}", np.subtract),
    ("{a} * {b}", np.multiply),
    ("looped({a}, {b}, turns)", looped),
    ("{a} - tl.reduce({b}, 0, add, True)", lambda a, b: a - tree_sum(b, 0)),
    ("{a} + tl.reduce({b}, 1, add, True)", lambda a, b: a + tree_sum(b, 1)),
    ("tl.associative_scan({a}, 0, add)", lambda a, b: tree_scan(a, 0)),
    ("tl.associative_scan({a}, 1, add, True)", lambda a, b: tree_scan(a[:, ::-1], 1)[:, ::-1]),
    (
        "tl.dot(whole({a}), whole({b})).to(tl.int32)",
        lambda a, b: (whole(a) @ whole(b)).astype(np.int32),
    ),
]
INTEGERS = [
    ("{a} // ({b} & 62 | 1)", lambda a, b: quotient(a, b & 62 | 1)),
    ("{a} % ({b} & 62 | 1)", lambda a, b: np.fmod(a, b & 62 | 1)),
    ("{a} << ({b} & 7)", lambda a, b: a << (b & 7)),
    ("{a} >> ({b} & 7)", lambda a, b: a >> (b & 7)),
    ("tl.minimum({a}, {b})", np.minimum),
    ("{a} + tl.max({b}, 1, keep_dims=True).to(T)", lambda a, b: a + b.max(1, keepdims=True)),
    ("{a}.to(tl.int8)", lambda a, b: a.astype(np.int8)),
    ("{a}.to(tl.uint16).to(tl.float32) / 1024", lambda a, b: a.astype(np.uint16) / 1024),
]
FLOATS = [
    ("{a} / {b}", np.divide),
    ("tl.abs({a})", lambda a, b: np.abs(a)),
    ("tl.floor({a}.to(tl.float64))", lambda a, b: np.floor(a)),
    ("tl.sqrt_rn(tl.abs({a}).to(tl.float32))", lambda a, b: np.sqrt(np.abs(a).astype(np.float32))),
    (
        "{a}.to(tl.float32).to(tl.bfloat16)",
        lambda a, b: a.astype(np.float32).astype(ml_dtypes.bfloat16),
    ),
    ("{a}.to(tl.float16)", lambda a, b: a.astype(np.float16)),
    (
        "tl.where(tl.abs({a}) < 99, {a}, 0).to(tl.int32)",
        lambda a, b: np.where(np.abs(a) < 99, a, 0).astype(np.int32),
    ),
]

HEAD = """
import triton
import triton.language as tl

@triton.jit
def add(a, b):
    return a + b

@triton.jit
def whole(a):
    return ((a > 0).to(tl.float32) - 2 * (a < 0)).to(tl.float16)

@triton.jit
def looped(a, b, turns):
    for turn in range(turns):
        if turn % 2:
            a += b
        else:
            a *= b
    return a

@triton.jit
def kernel(x, out, size, turns, N: tl.constexpr, T: tl.constexpr):
    rows, columns = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    v0 = tl.load(x + rows * N + columns)
    v1 = tl.load(x + N * N + columns * N + rows, (rows < size) & (columns < size))
    v2 = tl.load(x + 3 * columns).broadcast_to(N, N)
"""


def steps_for(name):
    if name == "int1":
        return [*MOVES[:1], *MOVES[2:3], *BITS]
    return MOVES + ARITHMETIC + (BITS + INTEGERS if "int" in name else FLOATS)


def random_tiles(seed, dtype, size):
    generator = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "iub":
        shifts = generator.integers(0, 64, (2, size, size))
        return (generator.integers(-(1 << 63), 1 << 63, shifts.shape) >> shifts).astype(dtype)
    return (generator.normal(size=(2, size, size)) * 3).astype(dtype)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("name", DTYPES)
def test_a_random_kernel_agrees_with_numpy(name, seed):
    rng, dtype = random.Random(f"{name} {seed}"), np.dtype(DTYPES[name])
    size = rng.choice([16, 32])
    x, kept = random_tiles(seed, dtype, size), rng.randrange(2, size)
    is_kept = np.outer(np.arange(size) < kept, np.arange(size) < kept)
    third = np.broadcast_to(x.reshape(-1)[: 3 * size : 3], (size, size))
    values, source = [x[0], np.where(is_kept, x[1].T, np.zeros((), dtype)), third], HEAD
    for number in range(3, 3 + STEPS):
        text, function = rng.choice(steps_for(name))
        a, b = rng.sample(range(number), 2)
        # FP8 has no arithmetic of its own, and saturates.
        is_fp8 = name.startswith("float8")
        suffix, wide = (".to(tl.float32)", np.float32) if is_fp8 else ("", dtype)
        with np.errstate(all="ignore"):
            result = function(values[a].astype(wide), values[b].astype(wide))
            if is_fp8:
                largest = float(ml_dtypes.finfo(dtype).max)
                result = result.astype(np.float32).clip(-largest, largest)
            values.append(result.astype(dtype))
        text = text.format(a=f"v{a}{suffix}", b=f"v{b}{suffix}")
        source += f"    v{number} = ({text}){suffix}.to(T)\n"
        source += f"    tl.store(out + {number - 3} * N * N + rows * N + columns, v{number})\n"

    Path("random_kernel.py").write_text(source)
    out, element = np.zeros((STEPS, size, size), dtype), getattr(tl, name)
    pointers = [torch.from_numpy(it.view(f"i{dtype.itemsize}")) for it in (x, out)]
    with simulate():
        kernel = runpy.run_path("random_kernel.py")["kernel"]
        kernel[(1,)](*(triton.reinterpret(it, element) for it in pointers), kept, 3, size, element)
    for step, (actual, expected) in enumerate(zip(out, values[3:]), 3):
        is_nan = (actual != actual) & (expected != expected)  # noqa: PLR0124
        bits = [np.ascontiguousarray(it).view(f"u{dtype.itemsize}") for it in (actual, expected)]
        assert ((bits[0] == bits[1]) | is_nan).all(), f"v{step} differs in\n{source}"
