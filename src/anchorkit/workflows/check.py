"""Looking a dataset over."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from anchorkit.claims import job
from anchorkit.data.checks import Checkup, check_source
from anchorkit.data.options import CheckOptions
from anchorkit.files import PathLike, check_output, write_file
from anchorkit.options import documents
from anchorkit.progress import reported_to


@job()
@documents(CheckOptions)
def check_labels(
    path: PathLike,
    split: str | None = None,
    *,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> Checkup:
    """Find every problem in a dataset. Each image is decoded, and nothing in the dataset is changed.

    Args:
        path: The dataset's folder, file or zip.
        split: The one split to check. By default all are checked, and compared with each other.
        progress: A function that is told the share of the images that is decoded.
        **options: The fields of `CheckOptions`, which are named like the command's options.

    Returns:
        The numbers of `images` and `boxes`, the boxes in each of the `classes`, and the `problems`.

    Example:
        >>> checkup = anchorkit.check_labels("runs/demo/data")
        >>> checkup.errors
        0
    """
    chosen = CheckOptions.parse(split=split, **options)
    if chosen.report:
        check_output(chosen.report, ".html", chosen.overwrite)
    source, splits = chosen.open(path, "all")
    with reported_to(progress):
        checkup = check_source(source, splits)
    if chosen.report:
        from anchorkit.report.check_page import check_page

        write_file(Path(chosen.report), check_page(checkup, source.path))
    return checkup
