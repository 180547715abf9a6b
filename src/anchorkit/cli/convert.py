"""`anchorkit convert`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import say, say_json
from anchorkit.data.options import ConvertOptions
from anchorkit.errors import counted, notices


@takes(ConvertOptions)
def convert(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Datasets. If two label one image, the later wins.")
    ],
    to: options.Format,
    out: options.NewFolder,
    *,
    json: options.Json = False,
    **given: Any,
) -> None:
    done = anchorkit.convert(data, out, to=to, **given)
    for sentence in done.lost:
        notices.warning(sentence)
    if json:
        images = sum(done.splits.values())
        say_json(out=str(out), images=images, **vars(done))
    else:
        splits = ", ".join(f"{name} {count:,}" for name, count in done.splits.items())
        say(f"Wrote {counted(done.boxes, 'box')} to {out}. Images: {splits}.")
        if len(data) > 1:
            say(f"Later labels replaced those of {counted(done.replaced, 'image')}.")
