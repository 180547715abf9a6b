"""Looking a dataset over."""

from collections.abc import Callable
from pathlib import Path

from anchorkit.claims import job
from anchorkit.data.checks import Checkup, check_source
from anchorkit.data.formats import open_source
from anchorkit.data.splits import pick_splits
from anchorkit.files import PathLike, check_output, write_file
from anchorkit.progress import reported_to


@job()
def check_labels(
    path: PathLike,
    split: str | None = None,
    *,
    format: str | None = None,
    images: PathLike | None = None,
    report: PathLike | None = None,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Checkup:
    """Every problem in every split, or in one. Each image is decoded. Nothing in the dataset is changed."""
    if report:
        check_output(report, ".html", overwrite)
    source = open_source(Path(path), format, None if images is None else Path(images))
    with reported_to(progress):
        checkup = check_source(source, pick_splits(source.splits, split, "all", source.path))
    if report:
        from anchorkit.report.check_page import check_page

        write_file(Path(report), check_page(checkup, source.path))
    return checkup
