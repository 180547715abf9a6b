"""`anchorkit anchors`"""

from typing import Annotated

from typer import Option

from anchorkit.cli import options
from anchorkit.cli.output import say, say_json
from anchorkit.errors import notices


def anchors(
    data: options.Data,
    k: Annotated[int, Option("-k", help="How many anchors.")] = 5,
    method: Annotated[str, Option(metavar="best|kmeans|euclidean", help="How to choose them.")] = "best",
    size: options.InputSize = None,
    resize: options.ResizeMode = None,
    split: options.Split = None,
    format: options.Format = None,
    images: options.Images = None,
    skip_bad: options.SkipBad = False,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Design anchor boxes for a dataset's training split."""
    import numpy as np

    from anchorkit.data import read_dataset
    from anchorkit.network.cfg import format_pairs
    from anchorkit.workflows.anchors import design_anchors, score_anchors

    dataset = read_dataset(data, split, format=format, images=images, skip_bad=skip_bad)
    designed = design_anchors(dataset, k, method=method, size=size, resize=resize, seed=seed)
    score = score_anchors(dataset, designed)
    notices.info(f"{score.boxes:,} boxes in {len(dataset):,} images ({dataset.split}), at {designed.resize}.")
    if flagged := int((dataset.difficult | dataset.crowd).sum()):
        notices.info(f"Left out {flagged:,} boxes marked difficult or crowd.")
    heads = 3 if k >= 9 else 2 if k >= 6 else 1
    masks = [mask.tolist() for mask in reversed(np.array_split(np.arange(k), heads))]
    if json:
        say_json(
            anchors=designed.shapes.tolist(),
            cells=designed.cells().round(4).tolist(),
            masks=masks,
            mean_iou=score.mean_iou,
            boxes=score.boxes,
            images=len(dataset),
            size=designed.resize.size,
            resize=designed.resize.mode,
        )
        return
    say(f"Mean IoU {score.mean_iou:.2%} with {k} anchors at {designed.resize}.")
    say("\nYOLOv2 [region], in grid cells of 32 pixels:")
    say(f"anchors={format_pairs(designed.cells(), 4)}\nnum={k}")
    say("\nYOLOv3 [yolo], in input pixels; one mask a head, the coarsest first:")
    say(f"anchors={format_pairs(designed.shapes, 2)}\nnum={k}")
    for mask in masks:
        say(f"mask={','.join(map(str, mask))}")
