"""Changes, in place, to the two ends of an ONNX graph."""

import numpy as np

from anchorkit.backends.onnx_graph import INPUT, Builder, Value
from anchorkit.backends.onnx_proto import GraphProto, ModelProto, declare, make_node
from anchorkit.network import Network

PIXELS = "pixels"
USUAL_ROWS = 300


def append_decode(proto: ModelProto, network: Network) -> None:
    """Turn raw outputs into `boxes` and `scores`."""
    network.require_detector()
    builder, tensors = _reopen(proto)
    boxes, scores = network.decode(builder, tensors)
    builder.output(boxes, "boxes", (network.slots, 4))
    builder.output(scores, "scores", (network.slots, network.classes))


def append_nms(proto: ModelProto, network: Network, threshold: float, iou: float, limit: int | None) -> None:
    """Turn `boxes` and `scores` into `detections`: N×K×6 corners, score and class, best first, then zeros.

    A `limit` fixes K. Without one, K is `USUAL_ROWS`, and grows when an image has more detections than that.
    """
    builder, (boxes, scores) = _reopen(proto)
    slots = network.slots
    rows, grows = nms_rows(network, limit)

    def whole(*values: int) -> Value:
        return builder.stored(values, np.int64)

    by_class = builder.transpose(scores, (0, 2, 1))
    most_of_a_class = whole(slots if grows else rows)
    levels = builder.constant(np.array([iou])), builder.constant(np.array([threshold]))
    kept = builder.node("NonMaxSuppression", boxes, by_class, most_of_a_class, *levels)
    # The survivors' scores go into a table of zeros, whose best entries are then each image's detections.
    zeros = builder.scale(by_class, 0)
    table = builder.node("ScatterND", zeros, kept, builder.node("GatherND", by_class, kept))
    table = builder.reshape(table, [slots * network.classes])
    count = _most_entries(builder, table, rows) if grows else whole(rows)
    best, places = Value(builder, "best_scores"), Value(builder, "best_places")
    proto.graph.node.append(make_node("TopK", [table.name, count.name], [best.name, places.name], axis=1))
    best, places = (builder.node("Unsqueeze", column, whole(2)) for column in (best, places))
    class_ids = builder.node("Div", places, whole(slots))
    slot_ids = builder.concat([places - class_ids * whole(slots)] * 4, 2)
    corners = builder.node("GatherElements", boxes, slot_ids, axis=1)
    columns = [corners, best, builder.cast(class_ids, np.float32)]
    detections = builder.concat(columns, 2) * builder.node("Ceil", best)
    builder.output(detections, "detections", ("K" if grows else rows, 6))


def nms_rows(network: Network, limit: int | None) -> tuple[int, bool]:
    """Return the least K of `append_nms`, and whether K grows with the number of detections."""
    pairs = network.slots * network.classes
    return min(limit or USUAL_ROWS, pairs), limit is None and pairs > USUAL_ROWS


def _most_entries(builder: Builder, table: Value, at_least: int) -> Value:
    """Find the largest number of scores over 0 in a row of `table`, as a tensor of one integer."""
    counts = builder.node("ReduceSum", builder.node("Ceil", table), builder.stored([1], np.int64), keepdims=0)
    most = builder.node("Max", builder.node("ReduceMax", counts), builder.constant(np.array([at_least])))
    return builder.cast(most, np.int64)


def remove_nms(proto: ModelProto, network: Network) -> None:
    """Undo `append_nms`."""
    nodes = proto.graph.node
    del nodes[1 + next(index for index, node in enumerate(nodes) if "scores" in node.output) :]
    del proto.graph.output[:]
    proto.graph.output.append(declare("boxes", (network.slots, 4)))
    proto.graph.output.append(declare("scores", (network.slots, network.classes)))


def set_batch(proto: ModelProto, batch: int | None) -> None:
    """Fix the number of images, or free it."""
    for value in (*proto.graph.input, *proto.graph.output):
        for axis in value.type.tensor_type.shape.dim[:1]:
            if batch is None:
                axis.dim_param = "N"
            else:
                axis.dim_value = batch


def take_pixels(proto: ModelProto, dtype: type[np.generic], *, planar: bool) -> None:
    """Make the input `pixels`: N×H×W×C, from 0 to 255. The first convolution takes over the scaling.

    A runtime that keeps its maps `planar` is faster if the pixels are transposed while they are still bytes.
    """
    graph = proto.graph
    _, channels, height, width = (axis.dim_value for axis in graph.input[0].type.tensor_type.shape.dim)
    graph.input[0].CopyFrom(declare(PIXELS, (height, width, channels), dtype))
    first, *others = (node for node in graph.node if INPUT in node.input)
    kernels = [one for one in graph.initializer if first.op_type == "Conv" and one.name == first.input[1]]
    builder = Builder(GraphProto(), {}, prefix=f"{PIXELS}_")
    x = Value(builder, PIXELS)
    if planar:
        x = builder.cast(builder.transpose(x, (0, 3, 1, 2)), np.float32)
    else:
        x = builder.transpose(builder.cast(x, np.float32), (0, 3, 1, 2))
    if kernels and kernels[0].raw_data and not others:
        kernels[0].raw_data = (np.frombuffer(kernels[0].raw_data, np.float32) / 255).tobytes()
    else:
        builder.scale(x, 1 / 255)
    builder.graph.node[-1].output[0] = INPUT
    graph.initializer.extend(builder.graph.initializer)
    for position, node in enumerate(builder.graph.node):
        graph.node.insert(position, node)


def _reopen(proto: ModelProto) -> tuple[Builder, list[Value]]:
    """Return a builder that goes on from the graph's outputs, which cease to be outputs."""
    builder = Builder(proto.graph, {})
    tensors = [Value(builder, output.name) for output in proto.graph.output]
    del proto.graph.output[:]
    return builder, tensors
