"""Whether frameworks read the pasted text as the same anchors and strides. Needs `make frameworks`."""

import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import ANCHORKIT, DATA, FRAMEWORKS_PYTHON, run

CSV = DATA / "boxes" / "voc2007-trainval.csv"
PEER = Path(__file__).with_name("frameworks_peer.py")
PIXELS = 0.001  # the pasted text has three decimals
SCORE = 0.0001  # yolov5 logs four
TARGETS = {"torchvision": "torchvision", "mmdet": "mmdet", "mmyolo": "mmyolo", "paddledet": "paddle"}


def design(*options):
    return json.loads(run(*ANCHORKIT, "anchors", CSV, *options, "--json", quiet=True).stdout)


def peer(*arguments):
    return json.loads(run(FRAMEWORKS_PYTHON, PEER, *arguments, quiet=True).stdout.splitlines()[-1])


def difference(study, heads):
    """The largest in pixels, in any order within a head; infinite if strides or counts differ."""
    ours = [(head["stride"], len(mask)) for head, mask in zip(study["heads"], study["masks"], strict=True)]
    if ours != [(stride, len(anchors)) for stride, anchors in heads]:
        return math.inf
    nearest = []
    for mask, (_, anchors) in zip(study["masks"], heads, strict=True):
        apart = np.abs(np.array(study["anchors"])[mask, None] - anchors).max(axis=2)
        nearest += [*apart.min(axis=0), *apart.min(axis=1)]
    return np.max(nearest)


def report(package, what, largest, limit, unit=""):
    agrees = largest <= limit
    name = f"{package} {peer('version', package)}"
    print(
        f"{name} ({what}): largest difference {largest:.5f}{unit}{'' if agrees else ' MISMATCH'}", flush=True
    )
    return agrees


def pasted(package, scratch):
    study, path = design("--for", TARGETS[package]), scratch / f"{package}.txt"
    path.write_text(study["paste"])
    readings = peer(package, path)
    largest = np.max([difference(study, heads) for heads in readings.values()])
    return report(package, ", ".join(readings), largest, PIXELS, " px")


def yolov5(scratch):
    small, p6 = (
        peer("installed_file", "yolov5", f"models/{name}.yaml") for name in ("yolov5s", "hub/yolov5s6")
    )
    study, path = design("--for", "yolov5"), scratch / "pasted.yaml"
    before, rest = Path(small).read_text().split("\nanchors:\n")
    _, after = rest.split("\n\n", 1)
    path.write_text(f"{before}\n{study['paste']}\n\n{after}")
    studies = {path: study}
    for stock, size in ((small, 640), (p6, 1280)):
        path = scratch / Path(stock).name
        studies[path] = design("--cfg", stock, "--size", size, "--write", path)
    largest = np.max([difference(study, peer("yolov5", path)["Detect"]) for path, study in studies.items()])
    return report("yolov5", "Detect: yolov5s pasted, yolov5s and yolov5s6 written", largest, PIXELS, " px")


def yolov5_scores():
    theirs = peer("yolov5_scores", CSV)
    given = ",".join(map(str, np.ravel(theirs["anchors"])))
    compared = design("--for", "yolov5", "--compare", given)["compared"].values()
    (ours,) = (one for one in compared if len(one["anchors"]) == len(theirs["anchors"]))
    largest = np.max([abs(ours[name] - theirs[name]) for name in ("fitness", "recall")])
    return report("yolov5", f"its fitness {theirs['fitness']} and recall {theirs['recall']}", largest, SCORE)


if __name__ == "__main__":
    if not FRAMEWORKS_PYTHON.exists():
        sys.exit("Run `make frameworks` first.")
    with tempfile.TemporaryDirectory() as folder:
        agreed = [
            *(pasted(package, Path(folder)) for package in TARGETS),
            yolov5(Path(folder)),
            yolov5_scores(),
        ]
    sys.exit(not all(agreed))
