"""vLLM's `unified_attention`, from its installed files."""

from typing import Any

import stubs
import torch
from kernels import Launch


def unified_attention() -> Launch:
    """vLLM's `unified_attention`: 32 heads of 128, 32 queries on 512 keys, float16"""
    stubs.install()
    from vllm.v1.attention.ops.triton_unified_attention import unified_attention as attend

    torch.manual_seed(0)
    q, (k, v) = torch.randn(32, 32, 128).half(), torch.randn(2, 32, 16, 32, 128).half()
    offsets, keys, pages = torch.tensor([0, 32]), torch.tensor([512]), torch.randperm(32)[None]

    def launch() -> Any:
        out = torch.full_like(q, torch.nan)
        rows = offsets.int(), 32, keys.int(), 512
        attend(q, k, v, out, *rows, 128**-0.5, True, (-1, -1), pages.int(), 0, None, None, None)
        return out

    return launch
