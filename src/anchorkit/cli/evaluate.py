"""`anchorkit eval`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from anchorkit.cli import options
from anchorkit.cli.output import progress_bar, say, say_json, say_table
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import check_output
from anchorkit.inference.options import TILE_OVERLAP, Selection

if TYPE_CHECKING:
    from anchorkit.workflows.evaluate import Evaluation

_MOST_NAMED = 80  # classes without a true box; --json and the report name them all


def evaluate(
    paths: Annotated[
        list[Path], Argument(metavar="[MODEL] DATA", help="A model, unless --detections; a dataset.")
    ],
    detections: Annotated[
        Path | None, Option(metavar="PATH", help="Score saved detections, not a model.")
    ] = None,
    detections_format: Annotated[
        str | None, Option(metavar="xyxy|xywh|cxcywh|yolo", help="The columns of a text file an image.")
    ] = None,
    numbering: Annotated[
        str | None,
        Option(metavar="from-0|from-1|coco|ids|names", help="What saved detections' class numbers mean."),
    ] = None,
    protocol: Annotated[str, Option(metavar="coco|voc07|voc12|darknet", help="How mAP is defined.")] = "coco",
    report: options.Report = None,
    results: Annotated[
        Path | None, Option(metavar="FILE.json", help="Save the detections as COCO results.")
    ] = None,
    split: options.Split = None,
    format: options.Format = None,
    images: options.Images = None,
    skip_bad: options.SkipBad = False,
    unlabelled: options.Unlabelled = None,
    weights: options.Weights = None,
    names: options.Names = None,
    size: options.InputSize = None,
    resize: options.ResizeMode = None,
    resample: options.Resample = "opencv",
    iou: options.Iou = Selection.iou,
    max_detections: Annotated[
        int | None,
        Option(help="The most detections in one image.  [default: 300, or more for crowded images]"),
    ] = Selection.max_detections,
    tile: options.Tile = False,
    tile_size: options.TileSize = None,
    tile_overlap: options.TileOverlap = TILE_OVERLAP,
    runtime: options.Runtime = "auto",
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Measure the mAP of a model, or of saved detections, on a dataset's validation split."""
    from anchorkit.data import read_dataset
    from anchorkit.workflows import evaluate as workflow

    if len(paths) != (1 if detections else 2):
        raise AnchorkitError("eval takes MODEL DATA, or --detections PATH DATA", "Give one of those.")
    if detections and (
        weights
        or size
        or resize
        or tile
        or tile_size
        or (resample, runtime) != ("opencv", "auto")
        or Selection(iou=iou, max_detections=max_detections) != Selection()
    ):
        raise AnchorkitError("saved detections are scored as they are", "Leave out the options for a model.")
    if numbering and not detections:
        raise AnchorkitError("--numbering is for saved detections", "Leave it out, or give --detections.")
    for path, suffix in ((report, ".html"), (results, ".json")):
        if path:
            check_output(path, suffix, overwrite)
    dataset = read_dataset(paths[-1], split, format=format, images=images, skip_bad=skip_bad, purpose="val")
    if detections:
        found = workflow.evaluate_detections(
            detections,
            dataset,
            protocol=protocol,
            detections_format=detections_format,
            names=names,
            numbering=numbering,
            unlabelled=unlabelled,
        )
    else:
        from anchorkit.inference.detector import Detector

        detector = Detector(
            paths[0],
            weights=weights,
            names=names,
            size=size,
            resize=resize,
            resample=resample,
            iou=iou,
            max_detections=max_detections,
            tile=tile,
            tile_size=tile_size,
            tile_overlap=tile_overlap,
            runtime=runtime,
            threads=threads,
            images=len(dataset),
        )
        with progress_bar() as show:
            found = workflow.evaluate(
                detector,
                dataset,
                protocol=protocol,
                skip_bad=skip_bad,
                unlabelled=unlabelled,
                progress=lambda done: show(done, "detecting"),
            )
    (_say_json if json else _say_text)(found)
    for path, write in ((report, found.write_report), (results, found.write_results)):
        if path:
            write(path, overwrite=overwrite)
            notices.info(f"Wrote {path}")


def _say_json(found: "Evaluation") -> None:
    diagnosis = found.diagnosis
    say_json(
        protocol=found.protocol,
        map50=found.map50,
        **({} if found.map is None else {"map": found.map}),
        classes=found.classes,
        classes_without_truths=found.classes_without_truths,
        images=found.images,
        best_f1=diagnosis.best._asdict(),
        curves={name: curve.round(4).tolist() for name, curve in diagnosis.curves.items()},
        confusion=[
            {"labelled": a, "detected": b, "count": count} for (a, b), count in diagnosis.confusion.items()
        ],
        worst=[
            {
                "image": found.dataset.images[one.image_id].name,
                "missed": len(one.missed),
                "false": len(one.false),
            }
            for one in diagnosis.worst
        ],
    )


def _say_text(found: "Evaluation") -> None:
    columns = {"AP50": (found.classes, found.map50)}
    if found.map is not None:
        columns["AP"] = found.classes_ap, found.map
    rows = [
        [name, f"{boxes:,}", *(f"{by_class[name]:.4f}" for by_class, _ in columns.values())]
        for name, boxes in found.truths.items()
    ]
    means = ["mean", f"{sum(found.truths.values()):,}", *(f"{mean:.4f}" for _, mean in columns.values())]
    say_table(["class", "boxes", *columns], [*rows, means])
    if absent := found.classes_without_truths:
        effect = "counted as 0 in" if found.protocol == "darknet" else "left out of"
        more = f" and {len(absent) - _MOST_NAMED:,} more" if len(absent) > _MOST_NAMED else ""
        say(f"\nNo true box, so {effect} the mean: {', '.join(absent[:_MOST_NAMED])}{more}.")
    threshold, precision, recall, f1 = found.diagnosis.best
    say(f"\nBest F1 {f1:.3f} at --threshold {threshold:.3f}: precision {precision:.3f}, recall {recall:.3f}.")
