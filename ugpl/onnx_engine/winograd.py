"""Wide 3x3 convolutions with a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray, 2016.

A tile of 6 x 6 pixels and the kernel are each taken to 36 values, whose products give 4 x 4 pixels.
"""

from collections.abc import Iterator

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper, shape_inference

# With fewer channels or pixels than this, moving the tiles costs more than is saved.
LEAST_WIDTH, LEAST_PIXELS = 256, 28 * 28
TILE, SPAN = 4, 6
POINTS = (0, 1, -1, 2, -1 / 2)  # and infinity. These round better than the usual +-2.


def _powers(count: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])


OF_INPUT, OF_KERNEL, TO_OUTPUT = (
    np.kron(x, x).astype(np.float32)
    for x in (np.linalg.inv(_powers(SPAN)).T, _powers(3), _powers(TILE).T)
)


def rewrite(model: ModelProto) -> None:
    """In place."""
    graph, shapes = model.graph, _shapes(model)
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in constants:  # equal tensors are shared
            constants[node.output[0]] = constants[node.input[0]]
    nodes: list[NodeProto] = []
    for node in graph.node:
        if dilation := node.op_type == "Conv" and _dilation_if_suited(node, constants, shapes):
            kernel, bias = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
            nodes += _by_tiles(graph, node, kernel, bias, shapes[node.input[0]][2:], dilation)
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]


def _shapes(model: ModelProto) -> dict[str, tuple[int, ...]]:
    """Inferred without the weights' values, which would be copied several times."""
    graph = model.graph
    weights = [
        helper.make_tensor_value_info(x.name, x.data_type, x.dims) for x in graph.initializer
    ]
    bare = helper.make_graph(graph.node, "bare", [*graph.input, *weights], graph.output)
    inferred = shape_inference.infer_shapes(
        helper.make_model(bare, opset_imports=model.opset_import), data_prop=True
    )
    return {
        value.name: tuple(axis.dim_value for axis in value.type.tensor_type.shape.dim)
        for value in (*inferred.graph.input, *inferred.graph.value_info)
    }


def _dilation_if_suited(node: NodeProto, constants: dict, shapes: dict) -> int:
    options = {x.name: helper.get_attribute_value(x) for x in node.attribute}
    if len(node.input) < 3 or not constants.keys() >= set(node.input[1:]):
        return 0
    dilation, (*widths, tall, wide) = options["dilations"][0], constants[node.input[1]].dims
    plain = (tall, wide, *options["strides"]) == (3, 3, 1, 1)
    large = min(widths) >= LEAST_WIDTH and np.prod(shapes[node.input[0]][2:]) >= LEAST_PIXELS
    return dilation if plain and large and dilation <= 2 else 0


def _tiles(size: tuple[int, ...], dilation: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixel at each place of each tile, and each output pixel's place among the tiles.

    The pixel after the last stands for the padding.
    """
    along = []
    for length in size:
        starts = np.add.outer(np.arange(0, length, TILE * dilation), np.arange(dilation)).ravel()
        along.append(np.add.outer(dilation * np.arange(-1, SPAN - 1), starts))
    rows, columns = along[0][:, None, :, None], along[1][None, :, None, :]
    inside = (rows >= 0) & (rows < size[0]) & (columns >= 0) & (columns < size[1])
    pixels = np.where(inside, rows * size[1] + columns, size[0] * size[1])
    return pixels.ravel(), np.argsort(pixels[1:-1, 1:-1], axis=None)[: size[0] * size[1]]


def _by_tiles(
    graph: GraphProto,
    conv: NodeProto,
    kernel: np.ndarray,
    bias: np.ndarray,
    size: tuple[int, ...],
    dilation: int,
) -> Iterator[NodeProto]:
    outputs, inputs = kernel.shape[:2]
    pixels, places = _tiles(size, dilation)
    spread = OF_KERNEL @ kernel.transpose(2, 3, 1, 0).reshape(9, -1)
    x = None  # stands for the step before
    steps: list[tuple[str, list, dict]] = [
        ("Transpose", [x], {"perm": (0, 2, 3, 1)}),
        ("Reshape", [x, (-1, inputs)], {}),
        ("Concat", [x, np.zeros((1, inputs), np.float32)], {"axis": 0}),
        ("Gather", [x, pixels], {}),
        ("Reshape", [x, (SPAN**2, -1)], {}),
        ("MatMul", [OF_INPUT, x], {}),
        ("Reshape", [x, (SPAN**2, -1, inputs)], {}),
        ("MatMul", [x, spread.reshape(-1, inputs, outputs)], {}),
        ("Reshape", [x, (SPAN**2, -1)], {}),
        ("MatMul", [TO_OUTPUT, x], {}),
        ("Reshape", [x, (-1, outputs)], {}),
        ("Gather", [x, places.reshape(1, *size)], {}),
        ("Add", [x, bias], {}),
        ("Transpose", [x], {"perm": (0, 3, 1, 2)}),
    ]
    before = conv.input[0]
    for number, (operator, operands, options) in enumerate(steps, 1):
        result = conv.output[0] + f"/{number}" * (number < len(steps))
        names = [before if operand is x else f"{result}/constant" for operand in operands]
        graph.initializer.extend(
            numpy_helper.from_array(np.asarray(operand), name)
            for name, operand in zip(names, operands, strict=True)
            if operand is not x
        )
        yield helper.make_node(operator, names, [result], **options)
        before = result
