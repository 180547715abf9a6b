"""Run by the peers' Python: `CFG WEIGHTS SIDE THRESHOLD THREADS`.

Each line that arrives names an image, which is decoded beforehand, or a folder, which is read in the
loop. The answer is JSON: the seconds taken, and the last image's detections.
"""

import json
import sys
import time
from pathlib import Path

import cv2

if __name__ == "__main__":
    cfg, weights, side, threshold, threads = sys.argv[1:]
    cv2.setNumThreads(int(threads))
    model = cv2.dnn.DetectionModel(weights, cfg)
    model.setInputParams(1 / 255, (int(side), int(side)), swapRB=True)
    decoded = {}
    for line in map(str.strip, sys.stdin):
        if Path(line).is_file() and line not in decoded:
            decoded[line] = cv2.imread(line)
        images = (
            [decoded[line]] if line in decoded else map(cv2.imread, sorted(map(str, Path(line).iterdir())))
        )
        started = time.perf_counter()
        for image in images:
            found = model.detect(image, float(threshold), 0.45)
        seconds = time.perf_counter() - started
        rows = [[int(c), float(s), *map(int, box)] for c, s, box in zip(*found, strict=True)]
        print(json.dumps({"seconds": seconds, "rows": rows}), flush=True)
