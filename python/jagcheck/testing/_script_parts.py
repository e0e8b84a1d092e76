"""The fixed text of a failure's script."""

import importlib
import textwrap
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

ON_DEVICE = [
    "# A device has no guard pages. To see the access, run this under compute-sanitizer with",
    "# PYTORCH_NO_CUDA_MEMORY_CACHING=1.",
]

SIMULATED = """\
from jagcheck.testing import simulate

simulation = {}
simulation.__enter__()  # Before the kernel's imports, which may ask about the GPU.\
"""

MEMORY = """
POISON = [0xFF]  # NaN in every float dtype.


def memory(size, alignment):
    import mmap

    view = memoryview(mmap.mmap(-1, size + 256, mmap.MAP_PRIVATE))
    view[:] = bytes(POISON) * len(view)
    return view[:size]
"""

_GUARDED_MEMORY = '''
POISON = [0xFF]  # NaN in every float dtype.


def memory(size, alignment):
    """Bytes next to pages that cannot be touched, so that a stray access crashes."""
    import atexit, ctypes, mmap

    padded = size + -size % alignment
    guard, room = 1 << {guard_bits}, padded + -padded % mmap.PAGESIZE
    region = mmap.mmap(-1, guard + room + guard, mmap.MAP_PRIVATE{unreserved})
    start = ctypes.addressof(ctypes.c_char.from_buffer(region))
    for address in (start, start + guard + room):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), ctypes.c_size_t(guard), 0)
    first = {first}
    view = memoryview(region)[first:][:size]
    view[: 1 << 26] = bytes(POISON) * min(size, 1 << 26)
    # No guard page covers the padding that aligns it, so that is watched.
    padding, canaries = slice(first + size, first + padded), b"\\xf7" * (padded - size)
    region[padding] = canaries
    atexit.register(lambda: region[padding] == canaries or _crash("it wrote past the end"))
    return view


def _crash(reason):
    import signal, sys

    print(reason, "of a tensor", file=sys.stderr, flush=True)
    signal.raise_signal(signal.SIGSEGV)
'''

LISTED = """
def listed(results):
    return list(results) if isinstance(results, (tuple, list)) else [results]


def unbatched(result, rank):
    has_axis = len(getattr(result, "shape", ())) == rank + 1 and len(result) == 1
    return result.squeeze(0) if has_axis else result
"""

AFTER_A_GAP = '''
def after_a_gap(first, pages):
    """A pool whose pages in use start at this number. Those before take no memory."""
    dtype = str(pages.dtype).removeprefix("torch.")
    pool = tensor(None, dtype, [first + len(pages), *pages.shape[1:]])
    pool[first:] = pages
    return pool
'''

TWICE = '''
def run_twice(first, second):
    """The results of the first call, which are used only after the second, as in two layers."""
    results = run(*first, lambda: run(*second))
    run(*second)
    return results
'''

REUSED = '''
def run_on_reused_tensors(first, second):
    """The results of a second call on the first one's tensors, once they have new contents."""
    run(*first)
    old, new = (
        [it for group in call for value in group.values() for it in listed(value)]
        for call in (first, second)
    )
    for kept, contents in zip(old, new):
        if hasattr(kept, "detach"):
            kept, strides = kept.detach(), kept.stride()
        elif (strides := getattr(kept, "strides", None)) is None:
            continue
        stored = (*(slice(1 if stride == 0 else None) for stride in strides), ...)
        kept[stored] = contents[stored]
    return run(*first)
'''

MUST_RETURN = """\
import mmap, os

has_returned = mmap.mmap(-1, 1)
if os.fork() == 0:
{}
    has_returned[0] = 1
    os._exit(0)
os.wait()
assert has_returned[0], "it ended the process"\
"""

WRITTEN = "assert cell == other, f'the cell is {cell} or {other}, as fresh memory has it'"

WITHIN_NOISE = """\
cells = [result[tuple(index)].item() for index in indices]
errors = [(cell - right) / unit for cell, right, unit in zip(cells, real, noise)]
ratio = (sum(it * it for it in errors) / len(errors)) ** 0.5
assert ratio <= limit, f"the errors are {ratio:.3g} times what rounding explains"\
"""

NOT_REFUSED = """\
cells = [float(it[tuple(index)].item()) for it, own in zip(results, indices) for index in own]
assert repr(cells) != repr(refused), f"it gave {cells}, which accepts has refused"\
"""

SAME_FORMS = """\
forms = [(str(it.dtype).removeprefix("torch."), tuple(it.shape)) for it in results]
wanted = {}
assert forms == wanted, f"it gave {{forms}}, but must give {{wanted}}"\
"""

SAME_BITS = """\
for a, b in zip(first, second):
    assert repr(a.tolist()) == repr(b.tolist()), f"it gave {a}, and then {b}"\
"""


def guarded_memory(is_guard_before: bool, is_far: bool) -> str:
    return _GUARDED_MEMORY.format(
        guard_bits=34 if is_far else 26,
        unreserved=" | 0x4000" if is_far else "",  # MAP_NORESERVE
        first="guard" if is_guard_before else "guard + room - padded",
    )


class Parts(NamedTuple):
    imports: dict[str, str]
    tensor: str
    traps: str = ""
    """A decorator, under which what the kernel allocates comes from `memory`."""
    backward: str = ""
    same_inputs: str = ""

    def modules(self) -> list[tuple[str, ModuleType]]:
        return [(name, importlib.import_module(it)) for name, it in self.imports.items()]


_SAME_INPUTS = """\
def contents():
    return {{name: bytes(given[0][name].STORAGE) for name in {}}}

before = contents()
run(*given)
{}changed = [name for name, after in contents().items() if after != before[name]]
assert not changed, f"it wrote to {{changed}}"\
"""

_NUMPY = Parts(
    imports={"sys": "sys", "np": "numpy"},
    tensor="""
def tensor(data, dtype, shape, strides=None, offset=0):
    if dtype.startswith(("bfloat", "float8")):
        import ml_dtypes
    size = np.dtype(dtype).itemsize
    strides = strides or [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    span = 0 if 0 in shape else offset + 1 + sum((n - 1) * s for n, s in zip(shape, strides))
    raw = np.frombuffer(memory(span * size, 64 if data is None else 1), np.uint8)
    view = np.ndarray(shape, dtype, raw, offset * size, [it * size for it in strides])
    if data is not None and span:
        view[...] = data
    return view
""",
    traps="""
def trapped(function):
    def moved(allocate, is_written):
        def allocating(*args, **kwargs):
            made = allocate(*args, **kwargs)
            if made.dtype.hasobject or not made.size:
                return made
            raw = np.frombuffer(memory(made.nbytes, 16), np.uint8)
            view = np.ndarray(made.shape, made.dtype, raw, 0, made.strides)
            if is_written:
                view[...] = made
            return view

        return allocating

    for name in ("empty", "empty_like", "zeros", "zeros_like", "full", "full_like"):
        original = getattr(np, name)
        for names in [globals(), *(getattr(it, "__dict__", {}) for it in sys.modules.values())]:
            if names.get(name) is original:
                names[name] = moved(original, "empty" not in name)
    return function
""",
    same_inputs=_SAME_INPUTS.replace("STORAGE", "base"),
)

_ALLOCATIONS = (Path(__file__).parents[1] / "_traps/allocations.py").read_text("utf-8")

_TORCH = Parts(
    imports={"torch": "torch"},
    tensor="""
def tensor(data, dtype, shape, strides=None, offset=0):
    view = torch.empty(shape if 0 in shape else 0, dtype=getattr(torch, dtype), device=DEVICE)
    if 0 not in shape:
        strides = strides or torch.empty(shape, device="meta").stride()
        span = offset + 1 + sum((n - 1) * s for n, s in zip(shape, strides))
        alignment = 64 if data is None else INPUT_ALIGNMENT
        flat = torch.frombuffer(memory(span * view.element_size(), alignment), dtype=view.dtype)
        if DEVICE != "cpu":
            poison, flat = flat[: (1 << 26) // view.element_size()], view.new_empty(span)
            flat[: len(poison)] = poison
        if data is not None:
            data = torch.tensor(data, dtype=view.dtype)
            flat.as_strided(data.shape, strides, offset).copy_(data)
        view.set_(flat.untyped_storage(), offset, shape, strides)
    return view
""",
    traps=f"""
def trapped(function):
{textwrap.indent(_ALLOCATIONS, "    ")}
    def allocate(made, name):
        poison = torch.frombuffer(memory(len(made.untyped_storage()), ALIGNMENT), dtype=torch.uint8)
        return poison.to(DEVICE).untyped_storage()

    def running(*args):
        with AllocatingEverywhere(Allocator(DEVICE, allocate)):
            return function(*args)

    return running
""",
    backward="""\
inputs = [arguments[name].requires_grad_() for name in NAMES]
results = forward(arguments)
linked = {at: it for at, it in upstream.items() if results[at].requires_grad}
outputs = [
    results[at] if results[at].shape == it.shape else results[at][: len(it)]
    for at, it in linked.items()
]
gradients = [None] * len(inputs)
if linked:
    gradients = torch.autograd.grad(outputs, inputs, list(linked.values()), allow_unused=True)
return results + [torch.zeros_like(x) if it is None else it for x, it in zip(inputs, gradients)]\
""",
    same_inputs=_SAME_INPUTS.replace("STORAGE", "untyped_storage().tolist()"),
)

_JAX = Parts(
    imports={"jax": "jax"},
    tensor="""
def tensor(data, dtype, shape):
    return jax.numpy.array(data, dtype).reshape(shape)
""",
    backward="""\
def pulled(*inputs):
    results = forward(arguments | dict(zip(NAMES, inputs)))
    return [results[at][: len(it)] for at, it in upstream.items()], results

_, pull, results = jax.vjp(pulled, *(arguments[name] for name in NAMES), has_aux=True)
return [*results, *pull(list(upstream.values()))]\
""",
)

BY_FRAMEWORK = {"numpy": _NUMPY, "torch": _TORCH, "jax": _JAX}
