"""ONNX's shape inference for Split."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper, shape_inference

from ..adapter import Adapter, Shape

# Its axis is an attribute, and so always known, and it has no size that means the rest.
adapter = Adapter("onnx", without=["unknown-axis", "rest"], loose_inference=True)


@adapter.op
def split_v_shape(input: Shape, sizes: list[int] | None, axis: int, num_split: int) -> list[Shape]:
    pieces = [f"piece{number}" for number in range(num_split)]
    inputs = [helper.make_tensor_value_info("value", TensorProto.FLOAT, input)]
    constants = []
    if sizes is None:
        inputs.append(helper.make_tensor_value_info("sizes", TensorProto.INT64, [None]))
    else:
        constants.append(numpy_helper.from_array(np.array(sizes, np.int64), "sizes"))
    graph = helper.make_graph(
        [helper.make_node("Split", ["value", "sizes"], pieces, axis=axis)],
        "split",
        inputs,
        [helper.make_tensor_value_info(piece, TensorProto.FLOAT, None) for piece in pieces],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    inferred = shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    return [listed(piece.type.tensor_type) for piece in inferred.graph.output]


def listed(tensor_type: Any) -> Shape:
    if not tensor_type.HasField("shape"):
        return None
    fields = [(dim, dim.WhichOneof("value")) for dim in tensor_type.shape.dim]
    return [field and getattr(dim, field) for dim, field in fields]


adapter.serve()
