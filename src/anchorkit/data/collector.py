"""Where every format's reader puts what it finds, and where the checks common to them run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.names import MAX_CLASSES, Unnamed, from_stored
from anchorkit.data.orientation import Photo, drawn_on_stored_pixels, turn_upright
from anchorkit.errors import AnchorkitError, Problem, Severity
from anchorkit.geometry import Bools, Floats, Ints, Size
from anchorkit.media.headers import read_header

# Fractions saved with a few decimals overshoot the edge by rounding alone.
_EDGE_TOLERANCE = 1e-5
MAX_LISTED = 100_000  # faulty boxes of one kind; the rest are only counted

_Block = tuple[Floats, Ints, Ints, Ints, Bools, Bools]  # the box fields of a Dataset, in its order


def check_class_count(count: int, file: Path | None) -> None:
    """Refuse a dataset of `count` classes if that is over the limit, naming `file`."""
    if count > MAX_CLASSES:
        remedy = "Check that the class names are not ids of single objects."
        raise AnchorkitError(f"{count:,} classes are over the limit of {MAX_CLASSES:,}", remedy, file)


class Collector:
    """Add an image, then its boxes and faults, then the next image.

    With a `nominal` size, every image is taken to have it, and none is opened.
    """

    def __init__(self, nominal: Size | None = None) -> None:
        self._nominal = nominal
        self.problems: list[Problem] = []
        self._images: list[ImageEntry] = []
        self._sizes: list[Size] = []
        self._faulty: list[bool] = []
        self._rows: list[tuple[float, ...]] = []
        self._blocks: list[_Block] = []
        self._rotated: dict[int, Size | None] = {}  # the stated size of each image that EXIF turns or mirrors

    @property
    def image_count(self) -> int:
        return len(self._images)

    def warn(self, kind: str, message: str, file: Path, line: int | None = None, remedy: str = "") -> None:
        self.problems.append(Problem("warning", kind, message, file, line, remedy))

    def fail(self, error: AnchorkitError, kind: str = "faulty labels", *, image_id: int = -1) -> None:
        """Record an error in an image, by default the latest."""
        self.problems.append(Problem.from_error(error, kind, self._images[image_id].file))
        self._faulty[image_id] = True

    def add_image(self, image: ImageEntry, stated: Size | None = None) -> Size:
        """Add an image, and return the size of the picture that its boxes were drawn on.

        That is the image's own if it can be read, and else the `stated` one. If the stated size is that of
        a turned photo's stored pixels, it is returned, and `finish` turns the boxes upright.
        """
        self._images.append(image)
        self._faulty.append(False)
        try:
            size = self._nominal or self._size_of(image, stated)
        except AnchorkitError as error:
            self.fail(error, "missing or unreadable images")
            size = Size(1, 1)
        self._sizes.append(size)
        if image.labels is None:
            remedy = "Label it, or give it an empty label file if it shows no object."
            self.warn("images without labels (background)", "no label file", image.file, None, remedy)
        on_its_side = self._rotated.get(len(self._images) - 1) == size[::-1]
        return Size(size.height, size.width) if on_its_side else size

    def _size_of(self, image: ImageEntry, stated: Size | None) -> Size:
        usable = stated if stated and min(stated) > 0 else None
        if image.path is None:
            remedy = "Restore the image, or say where images are with --images."
            if usable is None:
                raise AnchorkitError(f"no image {image.name} is found, and its size is not stated", remedy)
            self.warn("labels without an image", f"no image {image.name} is found", image.file, None, remedy)
            return usable
        try:
            header = read_header(image.path)
        except AnchorkitError as error:
            if usable is None:
                raise
            self.warn("unreadable images", error.message, image.path, None, error.remedy)
            return usable
        size = header.size
        rotated = header.rotated
        if rotated:
            self._rotated[len(self._images) - 1] = stated
        if stated and stated != size and not (rotated and stated == size[::-1]):
            message = f"the labels say {stated}, and the image is {size}"
            self.warn(
                "wrong stated sizes (the image's is used)", message, image.file, None, "Correct the size."
            )
        return size

    def add_box(
        self, xyxy: Iterable[float], class_id: int, line: int, *, difficult: bool = False, crowd: bool = False
    ) -> None:
        """Add a box to the latest image, in source pixels."""
        self._rows.append((*xyxy, class_id, len(self._images) - 1, line, difficult, crowd))

    def add_boxes(
        self, xyxy: Floats, class_ids: Ints, image_ids: Ints, lines: Ints, crowd: Bools | None = None
    ) -> None:
        """Add many boxes, to any of the images that are already added."""
        unflagged = np.zeros(len(xyxy), bool)
        self._blocks.append(
            (xyxy, class_ids, image_ids, lines, unflagged, unflagged if crowd is None else crowd)
        )

    def finish(self, names: Sequence[str]) -> Dataset:
        check_class_count(len(names), self._images[0].file if self._images else None)
        table = np.array(self._rows, dtype=np.float64).reshape(-1, 9)
        singly = (table[:, :4], *table[:, 4:7].T.astype(np.int64), *(table[:, 7:].T > 0))
        columns = [np.concatenate(parts) for parts in zip(singly, *self._blocks, strict=True)]
        if (np.diff(columns[2]) < 0).any():
            order = np.argsort(columns[2], kind="stable")
            for position, column in enumerate(columns):
                columns[position] = column[order]
        xyxy, class_ids, image_ids, lines, difficult, crowd = columns
        self._turn_boxes(xyxy, image_ids)
        sizes = np.array(self._sizes, dtype=np.int64).reshape(-1, 2)
        faulty = np.array(self._faulty, dtype=bool)
        redundant = self._check_boxes(xyxy, class_ids, image_ids, lines, sizes, faulty)
        return Dataset(
            names=names if isinstance(names, Unnamed) else from_stored(tuple(names)),
            images=tuple(self._images),
            sizes=sizes,
            faulty=faulty,
            xyxy=xyxy,
            class_ids=class_ids,
            image_ids=image_ids,
            lines=lines,
            difficult=difficult,
            crowd=crowd,
            redundant=redundant,
            problems=tuple(self.problems),
        )

    def _turn_boxes(self, xyxy: Floats, image_ids: Ints) -> None:
        """Turn upright, in place, the boxes that were drawn on stored pixels."""
        photos = []
        for image_id, stated in self._rotated.items():
            start, stop = np.searchsorted(image_ids, [image_id, image_id + 1])
            image = self._images[image_id]
            photos.append(Photo(image.path or image.file, self._sizes[image_id], stated, xyxy[start:stop]))
        for photo, stored in zip(photos, drawn_on_stored_pixels(photos), strict=True):
            if stored:
                photo.xyxy[:] = turn_upright(photo)
                message = "its boxes were drawn on the stored pixels"
                self.warn("boxes turned with their image by EXIF", message, photo.path)
            else:
                remedy = "Check that its boxes were drawn on the upright picture."
                self.warn(
                    "images turned upright by EXIF", "EXIF orientation applied", photo.path, None, remedy
                )

    def _check_boxes(
        self, xyxy: Floats, class_ids: Ints, image_ids: Ints, lines: Ints, sizes: Ints, faulty: Bools
    ) -> Bools:
        """Record the boxes' problems, mark `faulty` images, and return which boxes are redundant."""

        def report(found: Bools, kind: str, what: str, remedy: str, severity: Severity = "warning") -> None:
            rows = np.flatnonzero(found)
            for row in rows[:MAX_LISTED]:
                image = self._images[image_ids[row]]
                line = int(lines[row]) or None
                box = tuple(xyxy[row].tolist())
                where = "" if line else f" of {image.name}"
                message = f"box ({', '.join(f'{value:.6g}' for value in box)}){where} {what}"
                problem = Problem(severity, kind, message, image.file, line, remedy, 1, image.path, box)
                self.problems.append(problem)
            if len(rows) > MAX_LISTED:
                self.problems[-1] = replace(self.problems[-1], count=len(rows) - MAX_LISTED + 1)

        x0, y0, x1, y1 = xyxy.T
        reversed_ = (x1 < x0) | (y1 < y0)
        report(reversed_, "reversed boxes", "has a negative side", "Put the smaller corner first.", "error")
        faulty[image_ids[reversed_]] = True

        sound = ~faulty[image_ids]
        empty, over = np.zeros((2, len(xyxy)), bool)
        for low, high, sides in ((x0, x1, sizes[:, 0]), (y0, y1, sizes[:, 1])):
            limit = sides[image_ids]
            empty |= np.minimum(high, limit) <= np.maximum(low, 0)
            over |= np.maximum(-low, high - limit) > _EDGE_TOLERANCE * limit
        report(
            sound & empty, "boxes without area (left out)", "has no area in the image", "Delete or redraw it."
        )
        repeated = repeated_rows([x0, y0, x1, y1, class_ids, image_ids]) & ~empty
        report(sound & repeated, "duplicate boxes (left out)", "repeats an earlier one", "Delete it.")
        over &= ~empty & ~repeated
        report(sound & over, "boxes over the edge (clipped)", "crosses the image's edge", "Redraw it inside.")
        return empty | repeated


def repeated_rows(columns: Sequence[Floats | Ints]) -> Bools:
    """Flag the rows that equal an earlier one. Only those with equal weighted sums are compared in full."""
    sums = np.zeros(len(columns[0]))
    for column, weight in zip(columns, np.sqrt([2, 3, 5, 7, 11, 13]), strict=True):
        sums += weight * column
    ordered = np.sort(sums)
    suspects = np.flatnonzero(np.isin(sums, ordered[1:][ordered[1:] == ordered[:-1]]))
    order = suspects[np.lexsort([column[suspects] for column in columns])]
    repeated = np.zeros(len(sums), bool)
    repeated[order[1:]] = np.all([column[order[1:]] == column[order[:-1]] for column in columns], axis=0)
    return repeated
