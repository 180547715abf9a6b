"""Train with default settings, then score the model with `eval` and with pycocotools."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import anchorkit
from anchorkit.duration import parse_duration
from anchorkit.training.options import DEFAULT_TIME
from benchmarks.common import ANCHORKIT, DATA, FRAMEWORKS_PYTHON, ROOT, processor, run
from benchmarks.generated import write_arrows, write_needles
from tests.references import coco

STAND_IN = "stand-in"
GENERATED = {"needles": write_needles, "arrows": write_arrows}
SPLITS = {
    "bccd": ("trainval", "test"),
    **dict.fromkeys(GENERATED, ("train", "val")),
    **dict.fromkeys(("aquarium", "thermal", "signatures", "cable"), ("train", "valid")),
}


def truths_of(data, names):
    _, held_out = SPLITS[data.name]
    if data.name == "bccd":
        return coco.voc_truths(data, held_out, names)
    return coco.yolo_truths(data / held_out / "images", data / held_out / "labels")


def yolo11n_run(start, data, out, options):
    """As `one_run`, from the file `start`. The time is for its steps: starting and validating come on top."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--time", type=parse_duration, default=DEFAULT_TIME)
    parser.add_argument("--size", default=416)
    parser.add_argument("--seed")
    given, training = parser.parse_args(list(map(str, options))), SPLITS[data.name][0]
    names = anchorkit.read_dataset(data, training).names
    anchorkit.convert(data, out / "data", to="yolo", split=training)
    images = sorted((out / "data").rglob("*.jpg"))
    # It always validates at the end. Its last weights are scored, so a few images are enough for that.
    (out / "few.txt").write_text("\n".join(map(str, images[:8])))
    description = {"train": str(images[0].parent), "val": str(out / "few.txt"), "names": names}
    (out / "data.yaml").write_text(json.dumps(description))
    if start == STAND_IN:
        start = out / "yolo11n.pt"
        run(FRAMEWORKS_PYTHON, DATA.parent / "prototypes" / "yolo11n_checkpoint.py", start)
    truths, found = truths_of(data, names), out / "found.json"
    peer = FRAMEWORKS_PYTHON, ROOT / "benchmarks" / "yolo11n_peer.py", Path(start).resolve()
    trained = run(*peer, out / "data.yaml", given.time, given.size, given.seed, found, *truths)
    result = json.loads(found.read_text())
    ap50, ap, _ = coco.score(list(truths.values()), result["detections"], len(names))
    speed = result["images_per_second"]
    print(f"AP50 {ap50:.4f}  AP {ap:.4f} {trained.seconds:.0f} s, {speed:.2f} images/s", flush=True)
    return ap50, ap


def one_run(data, out, options):
    """Prints a line, and returns pycocotools' AP50 and AP."""
    training, held_out = SPLITS[data.name]
    trained = run(*ANCHORKIT, "train", data, "--split", training, "--out", out, "--json", *options)
    ours = json.loads(run(*ANCHORKIT, "eval", out, data, "--split", held_out, "--json").stdout)
    names, result = (out / "model.names").read_text().splitlines(), json.loads(trained.stdout)
    truths = truths_of(data, names)
    lines = run(*ANCHORKIT, "detect", out, *truths, "--threshold", "0.001", "--json").stdout.splitlines()
    ap50, ap, _ = coco.score(
        list(truths.values()), [json.loads(line)["detections"] for line in lines], len(names)
    )
    print(
        f"AP50 {ap50:.4f}  AP {ap:.4f} (eval {ours['map50']:.4f} {ours['map']:.4f}) "
        f"{trained.seconds:.0f} s, {trained.peak_gb:.2f} GB, {result['epochs']} epochs, "
        f"{result['images_per_second']} images/s, at {anchorkit.load_model(out).resize.size}",
        flush=True,
    )
    return ap50, ap


def main():
    parser = argparse.ArgumentParser(
        description=f"{__doc__} Other options go to `train`.", allow_abbrev=False
    )
    parser.add_argument("dataset", choices=SPLITS)
    parser.add_argument("--seeds", type=int, default=1, help="run the seeds below this")
    parser.add_argument("--first-seed", type=int, default=0, help="to take up a series that was cut short")
    parser.add_argument("--out", type=Path, help="keep the runs here, a folder a seed")
    parser.add_argument(
        "--yolo11n",
        nargs="?",
        const=STAND_IN,
        metavar="FILE",
        help="train that instead, after `make frameworks`: from the official yolo11n.pt, or from a stand-in",
    )
    arguments, for_train = parser.parse_known_args()
    print(
        f"{arguments.dataset}, {' to '.join(SPLITS[arguments.dataset])} {' '.join(for_train)}; {processor()}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        name = arguments.dataset
        data = GENERATED[name](Path(scratch, name)) if name in GENERATED else DATA / name
        train = partial(yolo11n_run, arguments.yolo11n) if arguments.yolo11n else one_run
        scores = [
            train(data, Path(arguments.out or scratch, str(seed)).resolve(), [*for_train, "--seed", seed])
            for seed in range(arguments.first_seed, arguments.seeds)
        ]
    for name, values in zip(("AP50", "AP"), np.transpose(scores), strict=True):
        print(f"{name}: mean {values.mean():.4f}, from {values.min():.4f} to {values.max():.4f}")


if __name__ == "__main__":
    main()
