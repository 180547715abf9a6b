"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A dataset's folder or file.", show_default=False)]

ModelPath = Annotated[
    Path,
    Argument(metavar="MODEL", help="A named model, a run folder, a .cfg or an export.", show_default=False),
]


Format = Annotated[
    str,
    Option(
        "--to",
        metavar="FORMAT",
        help="darknet, yolo, coco, cvat, label-studio, voc (for labelImg) or labelme (or X-AnyLabeling).",
    ),
]
NewFolder = Annotated[Path, Option("--out", metavar="DIR", help="A new or empty folder.")]
Seed = Annotated[int, Option(min=0, max=2**63 - 1, help="Seeds every random choice.", metavar="N")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, to stdout.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained page.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]
