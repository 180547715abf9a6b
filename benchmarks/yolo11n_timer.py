"""`CHECKPOINT.pt PHOTO SIDE OUT.onnx`: export YOLO11n's network, and time `predict` for each line read.

It runs in `.venv-frameworks`. Offline, Ultralytics neither reports usage nor installs anything.
"""

import json
import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path


def main(checkpoint, photo, side, out):
    cores = len(os.sched_getaffinity(0))
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="0",
        YOLO_CONFIG_DIR=str(Path(out).parent),
        OMP_NUM_THREADS=str(cores),
    )
    with redirect_stdout(sys.stderr):
        import cv2
        import torch
        from ultralytics import YOLO

        model, image = YOLO(checkpoint), cv2.imread(photo)
        model.predict(image, imgsz=int(side), verbose=False)
        images = model.predictor.preprocess([image])
        net = YOLO(checkpoint).model.eval().fuse(verbose=False)
        net.model[-1].export, net.model[-1].format = True, "onnx"
        torch.onnx.export(net, images, out, opset_version=17, dynamo=False)
    torch.set_num_threads(cores)  # Left alone, it keeps one core idle.
    for _ in sys.stdin:
        started = time.perf_counter()
        model.predict(image, imgsz=int(side), verbose=False)
        print(json.dumps({"seconds": time.perf_counter() - started, "shape": images.shape}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
