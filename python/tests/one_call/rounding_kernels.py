"""Kernels that round as those in 16 bits do. They are right unless they are given a fault."""

from functools import partial

import torch
from torch.nn import functional

from jagcheck.testing import Indices, Op, Packed, PerRow, Shared

ITEMS = Packed("n", "d")
HEADS = Packed("n", "h", "d")


def stored(x, dtype):
    """As it is after a trip through memory, unless that would overflow."""
    narrow = x.to(dtype).float()
    return torch.where(narrow.isfinite(), narrow, x)


def masked_scores(q, k, scale, causal):
    """From [h, n, d]. A query that sees no key has scores of -inf."""
    behind = torch.arange(q.shape[1])[:, None] + k.shape[1] - q.shape[1] - torch.arange(k.shape[1])
    return (q @ k.mT * scale).masked_fill((behind < 0) & causal, -torch.inf)


def online(scores, v, dtype, fault, tile=64):
    """The result and the log-sum-exp."""
    most = scores.new_full((*scores.shape[:2], 1), -torch.inf)
    total, sums = torch.zeros_like(most), v.new_zeros(*scores.shape[:2], v.shape[2])
    for part, values in zip(scores.split(tile, 2), v.split(tile, 1)):
        if part.numel():
            new_most = most.maximum(part.amax(2, True))
            base = new_most.nan_to_num(neginf=0.0)
            weights, factor, most = (part - base).exp(), (most - base).exp(), new_most
            total = total * factor + weights.sum(2, True)
            sums = sums * factor + stored(weights, dtype) @ values
            sums = stored(sums, dtype) if fault == "narrow accumulator" else sums
    return sums / total.clamp(min=1e-30), most + total.log()


class Flash(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, scale, causal, parts, fault):
        scale *= 1.05 if fault == "scale 5% off" else 1
        scores = masked_scores(q.float(), k.float(), scale, causal)
        if fault == "key 256 lost":
            scores[:, :, 256:257] = -torch.inf
        elif fault == "overflowing scores":
            scores = scores.where(scores.to(q.dtype).isfinite(), torch.inf * scores)
        pairs = zip(scores.tensor_split(parts, 2), v.float().tensor_split(parts, 1))
        results, totals = zip(*(online(*it, q.dtype, fault) for it in pairs))
        log_total = torch.stack(totals).logsumexp(0)
        shares = (torch.stack(totals) - log_total).exp().nan_to_num(0.0)
        out = (shares * stored(torch.stack(results), q.dtype)).sum(0).to(q.dtype)
        ctx.save_for_backward(q, k, v, out, log_total)
        ctx.settings = scale, causal, fault
        return out

    @staticmethod
    def backward(ctx, upstream):
        (scale, causal, fault), dtype = ctx.settings, upstream.dtype
        q, k, v, out, log_total, upstream = (it.float() for it in (*ctx.saved_tensors, upstream))
        scores = masked_scores(q, k, scale, causal)
        weights = (scores - log_total.nan_to_num(neginf=0.0)).exp()
        of_scores = weights * (upstream @ v.mT - (upstream * out).sum(2, True))
        of_scores, keys = stored(of_scores, dtype), k.shape[1]
        dq, dk = of_scores @ k * scale, of_scores.mT @ q * scale
        if fault in ("no dq above 128 keys", "no dk above 128 keys") and keys > 128:
            (dq if "dq" in fault else dk).zero_()
        elif fault == "dq negated above 64 keys" and keys > 64:
            dq = -dq
        elif fault == "dk 10% off":
            dk = 1.1 * dk
        elif fault == "infinite dq for low scores" and (log_total < -100).any():
            dq = dq + torch.inf * (log_total < -100) * (log_total > -torch.inf)
            dq = dq.where(~dq.isnan(), of_scores @ k * scale)
        gradients = dq, dk, stored(weights, dtype).mT @ upstream
        return *(it.to(dtype) for it in gradients), None, None, None, None


def by_row(attend, q, k, v, q_lengths, k_lengths):
    """`attend` takes one row, with its heads first."""
    k, v = (it.repeat_interleave(q.shape[1] // it.shape[1], 1) for it in (k, v))
    lengths = (q_lengths, k_lengths, k_lengths)
    rows = zip(*(it.transpose(0, 1).split(own.tolist(), 1) for it, own in zip((q, k, v), lengths)))
    return torch.cat([attend(*it) for it in rows], 1).transpose(0, 1)


def flash(q, k, v, q_lengths, k_lengths, scale, causal, parts=1, fault=None):
    attend = lambda *row: Flash.apply(*row, scale, causal, parts, fault)
    return by_row(attend, q, k, v, q_lengths, k_lengths)


def self_flash(q, k, v, lengths, causal=True, parts=1, fault=None):
    return flash(q, k, v, lengths, lengths, q.shape[2] ** -0.5, causal, parts, fault)


def eager_attention(q, k, v, lengths, scale, causal):
    """Every step in the tensors' dtype, which is right only in bfloat16."""
    attend = lambda q, k, v: masked_scores(q, k, scale, causal).softmax(2) @ v
    return by_row(attend, q, k, v, lengths, lengths)


def sdpa_of_one_row(q, k, v):
    heads_first = (it.transpose(0, 1)[None] for it in (q, k, v))
    return functional.scaled_dot_product_attention(*heads_first, is_causal=True)[0].transpose(0, 1)


def each_row(function):
    def kernel(lengths, **packed):
        rows = zip(*(it.split(lengths.tolist()) for it in packed.values()))
        return torch.cat([function(*row) for row in rows])

    return kernel


def sdpa(q, k, v, lengths):
    return each_row(sdpa_of_one_row)(lengths, q=q, k=k, v=v)


def rms_norm(x, gain, fault=None):
    """As Llama has it."""
    wide = x.float() if x.dtype != torch.float64 else x
    squares = x.square().float() if fault == "narrow squares" else wide.square()
    unit = wide * (squares.mean(1, True) + 1e-5).rsqrt()
    return unit.to(x.dtype) * (gain * 1.02 if fault == "2% too large" else gain)


def eager_rms_norm(x, gain):
    return x * (x.square().mean(1, True) + 1e-5).rsqrt() * gain


def linear_attention_of_one_row(q, k, v):
    return (q @ k.T).tril() @ v


def chunked_linear_attention(q, k, v, lengths):
    def of_row(*row):
        state, parts = torch.zeros(q.shape[1], v.shape[1]), []
        for a, b, c in zip(*(it.float().split(16) for it in row)):
            parts.append(a @ stored(state, q.dtype) + stored((a @ b.T).tril(), q.dtype) @ c)
            state = state + b.T @ c
        return torch.cat(parts).to(q.dtype)

    return each_row(of_row)(lengths, q=q, k=k, v=v)


def gated_scan_of_one_row(q, k, g):
    totals = g.cumsum(0)
    return q * totals.exp() * (k * (-totals).exp()).cumsum(0)


class GatedScan(torch.autograd.Function):
    """The gate's gradient comes from the two others, once they are stored."""

    @staticmethod
    def forward(ctx, q, k, g, fault):
        ctx.save_for_backward(q, k, g)
        ctx.fault = fault
        return gated_scan_of_one_row(q.float(), k.float(), g.float()).to(q.dtype)

    @staticmethod
    def backward(ctx, upstream):
        q, k, g = (it.float() for it in ctx.saved_tensors)
        _, pull_back = torch.func.vjp(lambda q, k: gated_scan_of_one_row(q, k, g), q, k)
        dq, dk = (stored(it, upstream.dtype) for it in pull_back(upstream.float()))
        dg = (q * dq - (0.8 if ctx.fault else 1) * k * dk).flip(0).cumsum(0).flip(0)
        return *(it.to(upstream.dtype) for it in (dq, dk, dg)), None


def gated_scan(q, k, g, lengths, fault=False):
    return each_row(lambda *row: GatedScan.apply(*row, fault))(lengths, q=q, k=k, g=g)


def mean_pool(x, row_ids, lengths):
    sums = torch.zeros(len(lengths), x.shape[1]).index_add(0, row_ids, x.float())
    return (sums * stored(1 / lengths[:, None], x.dtype)).to(x.dtype)


def cross_entropy(x, ids):
    wide = x.float()
    return (wide.logsumexp(1) - wide.gather(1, ids.long()[:, None])[:, 0]).to(x.dtype)


def eager_cross_entropy(x, ids):
    return x.logsumexp(1) - x.gather(1, ids.long()[:, None])[:, 0]


def layer_norm(x, gain, bias):
    return functional.layer_norm(x, gain.shape, gain, bias)


def against_itself(function, arguments=None, returns=ITEMS):
    return function, Op(arguments or {"x": ITEMS}, returns, function)


NORM = {"x": ITEMS, "gain": Shared("d")}
QKV = {"q": HEADS, "k": HEADS, "v": HEADS}
RMS_NORM = Op(NORM, ITEMS, rms_norm)
ATTENTION = Op(QKV, HEADS, sdpa_of_one_row)
LOSS = Op(
    {"x": ITEMS, "ids": Indices("n", below="d")},
    Packed("n"),
    lambda x, ids: functional.cross_entropy(x, ids, reduction="none"),
)
GATED_SCAN = Op(
    {"q": ITEMS, "k": ITEMS, "g": Packed("n", "d", within=(-1, 0))},
    ITEMS,
    lambda q, k, g: torch.stack(
        [
            q[t] * sum(k[s] * g[s + 1 : t + 1].sum(0).exp() for s in range(t + 1))
            for t in range(len(q))
        ]
    ),
)
LAYER_NORM = against_itself(layer_norm, NORM | {"bias": Shared("d")})
NORMALIZE = against_itself(lambda x: functional.normalize(x))

RIGHT = {
    "flash attention": (flash, "attention"),
    "split attention": (partial(flash, parts=5), "attention"),
    "own flash attention": (self_flash, ATTENTION),
    "own split attention": (partial(self_flash, parts=5), ATTENTION),
    "sdpa": (sdpa, ATTENTION),
    "rms_norm": against_itself(
        lambda x, gain: functional.rms_norm(x, gain.shape, gain, 1e-5), NORM
    ),
    "Llama's norm": (rms_norm, RMS_NORM),
    "gelu": against_itself(lambda x: functional.gelu(x)),
    "softmax of items": against_itself(lambda x: x.softmax(1)),
    "log-softmax": against_itself(lambda x: x.log_softmax(1)),
    "swiglu": against_itself(lambda x, y: functional.silu(x) * y, {"x": ITEMS, "y": ITEMS}),
    "cross-entropy": (cross_entropy, LOSS),
    "eager cross-entropy": against_itself(eager_cross_entropy, LOSS.arguments, Packed("n")),
    "mean pool": (mean_pool, Op({"x": ITEMS}, PerRow("d"), lambda x: x.mean(0))),
    "chunked linear attention": (
        chunked_linear_attention,
        Op({"q": ITEMS, "k": ITEMS, "v": ITEMS}, ITEMS, linear_attention_of_one_row),
    ),
}

RIGHT_IN_BFLOAT16 = {
    "normalize": NORMALIZE,
    "eager attention": (eager_attention, "attention"),
    "eager norm": (eager_rms_norm, RMS_NORM),
    "eager gelu": against_itself(
        lambda x: 0.5 * x * (1 + (0.7978845608 * (x + 0.044715 * x * x * x)).tanh())
    ),
}
