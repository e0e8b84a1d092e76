"""Shakes the steps of a reference in PyTorch, forward and backward."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from .shaker import Array, Kind, Shaker, is_carried, kinds_by_name

_KINDS = kinds_by_name(
    addition="add sub rsub",
    product="mul",
    quotient="div",
    exponential="exp exp2",
    function="""reciprocal pow sqrt rsqrt expm1 log log2 log10 log1p sin cos tan sinh cosh
        tanh sigmoid erf erfc atan2 hypot cumprod prod""",
    sum="""sum nansum mean var var_mean std std_mean linalg_vector_norm _embedding_bag
        _embedding_bag_forward_only""",
    running_sum="cumsum logcumsumexp index_add scatter_add embedding_dense_backward",
    matrix_product="mm bmm mv dot addmm baddbmm addmv convolution convolution_backward",
)

_COMPOUND = {
    *("_softmax", "_safe_softmax"),
    *("_softmax_backward_data", "_log_softmax", "_log_softmax_backward_data", "logsumexp"),
    *("native_layer_norm", "native_layer_norm_backward", "_fused_rms_norm_backward"),
    *("native_group_norm", "native_group_norm_backward", "_fused_rms_norm"),
    *("gelu", "gelu_backward", "silu", "silu_backward", "elu", "elu_backward", "mish"),
    *("softplus", "softplus_backward", "log_sigmoid_forward", "log_sigmoid_backward"),
    *("sigmoid_backward", "tanh_backward", "lerp", "addcmul", "addcdiv", "logaddexp"),
    *("glu", "glu_backward"),
}
"""These hide steps that can cancel, and so are taken apart."""

# PyTorch's own steps for it have a log1p. A kernel takes the logarithm of a rounded sum, as of any
# other number of terms.
_DECOMPOSITIONS = decomposition_table | {
    torch.ops.aten.logaddexp.default: lambda *pair: torch.stack(
        torch.broadcast_tensors(*pair)
    ).logsumexp(0)
}


@contextmanager
def shaking(shaker: Shaker, inputs: Sequence[torch.Tensor]) -> Iterator[None]:
    # Attention's fused kernels would be one step.
    with sdpa_kernel(SDPBackend.MATH), _Shaking(shaker, inputs):
        yield


class _Shaking(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, shaker: Shaker, inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self._shaker = shaker
        # Only what depends on the inputs is here. Positions and other constants are left exact.
        self._is_carried: WeakKeyDictionary[Any, bool] = WeakKeyDictionary(
            {it.untyped_storage(): False for it in inputs if _is_float(it)}
        )

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first step imports the compiler, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if func.is_view:
            return func(*args, **kwargs)
        leaves, structure = tree_flatten((args, kwargs))
        floats = [at for at, it in enumerate(leaves) if _is_float(it)]
        known = (self._is_carried.get(leaves[at].untyped_storage()) for at in floats)
        operands = [it for it in known if it is not None]
        # These take only the dtype and the shape of their argument.
        if not operands or name.endswith("_like") or name.startswith("new_"):
            return func(*args, **kwargs)
        if name in _COMPOUND and func in _DECOMPOSITIONS:
            return self._in_steps(func, args, kwargs)
        # Among those steps, an op that is made of others arrives whole.
        with self:
            result: Any = func.decompose(*args, **kwargs)
        if result is not NotImplemented:
            return result

        def compute(others: list[Array] | None) -> list[Array]:
            nonlocal result
            replaced = dict(zip(floats, map(torch.from_numpy, others or [])))
            given = [replaced.get(at, it) for at, it in enumerate(leaves)]
            own_args, own_kwargs = tree_unflatten(given, structure) if others else (args, kwargs)
            result = func(*own_args, **own_kwargs)
            return [_array(it) for it in tree_leaves(result) if _is_float(it)]

        kind = None if kwargs.get("rounding_mode") else _KINDS.get(name.removesuffix("_"))
        if kind is Kind.MATRIX_PRODUCT and func._schema.is_mutable:
            # It must write to its own operand, and not to a shaken copy.
            kind = Kind.SUM
        is_total = is_carried(kind, operands)
        if kind is None:
            result = func(*args, **kwargs)
            if name.startswith("clamp"):
                # Its limit may be too small for the dtype, as that of `normalize` is for float16.
                self._shaker.store(_array(result))
        else:
            self._shaker.step(kind, is_total, [_array(leaves[at]) for at in floats], compute)
        for it in filter(_is_float, tree_leaves(result)):
            self._is_carried[it.untyped_storage()] = is_total
        return result

    def _in_steps(self, func: Any, args: Any, kwargs: Any) -> Any:
        with self:
            result = _DECOMPOSITIONS[func](*args, **kwargs)
        # PyTorch's own kernel stores each result in the tensors' dtype, even if it is a total.
        for it in filter(_is_float, tree_leaves(result)):
            if self._is_carried.get(it.untyped_storage()):
                self._is_carried[it.untyped_storage()] = False
                self._shaker.as_term(_array(it))
        return result


def _is_float(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in (torch.float32, torch.float64)


def _array(tensor: torch.Tensor) -> Array:
    return tensor.detach().numpy()
