"""Detection as Darknet's commands do it, and `detector test`, which shows the detections of each image."""

import json
import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from anchorkit.claims import note_read
from anchorkit.darknet.arguments import Arguments, Log, class_numbers
from anchorkit.darknet.data_file import DataFile
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import check_free, check_replaceable, keep_copy, write_file
from anchorkit.geometry import Detections
from anchorkit.inference.detector import Detector
from anchorkit.media.images import encode_image, read_image, size_of
from anchorkit.network import Model, read_network
from anchorkit.network.weights import WeightsFile


def load(given: Arguments) -> tuple[DataFile, Model]:
    """Read a command's DATA, CFG and WEIGHTS. The class names are the `.data` file's."""
    data = DataFile(given.path(0))
    network = read_network(given.path(1))
    stored = WeightsFile.read(given.path(2))
    network.require_detector()
    if given.flags["letter_box"]:
        network = network.with_resize(network.resize.override(mode="letterbox"))
    notices.info(f"Detecting at {network.resize}; ONNX Runtime, float32.")
    return data, Model(network, stored.unpack(network), data.names(network.classes), stored.seen)


def detector_for(model: Model, threshold: float, iou: float = 0.45) -> Detector:
    """Make a detector that resamples as Darknet does, and neither clips its boxes nor limits their number."""
    return Detector(
        model, resample="darknet", threshold=threshold, iou=iou, clip=False, runtime="onnxruntime"
    )


def detector_test(given: Arguments, log: Log) -> None:
    """Detect in one image, or in each that stdin names. If any image fails, exit with 2 at the end."""
    flags = given.flags
    data, model = load(given)
    skipped = class_numbers(flags["skipclasses"] or "", len(model.names))
    if not given.words[3:]:
        with suppress(OSError, ValueError):  # a list that is redirected to stdin is an input too
            note_read(os.fstat(sys.stdin.fileno()))
    if flags["out"]:
        lists = [Path(data.text(key, "")) for key in ("train", "valid", "difficult")]
        check_free(Path(flags["out"]), overwrite=True, inputs=[*lists, *map(Path, given.words)])
    detector = detector_for(model, flags["thresh"], flags["nms"])
    if not flags["dont_show"]:
        notices.info("No window opens: see predictions.jpg.")
    predictions = Predictions()
    frames: list[str] = []
    failed = False
    try:
        for written in given.words[3:] or _typed_paths():
            predictions.spare(Path(written))
            try:
                photo = Photo(detector, written, skipped)
                log("\n".join(photo.lines(flags["ext_output"])))
                frames.append(json.dumps(photo.frame(len(frames) + 1)))
                if flags["save_labels"]:
                    photo.save_labels()
                predictions.draw(photo)
            except AnchorkitError as error:
                notices.warning(f"error: {error}")
                failed = True
    finally:  # Ctrl-C is the usual way out of the prompt
        if flags["out"] and frames:
            write_file(Path(flags["out"]), "[\n" + ",\n".join(frames) + "\n]\n")
    if failed:
        sys.exit(2)


def _typed_paths() -> Iterator[str]:
    while True:
        print("Enter Image Path: ", end="", flush=True)  # noqa: T201 (a prompt, which -log leaves out)
        if not (line := sys.stdin.readline()):
            return
        if written := line.strip("\ufeff\"' \t\r\n"):
            yield written


class Photo:
    """One image and its detections. `written` is its path, as it was given.

    The `skipped` classes are left out, as are those whose names start with `dont_show`.
    """

    def __init__(self, detector: Detector, written: str, skipped: Collection[int]) -> None:
        self.written = written
        self.names = detector.names
        self.image = read_image(Path(written))
        started = time.perf_counter()
        found = detector(self.image)
        self.seconds = time.perf_counter() - started
        hidden = [index in skipped or name.startswith("dont_show") for index, name in enumerate(self.names)]
        self.found = found.select(~np.array(hidden)[found.class_ids])

    def lines(self, extended: bool) -> list[str]:
        """Return the printed lines, with the detections from left to right."""
        lines = [f"{self.written}: Predicted in {1000 * self.seconds:f} milli-seconds."]
        for index in np.argsort(self.found.xyxy[:, 0], kind="stable"):
            line = f"{self.names[self.found.class_ids[index]]}: {self.found.scores[index]:.0%}"
            x0, y0, x1, y1 = self.found.xyxy[index].tolist()
            box = f"left_x: {x0:4.0f}   top_y: {y0:4.0f}   width: {x1 - x0:4.0f}   height: {y1 - y0:4.0f}"
            lines.append(f"{line}\t({box})" if extended else line)
        return lines

    def frame(self, number: int) -> dict[str, object]:
        """Return an item of the `-out` file."""
        objects = []
        for index, box in enumerate(self._fractions()):
            class_id = int(self.found.class_ids[index])
            place = dict(zip(("center_x", "center_y", "width", "height"), box, strict=True))
            item = {"class_id": class_id, "name": self.names[class_id], "relative_coordinates": place}
            objects.append(item | {"confidence": round(float(self.found.scores[index]), 6)})
        return {"frame_id": number, "filename": self.written, "objects": objects}

    def drawn(self) -> bytes:
        """Return a JPEG of the image with its boxes."""
        from anchorkit.media.draw import draw_detections  # the commands that draw nothing load no fonts

        inside = np.clip(self.found.xyxy, 0, np.tile(size_of(self.image), 2))
        clipped = Detections(inside, self.found.class_ids, self.found.scores)
        return encode_image(draw_detections(self.image, clipped, self.names), ".jpg")

    def save_labels(self) -> None:
        """Write a row for each box, with its best class, and keep a copy of a file that this changes.

        The file lies beside the image, or in `labels` for an image in `JPEGImages`.
        """
        best: dict[str, int] = {}
        for class_id, box in zip(self.found.class_ids.tolist(), self._fractions(), strict=True):
            best.setdefault(" ".join(f"{value:.4f}" for value in box), class_id)
        rows = "".join(f"{class_id} {box}\n" for box, class_id in best.items()).encode()
        parts = ("labels" if part == "JPEGImages" else part for part in Path(self.written).parts)
        path = Path(*parts).with_suffix(".txt")
        check_replaceable(path, overwrite=True)
        if path.exists() and path.read_bytes() != rows:
            notices.warning(f"-save_labels replaces {path}. The earlier labels are in {keep_copy(path)}.")
        elif not path.exists() and "images" in path.parts:
            hidden = Path(*("labels" if part == "images" else part for part in path.parts))
            if hidden.is_file():
                notices.warning(f"Darknet's commands will now read {path} in place of {hidden}.")
        write_file(path, rows)

    def _fractions(self) -> list[list[float]]:
        low, high = self.found.xyxy[:, :2], self.found.xyxy[:, 2:]
        return (np.hstack([(low + high) / 2, high - low]) / np.tile(size_of(self.image), 2)).round(6).tolist()


class Predictions:
    """`predictions.jpg`, which shows the latest image, unless it is itself one of the images."""

    def __init__(self) -> None:
        self._path = Path("predictions.jpg")
        # Paths may arrive one by one, so the file can be drawn over before it is named as an input.
        self._earlier = self._path.read_bytes() if self._path.is_file() else None
        self._drawn_over = False
        self._as_input: list[Path] = []

    def spare(self, image: Path) -> None:
        """Call this before reading an image. If it is this file, what was there at the start is put back."""
        if self._earlier is None or not (image.is_file() and image.samefile(self._path)):
            return
        if self._drawn_over:
            write_file(self._path, self._earlier)
            self._drawn_over = False
        self._as_input = [image]

    def draw(self, photo: Photo) -> None:
        """Replace the file, unless it has been named as an input."""
        check_replaceable(self._path, overwrite=True, inputs=self._as_input)
        write_file(self._path, photo.drawn())
        self._drawn_over = True
