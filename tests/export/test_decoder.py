"""The C decoder gives the boxes that Python does."""

import shutil
import subprocess

import numpy as np
import pytest

from anchorkit import Detector, Size, export_header
from anchorkit.inference.options import Selection
from tests.export.devices import STRICT, as_rows, compiled, printed_boxes
from tests.helpers import cfg_text, need, random_model, write

PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "model.h"
#include "other.h"

/* FILE INT8 LAYOUT PADDING WIDTH HEIGHT THRESHOLD IOU CAPACITY. Each buffer has exactly its size. */
int main(int count, char **words) {
    FILE *file = fopen(words[1], "rb");
    int int8 = atoi(words[2]), capacity = atoi(words[9]);
    anchorkit_layout layout = atoi(words[3]) ? ANCHORKIT_HWC : ANCHORKIT_CHW;
    anchorkit_box *boxes = malloc(sizeof *boxes * (size_t)capacity);
    anchorkit_tensor outputs[MODEL_HEADS];
    void *data[MODEL_HEADS];
    for (int i = 0; i < MODEL_HEADS; i++) {
        const anchorkit_head *head = &model_heads[i];
        size_t step = (size_t)(head->grid_width * head->grid_height + atoi(words[4]));
        size_t bytes = step * (size_t)(head->anchor_count * (5 + MODEL_CLASSES)) * (int8 ? 1u : 4u);
        if (fread(data[i] = malloc(bytes), 1, bytes, file) != bytes) return 1;
        outputs[i] = int8 ? anchorkit_int8_tensor(data[i], layout, head->new_coords ? 1 / 256.0f : 1 / 32.0f,
                                                  head->new_coords ? -128 : 20)
                          : anchorkit_float_tensor(data[i], layout, atoi(words[4]) ? step : 0);
    }
    count = model_decode(outputs, atoi(words[5]), atoi(words[6]), (float)atof(words[7]),
                         (float)atof(words[8]), boxes, capacity);
    for (anchorkit_box *box = boxes; box < boxes + count; box++)
        printf("%f %f %f %f %.9f %d\n", (double)box->x0, (double)box->y0, (double)box->x1, (double)box->y1,
               (double)box->score, box->class_id);
    for (int i = 0; i < MODEL_HEADS; i++) free(data[i]);
    free(boxes);
    return fclose(file);
}
"""
HEADS = {
    "region": "region softmax=1",
    "logistic region": "region",
    "yolo": "yolo",
    "scale_x_y": "yolo scale_x_y=1.2",
    "new_coords": "yolo new_coords=1 scale_x_y=2",
    "distance IoU": "yolo nms_kind=diounms beta_nms=0.7",
}


def model_with(head, letterbox):
    output = f"convolutional filters=16 size=1 activation={'logistic' if 'new_coords' in head else 'linear'}"
    head += " classes=3 num=2 anchors=" + ("1.2,2,3,1.5" if "region" in head else "18,30,40,22")
    layers = "maxpool stride=16", output, head, "route layers=0", "maxpool stride=2", output, head
    return random_model(cfg_text(*layers, width=160, height=96, net=f"letter_box={int(letterbox)}"))


@pytest.mark.parametrize("letterbox", [False, True])
@pytest.mark.parametrize("kind", HEADS)
def test_random_outputs_give_pythons_boxes(tmp_path, kind, letterbox):
    need(shutil.which("cc"), "a C compiler")
    model = model_with(HEADS[kind], letterbox)
    for name in ("model.h", "other.h"):
        export_header(model, tmp_path / name)
    program = compiled(tmp_path, PROGRAM)
    detector = Detector(model)
    rng = np.random.default_rng(0)
    step, zero = (1 / 256, -128) if kind == "new_coords" else (1 / 32, 20)
    totals = []
    for case in range(24):
        int8, channels_last = divmod(case % 4, 2)
        padding = 3 if case % 8 == 0 else 0
        stored = [rng.normal(0, 45, (1, *head.shape)).clip(-128, 127) for head in model.network.heads]
        stored = [one.round() if int8 else one for one in stored]
        real = [(step * (one - zero)).astype(np.float32) for one in stored]
        planes = [one.reshape(one.shape[1], -1) for one in (stored if int8 else real)]
        laid_out = [one.T if channels_last else np.pad(one, [(0, 0), (0, padding)]) for one in planes]
        write(
            tmp_path / "heads",
            b"".join(one.astype(np.int8 if int8 else np.float32).tobytes() for one in laid_out),
        )
        size = Size(*rng.integers(20, 2000, 2).tolist())
        selection = Selection(
            rng.choice([0, 0.051, 0.301, 0.6]), rng.uniform(0.1, 0.8), rng.choice([1, 7, 40, 999])
        )
        options = selection.threshold, selection.iou, selection.max_detections
        found = printed_boxes(program, tmp_path / "heads", int8, channels_last, padding, *size, *options)
        expected = as_rows(detector.select(real, size, selection))
        assert found.shape == expected.shape
        assert (np.diff(found[:, 4]) <= 0).all()
        # Equal scores may round apart differently, so the order among them is not compared.
        apart = np.abs(found[:, None] - expected) / [*size, *size, 1, 1]
        assert (apart.max(axis=2).min(axis=0, initial=1) < 1e-5).all()
        totals.append(len(found))
    assert max(totals) > 50


def test_it_compiles_as_c_plus_plus_and_calls_no_library(tmp_path):
    need(shutil.which("c++"), "a C++ compiler")
    export_header(model_with("region softmax=1", True), tmp_path / "model.h")
    source = write(
        tmp_path / "a.c",
        '#include "model.h"\n'
        "int run(const anchorkit_tensor *t, anchorkit_box *b)\n"
        "{ return model_decode(t, 9, 9, .2f, .4f, b, 5); }\n",
    )
    subprocess.run(["c++", "-xc++", *STRICT, "-fsyntax-only", source], check=True)
    flags = "-std=c99", "-ffreestanding", "-fno-stack-protector"
    subprocess.run(["cc", *flags, *STRICT, "-c", source, "-o", tmp_path / "a.o"], check=True)
    assert subprocess.check_output(["nm", "--undefined-only", tmp_path / "a.o"]) == b""
