"""`anchorkit convert`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import say, say_json
from anchorkit.data.options import ConvertOptions
from anchorkit.errors import counted, notices


@takes(ConvertOptions)
def convert(
    data: options.Data,
    to: Annotated[str, Option(metavar="darknet|yolo|voc|coco", help="The format to write.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    *,
    json: options.Json = False,
    **given: Any,
) -> None:
    done = anchorkit.convert(data, out, to=to, **given)
    for sentence in done.lost:
        notices.warning(sentence)
    if json:
        images = sum(done.splits.values())
        say_json(out=str(out), images=images, boxes=done.boxes, splits=done.splits, lost=done.lost)
    else:
        splits = ", ".join(f"{name} {count:,}" for name, count in done.splits.items())
        say(f"Wrote {counted(done.boxes, 'box')} to {out}. Images: {splits}.")
