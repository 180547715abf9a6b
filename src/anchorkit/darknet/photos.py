"""`detector test`: one image's detections, in each form that Darknet gives them."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anchorkit.files import write_file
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
    def detect(cls, detector: Detector, written: str) -> "Photo":
        """Classes whose names start with `dont_show` are left out."""
        image, started = read_image(Path(written)), time.perf_counter()
        found = detector(image)
        shown = np.array([not name.startswith("dont_show") for name in detector.names])[found.class_ids]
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

    def save_picture(self) -> None:
        inside = np.clip(self.found.xyxy, 0, np.tile(size_of(self.image), 2))
        drawn = draw_detections(
            self.image, Detections(inside, self.found.class_ids, self.found.scores), self.names
        )
        write_file(Path("predictions.jpg"), encode_image(drawn, ".jpg"))

    def save_labels(self) -> None:
        """A row a box, with its best class: beside the image, or in `labels` for one in `JPEGImages`."""
        best: dict[str, int] = {}
        for class_id, box in zip(self.found.class_ids.tolist(), self._fractions(), strict=True):
            best.setdefault(" ".join(f"{value:.4f}" for value in box), class_id)
        path = Path(*("labels" if part == "JPEGImages" else part for part in Path(self.written).parts))
        write_file(path.with_suffix(".txt"), "".join(f"{class_id} {box}\n" for box, class_id in best.items()))

    def _fractions(self) -> list[list[float]]:
        low, high = self.found.xyxy[:, :2], self.found.xyxy[:, 2:]
        return (np.hstack([(low + high) / 2, high - low]) / np.tile(size_of(self.image), 2)).round(6).tolist()
