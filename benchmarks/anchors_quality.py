"""Mean IoU, ratio fitness and the proved ceiling on four real sets of boxes, stretched to 416."""

import argparse
import json
import math
from typing import NamedTuple

import anchorkit
from anchorkit.anchors.options import METHODS
from benchmarks.common import ANCHORKIT, DATA, processor, run

SEEDS = range(5)


class Known(NamedTuple):
    """In percent: the best mean IoU known at each k, and the fitness that YOLOv5 reaches at k = 9."""

    path: str
    best: dict[int, float]
    yolov5_fitness: float


SETS = {
    "BCCD": Known("bccd", {5: 85.09, 9: 88.41}, 91.23),
    "VOC 2007": Known("boxes/voc2007-trainval.csv", {5: 62.54, 9: 69.42}, 75.93),
    "COCO val2017": Known("boxes/coco-val2017.csv", {5: 53.45, 9: 60.91}, 68.44),
    "VisDrone": Known("boxes/visdrone-train.csv.gz", {5: 60.56, 9: 67.99}, 74.64),
}


def over_seeds(data, k, measure="mean_iou", **options):
    designs = (anchorkit.design_anchors(data, k, seed=seed, **options) for seed in SEEDS)
    return [100 * getattr(anchorkit.score_anchors(data, anchors), measure) for anchors in designs]


def span(scores):
    return f"{min(scores):.2f} to {max(scores):.2f}"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def fit():
    sets = {name: anchorkit.read_dataset(DATA / known.path, "all") for name, known in SETS.items()}
    header("Boxes", "k", "Best known", "anchorkit", "IoU k-means", "Euclidean k-means")
    for name, data in sets.items():
        for k, best in SETS[name].best.items():
            row(name, k, f"{best:.2f}", *(span(over_seeds(data, k, method=method)) for method in METHODS))
    header("Boxes", "YOLOv5", "anchorkit")
    for name, data in sets.items():
        row(name, SETS[name].yolov5_fitness, span(over_seeds(data, 9, "fitness", objective="ratio")))


def ceiling():
    print(processor())
    header("Boxes", "k", "Reached", "Proved ceiling", "Gap", "Whole command")
    for name, known in SETS.items():
        for k in known.best:
            options = "--split", "all", "-k", k, "--certify", "--json"
            done = run(*ANCHORKIT, "anchors", DATA / known.path, *options, quiet=True)
            found = json.loads(done.stdout)
            reached, bound = 100 * found["mean_iou"], math.ceil(10_000 * found["ceiling"]) / 100
            row(name, k, f"{reached:.2f}", f"{bound:.2f}", f"{bound - reached:.2f}", f"{done.seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["fit", "ceiling"])
    {"fit": fit, "ceiling": ceiling}[parser.parse_args().table]()
