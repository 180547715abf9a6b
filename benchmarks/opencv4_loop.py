"""Run by the peers' Python: `CFG WEIGHTS SIDE SOURCE OUT.jsonl [DRAWN.mp4]`.

This is the plain loop that a user would write, over a folder of photos or a video.
"""

import json
import sys
from pathlib import Path

import cv2


def pictures(source):
    if source.is_dir():
        yield from (cv2.imread(str(path)) for path in sorted(source.glob("*.jpg")))
        return
    capture = cv2.VideoCapture(str(source))
    while (frame := capture.read()[1]) is not None:
        yield frame


def main(cfg, weights, side, source, out, drawn=None):
    model = cv2.dnn.DetectionModel(weights, cfg)
    model.setInputParams(1 / 255, (int(side), int(side)), swapRB=True)
    writer = None
    with Path(out).open("w") as file:
        for picture in pictures(Path(source)):
            found = [
                {
                    "class_id": int(number),
                    "score": float(score),
                    "box": [int(v) for v in (x, y, x + w, y + h)],
                }
                for number, score, (x, y, w, h) in zip(*model.detect(picture, 0.25, 0.45), strict=True)
            ]
            print(json.dumps({"detections": found}), file=file)
            if drawn:
                for one in found:
                    corner, text = one["box"][:2], f"{one['class_id']} {one['score']:.2f}"
                    cv2.rectangle(picture, corner, one["box"][2:], (0, 255, 0), 2)
                    cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 255, 0), 2)
                size = picture.shape[1::-1]
                writer = writer or cv2.VideoWriter(drawn, cv2.VideoWriter.fourcc(*"mp4v"), 30, size)
                writer.write(picture)
    if writer:
        writer.release()


if __name__ == "__main__":
    main(*sys.argv[1:])
