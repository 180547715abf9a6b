"""Every step from a network's raw outputs to its detections, for one image."""

from typing import NamedTuple

import numpy as np

from anchorkit.backends.arrays import NumpyArithmetic
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Ints, Size
from anchorkit.geometry.boxes import iou_of
from anchorkit.geometry.nms import suppressors
from anchorkit.inference.detector import Detector
from anchorkit.inference.postprocess import Candidates, clipped, survivors
from anchorkit.media.image_like import Decoded
from anchorkit.network import Head

MAX_CANDIDATES = 5000
_USUAL_CANDIDATES = 1500  # Boxes under the user's threshold are added up to this many.
_LOWEST_THRESHOLD = 0.01
_NUMPY = NumpyArithmetic()


class Decode(NamedTuple):
    """One box of one class, with the numbers that led to it.

    Attributes:
        head: The number of its head, from 0.
        cell: The column and row of its cell.
        anchor: The number of its anchor, among those of the head.
        raw: tx, ty, tw, th and to, as they enter the head.
        squashed: The same after σ.
        class_id: Its class.
        probability: That class's probability.
        score: That times the objectness.
        input_box: Its corners in input pixels.
        box: Its corners in source pixels, cut at the image's edge.
        winner: The index of the box that suppresses it, or −1.
        overlap: Its IoU with that box.
        inside: Whether any of it lies in the image, and not in a letterbox's border.
    """

    head: int
    cell: list[int]
    anchor: int
    raw: list[float]
    squashed: list[float]
    class_id: int
    probability: float
    score: float
    input_box: list[float]
    box: list[float]
    winner: int
    overlap: float
    inside: bool


class Explanation(NamedTuple):
    """`objectness` is rows×columns×anchors for each head. `decodes` score over `floor`, best first."""

    objectness: list[Floats]
    decodes: list[Decode]
    floor: float


def explain_detections(detector: Detector, image: Decoded) -> Explanation:
    """Run the detector on what its `read` gave, with its own formulas and NMS, and keep every step."""
    if not detector.gives_raw_heads:
        remedy = "Give the run folder or cfg, or an export made with --raw."
        raise AnchorkitError(f"{detector.name} decodes its own boxes, so its grid cannot be shown", remedy)
    heads = detector.network.heads
    source = image.source
    slots = [
        tensor[0].transpose(1, 2, 0).reshape(head.slot_count, -1)
        for head, tensor in zip(
            heads, detector.run(detector.prepare(image.pixels, image.bgr, source)), strict=True
        )
    ]
    pairs = list(zip(heads, slots, strict=True))
    boxes = np.vstack([head.decode_boxes(_NUMPY, own, head.slot_grid) for head, own in pairs])
    scores = np.vstack([head.decode_scores(_NUMPY, own) for head, own in pairs]) * detector.wanted
    floor = _floor(scores, detector.selection.threshold)
    slot_ids, class_ids = np.nonzero(scores > floor)
    order = np.argsort(-scores[slot_ids, class_ids], kind="stable")
    slot_ids, class_ids = slot_ids[order], class_ids[order]
    found = Candidates(
        detector.resize.to_source(boxes[slot_ids], source), scores[slot_ids, class_ids], class_ids
    )
    winners = _winners(detector, found, source)
    overlaps = iou_of(found.xyxy, found.xyxy[winners])
    cut, inside = clipped(found.xyxy, source)
    starts = np.cumsum([0, *(head.slot_count for head in heads)])
    decodes = []
    for row, slot_id in enumerate(slot_ids.tolist()):
        number = int(starts.searchsorted(slot_id, "right")) - 1
        head = heads[number]
        own = slot_id - int(starts[number])
        cell, anchor = divmod(own, len(head.mask))
        raw = slots[number][own, :5]
        squashed = head.squash(_NUMPY, raw)
        decodes.append(
            Decode(
                head=number,
                cell=list(divmod(cell, int(head.grid[0])))[::-1],
                anchor=anchor,
                raw=raw.tolist(),
                squashed=squashed.tolist(),
                class_id=int(class_ids[row]),
                probability=float(found.scores[row] / squashed[4]),
                score=float(found.scores[row]),
                input_box=boxes[slot_id].tolist(),
                box=cut[row].tolist(),
                winner=int(winners[row]),
                overlap=float(overlaps[row]),
                inside=bool(inside[row]),
            )
        )
    return Explanation([_objectness(head, own) for head, own in pairs], decodes, floor)


def _floor(scores: Floats, threshold: float) -> float:
    """Return the lowest threshold that a page can offer."""
    if (count := np.count_nonzero(scores > threshold)) > MAX_CANDIDATES:
        message = f"{count:,} boxes score over {threshold}, and a page holds {MAX_CANDIDATES:,}"
        raise AnchorkitError(message, "Give a higher --threshold.")
    candidates = np.sort(scores[scores > _LOWEST_THRESHOLD])[::-1]
    crowded = len(candidates) > _USUAL_CANDIDATES
    return min(
        threshold, np.ceil(100 * float(candidates[_USUAL_CANDIDATES])) / 100 if crowded else _LOWEST_THRESHOLD
    )


def _winners(detector: Detector, found: Candidates, source: Size) -> Ints:
    selection = detector.selection
    beta = detector.network.heads[-1].nms_beta
    kept = survivors(found, source, selection, beta)
    fractions = found.xyxy / np.tile(source, 2)
    return suppressors(fractions, selection.rivalries(found.class_ids), kept, iou=selection.iou, beta=beta)


def _objectness(head: Head, slots: Floats) -> Floats:
    return head.squash(_NUMPY, slots[:, 4]).reshape(*head.grid[::-1], len(head.mask))
