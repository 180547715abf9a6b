"""What a detector found in one image."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import NDArray

from anchorkit.errors import AnchorkitError
from anchorkit.geometry.arrays import Bools, Floats, Ints, Pixels
from anchorkit.geometry.boxes import Boxes

if TYPE_CHECKING:
    from PIL.Image import Image

    from anchorkit.media.image_like import ImageLike

_NOTEBOOK_SIDE = 1280


class Detection(NamedTuple):
    """One object. `box` is `x0, y0, x1, y1` in source pixels."""

    box: tuple[float, ...]
    score: float
    class_id: int
    name: str


@dataclass(frozen=True, eq=False)
class Detections(Boxes):
    """The boxes that a detector found in one image, best first. A notebook shows them on their image.

    An index or a loop gives one object at a time, with its `box`, `score`, `class_id` and `name`.
    A mask, a slice or a list of indices gives `Detections` again.

    Args:
        xyxy: N×4 corners `x0, y0, x1, y1`, in source pixels.
        class_ids: The N classes, which index `names`.
        scores: The N scores, from 0 to 1.
        names: The names of all the detector's classes. `class_names` has one for each box.
        picture: A function that returns the image as RGB pixels, or None if that is no longer kept.

    Example:
        >>> found = anchorkit.Detector("runs/demo/run")("runs/demo/data/images/val/0000.jpg")
        >>> confident_discs = found[(found.scores > 0.8) & (found.class_names == "disc")]
        >>> found[0].name in found.names
        True
    """

    scores: Floats
    names: Sequence[str] = field(default=(), repr=False)
    picture: Callable[[], Pixels | None] | None = field(default=None, repr=False)

    @property
    def class_names(self) -> NDArray[np.str_]:
        """The N boxes' names. They are the classes' numbers if there are no `names`."""
        class_ids = self.class_ids.tolist()
        return np.array([self.names[index] for index in class_ids] if self.names else class_ids, np.str_)

    def select(self, rows: Bools | Ints | slice) -> Self:
        """Return the detections that `rows` picks, as a mask, as indices or as a slice."""
        return replace(self, xyxy=self.xyxy[rows], class_ids=self.class_ids[rows], scores=self.scores[rows])

    @overload
    def __getitem__(self, rows: int | np.integer[Any]) -> Detection: ...

    @overload
    def __getitem__(self, rows: Bools | Ints | slice | list[int]) -> Self: ...

    def __getitem__(self, rows: Any) -> Detection | Self:
        return next(iter(self.select(np.array([rows])))) if np.isscalar(rows) else self.select(rows)

    def __iter__(self) -> Iterator[Detection]:
        boxes = map(tuple, self.xyxy.tolist())
        return map(Detection, boxes, self.scores.tolist(), self.class_ids.tolist(), self.class_names.tolist())

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return a dict for each box, as `detect --json` prints it. `pandas.DataFrame` takes the list.

        Example:
            >>> found = anchorkit.Detector("runs/demo/run")("runs/demo/data/images/val/0000.jpg")
            >>> list(found.to_dicts()[0])
            ['box', 'score', 'class_id', 'name']
        """
        return [
            {"box": box, "score": round(one.score, 6), "class_id": one.class_id, "name": one.name}
            for box, one in zip(self.xyxy.round(2).tolist(), self, strict=True)
        ]

    def to_supervision(self) -> Any:
        """Return a `supervision.Detections` with the boxes, scores, classes and names."""
        try:
            import supervision
        except ImportError as error:
            raise AnchorkitError("supervision is not installed", "Run `pip install supervision`.") from error
        return supervision.Detections(
            xyxy=self.xyxy.astype(np.float32),
            confidence=self.scores.copy(),
            class_id=self.class_ids.copy(),
            data={"class_name": self.class_names},
        )

    def draw(self, image: "ImageLike | None" = None, *, bgr: bool = False) -> "Image":
        """Draw the boxes and their labels on a copy of the image.

        Args:
            image: The image, in any form that a `Detector` takes. It is not needed for a path. Results do
                not keep other images in memory, so it is needed for all but the latest few of those,
                and for an array that has been changed since.
            bgr: Whether `image` is an array in OpenCV's order, and not RGB.

        Returns:
            A Pillow image in RGB, which can `save` and `show` itself. `numpy.asarray` gives its pixels.

        Example:
            >>> found = anchorkit.Detector("runs/demo/run")("runs/demo/data/images/val/0000.jpg")
            >>> found.draw().save("found.jpg")
        """
        from anchorkit.media.image_like import rgb_pixels

        if image is not None:
            return self._drawn(rgb_pixels(image, bgr=bgr))
        if (pixels := self._own_pixels()) is None:
            raise AnchorkitError("these detections no longer have their image", "Give it to `draw`.")
        return self._drawn(pixels)

    def _repr_jpeg_(self) -> bytes | None:
        """A notebook calls this, and shows the usual text if it returns None."""
        from anchorkit.media.images import encode_image, shrink

        if (pixels := self._own_pixels()) is None:
            return None
        return encode_image(shrink(np.asarray(self._drawn(pixels)), _NOTEBOOK_SIDE), ".jpg")

    def _own_pixels(self) -> Pixels | None:
        return self.picture() if self.picture else None

    def _drawn(self, pixels: Pixels) -> "Image":
        from PIL.Image import fromarray

        from anchorkit.media.draw import draw_detections

        names = self.names or list(map(str, range(self.class_ids.max(initial=0) + 1)))
        return fromarray(draw_detections(pixels, self, names))


def concatenate(parts: Sequence[Detections]) -> Detections:
    """Return the detections of all the parts, one part after another."""
    return Detections(
        np.concatenate([one.xyxy for one in parts]),
        np.concatenate([one.class_ids for one in parts]),
        np.concatenate([one.scores for one in parts]),
    )
