from ...adapter import DTYPES, Adapter
from . import dense, inference, pool, shapes, variants

adapter = Adapter(
    "tensorflow",
    dtypes=[*DTYPES, "bfloat16"],
    # Its padding op parses the names of the others, and then refuses them.
    partition_types=["ROW_SPLITS", "VALUE_ROWIDS", "FIRST_DIM_SIZE"],
    without=["skip"],
)
for module in (shapes, inference, dense, variants, pool):
    for function in module.OPS:
        adapter.op(function)
adapter.serve()
