"""Run by the peers' Python: detects in one image each time that a line arrives, and answers with JSON."""

import json
import sys
import time

import cv2

if __name__ == "__main__":
    cfg, weights, photo, side, threshold, threads = sys.argv[1:]
    cv2.setNumThreads(int(threads))
    model = cv2.dnn.DetectionModel(weights, cfg)
    model.setInputParams(1 / 255, (int(side), int(side)), swapRB=True)
    for _ in sys.stdin:
        started = time.perf_counter()
        class_ids, scores, boxes = model.detect(cv2.imread(photo), float(threshold), 0.45)
        seconds = time.perf_counter() - started
        rows = [
            [int(c), float(s), *map(int, box)] for c, s, box in zip(class_ids, scores, boxes, strict=True)
        ]
        print(json.dumps({"seconds": seconds, "rows": rows, "version": cv2.__version__}), flush=True)
