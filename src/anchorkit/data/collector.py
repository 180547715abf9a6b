"""Where every format's reader puts what it finds, and where the checks common to them run."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.errors import AnchorkitError, Problem, Severity
from anchorkit.geometry import Bools, Floats, Ints, Size
from anchorkit.media.headers import read_header

# Fractions saved with a few decimals overshoot the edge by rounding alone.
_EDGE_TOLERANCE = 1e-5


class Collector:
    """Add an image, then its boxes and faults, then the next image."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._images: list[ImageEntry] = []
        self._sizes: list[Size] = []
        self._faulty: list[bool] = []
        self._rows: list[tuple[float, ...]] = []

    def warn(self, kind: str, message: str, file: Path, line: int | None = None, remedy: str = "") -> None:
        self.problems.append(Problem("warning", kind, message, file, line, remedy))

    def fail(self, error: AnchorkitError, kind: str = "unreadable labels") -> None:
        """Record an error in the latest image."""
        self.problems.append(Problem.from_error(error, kind, self._images[-1].file))
        self._faulty[-1] = True

    def add_image(self, image: ImageEntry, stated: Size | None = None) -> Size:
        """Returns the image's upright size: its own if it can be read, else the one that the labels state."""
        self._images.append(image)
        self._faulty.append(False)
        try:
            size = self._size_of(image, stated)
        except AnchorkitError as error:
            self.fail(error, "missing or unreadable images")
            size = Size(1, 1)
        self._sizes.append(size)
        if image.labels is None:
            remedy = "Label it, or give it an empty label file if it shows no object."
            self.warn("images without labels (background)", "no label file", image.file, None, remedy)
        return size

    def _size_of(self, image: ImageEntry, stated: Size | None) -> Size:
        usable = stated if stated and min(stated) > 0 else None
        if image.path is None:
            remedy = "Restore the image, or say where images are with --images."
            if usable is None:
                raise AnchorkitError(f"no image {image.name} is found, and its size is not stated", remedy)
            self.warn("labels without an image", f"no image {image.name} is found", image.file, None, remedy)
            return usable
        try:
            size, rotated = read_header(image.path)
        except AnchorkitError as error:
            if usable is None:
                raise
            self.warn("unreadable images", error.message, image.path, None, error.remedy)
            return usable
        if rotated:
            remedy = "Check that its boxes were drawn on the upright picture."
            self.warn("images turned upright by EXIF", "EXIF orientation applied", image.path, None, remedy)
        if stated and stated != size:
            message = f"the labels say {stated}, and the image is {size}"
            self.warn(
                "wrong stated sizes (the image's is used)", message, image.file, None, "Correct the size."
            )
        return size

    def add_box(
        self, xyxy: Iterable[float], class_id: int, line: int, *, difficult: bool = False, crowd: bool = False
    ) -> None:
        """A box of the latest image, in source pixels."""
        self._rows.append((*xyxy, class_id, len(self._images) - 1, line, difficult, crowd))

    def finish(self, names: Sequence[str]) -> Dataset:
        table = np.array(self._rows, dtype=np.float64).reshape(-1, 9)
        xyxy = np.ascontiguousarray(table[:, :4])
        class_ids, image_ids, lines = np.ascontiguousarray(table[:, 4:7].T, dtype=np.int64)
        sizes = np.array(self._sizes, dtype=np.int64).reshape(-1, 2)
        faulty = np.array(self._faulty, dtype=bool)
        redundant = self._check_boxes(xyxy, class_ids, image_ids, lines, sizes, faulty)
        return Dataset(
            names=tuple(names),
            images=tuple(self._images),
            sizes=sizes,
            faulty=faulty,
            xyxy=xyxy,
            class_ids=class_ids,
            image_ids=image_ids,
            lines=lines,
            difficult=table[:, 7] > 0,
            crowd=table[:, 8] > 0,
            redundant=redundant,
            problems=tuple(self.problems),
        )

    def _check_boxes(
        self, xyxy: Floats, class_ids: Ints, image_ids: Ints, lines: Ints, sizes: Ints, faulty: Bools
    ) -> Bools:
        """Record the boxes' problems, mark `faulty` images, and return which boxes are redundant."""

        def report(found: Bools, kind: str, what: str, remedy: str, *, error: bool = False) -> None:
            for row in np.flatnonzero(found):
                corners = ", ".join(f"{value:.6g}" for value in xyxy[row])
                where = self._images[image_ids[row]].file, int(lines[row]) or None
                severity: Severity = "error" if error else "warning"
                self.problems.append(Problem(severity, kind, f"box ({corners}) {what}", *where, remedy))

        reversed_ = np.any(xyxy[:, 2:] < xyxy[:, :2], axis=1)
        report(
            reversed_, "reversed boxes", "has a negative side", "Put the smaller corner first.", error=True
        )
        faulty[image_ids[reversed_]] = True

        sound = ~faulty[image_ids]
        limits = np.tile(sizes[image_ids], 2)
        clipped = np.clip(xyxy, 0, limits)
        empty = (clipped[:, 2:] <= clipped[:, :2]).any(axis=1)
        report(
            sound & empty, "boxes without area (left out)", "has no area in the image", "Delete or redraw it."
        )
        repeated = _repeats(np.column_stack([xyxy, class_ids, image_ids])) & ~empty
        report(sound & repeated, "duplicate boxes (left out)", "repeats an earlier one", "Delete it.")
        over = (np.abs(clipped - xyxy) > _EDGE_TOLERANCE * limits).any(axis=1) & ~empty & ~repeated
        report(sound & over, "boxes over the edge (clipped)", "crosses the image's edge", "Redraw it inside.")
        return empty | repeated


def _repeats(rows: Floats) -> Bools:
    """Which rows equal an earlier one."""
    order = np.lexsort(rows.T)
    repeated = np.zeros(len(rows), bool)
    repeated[order[1:]] = (rows[order[1:]] == rows[order[:-1]]).all(axis=1)
    return repeated
