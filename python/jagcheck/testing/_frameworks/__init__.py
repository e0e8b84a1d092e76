"""The libraries whose tensors a kernel can take. Each is imported only when it is asked for."""

from .base import Framework, RawTensor

__all__ = ["Framework", "RawTensor", "framework_named"]


def framework_named(name: str, device: object) -> Framework:
    match name:
        case "numpy":
            from .numpy import NumPy

            return NumPy(device)
        case "torch":
            from .torch import Torch

            return Torch(device)
        case "jax":
            from .jax import Jax

            return Jax(device)
    raise ValueError(f'framework must be "numpy", "torch" or "jax", not {name!r}')
