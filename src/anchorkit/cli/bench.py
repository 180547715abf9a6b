"""`anchorkit bench`"""

from typing import Any

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import say, say_json, say_table
from anchorkit.errors import counted
from anchorkit.inference.measuring_options import BenchOptions

_STAGES = ("read", "resize", "network", "select", "total")
_PYTHON_ONLY = ("threshold", "iou", "max_detections", "resample", "tile", "tile_size", "tile_overlap")


@takes(BenchOptions, without=_PYTHON_ONLY)
def bench(model: options.ModelPath, *, json: options.Json = False, **given: Any) -> None:
    timings, detector, source, default = anchorkit.bench(model, **given)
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
    rows = []
    for one in timings:
        stages = [f"{getattr(one, stage):.2f}" for stage in _STAGES]
        rows.append([one.runtime, f"{one.start_seconds:.2f}", *stages, f"{one.images_per_second:.1f}"])
    say_table(("runtime", "start s", *(f"{stage} ms" for stage in _STAGES), "files a second"), rows)
    say(f"\nThe total is from a decoded image to its boxes. A long job would use {default}.")
