"""PyTorch cannot see into a call, so whatever records or differentiates one gets an error."""

import gc
import weakref

import pytest

import jagcheck

torch = pytest.importorskip("torch")
forward_ad = torch.autograd.forward_ad
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

TORCH = {"framework": "torch"}
CALLS = {
    "row_reduce": lambda x: jagcheck.row_reduce(x, [0, 1, 3], "sum", **TORCH),
    "row_softmax": lambda x: jagcheck.row_softmax(x, [0, 1, 3], **TORCH),
    "to_dense": lambda x: jagcheck.to_dense([x[:1], x[1:]], **TORCH),
    "a default": lambda x: jagcheck.to_dense([[1.0], []], default=x[0], **TORCH),
    "from_dense": lambda x: jagcheck.from_dense(x[None], [[0, 2]], **TORCH),
    "split": lambda x: jagcheck.split(x, [1, -1], **TORCH)[1],
    "Collate": lambda x: jagcheck.Collate(**TORCH)([{"x": x}])["x"],
}


def exported(call, x):
    return torch.export.export(
        type("Model", (torch.nn.Module,), {"forward": lambda _, x: call(x)})(), (x,)
    )


def with_tangent(call, x):
    with forward_ad.dual_level():
        return call(forward_ad.make_dual(x, x))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda call, x: torch.jit.trace(lambda x: call(x), x), "tracing"),
        (lambda call, x: make_fx(lambda x: call(x))(x), "tracing"),
        (lambda call, x: make_fx(lambda x: call(x), pre_dispatch=True)(x), "tracing"),
        (lambda call, x: make_fx(lambda x: call(x), tracing_mode="symbolic")(x), "tracing"),
        (exported, "tracing"),
        (with_tangent, "tangent"),
        (lambda call, x: torch.func.jvp(call, (x,), (x,)), "torch.func"),
        (lambda call, x: torch.func.vmap(call)(x[None]), "torch.func"),
        (lambda call, x: torch.func.functionalize(call)(x), "torch.func"),
    ],
)
def test_what_would_be_lost_is_refused(call, transform, message):
    with pytest.raises(ValueError, match=message):
        transform(call, torch.tensor([1.0, 2.0, 4.0]))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_what_loses_nothing_works(call):
    x = torch.tensor([1.0, 2.0, 4.0])
    expected = call(x)
    with forward_ad.dual_level(), torch.device("cpu"):
        assert call(forward_ad.make_dual(x, x).detach()).equal(expected)


@pytest.mark.parametrize("name", ["row_reduce", "to_dense"])
def test_compiled_code_makes_the_call_each_time(name):
    compiled, x = torch.compile(lambda x: CALLS[name](x + 0), backend="eager"), torch.arange(3.0)
    compiled(torch.zeros(3))
    assert compiled(x).equal(CALLS[name](x))


def test_a_call_inside_a_custom_op_can_be_traced():
    @torch.library.custom_op("jagcheck_tests::running", mutates_args=())
    def running(x: torch.Tensor) -> torch.Tensor:
        return jagcheck.row_cumsum(x, [0, len(x)], **TORCH)

    for traced in [
        torch.jit.trace(lambda x: running(x), torch.ones(2)),
        make_fx(lambda x: running(x))(torch.ones(2)),
    ]:
        assert traced(torch.tensor([1.0, 4.0])).tolist() == [1, 5]


def test_a_pool_keeps_no_graph_and_no_buffer():
    pool, weight = jagcheck.TensorPool(1, 1.0), torch.ones(2, requires_grad=True)
    saved = torch.full((2,), 3.0)
    first, is_saved = weight * saved, weakref.ref(saved)
    assert pool.query(first) is first
    with torch.no_grad():
        first.zero_()
    del first, saved
    gc.collect()
    assert is_saved() is None
    old = pool.query(weight * 2)
    assert old.tolist() == [3, 3] and not old.requires_grad
    with pytest.raises(ValueError, match="tracing"):
        torch.jit.trace(lambda x: pool.query(x), torch.ones(2))
