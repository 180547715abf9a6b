"""`anchorkit explain`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import say, say_json
from anchorkit.errors import counted
from anchorkit.inference.measuring_options import ExplainOptions


@takes(ExplainOptions)
def explain(
    model: options.ModelPath,
    image: Annotated[Path, Argument(metavar="IMAGE", help="One picture.", show_default=False)],
    out: Annotated[Path, Option(metavar="FILE.html", help="The self-contained page to write.")],
    *,
    json: options.Json = False,
    **given: Any,
) -> None:
    found = anchorkit.explain(model, image, out, **given)
    if json:
        say_json(out=str(out), detections=found.to_dicts())
    else:
        say(f"Wrote {out}, which explains {counted(len(found), 'detection')}. Open it in a browser.")
