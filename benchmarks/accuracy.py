"""Train with default settings, then score the model with `eval` and with pycocotools."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import ANCHORKIT, DATA, processor, run
from benchmarks.generated import write_needles
from tests.references import coco

SPLITS = {"bccd": ("trainval", "test"), "aquarium": ("train", "valid"), "needles": ("train", "val")}


def one_run(data, out, options):
    """Prints a line, and returns pycocotools' AP50 and AP."""
    training, held_out = SPLITS[data.name]
    trained = run(*ANCHORKIT, "train", data, "--split", training, "--out", out, "--json", *options)
    ours = json.loads(run(*ANCHORKIT, "eval", out, data, "--split", held_out, "--json").stdout)
    names, result = (out / "model.names").read_text().splitlines(), json.loads(trained.stdout)
    if data.name == "bccd":
        truths = coco.voc_truths(data, held_out, names)
    else:
        truths = coco.yolo_truths(data / held_out / "images", data / held_out / "labels")
    lines = run(*ANCHORKIT, "detect", out, *truths, "--threshold", "0.001", "--json").stdout.splitlines()
    ap50, ap, _ = coco.score(
        list(truths.values()), [json.loads(line)["detections"] for line in lines], len(names)
    )
    print(
        f"AP50 {ap50:.4f}  AP {ap:.4f} (eval {ours['map50']:.4f} {ours['map']:.4f}) "
        f"{trained.seconds:.0f} s, {trained.peak_gb:.2f} GB, {result['epochs']} epochs, "
        f"{result['images_per_second']} images/s",
        flush=True,
    )
    return ap50, ap


def main():
    parser = argparse.ArgumentParser(
        description=f"{__doc__} Other options go to `train`.", allow_abbrev=False
    )
    parser.add_argument("dataset", choices=SPLITS)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", type=Path, help="keep the runs here, a folder a seed")
    arguments, for_train = parser.parse_known_args()
    print(
        f"{arguments.dataset}, {' to '.join(SPLITS[arguments.dataset])} {' '.join(for_train)}; {processor()}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        data = (
            write_needles(Path(scratch, "needles"))
            if arguments.dataset == "needles"
            else DATA / arguments.dataset
        )
        scores = [
            one_run(data, Path(arguments.out or scratch, str(seed)), [*for_train, "--seed", seed])
            for seed in range(arguments.seeds)
        ]
    for name, values in zip(("AP50", "AP"), np.transpose(scores), strict=True):
        print(f"{name}: mean {values.mean():.4f}, from {values.min():.4f} to {values.max():.4f}")


if __name__ == "__main__":
    main()
