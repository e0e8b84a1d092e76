"""Kernels in plain PyTorch, and references for one row. A kernel can be given a fault to have."""

import torch
from torch.nn import functional


def rows_of(offsets):
    return zip(offsets.tolist(), offsets[1:].tolist())


def row_reduce(values, offsets, reduction, fault=None):
    out = values.new_empty(len(offsets) - 1, *values.shape[1:])
    of_empty = {"sum": 0.0, "mean": torch.nan, "max": -torch.inf, "min": torch.inf}[reduction]
    for row, (start, end) in enumerate(rows_of(offsets)):
        items = values[start : None if fault == "to the end" and row == len(out) - 1 else end]
        reduce = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}
        out[row] = reduce[reduction](items.double(), 0) if len(items) else of_empty
        if fault == "maximum from zero" and reduction == "max" and len(items):
            out[row].clamp_(min=0)
    return out


def row_cumsum(values, offsets, lengths, fault=None):
    if fault == "one scan":
        sums = functional.pad(values.double().movedim(0, -1).cumsum(-1), (1, 0)).movedim(-1, 0)
        return (sums[1:] - sums[offsets[:-1]].repeat_interleave(lengths, 0)).to(values.dtype)
    return torch.cat([it.float().cumsum(0) for it in values.split(lengths.tolist())]).to(values)


def row_contract(a, b, row_ids, lengths, fault=None):
    products = a.float()[:, :, None] * b.float()[:, None, :]
    rows = int(row_ids.max()) + 1 if fault == "rows from ids" and len(a) else len(lengths)
    return products.new_zeros(rows, *products.shape[1:]).index_add(0, row_ids, products).to(a)


def attention(q, k, v, q_offsets, k_offsets, scale, causal, window, fault=None):
    groups, out = q.shape[1] // k.shape[1], []
    if fault == "heads in turn":
        k, v = (it.repeat(1, groups, 1) for it in (k, v))
    else:
        k, v = (it.repeat_interleave(groups, 1) for it in (k, v))
    for (q_start, q_end), (k_start, k_end) in zip(rows_of(q_offsets), rows_of(k_offsets)):
        queries, keys = q_end - q_start, k_end - k_start
        own = torch.arange(queries)[:, None] + (0 if fault == "start aligned" else keys - queries)
        behind = own - torch.arange(keys)
        is_seen = behind >= 0 if causal else torch.ones_like(behind, dtype=torch.bool)
        if window is not None:
            is_seen &= behind < window if fault == "short window" else behind <= window
        scores = torch.einsum("qhd,khd->hqk", q[q_start:q_end].float(), k[k_start:k_end].float())
        scores = (scale * scores).masked_fill(~is_seen & is_seen.any(1, True), -torch.inf)
        weights = scores.softmax(-1) * is_seen
        out.append(torch.einsum("hqk,khe->qhe", weights, v[k_start:k_end].float()))
    return torch.cat(out).to(q.dtype)


def conv_of_one_row(x, w):
    padded = functional.pad(x, (0, 0, len(w) - 1, 0))
    return sum(padded[tap : tap + len(x)] * w[tap] for tap in range(len(w)))


def _shifted(x, by, positions):
    """Each item replaced by the one `by` before it in its row, or by zero."""
    return torch.where((positions >= by)[:, None], x.roll(by, 0), 0)


class _Conv(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, positions, remaining, fault):
        ctx.save_for_backward(x, w, positions, remaining)
        ctx.fault = fault
        taps = enumerate(w.float().flip(0))
        return sum(_shifted(x.float(), by, positions) * tap for by, tap in taps).to(x.dtype)

    @staticmethod
    def backward(ctx, upstream):
        x, w, positions, remaining = ctx.saved_tensors
        if ctx.fault == "contiguous upstream" and 0 not in upstream.stride():
            upstream = upstream.as_strided(upstream.shape, (upstream.shape[1], 1))
        if ctx.fault == "gradient across rows":
            remaining = torch.arange(len(x)).flip(0)
        upstream, of_x = upstream.float(), 0
        of_w = torch.empty_like(w)
        for by, tap in enumerate(w.float().flip(0)):
            of_x += torch.where((remaining >= by)[:, None], upstream.roll(-by, 0), 0) * tap
            if ctx.fault != "unwritten gradient" or by < len(x):
                of_w[-1 - by] = (upstream * _shifted(x.float(), by, positions)).sum(0)
        return of_x.to(x.dtype), of_w, None, None, None


def conv(x, w, offsets, row_ids, fault=None):
    items = torch.arange(len(x))
    positions = items if fault == "across rows" else items - offsets[row_ids]
    return _Conv.apply(x, w, positions, offsets[row_ids + 1] - 1 - items, fault)


def bag_of_one_row(ids, table, scale):
    return table[ids].sum(0) * scale, ids.max() if len(ids) else -1


def bag(ids, table, scale, row_ids, fault=None):
    counts = torch.zeros(len(scale), len(table))
    counts.index_put_((row_ids, ids), torch.tensor(1.0), accumulate=fault != "repeats lost")
    most = torch.full((len(scale),), -1).scatter_reduce(0, row_ids.long(), ids.long(), "amax")
    return (counts @ table.float() * scale.float()[:, None]).to(table.dtype), most


def scan_of_one_row(x, gate):
    states = [torch.zeros_like(x[0])]
    for item, kept in zip(x, gate):
        states.append(kept * states[-1] + item)
    return torch.stack(states[1:])


def scan(x, gate, offsets, fault=None):
    out, state = torch.empty_like(x), 0.0
    for start, end in rows_of(offsets):
        state = state if fault == "state kept" else 0.0
        for at in range(start, end):
            if fault == "state lost at 32" and (at - start) % 32 == 0:
                state = 0.0
            out[at] = state = gate[at].float() * state + x[at].float()
    return out
