"""`anchorkit demo`"""

import shlex
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from anchorkit.cli import options
from anchorkit.cli.anchors import anchors
from anchorkit.cli.detect import detect
from anchorkit.cli.evaluate import evaluate
from anchorkit.cli.output import say
from anchorkit.cli.train import train

_SIZE = "128x96"


def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to work.  [default: runs/demo, or the next free name]")
    ] = None,
    time: Annotated[str, Option(metavar="60s", help="How long to train.")] = "60s",
    seed: options.Seed = 0,
) -> None:
    from anchorkit.data.demo import NAMES, write_demo_dataset
    from anchorkit.duration import parse_duration
    from anchorkit.files import write_file
    from anchorkit.geometry import Resize, Size
    from anchorkit.models.architectures import demo_detector
    from anchorkit.models.table import BuiltIn
    from anchorkit.runs import RunFolder
    from anchorkit.training.options import require_training_extra

    names = (Path("runs", f"demo-{number}" if number > 1 else "demo") for number in count(1))
    folder = out or next(path for path in names if not path.exists())
    parse_duration(time)
    RunFolder(folder).claim()
    require_training_extra()
    data = folder / "data"
    cfg = folder / "shapes.cfg"
    run = folder / "run"
    pictures = folder / "detections"
    photos = [data / "images" / "val" / f"{number:04}.jpg" for number in range(2)]
    write_demo_dataset(data, seed=seed)
    write_file(cfg, BuiltIn(demo_detector).build(len(NAMES)).with_resize(Resize(Size.parse(_SIZE))).to_cfg())
    say(f"Drew labelled pictures of shapes in {data}, and wrote a small network in {cfg}")

    def announce(*words: object) -> None:
        print(f"\n$ anchorkit {shlex.join(map(str, words))}", flush=True)

    announce("anchors", data, "--cfg", cfg)
    anchors(data, cfg=cfg)
    announce("train", data, "--out", run, "--model", cfg, "--time", time, "--seed", seed)
    train(data, run, model=cfg, time=time, seed=seed)
    announce("eval", run, data)
    evaluate([run, data])
    announce("detect", run, *photos, "--out", pictures)
    detect(run, list(map(str, photos)), out=[pictures])
    say(f"\nOpen {RunFolder(run).report} in a browser.")
