"""What each kernel must give for one row, in plain PyTorch."""

import torch


def attention_after_a_prefix(q, k, v, old_k, old_v):
    """With its log-sum-exp."""
    k, v = (
        torch.cat(it).repeat_interleave(q.shape[1] // k.shape[1], 1)
        for it in [(old_k, k), (old_v, v)]
    )
    scores = torch.einsum("qhd,khd->qhk", q, k) * q.shape[-1] ** -0.5
    is_later = torch.arange(len(k)) > torch.arange(len(old_k), len(k))[:, None, None]
    scores = scores.masked_fill(is_later, -torch.inf)
    return torch.einsum("qhk,khd->qhd", scores.softmax(-1), v), scores.logsumexp(-1)


def attention_of_one_query(q, k, v):
    k, v = (it.repeat_interleave(len(q) // k.shape[1], 1) for it in (k, v))
    scores = torch.einsum("hd,khd->hk", q, k) * q.shape[-1] ** -0.5
    return torch.einsum("hk,khd->hd", scores.softmax(-1), v)


def merged(a, a_sums, b, b_sums):
    a_sums, b_sums = (it.masked_fill(it.isinf(), -torch.inf) for it in (a_sums, b_sums))
    sums = torch.logaddexp(a_sums, b_sums)
    a_share, b_share = ((it - sums).exp().nan_to_num(0)[..., None] for it in (a_sums, b_sums))
    return a * a_share + b * b_share, sums


def convolution(x, w, bias, state):
    """Causal, with SiLU. The state is [d, the last inputs], and its new value comes second."""
    taps, inputs = w.shape[1], torch.cat([state.T, x])
    first = state.shape[1] - taps + 1
    total = sum(inputs[first + tap :][: len(x)] * w[:, tap] for tap in range(taps))
    return torch.nn.functional.silu(total + bias), inputs[len(x) :].T


def resumed_convolution(x, w, bias, state, is_resumed):
    """The state is [the last inputs, d]."""
    y, state = convolution(x, w, bias, state.T * is_resumed)
    return y, state.T


def gated_norm(x, gate, w):
    return torch.nn.functional.rms_norm(x, w.shape, w, 1e-6) * torch.nn.functional.silu(gate)


def gated_sum(x, experts, gates):
    return (x.unflatten(0, gates.shape) * (gates * (experts >= 0))[..., None]).sum(1)


def copied_to_experts(x, experts):
    return x[:, None].expand(-1, experts.shape[1], -1), experts


def routed_product(x, x_scale, w, w_scale, experts, gates):
    products = torch.einsum("nk,emk->nem", x * x_scale, w * w_scale)
    return products[torch.arange(len(x))[:, None], experts] * (gates * (experts >= 0))[..., None]


def quantized(x, group):
    groups = x.unflatten(1, (-1, group))
    scales = groups.abs().amax(-1).clamp(min=1e-10) / 448
    return (groups / scales[..., None]).flatten(1), scales


def require_aligned(experts, pairs, blocks, total, e, block):
    """Each expert has whole blocks, which hold its pairs of a token and a route in any order."""
    experts, start = experts.flatten(), 0
    for expert in range(e):
        own = torch.nonzero(experts == expert)[:, 0].tolist()
        own += [len(experts)] * (-len(own) % block)
        assert sorted(pairs[start:][: len(own)].tolist()) == own
        assert (blocks[start // block :][: len(own) // block] == expert).all()
        start += len(own)
    assert total == start


def gated_delta_rule(q, k, v, g, beta, state):
    """`g` has a gate for each head, or for each row of each head's state."""
    q, k = (it / (it.square().sum(-1, keepdim=True) + 1e-6).sqrt() for it in (q, k))
    outputs = [v[:0]]
    for query, key, value, decay, rate in zip(q, k[..., None], v, g.exp(), beta):
        state = state * decay.view(len(state), -1, 1)
        state = state + key * ((value - (state * key).sum(1)) * rate[:, None])[:, None]
        outputs.append((state * query[..., None]).sum(1)[None])
    return torch.cat(outputs) * q.shape[-1] ** -0.5, state


def state_space_scan(x, dt, a, b, c, state):
    outputs = []
    for item, step, key, query in zip(x[..., None], dt[..., None, None], b, c):
        state = state * (step * a[:, None, None]).exp() + step * item * key
        outputs.append((state * query).sum(-1))
    return torch.stack(outputs), state


def gated_linear_attention(q, k, v, g, state):
    outputs = [v[:0]]
    for query, key, value, decay in zip(q[..., None], k[..., None], v, g.exp()[..., None]):
        state = state * decay + key * value[:, None]
        outputs.append((state * query).sum(1)[None])
    return torch.cat(outputs) * q.shape[-1] ** -0.5, state


def rotated(x, cos, sin, first, interleaved):
    r, cos, sin = cos.shape[1], cos[first:][: len(x), None], sin[first:][: len(x), None]
    a, b = (
        (x[..., 0 : 2 * r : 2], x[..., 1 : 2 * r : 2])
        if interleaved
        else (x[..., :r], x[..., r : 2 * r])
    )
    turned = torch.stack([a * cos - b * sin, a * sin + b * cos], -1 if interleaved else -2)
    return torch.cat([turned.flatten(-2), x[..., 2 * r :]], -1)


def causal_attention(q, k, v):
    k, v = (it.repeat_interleave(q.shape[1] // k.shape[1], 1) for it in (k, v))
    return torch.einsum("hqk,khe->qhe", _causal_weights(q, k), v)


def less_earlier_values(q, k, v, beta):
    """DeltaFormer's first stage: each value, less the attention over those that came before."""
    weights = _causal_weights(q[1:], k) * beta.T[:, 1:, None]
    lower = torch.nn.functional.pad(weights, (0, 0, 1, 0))
    values = v.transpose(0, 1)
    return torch.linalg.solve_triangular(lower, values, upper=False, unitriangular=True).transpose(
        0, 1
    )


def normalized_linear_attention(q, k, v):
    weights = torch.einsum("qhd,khd->hqk", q, k).tril()
    return torch.einsum("hqk,khe->qhe", weights / weights.sum(-1, keepdim=True), v)


def log_linear_attention(q, k, v, g, scales):
    """The level of two items is the highest bit in which their places differ."""
    places, totals = torch.arange(len(q)), g.cumsum(0)
    levels = ((places[:, None] ^ places) + 1).log2().ceil().long()
    decays = (totals[:, None] - totals).masked_fill(
        (places[:, None] < places)[..., None], -torch.inf
    )
    weights = (q[:, 0] @ k[:, 0].T)[..., None] * decays.exp() * scales[places[:, None], :, levels]
    return torch.einsum("qkh,khe->qhe", weights, v)


def gated_slot_attention(q, k, v, s, g):
    keys, values, outputs = 0, 0, []
    for query, key, value, slot, decay in zip(
        q[:, :, None], k, v, s[..., None], g.exp()[..., None]
    ):
        keys, values = keys * decay + slot * key[:, None], values * decay + slot * value[:, None]
        weights = ((keys * query).sum(-1) * q.shape[-1] ** -0.5).softmax(-1)
        outputs.append((weights[..., None] * values).sum(1))
    return torch.stack(outputs)


def _causal_weights(q, k):
    scores = torch.einsum("qhd,khd->hqk", q, k) * q.shape[-1] ** -0.5
    return scores.masked_fill(
        torch.arange(len(k)) > torch.arange(len(q))[:, None], -torch.inf
    ).softmax(-1)
