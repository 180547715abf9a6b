"""YOLOv2 at 416, from a JPEG file to boxes, beside OpenCV 4's DetectionModel. Needs `make peers`."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import anchorkit
from anchorkit.geometry import pairwise_iou
from anchorkit.network import read_network, save_model
from benchmarks.common import CORES, DATA, PEER_PYTHON, processor
from tests.helpers import random_model

PHOTO = DATA / "photos" / "dog.jpg"
ROUNDS, CALLS, DETECTIONS = 12, 5, 10


def write_model(cfg):
    """Random weights, which cost the same as trained ones. The output is tamed to give ordinary boxes."""
    model = random_model(read_network(DATA / "cfg" / "yolov2-voc.cfg"))
    index = model.network.heads[0].index - 1
    kernel = model.weights[index].kernel.reshape(5, 25, -1).copy()
    kernel[:, 2:4] *= 0.05
    output = replace(model.weights[index], kernel=0.3 * kernel.reshape(125, -1, 1, 1))
    save_model(replace(model, weights={**model.weights, index: output}), cfg)


def check_agreement(found, rows):
    """OpenCV gives whole pixels, and moves a box that crosses the top or left edge, so compare the rest."""
    theirs = np.array(sorted(rows, key=lambda row: -row[1]))
    if len(theirs) != len(found) or (theirs[:, 0] != found.class_ids).any():
        sys.exit(f"the detections differ: {len(found)} against {len(theirs)}")
    inside = (found.xyxy[:, :2] > 0).all(axis=1)
    xyxy = np.hstack([theirs[:, 2:4], theirs[:, 2:4] + theirs[:, 4:]])
    overlap = pairwise_iou(found.xyxy[inside], xyxy[inside]).diagonal()
    if np.abs(theirs[:, 1] - found.scores).max() > 1e-3 or overlap.min(initial=1) < 0.9:
        sys.exit("the scores or boxes differ")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        cfg = Path(scratch, "yolov2.cfg")
        write_model(cfg)
        detector = anchorkit.Detector(cfg, threads=CORES)
        threshold = float(detector(PHOTO, threshold=0.001).scores[DETECTIONS - 1 : DETECTIONS + 1].mean())
        script = Path(__file__).with_name("opencv4_peer.py")
        command = [PEER_PYTHON, script, cfg, cfg.with_suffix(".weights"), PHOTO, 416, threshold, CORES]
        with subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as peer:

            def theirs():
                print(file=peer.stdin, flush=True)
                return json.loads(peer.stdout.readline())

            def ours():
                started = time.perf_counter()
                detector(PHOTO, threshold=threshold)
                return {"seconds": time.perf_counter() - started}

            first = theirs()
            check_agreement(detector(PHOTO, threshold=threshold), first["rows"])
            times = {theirs: [], ours: []}
            for _ in range(ROUNDS):
                for side, seconds in times.items():
                    time.sleep(0.3)  # the other side's threads stop spinning
                    seconds += [side()["seconds"] for _ in range(CALLS)]

    print(f"{processor()}; {ROUNDS} interleaved rounds of {CALLS}; the {DETECTIONS} detections agree")
    for name, side in ((f"OpenCV {first['version']}", theirs), ("anchorkit", ours)):
        low, median, high = 1000 * np.percentile(times[side], [25, 50, 75])
        print(f"{name:14} median {median:.1f} ms (quartiles {low:.1f} to {high:.1f})")
    print(f"speed over OpenCV's: {np.median(times[theirs]) / np.median(times[ours]):.2f}")


if __name__ == "__main__":
    main()
