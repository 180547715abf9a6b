"""`anchorkit bench`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from anchorkit.cli import options
from anchorkit.cli.output import say, say_json, say_table
from anchorkit.errors import counted

_STAGES = ("read", "resize", "network", "select", "total")


def bench(
    model: options.ModelPath,
    image: Annotated[Path | None, Option(metavar="FILE", help="[default: a generated 768x576 JPEG]")] = None,
    runtime: Annotated[str | None, Option(metavar="NAME", help="Time only this one.")] = None,
    seconds: Annotated[float, Option(help="About how long to time each runtime.")] = 3,
    weights: options.Weights = None,
    names: options.Names = None,
    size: options.InputSize = None,
    resize: options.ResizeMode = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Time each stage of detection, in each runtime that this machine has."""
    from anchorkit.workflows.bench import bench as run_bench

    timings, detector, source, default = run_bench(
        model,
        image=image,
        runtime=runtime,
        seconds=seconds,
        weights=weights,
        names=names,
        size=size,
        resize=resize,
        threads=threads,
    )
    if json:
        say_json(
            size=detector.resize.size,
            resize=detector.resize.mode,
            image=source,
            precision=detector.precision,
            threads=detector.threads,
            default=default,
            runtimes=[timing._asdict() for timing in timings],
        )
        return
    say(f"{source} to {detector.resize}; {detector.precision}, {counted(detector.threads, 'thread')}.\n")
    rows = [
        (
            one.runtime,
            f"{one.start_seconds:.2f}",
            *(f"{getattr(one, stage):.2f}" for stage in _STAGES),
            f"{one.images_per_second:.1f}",
        )
        for one in timings
    ]
    say_table(("runtime", "start s", *(f"{stage} ms" for stage in _STAGES), "files a second"), rows)
    say(f"\nThe total is from a decoded image to its boxes. A long job would use {default}.")
