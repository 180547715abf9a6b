"""The YOLOX import, against the authors' own graph and decode."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from anchorkit import AnchorkitError, save_model
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.media.images import fit, read_image
from anchorkit.models.yolox import import_yolox
from tests.helpers import run_onnx, write

STRIDES = np.repeat([8, 16, 32], [52**2, 26**2, 13**2])[:, None]
CELLS = np.array([(x, y) for side in (52, 26, 13) for y in range(side) for x in range(side)])


@pytest.fixture(scope="module")
def nano(shared):
    return shared / "models/yolox-nano/yolox_nano.onnx"


def edited(nano, tmp_path, edit):
    proto = onnx.load(nano)
    edit(proto.graph)
    return write(tmp_path / "own.onnx", proto.SerializeToString())


def test_boxes_and_scores_are_the_authors_in_onnx_runtime_and_opencv_4(nano, shared, opencv4, tmp_path):
    model = import_yolox(nano)
    pixels = fit(read_image(shared / "photos/dog.jpg"), model.resize).transpose(2, 0, 1)[None].astype("f4")
    (theirs,) = OnnxRunner(nano.read_bytes())(pixels[:, ::-1].copy())[0]
    centres, sides = (theirs[:, :2] + CELLS) * STRIDES, np.exp(theirs[:, 2:4]) * STRIDES
    scores = theirs[:, 4:5] * theirs[:, 5:]
    found = scores.max(axis=1) > 0.05
    assert {1, 16} <= set(scores[found].argmax(axis=1).tolist())  # the bicycle and the dog

    (boxes,), (our_scores,) = run_onnx(model, pixels / 255, raw=False)
    assert our_scores == pytest.approx(scores, abs=1e-3)
    assert boxes[found] == pytest.approx(
        np.hstack([centres - sides / 2, centres + sides / 2])[found], abs=0.2
    )

    save_model(model, tmp_path / "a.cfg")
    rows = np.vstack(opencv4(tmp_path / "a.cfg", tmp_path / "a.weights", pixels / 255))
    assert np.sort(rows[:, 5:].ravel())[-50:] == pytest.approx(np.sort(scores.ravel())[-50:], abs=1e-3)


def test_an_export_that_decodes_its_own_boxes(nano, tmp_path):
    def decode(graph):
        ones = np.ones((len(CELLS), 81))
        arrays = {
            "is_side": np.hstack([0 * CELLS, 1 + 0 * CELLS, 0 * ones]).astype(bool),
            "cells": np.hstack([CELLS, 0 * CELLS, 0 * ones]).astype("f4"),
            "strides": np.hstack([STRIDES.repeat(4, axis=1), ones]).astype("f4"),
        }
        graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
        graph.node[-1].output[0] = "raw"
        steps = [
            "Exp raw grown",
            "Add raw cells moved",
            "Where is_side grown moved both",
            "Mul both strides output",
        ]
        graph.node.extend(
            helper.make_node(kind, names[:-1], names[-1:]) for kind, *names in map(str.split, steps)
        )

    assert import_yolox(edited(nano, tmp_path, decode)).network.classes == 80


def swap_two_pixels_of_focus(graph):
    inputs = next(node for node in graph.node if node.op_type == "Concat").input
    inputs[1], inputs[2] = inputs[2], inputs[1]


def pool_by_averaging(graph):
    next(node for node in graph.node if node.op_type == "MaxPool").op_type = "AveragePool"


def free_the_size(graph):
    graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (swap_two_pixels_of_focus, "something other than YOLOX"),
        (pool_by_averaging, "of the type AveragePool"),
        (free_the_size, "input size is not fixed"),
        (lambda graph: graph.ClearField("node"), "not a"),
    ],
)
def test_a_graph_that_differs_is_refused(nano, tmp_path, edit, cause):
    with pytest.raises(AnchorkitError, match=cause):
        import_yolox(edited(nano, tmp_path, edit))


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_another_file_is_refused(tmp_path, content):
    with pytest.raises(AnchorkitError, match="not a YOLOX model"):
        import_yolox(write(tmp_path / "a.onnx", content))
