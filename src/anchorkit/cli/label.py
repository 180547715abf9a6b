"""`anchorkit label`"""

from typing import Annotated, Any

from typer import Argument, Exit

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import say, say_json
from anchorkit.errors import counted
from anchorkit.inference.measuring_options import LabelOptions


@takes(LabelOptions)
def label(
    model: options.ModelPath,
    images: Annotated[list[str], Argument(metavar="IMAGES...", help="Folders, images or video files.")],
    out: options.NewFolder,
    to: options.Format = "yolo",
    *,
    json: options.Json = False,
    **given: Any,
) -> None:
    """Images that have labels are skipped."""
    import cv2

    cv2.setNumThreads(0)  # its pool would compete with the network's for the same processors
    done = anchorkit.label(model, images, out, to=to, **given)
    if json:
        say_json(out=str(out), images=len(done.files), **vars(done))
    else:
        boxes = counted(done.boxes, "model-labelled box")
        say(f"Wrote {boxes} in {counted(len(done.files), 'image')} to {out}.")
        if done.skipped:
            say(f"Skipped {counted(done.skipped, 'image')} with labels.")
        if done.dropped_frames:
            say(f"Dropped {counted(done.dropped_frames, 'frame')} for being nearly the same as the last.")
    if done.failed:
        raise Exit(2)
