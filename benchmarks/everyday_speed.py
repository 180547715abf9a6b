"""Phone photos, 1080p video, the default model and dense networks, each beside its peer.

It needs `make peers frameworks`, and `ffmpeg`. Name some of the rows to run only those.
"""

import argparse
import json
import math
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from anchorkit import Detector, evaluate, read_dataset
from anchorkit.backends.openvino_runtime import has_bfloat16
from anchorkit.geometry import pairwise_iou
from anchorkit.media.images import read_image
from benchmarks import frontier
from benchmarks.common import ANCHORKIT, CORES, DATA, PEER_PYTHON, processor, run
from benchmarks.detect_speed import FASTEST, HERE, PHOTO, check_agreement, opencv, write_model
from benchmarks.racing import race, timed

SURE = 0.6  # A box with this score on one side must be among the other side's.
DECODE = "import sys, cv2; sum(iter(cv2.VideoCapture(sys.argv[1]).grab, False))"


def enlarged(path, size, rng):
    """A real photo at a camera's size, with the grain that makes such a file slow to decode."""
    picture = cv2.resize(cv2.imread(str(path)), size, interpolation=cv2.INTER_CUBIC)
    return cv2.add(picture, rng.integers(-5, 6, (*size[::-1], 1), np.int8).repeat(3, 2), dtype=cv2.CV_8U)


def write_photos(folder, count=100, size=(4032, 3024)):
    """The photos keep their labels, which are in shares of the sides."""
    folder.mkdir()
    rng, coco = np.random.default_rng(0), DATA / "coco-val128"
    for path in sorted(coco.glob("valid/images/*.jpg"))[:count]:
        height, width = read_image(path).shape[:2]
        picture = enlarged(path, size if width >= height else size[::-1], rng)
        cv2.imwrite(str(folder / path.name), picture, [cv2.IMWRITE_JPEG_QUALITY, 92])
        for labels in coco.glob(f"valid/labels/{path.stem}.txt"):
            shutil.copy(labels, folder)
    (folder / "classes.txt").write_text("\n".join(read_dataset(coco, "valid").names))


def write_video(path):
    """Five pans across photos, of a second each, in H.264 at a phone's 12 Mbit/s. They repeat ten times."""
    rng, stills, clip = np.random.default_rng(0), path.parent / "still%d.bmp", path.with_stem("clip")
    for number, photo in enumerate(sorted(DATA.glob("photos/*.jpg"))):
        cv2.imwrite(str(stills) % number, enlarged(photo, (2112, 1188), rng))
    pan = "fps=30,crop=1920:1080:6*mod(n\\,30):3*mod(n\\,30),noise=alls=4:allf=t,format=yuv420p"
    encoding = "-c:v", "libx264", "-preset", "veryfast", "-b:v", "12M"
    run("ffmpeg", "-y", "-framerate", 1, "-i", stills, "-vf", pan, *encoding, clip, quiet=True)
    run("ffmpeg", "-y", "-stream_loop", 9, "-i", clip, "-c", "copy", path, quiet=True)


def require_agreement(*files):
    """Each side resamples in its own way, so weak boxes may differ."""
    ours, theirs = (
        [json.loads(line)["detections"] for line in one.read_text().splitlines()] for one in files
    )
    matched = [
        any(one["class_id"] == other["class_id"] and overlap(one, other) > 0.5 for other in others)
        for own, others in zip(ours + theirs, theirs + ours, strict=True)
        for one in own
        if one["score"] > SURE
    ]
    print(f"  {np.mean(matched):.1%} of the {len(matched):,} boxes that score over {SURE} are on both sides")
    if len(ours) != len(theirs) or not np.mean(matched) > 0.97:
        sys.exit("the detections differ")


def overlap(one, other):
    return pairwise_iou(np.array([one["box"]], float), np.array([other["box"]], float)).item()


def whole_commands(title, source, scratch, *, drawn=False):
    theirs, ours = scratch / "theirs.jsonl", scratch / "ours.jsonl"
    loop = (
        PEER_PYTHON,
        HERE / "opencv4_loop.py",
        FASTEST,
        FASTEST.with_suffix(".weights"),
        320,
        source,
        theirs,
    )
    detect = *ANCHORKIT, "detect", FASTEST, source, "--overwrite", "--out", ours
    if drawn:
        loop, detect = (*loop, scratch / "theirs.mp4"), (*detect, "--out", scratch / "ours.mp4")
    sides = {"a plain OpenCV 4 loop": loop, "anchorkit detect": detect}
    if source.is_file() and not drawn:
        sides["decoding alone, for comparison"] = sys.executable, "-c", DECODE, source
    race(title, {name: timed(partial(run, *words, quiet=True)) for name, words in sides.items()}, 3, 1)
    require_agreement(ours, theirs)
    if drawn:
        print(*(f"  {path.name}: {path.stat().st_size / 1e6:.0f} MB" for path in scratch.glob("[ot]*s.mp4")))


def photos(scratch, _):
    if not (folder := scratch / "photos").exists():
        write_photos(folder)
    whole_commands("Yolo-Fastest on 100 photos of 12 megapixels, whole command", folder, scratch)
    for model in (FASTEST, "yolox-nano"):
        reduced = evaluate(model, folder).map
        with patch("anchorkit.media.reduced._LEAST_PIXELS", math.inf):
            print(
                f"  {Path(model).stem}: AP {reduced:.4f}; from every pixel, {evaluate(model, folder).map:.4f}"
            )


def video(scratch, _, *, drawn=False):
    if not (path := scratch / "video.mp4").exists():
        write_video(path)
    title = f"Yolo-Fastest on 1,500 frames of 1080p, {'drawn to .mp4' if drawn else 'to JSON'}"
    whole_commands(title, path, scratch, drawn=drawn)


def default_model(scratch, time):
    frontier.compare(scratch / "frontier", time)


def dense(name, scratch, tolerance, **options):
    cfg, image = scratch / f"{name}.cfg", read_image(PHOTO)
    write_model(name, cfg)
    threshold = float(Detector(cfg, images=1)(image, threshold=0.01).scores[9:11].mean())
    detector = Detector(cfg, threshold=threshold, threads=CORES, **options)
    with opencv(cfg, 416, threshold) as ask:
        check_agreement(detector, ask(PHOTO)["rows"], tolerance)
        sides = {"OpenCV 4": lambda: ask(PHOTO)["seconds"], "anchorkit": timed(partial(detector, image))}
        race(f"{name} at {detector}, decoded image to boxes", sides, 6, 5)


def bfloat16(scratch, time):
    if not has_bfloat16():
        print("\nYOLOv2, v3-tiny and v4-tiny in bfloat16: this row needs a processor that has it.")
        return
    for name in ("yolov2", "yolov3-tiny", "yolov4-tiny"):
        dense(name, scratch, 0.05, precision="bfloat16")
    trained = frontier.ours(scratch / "frontier", frontier.OUR_SIZES[-1], time)
    for precision in ("float32", "bfloat16"):
        scores = evaluate(trained, frontier.SET, precision=precision)
        print(f"  a trained model in {precision}: AP {scores.map:.4f}")


def float32(scratch, _):
    if "AVX2" not in processor():
        print("\nThe next row's target is for a processor with AVX2 and without AVX-512.")
    dense("yolov2", scratch, 0.002)


ROWS = {
    "photos": photos,
    "video": video,
    "drawn": partial(video, drawn=True),
    "default": default_model,
    "bfloat16": bfloat16,
    "float32": float32,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=ROWS)
    parser.add_argument("--time", default=frontier.TIME, help="for each training")
    parser.add_argument("--out", type=Path, help="keep the inputs and runs here, and reuse them")
    arguments = parser.parse_args()
    print(f"{processor()}. Medians (quartiles), and speed over the first row.")
    with tempfile.TemporaryDirectory() as temporary:
        (scratch := Path(arguments.out or temporary).resolve()).mkdir(exist_ok=True)
        for row in arguments.rows or ROWS:
            ROWS[row](scratch, arguments.time)


if __name__ == "__main__":
    main()
