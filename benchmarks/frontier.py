"""AP against latency, for the default model and YOLO11n at three sizes each, after equal training.

`everyday_speed default` runs it. The chart is `frontier.png`, among the runs.
"""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from anchorkit import Detector
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.media.images import read_image
from benchmarks.accuracy import STAND_IN, one_run, yolo11n_run
from benchmarks.common import CORES, DATA, FRAMEWORKS_PYTHON, processor
from benchmarks.racing import peer, race, timed

SET = DATA / "aquarium"
TIME = "10m"
# Most of its images are 3:4, for which Ultralytics pads its three sizes to these.
THEIR_SIZES = {320: (256, 320), 416: (320, 416), 512: (384, 512)}
OUR_SIZES = "256x320", "320x416", "384x512"


def scored(folder, train):
    """Train into the folder unless that has been done, and return the AP."""
    if not (record := folder.with_suffix(".json")).exists():
        record.write_text(json.dumps(train(SET, folder)))
    return json.loads(record.read_text())[1]


def ours(out, size, time):
    """Returns the run folder."""
    out.mkdir(exist_ok=True)
    scored(out / size, partial(one_run, options=["--size", size, "--time", time]))
    return out / size


def theirs(out, side, time):
    """Returns the checkpoint."""
    scored(
        out / str(side), partial(yolo11n_run, STAND_IN, options=["--size", side, "--time", time, "--seed", 0])
    )
    return next((out / str(side)).rglob("last.pt"))


def compare(out, time):
    runs = {size: ours(out, size, time) for size in OUR_SIZES}
    checkpoints = {side: theirs(out, side, time) for side in THEIR_SIZES}
    photos = ((path, read_image(path)) for path in sorted(SET.glob("valid/images/*")))
    photo, image = next(one for one in photos if one[1].shape == (640, 480, 3))
    sides = {}
    with ExitStack() as stack:
        for side in sorted(checkpoints, key=lambda side: side != 416):  # Speeds are given over the first.
            graph, script = out / f"{side}.onnx", Path(__file__).with_name("yolo11n_timer.py")
            ask = stack.enter_context(peer(FRAMEWORKS_PYTHON, script, checkpoints[side], photo, side, graph))
            shape = ask()["shape"]
            assert tuple(shape[:1:-1]) == THEIR_SIZES[side]
            images = image.ravel()[: 3 * shape[2] * shape[3]].reshape(shape).astype("f4") / 255
            sides["YOLO11n, predict", side] = lambda ask=ask: ask()["seconds"]
            sides["YOLO11n, network alone", side] = timed(
                partial(OnnxRunner(graph.read_bytes(), CORES), images)
            )
        for size, folder in runs.items():
            sides["anchorkit, photo to boxes", size] = timed(partial(Detector(folder), image))
        scores = {size: scored(out / str(size), None) for _, size in sides}
        titled = {f"{name}, {size}": side for (name, size), side in sides.items()}
        medians = race(f"After {time} of training on {SET.name}", titled, 7, 10)
    print("  AP:", "; ".join(f"{size}: {ap:.3f}" for size, ap in scores.items()))
    points = [
        (*key, 1000 * seconds, scores[key[1]]) for key, seconds in zip(sides, medians.values(), strict=True)
    ]
    draw(points, f"Aquarium after {time} of training; {processor()}", out / "frontier.png")


def draw(points, title, path):
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(point[0] for point in reversed(points)):
        own = sorted((milliseconds, ap, size) for series, size, milliseconds, ap in points if series == name)
        axes.plot(*list(zip(*own, strict=True))[:2], "o-", label=name)
        for milliseconds, ap, size in own:
            axes.annotate(size, (milliseconds, ap), (0, 6), textcoords="offset points", ha="center", size=8)
    axes.margins(0.08, 0.15)
    axes.set(xlabel="Milliseconds for one image", ylabel="AP, by pycocotools", title=title, xlim=0, ylim=0)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)
