"""`anchorkit convert`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from anchorkit.cli import options
from anchorkit.cli.output import say, say_json
from anchorkit.errors import counted, notices


def convert(
    data: options.Data,
    to: Annotated[str, Option(metavar="darknet|yolo|voc|coco", help="The format to write.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    val_share: Annotated[float, Option(help="Split the images anew, with this share for validation.")] = 0,
    test_share: Annotated[float, Option(help="The same, for testing.")] = 0,
    seed: options.Seed = 0,
    split: options.Split = None,
    format: options.Format = None,
    images: options.Images = None,
    skip_bad: options.SkipBad = False,
    unlabelled: Annotated[
        str | None,
        Option(
            metavar="skip|background",
            help="Leave out images without a label file, or write them as background.",
        ),
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a dataset in another format, with copies of its images."""
    from anchorkit.workflows.convert import convert as convert_dataset

    done = convert_dataset(
        data,
        out,
        to=to,
        split=split,
        val_share=val_share,
        test_share=test_share,
        seed=seed,
        format=format,
        images=images,
        skip_bad=skip_bad,
        unlabelled=unlabelled,
    )
    for sentence in done.lost:
        notices.warning(sentence)
    if json:
        say_json(
            out=str(out),
            images=sum(done.splits.values()),
            boxes=done.boxes,
            splits=done.splits,
            lost=done.lost,
        )
    else:
        splits = ", ".join(f"{name} {count:,}" for name, count in done.splits.items())
        say(f"Wrote {counted(done.boxes, 'box')} to {out}. Images: {splits}.")
