"""The page that `anchorkit explain` writes."""

from anchorkit.geometry import Floats
from anchorkit.inference.detector import Detector
from anchorkit.inference.explanation import Explanation
from anchorkit.media.image_like import Decoded
from anchorkit.media.images import shrink
from anchorkit.network import Head
from anchorkit.report.page import picture_url, render

_PICTURE_SIDE = 1280


def explain_page(detector: Detector, image: Decoded, image_name: str, explanation: Explanation) -> str:
    """Return the page as HTML. It draws in input pixels, so the picture appears as the network sees it."""
    source = image.source
    corner, content = detector.resize.placement(source)
    selection = detector.selection
    heads = list(map(_described, detector.network.heads, explanation.objectness))
    return render(
        "explain.html",
        title=f"What {detector.name} sees in {image_name}",
        url=picture_url(shrink(image.pixels, _PICTURE_SIDE)),
        source=source,
        resize=detector.resize,
        corner=corner.tolist(),
        content=content.tolist(),
        selection=selection,
        floor=explanation.floor,
        slots=detector.network.slots,
        facts={
            "size": detector.resize.size,
            "iou": selection.iou,
            "names": {one.class_id: detector.names[one.class_id] for one in explanation.decodes},
            "heads": heads,
            "decodes": [one._asdict() for one in explanation.decodes],
        },
    )


def _described(head: Head, objectness: Floats) -> dict[str, object]:
    return {
        "grid": head.grid.tolist(),
        "stride": head.stride.tolist(),
        "anchors": head.anchors.tolist(),
        "scale": head.scale_xy,
        "new_coords": head.new_coords,
        "softmax": head.softmax,
        "objectness": objectness.astype(float).round(3).tolist(),
    }
