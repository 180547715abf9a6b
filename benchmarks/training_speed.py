"""Training's speed beside Debian's Darknet, the loader's share of a step, and memory as the data grows."""

import re
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import anchorkit
from anchorkit.models import MODELS
from benchmarks.common import ANCHORKIT, DATA, processor, run

AQUARIUM = DATA / "aquarium"


def memory(scratch):
    """A short run, with a cache that both sets overflow within it."""
    for copies in (1, 10):
        folder = scratch / f"copies{copies}"
        for kind in ("images", "labels"):
            (folder / kind).mkdir(parents=True)
            for path in (AQUARIUM / "train" / kind).iterdir():
                for copy in range(copies):
                    (folder / kind / f"{copy}-{path.name}").symlink_to(path)
        options = ["--model", "yolov3-mobile", "--size", 416, "--time", "40s", "--cache-mb", 100]
        done = run(*ANCHORKIT, "train", folder, "--out", scratch / f"run{copies}", *options, quiet=True)
        print(f"{copies:2} × Aquarium: peak {done.peak_gb:.2f} GB")


def beside_darknet(scratch):
    """yolov2-tiny at a fixed 416, in batches of 8."""
    anchorkit.convert(AQUARIUM, folder := scratch / "darknet", to="darknet", split="train")
    network = MODELS["yolov2-tiny"].build(7).with_net_options(batch=8, max_batches=3, learning_rate=1e-5)
    (cfg := folder / "tiny.cfg").write_text(network.to_cfg().replace("random=1", "random=0"))
    log = subprocess.run(
        ["darknet", "detector", "train", "obj.data", cfg], cwd=folder, capture_output=True, text=True
    )
    theirs = 8 / min(map(float, re.findall(r"rate, ([\d.]+) seconds", log.stdout)))
    ours = anchorkit.train(AQUARIUM, scratch / "tiny", model=cfg, time="25s", device="cpu").images_per_second
    print(f"yolov2-tiny: {ours:.1f} images a second, Darknet {theirs:.2f}: {ours / theirs:.1f} ×")


def loader(scratch):
    """With the default cache, through its first epoch and beyond; as late in a long run; without a cache."""
    from anchorkit.models import recipe
    from anchorkit.training.data.batches import Batches

    draw, spent = Batches.draw, []

    def watched(*arguments):
        started, batch = time.perf_counter(), draw(*arguments)
        spent.append(time.perf_counter() - started)
        return batch

    Batches.draw = watched
    for label, epochs, options in (
        ("the default cache", recipe._RAMP_EPOCHS, {}),
        ("the whole regularisation ramp", (-1, 0), {}),
        ("no cache", recipe._RAMP_EPOCHS, {"cache_mb": 0}),
    ):
        spent.clear()
        with patch.object(recipe, "_RAMP_EPOCHS", epochs):
            done = anchorkit.train(
                AQUARIUM, scratch / label, model="yolov3-mobile", size=416, epochs=2, device="cpu", **options
            )
        print(f"loader with {label}: {sum(spent) * done.images_per_second / (8 * len(spent)):.1%} of a step")


def main():
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        for part in (memory, beside_darknet, loader):  # memory first, since a child's peak starts from ours
            part(Path(scratch))


if __name__ == "__main__":
    main()
