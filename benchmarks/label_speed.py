"""Time `label` beside `detect`, and merging and the search for near-duplicates up to 100,000 images."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import anchorkit
from anchorkit.data.near_duplicates import near_duplicate_groups, read_fingerprints
from benchmarks.common import ANCHORKIT, DATA, processor, run
from benchmarks.racing import race


def beside_detect(scratch, model):
    def command(*words):
        def side():
            shutil.rmtree(scratch / "out", ignore_errors=True)
            return run(*ANCHORKIT, *words, quiet=True).seconds

        return side

    for name, source in {
        "5 photos": DATA / "photos",
        "448 of Aquarium": DATA / "aquarium/train/images",
    }.items():
        photos = shutil.copytree(source, scratch / name)
        sides = {
            "detect, to JSON": command("detect", model, photos, "--out", scratch / "out/found.jsonl"),
            "label": command("label", model, photos, "--out", scratch / "out"),
            "label --to cvat": command("label", model, photos, "--out", scratch / "out", "--to", "cvat"),
        }
        race(f"{model} on {name}", sides, 3, 1)


def write_images(folder, numbers, quality=90):
    """Small pictures of smooth noise, with a label each. A number always gives the same picture."""
    folder.mkdir(parents=True)
    for number in numbers:
        coarse = np.random.default_rng(number).integers(0, 256, (12, 12, 3), np.uint8)
        cv2.imwrite(
            str(folder / f"{number}.jpg"), cv2.resize(coarse, (64, 64)), [cv2.IMWRITE_JPEG_QUALITY, quality]
        )
        (folder / f"{number}.txt").write_text("0 0.5 0.5 0.2 0.2\n")


def growth(scratch, count):
    """Two datasets have `count` images between them, and a tenth of those repeat another, saved again."""
    tenth = count // 10
    write_images(scratch / "a", range(5 * tenth))
    write_images(scratch / "b", range(4 * tenth, 9 * tenth), quality=80)
    started = time.perf_counter()
    merged = anchorkit.convert([scratch / "a", scratch / "b"], scratch / "out", to="coco")
    middle = time.perf_counter()
    groups = near_duplicate_groups(list(read_fingerprints(list(scratch.glob("[ab]/*.jpg")), "")))
    merging, searching = (
        1e6 * seconds / count for seconds in (middle - started, time.perf_counter() - middle)
    )
    print(
        f"  {count:7,} images: merging {merging:4.0f} µs each, with {merged.replaced:,} replaced; "
        f"near-duplicates {searching:4.0f} µs each, with {count - len(set(groups)):,} found of {tenth:,}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="yolox-nano")
    parser.add_argument("--counts", type=int, nargs="*", default=[1000, 10_000, 100_000])
    arguments = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        beside_detect(Path(scratch), arguments.model)
    print("\nGrowth")
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as scratch:
            growth(Path(scratch), count)


if __name__ == "__main__":
    main()
