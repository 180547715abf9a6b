"""Trained models: INT8's cost and memory over a long video.

`python -m benchmarks.trained_speed BCCD_RUN AQUARIUM_RUN`. Make the runs with
`anchorkit train --model yolov3-mobile`.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from anchorkit import evaluate, export_onnx
from anchorkit.media.images import read_image
from anchorkit.media.recording import video_writer
from benchmarks.common import ANCHORKIT, DATA, processor, run
from benchmarks.detect_speed import FASTEST, PHOTO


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
        int8(bccd, "bccd", scratch)
        int8(aquarium, "aquarium", scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
