"""Coverage-guided fuzzing of each reader: `python -m tests.fuzz NAME [SECONDS]`, after `pip install atheris`.

It stops at the first exception that is not anchorkit's own, and saves the input as `crash-…`.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["anchorkit"]):
    import anchorkit.workflows.evaluate  # noqa: F401 - instrumented here, before it is first used
    from anchorkit import AnchorkitError, evaluate_detections, read_dataset
    from anchorkit.data.folders import Folders
    from anchorkit.media.headers import read_header
    from anchorkit.network import read_network

from tests.data import test_other_formats as others
from tests.data import test_tool_formats as tools
from tests.data.test_tf_csv import CLEAN
from tests.evaluation import test_reading as detections
from tests.helpers import coco_document, small_detector, voc_xml, write


def seeds(*rows):
    return [others.FILES[row][1] for row in rows]


# The file to write, the label format (or how else to read it), and inputs to start from.
READERS = {
    "yolo": ("a b.txt", "yolo", ["0 0.5 0.5 0.2 0.4\n0;0,1;0,1;0,2;0,4;0,3;0,1"]),
    "yaml": ("data.yaml", "yolo", ["path: .\ntrain: [.]\nval: list.txt\nnc: 1\nnames: {0: cat}"]),
    "data": ("x.data", "yolo", ["classes = 1\nnames = classes.txt\ntrain = list.txt"]),
    "voc": ("a b.xml", "voc", [voc_xml([("cat", 1, 2, 30, 40, "<difficult>1</difficult>")])]),
    "coco": ("x.json", "coco", [json.dumps(coco_document())]),
    "csv": ("x.csv", "csv", [CLEAN, CLEAN.replace(",", ";")]),
    "cvat": ("x.xml", "cvat", seeds(0, 1, 2, 3, 4)),
    "labelme": ("a b.json", "labelme", seeds(5, 6)),
    "label-studio": ("x.json", "label-studio", seeds(7, 8, 14)),
    "createml": ("x.json", "createml", seeds(9)),
    "openimages": ("x.csv", "openimages", seeds(10, 11)),
    "kitti": ("a b.txt", "kitti", seeds(12)),
    "keras-yolo3": ("x.txt", "keras-yolo3", seeds(13)),
    **{name: (file, kind, texts) for name, (kind, file, *texts) in tools.SAMPLES.items()},
    "detections-json": ("found/a.json", None, [text for _, _, text in detections.FILES[:4]]),
    "detections-text": ("found/b.txt", "xyxy", [text for _, _, text in detections.FILES[5:]]),
    "jpeg": (
        "x.jpg",
        None,
        [bytes.fromhex("ffd8 ffe00004 0000 ffc0000b 08 0010 0020 01 011100 ffda0008 01 0100 003f00")],
    ),
    "cfg": ("x.cfg", None, [small_detector(), small_detector("region")]),
}


def confine(scratch):
    """Labels name folders and lists to read. Any that is found outside `scratch` counts as missing."""
    locate, descend = Folders.locate, Folders.descend

    def inside(path):
        return path and path.resolve().is_relative_to(scratch)

    Folders.locate = lambda *args: found if (found := locate(*args)) and inside(found[0]) else None
    Folders.descend = lambda self, folder, parts: (
        found if ".." not in parts and inside(found := descend(self, folder, parts)) else None
    )


def main(name, seconds="600"):
    file, kind, texts = READERS[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "set")
        path = others.dataset_with(folder, file, "")
        write(folder / "list.txt", "a b.jpg")
        truth = read_dataset(write(Path(scratch, "truth.json"), json.dumps(coco_document())))
        for number, text in enumerate(texts):
            write(Path(scratch, "corpus", str(number)), text)

        confine(Path(scratch).resolve())

        def read(content):
            path.write_bytes(content)
            with contextlib.suppress(AnchorkitError):
                if name == "cfg":
                    read_network(path)
                elif name == "jpeg":
                    read_header(path)
                elif name.startswith("detections"):
                    evaluate_detections(path, truth, detections_format=kind, protocol="voc12")
                else:
                    read_dataset(folder if name == "yolo" else path, "all", format=kind).cleaned()

        atheris.Setup([name, str(Path(scratch, "corpus")), f"-max_total_time={seconds}", "-timeout=10"], read)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
