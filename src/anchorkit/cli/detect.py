"""`anchorkit detect`"""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import printable, progress_bar
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.inference.options import DetectOptions, FrameOptions
from anchorkit.process import gentle_interrupt

if TYPE_CHECKING:
    from anchorkit.inference.pipeline import Result
    from anchorkit.inference.sources import DetectionJob


@takes(DetectOptions)
@takes(FrameOptions)
def detect(
    model: options.ModelPath,
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Images, folders of them, videos, cameras' numbers or streams."),
    ],
    out: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH", help="A folder, picture or video for drawn boxes; a .json or .jsonl; or both."
        ),
    ] = None,
    *,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    **given: Any,
) -> None:
    import cv2

    from anchorkit.inference.detector import Detector
    from anchorkit.inference.pipeline import detect_all
    from anchorkit.inference.sources import prepare_job

    frames = FrameOptions.parse(**{one.name: given.pop(one.name, None) for one in FrameOptions.declared()})
    job = prepare_job(sources, out or [], overwrite)
    detector = Detector(model, images=job.images, **given)
    cv2.setNumThreads(0)  # its pool would compete with the network's for the same processors
    notices.info(f"Detecting at {detector}.")
    with gentle_interrupt() as stop, closing(detect_all(detector, job.items, stop, frames)) as results:
        failed = _report(results, job, json)
    if failed and len(job.items) > 1:
        notices.warning(f"{failed:,} of {len(job.items):,} sources failed.")
    if failed or job.unreadable or stop.is_set():
        raise Exit(130 if stop.is_set() else 2)


def _report(results: Iterable["Result | AnchorkitError"], job: "DetectionJob", json: bool) -> int:
    """Print and save the results as they come, and return how many sources failed."""
    from anchorkit.inference.pipeline import results_file

    started = time.monotonic()
    count = failed = 0
    unit = "image"
    saves = bool(job.results or job.items[0].drawn)
    # On a terminal, lines that scroll past show the progress, unless a video's are going to a file.
    prints = json or not (sys.stdout.isatty() and saves and job.has_video)

    def pace() -> str:
        return f"{counted(count, unit)}, {count / (time.monotonic() - started):.1f} a second"

    with ExitStack() as stack:
        save = None
        long = (job.has_video or len(job.items) > 1) and not (prints and sys.stdout.isatty())
        show = stack.enter_context(progress_bar()) if long else None
        for result in results:
            if isinstance(result, AnchorkitError):
                if len(job.items) == 1 and not count:
                    raise result
                notices.warning(f"error: {result}")
                failed += 1
                continue
            count += 1
            unit = "image" if result.frame is None else "frame"
            if job.results and not save:  # opened this late, so that no earlier file is replaced by nothing
                save = stack.enter_context(results_file(job.results))
            line = result.json_line() if save or json else ""
            if save:
                save(line)
            try:
                if prints:
                    print(line if json else _text(result), flush=True)
            except BrokenPipeError:  # nobody reads on, as after `| head`, but the files are still wanted
                if not saves:
                    raise
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if show:
                show(result.done, pace())
    if count > 1:
        notices.info(f"{pace()}.")
    return failed


def _text(result: "Result") -> str:
    found = result.found
    frame = "" if result.frame is None else f", frame {result.frame}"
    lines = [f"{result.source}{frame}: {len(found)} found"]
    for box, score, _, name in found:
        lines.append(f"  {name}  {score:.2f}  {' '.join(f'{side:.0f}' for side in box)}")
    return printable("\n".join(lines))
