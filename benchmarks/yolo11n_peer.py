"""`START.pt DATA.yaml SECONDS SIZE SEED OUT.json IMAGE...`: fine-tune YOLO11n, and detect in the images.

It runs in `.venv-frameworks`. Offline, Ultralytics neither reports usage nor installs anything.
"""

import json
import os
import sys
import time
from pathlib import Path

BATCH = 8  # and a step for each; the default, a step in 64 images, is too few for a short run


def main(start, data, seconds, size, seed, out, *images):
    scratch, cores = Path(out).parent, len(os.sched_getaffinity(0))
    os.chdir(scratch)
    os.environ.update(
        YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(scratch), OMP_NUM_THREADS=str(cores)
    )
    import torch
    from ultralytics import YOLO
    from ultralytics.utils import USER_CONFIG_DIR

    (USER_CONFIG_DIR / "Arial.ttf").touch()  # or it would be downloaded, though nothing is plotted
    model, batches = YOLO(start), []
    # Left alone, it keeps one core idle.
    model.add_callback("on_train_batch_start", lambda trainer: torch.set_num_threads(cores))
    model.add_callback("on_train_batch_start", lambda trainer: batches.append(time.monotonic()))
    model.train(
        data=data, time=float(seconds) / 3600, seed=int(seed), imgsz=int(size), device="cpu",
        batch=BATCH, nbs=BATCH, cache="ram", amp=False, val=False, plots=False, project=str(scratch),
    )  # fmt: skip
    trained = YOLO(model.trainer.last)
    detections = [
        [{"box": row[:4], "score": row[4], "class_id": int(row[5])} for row in found.boxes.data.tolist()]
        for image in images
        for found in trained.predict(image, imgsz=int(size), conf=0.001, verbose=False)
    ]
    speed = model.trainer.batch_size * (len(batches) - 1) / (batches[-1] - batches[0])
    Path(out).write_text(json.dumps({"detections": detections, "images_per_second": speed}))


if __name__ == "__main__":
    main(*sys.argv[1:])
