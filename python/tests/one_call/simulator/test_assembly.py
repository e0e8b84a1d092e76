"""Inline PTX, beside what PyTorch computes."""

from math import inf, nan

import pytest
import torch
import triton
import triton.language as tl

from jagcheck.testing import simulate

A = torch.tensor(
    [0.0, -0.0, 1.0, -1.5, 2.5, 0.3, 1e-40, -1e-40, 3e38, 21, -30, 500, inf, -inf, nan, 7]
)
B = A.roll(5).index_fill(0, torch.tensor([2]), 1.0)
WORDS = torch.tensor([0, 1, -1, 5, -77, 2**31 - 1, -(2**31), 0x1234_5678] * 2, dtype=torch.int32)
SHIFTS = torch.tensor([0, 1, 4, 31, 32, 33, 100, 8] * 2, dtype=torch.int32).roll(1)

SOFTPLUS = """{
    .reg .pred big;  // A comment; with $9 in it.
    setp.gt.f32 big, $1, 20.;
    @big mov.f32 $0, $1;
    @!big mul.rn.f32 $0, $1, 0f3FB8AA3B;
    { .reg .f32 big; ex2.approx.f32 big, $0; add.f32 big, big, 1.0; lg2.approx.f32 $0, big; }
    mul.f32 $0, $0, 6.931471805599453e-1;
    selp.f32 $0, $1, $0, big;
}"""


@triton.jit
def _kernel(a, b, out, TEXT: tl.constexpr, REGISTERS: tl.constexpr, PACK: tl.constexpr):
    lanes = tl.arange(0, 16)
    operands = [tl.load(a + lanes), tl.load(b + lanes)]
    results = tl.inline_asm_elementwise(TEXT, REGISTERS, operands, out.dtype.element_ty, True, PACK)
    tl.store(out + lanes, results)


def run(text, a, b, dtype, registers="=r,r,r", pack=1):
    out = torch.empty(16, dtype=dtype)
    with simulate(None):
        _kernel[(1,)](a, b, out, text, registers, pack)
    return out


def flushed(x):
    return torch.where(x.abs() < torch.finfo(x.dtype).tiny, x * 0, x)


def saturated(x, dtype):
    return (
        x.clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max).to(dtype).view(torch.uint8).int()
    )


OF_FLOATS = {
    "add.rn.f32 $0, $1, $2;": A + B,
    "sub.f32 $0, $1, $2;": A - B,
    "mul.ftz.f32 $0, $1, $2;": flushed(flushed(A) * flushed(B)),
    "div.full.f32 $0, $1, $2;": A / B,
    "fma.rn.f32 $0, $1, $2, -8.;": (A.double() * B - 8).float(),
    "min.f32 $0, $1, $2; abs.f32 $0, $0;": A.fmin(B).abs(),
    "max.f32 $0, $1, $2; neg.f32 $0, $0;": -A.fmax(B),
    "rcp.approx.ftz.f32 $0, $1;": flushed(1 / flushed(A)),
    "sqrt.rn.f32 $0, $1;": A.sqrt(),
    "rsqrt.approx.f32 $0, $1;": A.rsqrt(),
    "sin.approx.f32 $0, $1; cos.approx.f32 $0, $0; tanh.approx.f32 $0, $0;": A.sin().cos().tanh(),
    "cvt.rn.bf16.f32 $0, $1; cvt.f32.bf16 $0, $0;": A.bfloat16().float(),
    "cvt.rn.f16.f32 $0, $1; cvt.f32.f16 $0, $0;": A.half().float(),
    SOFTPLUS: torch.where(A > 20, A, (A.exp() + 1).log()),
}
OF_WORDS = {
    "add.s32 $0, $1, -3; sub.u32 $0, $0, $2;": WORDS - 3 - SHIFTS,
    "and.b32 $0, $1, 0xF0F0; or.b32 $0, $0, 1; xor.b32 $0, $0, $2;": (WORDS & 0xF0F0 | 1) ^ SHIFTS,
    "not.b32 $0, $1; cvt.u16.u32 $0, $0;": ~WORDS & 0xFFFF,
    "shl.b32 $0, $1, $2;": (WORDS.long() << SHIFTS.clamp(max=32)).int(),
    "shr.s32 $0, $1, $2;": WORDS >> SHIFTS.clamp(max=31),
    "shr.u32 $0, $1, $2;": ((WORDS.long() & 0xFFFF_FFFF) >> SHIFTS.clamp(max=32)).int(),
}


@pytest.mark.parametrize("text", OF_FLOATS, ids=lambda text: text.split()[0])
def test_floats(text):
    actual = run(text, A, B, torch.float32, "=f,f,f")
    torch.testing.assert_close(actual, OF_FLOATS[text], rtol=1e-6, atol=0, equal_nan=True)


@pytest.mark.parametrize("text", OF_WORDS, ids=lambda text: text.split()[0])
def test_words(text):
    assert run(text, WORDS, SHIFTS, torch.int32).equal(OF_WORDS[text])


@pytest.mark.parametrize(
    ("test", "a", "b", "expected"),
    [
        ("le.f32", A, B, A <= B),
        ("ne.f32", A, B, (A < B) | (A > B)),
        ("geu.f32", A, B, ~(A < B)),
        ("lt.s32", WORDS, SHIFTS, WORDS < SHIFTS),
        ("lt.u32", WORDS, SHIFTS, (WORDS >= 0) & (WORDS < SHIFTS)),
        ("eq.b32", WORDS, WORDS.abs(), WORDS == WORDS.abs()),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_comparisons(test, a, b, expected):
    text = f".reg .pred p; setp.{test} p, $1, $2; selp.u32 $0, 1, 0, p;"
    assert run(text, a, b, torch.int32).equal(expected.int())


def test_conversions_round_to_even_and_saturate():
    rounded = A.double().nan_to_num(0).round().clamp(-(2**31), 2**31 - 1).int()
    assert run("cvt.rni.s32.f32 $0, $1;", A, B, torch.int32).equal(rounded)
    assert run("cvt.rn.f16.f32 $0, $1;", B, B, torch.half, "=h,f,f")[:3].equal(B[:3].half())
    a, b = (it.nan_to_num(0, inf, -inf) for it in (A, B))
    for name, dtype in {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}.items():
        pairs = run(f"cvt.rn.satfinite.{name}x2.f32 $0, $1, $2;", a, b, torch.int32)
        assert pairs.equal(saturated(a, dtype) << 8 | saturated(b, dtype))


def test_each_result_has_its_register():
    @triton.jit
    def kernel(x):
        text: tl.constexpr = "add.s32 $0, $2, 1; sub.s32 $1, $2, 1;"
        more, less = tl.inline_asm_elementwise(
            text, "=r,=r,r", [tl.load(x)], (tl.int32, tl.int32), True, 1
        )
        tl.store(x + 1, more)
        tl.store(x + 2, less)

    x = torch.tensor([5, 0, 0], dtype=torch.int32)
    with simulate(None):
        kernel[(1,)](x)
    assert x.tolist() == [5, 6, 4]


@pytest.mark.parametrize(
    "statement",
    [
        "add.rz.f32 $0, $1, $2",
        "max.NaN.f32 $0, $1, $2",
        "add.f32 $0, $1",
        "add.s32 $0, $1, 010",
        "add.s32 $0, $1, $3",
        "mov.b32 $0, {$1, $2}",
        "ld.global.b32 $0, [$1]",
        "shfl.sync.bfly.b32 $0, $1, 16, 31, -1",
        "trap",
    ],
)
def test_any_other_statement_is_named_and_not_guessed_at(statement):
    with pytest.raises(RuntimeError) as caught:
        run(f"mov.b32 $0, $1; {statement};", A, B, torch.float32)
    assert f"cannot run the inline assembly `{statement}`" in str(caught.value)


@pytest.mark.parametrize(("registers", "pack"), [("=r,r,0", 1), ("=r,=r,r,r,r,r", 2)])
def test_nor_are_tied_or_packed_registers(registers, pack):
    with pytest.raises(RuntimeError, match="cannot run the inline assembly"):
        run("mov.b32 $0, $1;", A, B, torch.float32, registers, pack)
