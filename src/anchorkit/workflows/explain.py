"""A page that shows how a model turns one picture into boxes."""

from pathlib import Path
from typing import Any, cast

from anchorkit.claims import job
from anchorkit.files import PathLike, check_output, write_file
from anchorkit.geometry import Detections
from anchorkit.inference.detector import Detector
from anchorkit.inference.explanation import explain_detections
from anchorkit.inference.measuring_options import ExplainOptions
from anchorkit.media.image_like import ImageLike, is_path
from anchorkit.models import ModelLike
from anchorkit.options import documents
from anchorkit.report.explain_page import explain_page


@job()
@documents(ExplainOptions)
def explain(model: ModelLike, image: ImageLike, out: PathLike, **options: Any) -> Detections:
    """Write a self-contained page of each head's grid, each box's decode, and what NMS removed.

    Args:
        model: A name, a run folder, a cfg, a raw export or a `Model`.
        image: A picture, in any form that a `Detector` takes. An array is RGB.
        out: An `.html` file.
        **options: The fields of `ExplainOptions`, which are named like the command's options.

    Returns:
        The detections that the page explains.

    Example:
        >>> found = anchorkit.explain("runs/demo/run", "runs/demo/data/images/val/0000.jpg", "explained.html")
    """
    chosen = ExplainOptions.parse(**options)
    check_output(out, ".html", chosen.overwrite)
    detector = Detector(model, images=1, **chosen.for_detector())
    own = detector.read(image)
    name = Path(cast(PathLike, image)).name if is_path(image) else "a picture"
    write_file(Path(out), explain_page(detector, own, name, explain_detections(detector, own)))
    return detector(own.original)
