"""`anchorkit eval`"""

from typing import Annotated

from typer import Option

from anchorkit.cli import options
from anchorkit.cli.output import progress_bar, say_json, say_table
from anchorkit.errors import notices
from anchorkit.inference.selection import EVALUATION_THRESHOLD, Selection


def evaluate(
    model: options.ModelPath,
    data: options.Data,
    protocol: Annotated[str, Option(metavar="coco", help="How mAP is defined.")] = "coco",
    split: options.Split = None,
    format: options.Format = None,
    images: options.Images = None,
    skip_bad: options.SkipBad = False,
    weights: options.Weights = None,
    names: options.Names = None,
    size: options.InputSize = None,
    resize: options.ResizeMode = None,
    iou: options.Iou = Selection.iou,
    max_detections: options.MaxDetections = Selection.max_detections,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Measure a model's mAP on a dataset's validation split."""
    from anchorkit.data import read_dataset
    from anchorkit.inference.detector import Detector
    from anchorkit.workflows.evaluate import evaluate as evaluate_model

    detector = Detector(
        model,
        weights=weights,
        names=names,
        size=size,
        resize=resize,
        iou=iou,
        max_detections=max_detections,
        threads=threads,
    )
    dataset = read_dataset(data, split, format=format, images=images, skip_bad=skip_bad, purpose="val")
    notices.info(
        f"{len(dataset):,} images ({dataset.split}) at {detector.resize}. Scores over "
        f"{EVALUATION_THRESHOLD}, at most {max_detections} an image, of which COCO counts 100 a class."
    )
    with progress_bar() as show:
        found = evaluate_model(
            detector,
            dataset,
            protocol=protocol,
            skip_bad=skip_bad,
            progress=lambda done: show(done, "detecting"),
        )
    if json:
        say_json(
            protocol=found.protocol,
            map50=found.map50,
            map=found.map,
            classes=found.classes,
            images=found.images,
        )
        return
    rows = [
        (name, f"{found.truths[name]:,}", f"{ap50:.4f}", f"{found.classes_ap[name]:.4f}")
        for name, ap50 in found.classes.items()
    ]
    mean = ("mean", f"{sum(found.truths.values()):,}", f"{found.map50:.4f}", f"{found.map:.4f}")
    say_table(("class", "boxes", "AP50", "AP"), [*rows, mean])
