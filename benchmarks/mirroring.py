"""Whether `mirror_conflict` finds the classes that mirroring confuses, and no others, and its CPU time."""

import string
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from anchorkit import read_dataset
from anchorkit.data.demo import write_demo_dataset
from anchorkit.files import write_file
from anchorkit.media.images import encode_image, read_image
from anchorkit.training.mirroring import mirror_conflict
from benchmarks.common import DATA, processor
from benchmarks.generated import arrow, letter, seven_segment, turn_sign, write_arrows, write_figures

SEEDS = 10
REAL = {
    "aquarium": "aquarium",
    "bccd": "bccd",
    "thermal": "thermal",
    "signatures": "signatures",
    "cable": "cable",
    "coco-val128": "coco-val128",
    "voc100": "formats/voc100",
}


def training_split(path, **options):
    return read_dataset(path, **options).cleaned()


def with_mirrored_class(dataset, name, folder, *, copies):
    """Add a class for the mirror images of one class.

    Every second image is mirrored. With `copies` the others are replaced by those images' originals.
    """
    class_id = dataset.names.index(name)
    showing = np.isin(np.arange(len(dataset)), dataset.image_ids[dataset.class_ids == class_id])
    shown = np.flatnonzero(showing)
    originals = shown[1::2] if copies else shown[::2]
    kept = [(number, False) for number in [*originals, *np.flatnonzero(~showing)]]
    for count, (number, mirrored) in enumerate(kept + [(number, True) for number in shown[1::2]]):
        image = read_image(dataset.images[number].path)
        boxes = dataset.boxes(number)
        corners = boxes.xyxy / np.tile(dataset.sizes[number], 2)
        fractions = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
        class_ids = boxes.class_ids
        if mirrored:
            image = image[:, ::-1]
            fractions[:, 0] = 1 - fractions[:, 0]
            class_ids = np.where(class_ids == class_id, len(dataset.names), class_ids)
        rows = [" ".join(map(str, [first, *rest])) for first, rest in zip(class_ids, fractions, strict=True)]
        write_file(folder / "images" / f"{count}.jpg", encode_image(image, ".jpg"))
        write_file(folder / "labels" / f"{count}.txt", "\n".join(rows))
    write_file(folder / "classes.txt", "\n".join([*dataset.names, f"mirrored {name}"]))
    return training_split(folder)


def safe_sets(scratch):
    """Yield the name and data of each set that may be mirrored."""
    for name, path in REAL.items():
        options = {"images": DATA / path / "images"} if name == "voc100" else {}
        labels = DATA / path / "gts" / "pascalvoc_format" if name == "voc100" else DATA / path
        yield name, training_split(labels, purpose="all" if name == "coco-val128" else "train", **options)
    write_demo_dataset(scratch / "demo")
    yield "demo", training_split(scratch / "demo")
    sides = {"a": (0.1, 0.4), "b": (0.6, 0.9)}
    for name, (figures, options) in {
        "equal classes": (dict.fromkeys("abcdef", arrow()), {}),
        "up and down": ({"up": arrow().T[::-1], "down": arrow().T}, {}),
        "unmatched letters": ({key: letter(key) for key in "acefghkmrtxy"}, {}),
        "unlike, on two sides": ({"a": arrow(), "b": letter("O")}, {"spans": sides}),
    }.items():
        yield name, training_split(write_figures(scratch / name, figures, **options))


def conflicting_sets(scratch):
    """Yield the name and data of each set in which mirroring confuses two classes."""
    yield "arrows", training_split(write_arrows(scratch / "arrows"))
    yield "eight pictures of arrows", training_split(write_arrows(scratch / "few", [("train", 8)]))
    arrows = {"east": arrow(), "west": arrow()[:, ::-1]}
    others = {key: letter(key) for key in "ABCEFGHKMOPRTUVWXY"}
    sides = {"left": (0.1, 0.45), "right": (0.55, 0.9)}
    for name, (figures, options) in {
        "arrows tilted 30°": (arrows, {"tilt": 30}),
        "letters": ({key: letter(key) for key in string.ascii_lowercase}, {}),
        "seven segments": ({str(digit): seven_segment(digit) for digit in range(10)}, {}),
        "turn signs": ({"right": turn_sign(), "left": turn_sign()[:, ::-1]}, {}),
        "one pair in twenty": (arrows | others, {}),
        "a rare pair": (arrows | others, {"shares": [1, 1] + [5] * len(others)}),
        "two sides": (dict.fromkeys(sides, letter("O")) | {"other": letter("X")}, {"spans": sides}),
    }.items():
        yield name, training_split(write_figures(scratch / name, figures, **options))
    signatures = training_split(DATA / "signatures")
    aquarium = training_split(DATA / "aquarium")
    name = signatures.names[0]
    yield "signatures, half mirrored", with_mirrored_class(signatures, name, scratch / "half", copies=False)
    yield "signatures and copies", with_mirrored_class(signatures, name, scratch / "copies", copies=True)
    yield "starfish and copies", with_mirrored_class(aquarium, "starfish", scratch / "starfish", copies=True)


def main():
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        for title, sets in (("Safe", safe_sets), ("Conflicting", conflicting_sets)):
            print(f"\n{title} sets: alarms in {SEEDS} seeds, mean CPU time, and the classes named")
            for name, dataset in sets(Path(scratch)):
                started = time.process_time()
                results = [mirror_conflict(dataset, seed) for seed in range(SEEDS)]
                seconds = (time.process_time() - started) / SEEDS
                pairs = Counter("/".join(result.names) for result in results if result)
                print(f"{name:26} {pairs.total():2}  {seconds:.2f} s  {', '.join(pairs)}", flush=True)


if __name__ == "__main__":
    main()
