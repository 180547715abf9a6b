"""`detector test`: one image's detections, in each form that Darknet gives them."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anchorkit.errors import notices
from anchorkit.files import check_replaceable, keep_copy, write_file
from anchorkit.geometry import Detections, Pixels
from anchorkit.inference.detector import Detector
from anchorkit.media.draw import draw_detections
from anchorkit.media.images import encode_image, read_image, size_of


@dataclass(frozen=True)
class Photo:
    written: str  # the path, as it was given
    image: Pixels
    found: Detections
    names: tuple[str, ...]
    seconds: float

    @classmethod
    def detect(cls, detector: Detector, written: str, skipped: Collection[int] = ()) -> "Photo":
        """The `skipped` classes are left out, as are those whose names start with `dont_show`."""
        image = read_image(Path(written))
        started = time.perf_counter()
        found = detector(image)
        hidden = [
            index in skipped or name.startswith("dont_show") for index, name in enumerate(detector.names)
        ]
        shown = ~np.array(hidden)[found.class_ids]
        kept = found.select(shown)
        return cls(written, image, kept, detector.names, time.perf_counter() - started)

    def lines(self, extended: bool) -> list[str]:
        """From left to right."""
        lines = [f"{self.written}: Predicted in {1000 * self.seconds:f} milli-seconds."]
        for index in np.argsort(self.found.xyxy[:, 0], kind="stable"):
            x0, y0, x1, y1 = self.found.xyxy[index].tolist()
            place = (
                f"\t(left_x: {x0:4.0f}   top_y: {y0:4.0f}   width: {x1 - x0:4.0f}   height: {y1 - y0:4.0f})"
            )
            lines.append(
                f"{self.names[self.found.class_ids[index]]}: {self.found.scores[index]:.0%}"
                + place * extended
            )
        return lines

    def frame(self, number: int) -> dict[str, object]:
        """An item of the `-out` file."""
        objects = [
            {
                "class_id": class_id,
                "name": self.names[class_id],
                "relative_coordinates": dict(
                    zip(("center_x", "center_y", "width", "height"), box, strict=True)
                ),
                "confidence": round(score, 6),
            }
            for class_id, box, score in zip(
                self.found.class_ids.tolist(), self._fractions(), self.found.scores.tolist(), strict=True
            )
        ]
        return {"frame_id": number, "filename": self.written, "objects": objects}

    def drawn(self) -> bytes:
        """A JPEG of the image with its boxes."""
        inside = np.clip(self.found.xyxy, 0, np.tile(size_of(self.image), 2))
        drawn = draw_detections(
            self.image, Detections(inside, self.found.class_ids, self.found.scores), self.names
        )
        return encode_image(drawn, ".jpg")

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
        """This is refused once the file has been named as an input."""
        check_replaceable(self._path, overwrite=True, inputs=self._as_input)
        write_file(self._path, photo.drawn())
        self._drawn_over = True
