"""Trained models: INT8's cost, speed beside YOLO11n, and memory over a long video.

`python -m benchmarks.trained_speed BCCD_RUN AQUARIUM_RUN`, after `make frameworks`. Make the runs with
`anchorkit train --model yolov3-mobile`.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from anchorkit import Detector, evaluate, export_onnx
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.media.images import read_image
from anchorkit.media.recording import video_writer
from benchmarks.common import ANCHORKIT, CORES, DATA, FRAMEWORKS_PYTHON, processor, run
from benchmarks.detect_speed import FASTEST, PHOTO
from benchmarks.racing import race, timed

# Its weights are random, which costs the same. Offline, it neither reports usage nor installs anything.
YOLO11N = """
import os, sys
os.chdir(sys.argv[1])
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=".")
import torch
from ultralytics.nn.tasks import DetectionModel
net = DetectionModel("yolo11n.yaml", nc=3, verbose=False).eval().fuse(verbose=False)
net.model[-1].export, net.model[-1].format = True, "onnx"
images = torch.zeros(1, 3, int(sys.argv[3]), int(sys.argv[2]))
torch.onnx.export(net, images, "yolo11n.onnx", opset_version=17, dynamo=False)
"""


def memory(scratch):
    picture = cv2.resize(read_image(PHOTO), (384, 288))
    with video_writer(scratch / "long.mp4", 30) as add:
        for number in range(10_000):
            add(np.roll(picture, number, axis=1))
    for frames in (1_000, 10_000):
        outs = [
            "--out",
            scratch / f"{frames}.mp4",
            "--out",
            scratch / f"{frames}.jsonl",
            "--max-frames",
            frames,
        ]
        done = run(*ANCHORKIT, "detect", FASTEST, scratch / "long.mp4", *outs, quiet=True)
        print(f"{frames:6,} frames: {1000 * done.peak_gb:.0f} MB, {frames / done.seconds:.0f} a second")


def beside_yolo11n(model, scratch):
    detector, image = Detector(model, runtime="onnxruntime"), read_image(next(DATA.glob("bccd/JPEGImages/*")))
    run(FRAMEWORKS_PYTHON, "-c", YOLO11N, scratch, *detector.resize.size, quiet=True)
    images = detector.prepare(image).transpose(0, 3, 1, 2).astype(np.float32, order="C") / 255
    theirs = partial(OnnxRunner((scratch / "yolo11n.onnx").read_bytes(), CORES), images)
    sides = {
        "YOLO11n, network alone": timed(theirs),
        "ours, decoded image to boxes": timed(partial(detector, image)),
    }
    race(f"At {detector}", sides, 6, 15)


def int8(model, name, scratch):
    outcomes = []
    path = export_onnx(
        model, scratch / f"{name}.onnx", int8=True, calibrate=DATA / name, report=outcomes.append
    )
    (one,) = outcomes
    print(f"\n{name}: {one.basis}; {len(one.int8_layers)} layers in 8 bits, {len(one.float_layers)} in float")
    print(f"  before {one.before}\n  after  {one.after}")
    if name == "bccd":
        print(
            "  test AP50, which chose nothing:",
            *(f"{evaluate(x, DATA / name, split='test').map50:.4f}" for x in (model, path)),
        )


def main(bccd, aquarium):
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        memory(scratch := Path(folder))  # first, since a child's peak starts from this process's
        beside_yolo11n(bccd, scratch)
        int8(bccd, "bccd", scratch)
        int8(aquarium, "aquarium", scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
