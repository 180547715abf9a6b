"""Train with default settings, then score the model with `eval` and with pycocotools."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.common import ANCHORKIT, DATA, processor, run
from tests.references import coco

SPLITS = {"bccd": ("trainval", "test"), "aquarium": ("train", "valid")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=SPLITS)
    parser.add_argument("--time", default="10m")
    parser.add_argument("--out", type=Path, help="keep the run here")
    arguments, for_train = parser.parse_known_args()
    data, (training, held_out) = DATA / arguments.dataset, SPLITS[arguments.dataset]
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch, "run")
        options = ["--split", training, "--time", arguments.time, "--out", out, "--json", *for_train]
        trained = run(*ANCHORKIT, "train", data, *options)
        ours = json.loads(run(*ANCHORKIT, "eval", out, data, "--split", held_out, "--json").stdout)
        names = (out / "model.names").read_text().splitlines()
        if arguments.dataset == "bccd":
            truths = coco.voc_truths(data, held_out, names)
        else:
            truths = coco.yolo_truths(data / held_out / "images", data / held_out / "labels")
        lines = run(*ANCHORKIT, "detect", out, *truths, "--threshold", "0.001", "--json").stdout.splitlines()
    ap50, ap, _ = coco.score(
        list(truths.values()), [json.loads(line)["detections"] for line in lines], len(names)
    )
    result = json.loads(trained.stdout)
    print(f"{arguments.dataset}, {training} to {held_out} {' '.join(for_train)}; {processor()}")
    print(f"train        {trained.seconds:.0f} s, peak {trained.peak_gb:.2f} GB, {result['epochs']} epochs")
    print(f"speed        {result['images_per_second']} images/s")
    print(f"pycocotools  AP50 {ap50:.4f}  AP {ap:.4f}")
    print(f"eval         AP50 {ours['map50']:.4f}  AP {ours['map']:.4f}")


if __name__ == "__main__":
    main()
