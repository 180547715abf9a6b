"""Detection beside OpenCV 4 and Debian's Darknet. Needs `make peers` and the openvino extra."""

import shutil
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from anchorkit import Detector, export_onnx, save_model
from anchorkit.geometry import pairwise_iou, suppress
from anchorkit.media.images import read_image
from anchorkit.network import read_network
from benchmarks.common import ANCHORKIT, CORES, DATA, PEER_PYTHON, processor, run
from benchmarks.racing import peer, race, timed
from tests.helpers import random_model

HERE, PHOTO = Path(__file__).parent, DATA / "photos" / "dog.jpg"
FASTEST = DATA / "models" / "yolo-fastest-1.1" / "yolo-fastest-1.1.cfg"
RUNTIMES = "onnxruntime", "openvino"
MINIMAL = """
import sys, cv2
model = cv2.dnn.DetectionModel(sys.argv[1], sys.argv[2])
model.setInputParams(1 / 255, (320, 320), swapRB=True)
print(model.detect(cv2.imread(sys.argv[3]), 0.25, 0.45))
"""


def opencv(cfg, side, threshold):
    return peer(
        PEER_PYTHON, HERE / "opencv4_peer.py", cfg, cfg.with_suffix(".weights"), side, threshold, CORES
    )


def check_agreement(detector, rows, tolerance):
    """Each side's boxes must be among the other's, unless they score within `tolerance` of the threshold.

    OpenCV gives a box one class, and moves one that crosses the top or left edge, so IoU 0.8 will do.
    It also ignores `nms_kind`, so ours are suppressed by plain IoU too.
    """
    threshold, theirs = detector.selection.threshold, np.array(rows)
    ours = detector(PHOTO, threshold=threshold - tolerance)
    ours = ours.select(suppress(ours.xyxy, ours.scores, ours.class_ids, iou=0.45, limit=300))
    alike = pairwise_iou(ours.xyxy, np.hstack([theirs[:, 2:4], theirs[:, 2:4] + theirs[:, 4:]])) > 0.8
    same = (
        alike
        & (ours.class_ids[:, None] == theirs[:, 0])
        & (np.abs(ours.scores[:, None] - theirs[:, 1]) < tolerance)
    )
    if not (same.any(axis=0).all() and alike.any(axis=1)[ours.scores > threshold + tolerance].all()):
        sys.exit(f"the detections differ at {detector}:\n{ours}\n{theirs}")


def small_model(scratch):
    image, folder = read_image(PHOTO), scratch / "photos"
    folder.mkdir()
    for number, path in enumerate(sorted(DATA.glob("photos/*.jpg")) * 100):
        shutil.copy(path, folder / f"{number:03}.jpg")
    paths, sides = (
        sorted(folder.iterdir()),
        {name: Detector(FASTEST, runtime=name, threads=CORES) for name in RUNTIMES},
    )
    with opencv(FASTEST, 320, 0.25) as ask:
        for detector in sides.values():
            check_agreement(detector, ask(PHOTO)["rows"], 0.02)
        whole = {name: timed(partial(detector, image)) for name, detector in sides.items()}
        networks = {
            f"{name}, network alone": timed(partial(one.run, one.prepare(image)))
            for name, one in sides.items()
        }
        race(
            "Yolo-Fastest 1.1, decoded image to boxes",
            {"OpenCV 4": lambda: ask(PHOTO)["seconds"], **whole, **networks},
            10,
            30,
        )
        for name, detector in sides.items():
            print(f"  time outside the network, {name}: {outside_share(detector, image):.0%}")
        ours = {name: timed(partial(detector.batch, paths)) for name, detector in sides.items()}
        race("The same, a folder of 500 JPEGs", {"OpenCV 4": lambda: ask(folder)["seconds"], **ours}, 3, 1)
    commands = {
        "a minimal OpenCV 4 script": [
            PEER_PYTHON,
            "-c",
            MINIMAL,
            FASTEST.with_suffix(".weights"),
            FASTEST,
            PHOTO,
        ],
        "anchorkit detect": [*ANCHORKIT, "detect", FASTEST, PHOTO],
    }
    race(
        "One photo, whole process",
        {name: timed(partial(run, *words, quiet=True)) for name, words in commands.items()},
        9,
        1,
    )


def outside_share(detector, image):
    """Measured inside whole calls, where the stages find the caches as a user's would."""
    inner, spent = detector.run, []

    def watched(pixels):
        outputs = []
        spent.append(timed(lambda: outputs.extend(inner(pixels)))())
        return outputs

    detector.run = watched
    totals = [timed(partial(detector, image))() for _ in range(200)]
    detector.run = inner
    return np.median(1 - np.divide(spent, totals))


def write_model(name, cfg):
    """Random weights cost what trained ones do. The outputs are tamed to give small boxes of one class."""
    model = random_model(read_network(DATA / "cfg" / f"{name}.cfg"))
    weights, detector = dict(model.weights), Detector(model, runtime="onnxruntime")
    for head, raw in zip(model.network.heads, detector.run(detector.prepare(read_image(PHOTO))), strict=True):
        output, count = weights[head.index - 1], len(head.mask)
        gains, biases = np.zeros((2, count, 5 + head.classes), np.float32)
        gains[:, [0, 1, 4]], biases[:, 2:4], biases[:, 4], biases[:, 5], biases[:, 6:] = (
            1,
            np.log(12 / head.anchors),
            -3,
            9,
            -9,
        )
        gains[:, :2] = 0.1  # random layers amplify INT8's noise, and these boxes are small
        gains = gains.ravel() / raw[0].std(axis=(1, 2))
        bias = biases.ravel() + gains * (output.bias - raw[0].mean(axis=(1, 2)))
        weights[head.index - 1] = replace(
            output, kernel=output.kernel * gains[:, None, None, None], bias=bias
        )
    save_model(replace(model, weights=weights), cfg, overwrite=True)


def dense_model(name, scratch):
    cfg, image = scratch / f"{name}.cfg", read_image(PHOTO)
    write_model(name, cfg)
    threshold = float(Detector(cfg, images=1)(image, threshold=0.01).scores[9:11].mean())
    int8 = export_onnx(cfg, cfg.with_suffix(".onnx"), int8=True, calibrate=PHOTO.parent, budget=1)
    sides = {
        runtime: Detector(cfg, runtime=runtime, threshold=threshold, threads=CORES) for runtime in RUNTIMES
    }
    sides["openvino, INT8"] = Detector(int8, runtime="openvino", threshold=threshold, threads=CORES)
    with opencv(cfg, 416, threshold) as ask:
        for detector in sides.values():
            check_agreement(detector, ask(PHOTO)["rows"], 0.002 if detector.precision == "float32" else 0.15)
        ours = {label: timed(partial(detector, image)) for label, detector in sides.items()}
        medians = race(
            f"{name}, decoded image to boxes", {"OpenCV 4": lambda: ask(PHOTO)["seconds"], **ours}, 6, 5
        )
    if name != "yolov4-tiny":
        with peer(sys.executable, HERE / "darknet_peer.py", cfg, cfg.with_suffix(".weights")) as ask:
            race(
                name,
                {
                    "Debian's Darknet, network alone": lambda: ask()["seconds"],
                    "onnxruntime": ours["onnxruntime"],
                },
                3,
                1,
            )
    if name == "yolov2":
        matrix = np.ones((3072, 3072), np.float32)
        peak = 2 * len(matrix) ** 3 / min(timed(lambda: matrix @ matrix)() for _ in range(6))
        reached = sides["onnxruntime"].network.flops / medians["onnxruntime"]
        print(f"  {reached / 1e9:.0f} GFLOP/s: {reached / peak:.0%} of a matrix product's {peak / 1e9:.0f}")


def main():
    print(f"{processor()}; {CORES} threads a side. Medians (quartiles), and speed over the first row.")
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or ("yolo-fastest", "yolov2", "yolov3-tiny", "yolov4-tiny"):
            small_model(Path(scratch)) if name == "yolo-fastest" else dense_model(name, Path(scratch))


if __name__ == "__main__":
    main()
