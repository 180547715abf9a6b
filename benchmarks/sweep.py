"""Time every command, and the function behind it, on five small photos and on 100 of 12 megapixels.

Commands that read only labels also get VOC 2007, and those that read only a model also get YOLOv2.
`train` is given five seconds, so the rest of its time is what it adds to that.
"""

import argparse
import io
import shutil
import tarfile
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import anchorkit
from anchorkit.cli import main as in_process
from benchmarks.common import ANCHORKIT, DATA, processor, run
from benchmarks.everyday_speed import write_photos
from benchmarks.racing import timed
from tests.helpers import random_model, write

ON_PHOTOS = (
    "anchors data --report out/a.html",
    "check data --report out/a.html",
    "check data --model yolox-nano --report out/a.html",
    "convert data --to coco --out out",
    "convert data --to yolo --val-share 0.2 --out out",
    "label yolox-nano raw --out out",
    "train data --time 5s --out out",
    "pretrain classes --model mobilenetv2 --time 5s --out out",
    "eval yolox-nano data --report out/a.html",
    "detect yolox-nano raw --out out/a.json",
    "detect yolox-nano raw --out out",
    "explain yolox-nano one.jpg --out out/a.html",
    "bench yolox-nano --image one.jpg --seconds 0.1",
    "export yolox-nano --int8 --calibrate raw --budget 1 --out out/a.onnx",
    "export yolox-nano --int8 --calibrate raw --budget 1 --out out/a.tflite",
    "detector map a.data model.cfg model.weights",
    "detector valid a.data model.cfg model.weights",
    "detector test a.data model.cfg model.weights one.jpg",
    "detector train a.data short.cfg model.weights -clear",
    "gen_anchors -filelist list.txt -output_dir out -num_clusters 3",
    "detector calc_anchors a.data -num_of_clusters 3 -width 416 -height 416",
)
ON_LABELS = "anchors voc", "anchors voc --certify"
ON_MODELS = (
    "inspect model.cfg",
    "export model.cfg --out out/a.onnx",
    "export model.cfg --out out/a.param --header out/a.h",
    "export model.cfg --out out/a.tflite",
    "partial model.cfg model.weights out/a.conv 10",
    "models",
)
ON_NOTHING = ("demo --out out --time 5s",)


def lay_out_photos(data, folder):
    """Put the labelled photos in the forms that the commands read."""
    shutil.copytree(data, folder / "data")
    photos = sorted((folder / "data").glob("*.jpg"))
    for number, photo in enumerate(photos):
        for place in (folder / "raw", folder / "classes" / str(number % 2)):
            place.mkdir(parents=True, exist_ok=True)
            (place / photo.name).hardlink_to(photo)
    shutil.copy(photos[0], folder / "one.jpg")
    write(folder / "list.txt", "\n".join(map(str, photos)))
    write(
        folder / "a.data", "classes=80\ntrain=list.txt\nvalid=list.txt\nnames=data/classes.txt\nbackup=out\n"
    )
    anchorkit.save_model(anchorkit.load_model("yolo-fastest"), folder / "model.cfg")
    short = "[net]\nbatch=8\nsubdivisions=1\nmax_batches=3\n"  # The first of a repeated key holds.
    write(folder / "short.cfg", (folder / "model.cfg").read_text().replace("[net]\n", short, 1))


def time_each(title, commands, folder, wanted):
    print(f"\n{title}: seconds for the command, and in a warm Python")
    for command in (one for one in commands if wanted in one):
        with chdir(folder):
            shutil.rmtree("out", ignore_errors=True)
            done = run(*ANCHORKIT, *command.split(), quiet=True)
            shutil.rmtree("out", ignore_errors=True)
            warm = timed(lambda words=command: call(words.split()))()
        print(f"  {done.seconds:6.2f} {warm:6.2f}  {command}", flush=True)


def call(words):
    """Each command is a thin layer over its public function, so this times the function."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), suppress(SystemExit):
        in_process(words)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wanted", nargs="?", default="", help="run only the commands with this text")
    wanted = parser.parse_args().wanted
    print(processor())
    with tempfile.TemporaryDirectory() as temporary:
        small, large, wide = (Path(temporary, name) for name in ("small", "large", "wide"))
        write_photos(Path(temporary, "few"), 5, (640, 480))
        write_photos(Path(temporary, "many"))
        lay_out_photos(Path(temporary, "few"), small)
        lay_out_photos(Path(temporary, "many"), large)
        with tarfile.open(DATA / "voc2007.tar.xz") as archive:
            archive.extractall(wide / "voc")
        anchorkit.save_model(random_model((DATA / "cfg/yolov2.cfg").read_text()), wide / "model.cfg")
        time_each("Five small photos, and Yolo-Fastest", ON_PHOTOS + ON_MODELS + ON_NOTHING, small, wanted)
        time_each("100 photos of 12 megapixels", ON_PHOTOS, large, wanted)
        time_each("VOC 2007's labels, and YOLOv2", ON_LABELS + ON_MODELS, wide, wanted)


if __name__ == "__main__":
    main()
