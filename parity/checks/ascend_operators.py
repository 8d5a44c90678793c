"""This finds what would stop a compiled graph on Ascend, as far as a CPU can tell."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from mindspore import ops
from mindspore.graph.api import JitExecutor_, ms_compile_cache
from mindspore.train.mind_ir_pb2 import ModelProto, TensorProto

# These order and connect a graph's nodes, and run on no device.
STRUCTURE = {"Constant", "Load", "UpdateState", "MakeTuple", "TupleGetItem", "Switch", "Return"}
# The compiler's own primitives have no page. Each counts as the operator that it is made from.
MADE_FROM = {
    "Conv2DBackpropInput": "Conv2D",
    "Conv2DBackpropFilter": "Conv2D",
    "BatchNormGrad": "BatchNorm",
    "BiasAddGrad": "BiasAdd",
    "LayerNormGrad": "LayerNorm",
    "GeluExt": "GeLU",
    "GeluGradExt": "GeLU",
    "MaxPoolGrad": "MaxPool",
    "ReluGrad": "ReLU",
    "SigmoidGrad": "Sigmoid",
    "SoftmaxBackward": "Softmax",
    "ResizeBilinearGrad": "ResizeBilinearV2",
    "BinaryCrossEntropyWithLogitsBackward": "BCEWithLogitsLoss",
    "StridedSliceGrad": "StridedSlice",
    "SplitWithSize": "Split",
    "SumExt": "ReduceSum",
    "PowTensorScalar": "Pow",
    "Muls": "Mul",
    "Divs": "Div",
    "EqScalar": "Equal",
    "LessScalar": "Less",
    "TensorMove": "Assign",
    "AllFinite": "IsFinite",
}


class Node(NamedTuple):
    primitive: str
    types: frozenset[str]  # of its results, such as FLOAT or FLOAT16
    dynamic: bool


@contextmanager
def compiled_nodes() -> Iterator[set[Node]]:
    """When the block ends, the set has the nodes of each graph that was compiled in it."""
    earlier, nodes = set(ms_compile_cache), set[Node]()
    yield nodes
    for phase in ms_compile_cache - earlier:
        model = ModelProto()
        model.ParseFromString(
            JitExecutor_.get_instance().get_func_graph_proto(phase, "mind_ir", True)
        )
        primitives = {f"REF::{x.name}": x.op_type for x in model.primitives}
        for node in (node for graph in (model.graph, *model.functions) for node in graph.node):
            # What is left is a constant or a call, whose graph is among the functions.
            if primitive := primitives.get(node.op_type):
                results = [x for each in node.attribute for x in _tensors(each)]
                types = frozenset(TensorProto.DataType.Name(x.data_type) for x in results)
                dynamic = any(length < 0 for x in results for length in x.dims)
                nodes.add(Node(primitive, types, dynamic))


def objections(nodes: set[Node]) -> list[str]:
    found = set()
    for primitive, types, dynamic in nodes:
        if primitive not in STRUCTURE and "Ascend" not in platforms(primitive):
            found.add(f"{primitive} is not documented for Ascend")
        if types & {"DOUBLE", "FLOAT64"}:
            found.add(f"{primitive} gives float64")
        if dynamic:
            found.add(f"{primitive} gives a dynamic shape")
    return sorted(found)


@cache
def platforms(name: str) -> str:
    """Read an operator's platforms from its docstring, or from the one that it refers to."""
    page = getattr(getattr(ops, MADE_FROM.get(name, name), None), "__doc__", None) or ""
    if stated := re.search(r"Supported Platforms:\s*(.*)", page):
        return stated[1]
    referred = re.search(r"Refer to :func:`mindspore\.ops\.(\w+)`", page)
    return platforms(referred[1]) if referred else ""


def _tensors(attribute: Any) -> Iterator[Any]:
    yield from attribute.tensors
    for inner in attribute.values:
        yield from _tensors(inner)
