"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A dataset's folder or file.", show_default=False)]
Split = Annotated[str | None, Option(metavar="NAME", help="The split to use, or `all`.")]
Format = Annotated[str | None, Option(metavar="NAME", help="The labels' format, if it is not recognised.")]
Images = Annotated[Path | None, Option(metavar="DIR", help="Where the images are, if the labels do not say.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Leave out images that have errors, and go on.")]
Unlabelled = Annotated[
    str | None,
    Option(
        metavar="skip|background",
        help="What images without a label file are. Needed once they are over a fifth of a split.",
    ),
]

ModelPath = Annotated[
    Path, Argument(metavar="MODEL", help="A run folder, a .cfg or an exported .onnx.", show_default=False)
]
InputSize = Annotated[str | None, Option(metavar="416|WxH", help="The network's input size.")]
ResizeMode = Annotated[str | None, Option(metavar="stretch|letterbox", help="How images reach that size.")]


Seed = Annotated[int, Option(min=0, max=2**63 - 1, help="Seeds every random choice.", metavar="N")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, to stdout.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained page.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]
