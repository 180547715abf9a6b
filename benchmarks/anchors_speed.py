"""Anchor design on VisDrone's 343,000 boxes: the search, the whole command, and ten times the boxes."""

import argparse
import csv
import gzip
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import anchorkit
from benchmarks.common import ANCHORKIT, DATA, FRAMEWORKS_PYTHON, processor, run

CSV = DATA / "boxes" / "visdrone-train.csv.gz"
NUMBERS = ("width", "height", "xmin", "ymin", "xmax", "ymax")
ROUNDS = 7


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def search(scratch):
    wh = anchorkit.read_dataset(CSV).cleaned().shapes(anchorkit.Resize())
    np.save(scratch / "wh.npy", wh)
    script = Path(__file__).with_name("yolov5_peer.py")
    seconds, *sides = map(
        float, run(FRAMEWORKS_PYTHON, script, scratch / "wh.npy", quiet=True).stdout.splitlines()[-1].split()
    )
    fitness = anchorkit.score_anchors(wh, np.reshape(sides, (-1, 2))).fitness
    print(f"yolov5 package, k=9: {seconds:.1f} s, fitness {fitness:.2%}")
    for objective in ("ratio", "iou"):
        runs = [
            timed(lambda o=objective: anchorkit.design_anchors(wh, 9, objective=o)) for _ in range(ROUNDS)
        ]
        ours, fitness = (
            statistics.median(one[0] for one in runs),
            anchorkit.score_anchors(wh, runs[0][1]).fitness,
        )
        print(
            f"anchorkit, {objective}: {ours:.2f} s, fitness {fitness:.2%}: {seconds / ours:.0f} times as fast"
        )


def read_into_floats():
    with gzip.open(CSV, "rt", newline="") as file:
        return [float(row[name]) for row in csv.DictReader(file) for name in NUMBERS]


def command(scratch):
    jobs = {
        "csv.DictReader, in process": read_into_floats,
        "anchorkit anchors": lambda: run(*ANCHORKIT, "anchors", CSV, quiet=True),
        "anchorkit anchors -k 9": lambda: run(*ANCHORKIT, "anchors", CSV, "-k", 9, quiet=True),
    }
    rounds = np.array([[timed(job)[0] for job in jobs.values()] for _ in range(ROUNDS)])
    medians = np.median(rounds, axis=0)
    for name, median, times in zip(jobs, medians, rounds.T, strict=True):
        spread = f"{times.min():.2f} to {times.max():.2f}"
        print(f"{name}: {median:.2f} s ({spread}), {median / medians[0]:.2f} of the reading")


def scaling(scratch):
    """Ten copies under other image names, with their sides jittered so that shapes do not merely repeat."""
    rng = np.random.default_rng(0)
    with (
        gzip.open(CSV, "rt", newline="") as source,
        gzip.open(scratch / "ten.csv.gz", "wt", 1, newline="") as target,
    ):
        header, writer = source.readline(), csv.writer(target)
        target.write(header)
        for copy in range(10):
            for (name, *middle, x1, y1), (dx, dy) in zip(
                csv.reader(source), rng.random((400_000, 2)).tolist(), strict=False
            ):
                writer.writerow([f"{copy}-{name}", *middle, f"{float(x1) + dx:.2f}", f"{float(y1) + dy:.2f}"])
            source.seek(0)
            source.readline()
    once, ten = (
        run(*ANCHORKIT, "anchors", path, "-k", 9, quiet=True) for path in (CSV, scratch / "ten.csv.gz")
    )
    growth = ten.seconds / once.seconds
    print(f"ten times the boxes: {ten.seconds:.1f} s, {growth:.1f} times as long; peak {ten.peak_gb:.2f} GB")


if __name__ == "__main__":
    parts = {"scaling": scaling, "command": command, "search": search}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        for part in [parts[only]] if only else parts.values():
            part(Path(folder))
