"""`anchorkit eval`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import say, say_json, say_table
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import check_output
from anchorkit.inference.measuring_options import EvaluateOptions, SavedOptions

if TYPE_CHECKING:
    from anchorkit.workflows.evaluate import Evaluation

_MOST_NAMED = 80  # classes without a true box; --json and the report name them all
_FOR_MODELS = {one.name: one.default for one in EvaluateOptions.declared()}
_FOR_SAVED = {one.name for one in SavedOptions.declared()}
_IGNORED_FOR_SAVED = {"threads", "tile_overlap"}


@takes(EvaluateOptions)
@takes(SavedOptions, without=tuple(_FOR_MODELS))
def evaluate(
    paths: Annotated[
        list[Path], Argument(metavar="[MODEL] DATA", help="A model, unless --detections; a dataset.")
    ],
    detections: Annotated[Path | None, Option(metavar="PATH", help="Saved detections to score.")] = None,
    report: options.Report = None,
    results: Annotated[Path | None, Option(metavar="FILE.json", help="Save as COCO results.")] = None,
    *,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    **given: Any,
) -> None:
    if len(paths) != (1 if detections else 2):
        raise AnchorkitError("eval takes MODEL DATA, or --detections PATH DATA", "Give one of those.")
    for_models = given.keys() - _FOR_SAVED - _IGNORED_FOR_SAVED
    if detections and any(given[name] != _FOR_MODELS[name] for name in for_models):
        raise AnchorkitError("saved detections are scored as they are", "Leave out the options for a model.")
    if "numbering" in given and not detections:
        raise AnchorkitError("--numbering is for saved detections", "Leave it out, or give --detections.")
    for path, suffix in ((report, ".html"), (results, ".json")):
        if path:
            check_output(path, suffix, overwrite)
    relevant = {name: given[name] for name in given.keys() & (_FOR_SAVED if detections else _FOR_MODELS)}
    if detections:
        found = anchorkit.evaluate_detections(detections, *paths, **relevant)
    else:
        found = anchorkit.evaluate(*paths, **relevant)
    (_say_json if json else _say_text)(found)
    for path, write in ((report, found.write_report), (results, found.write_results)):
        if path:
            write(path, overwrite=overwrite)
            notices.info(f"Wrote {path}")


def _say_json(found: "Evaluation") -> None:
    diagnosis = found.diagnosis
    images = found.dataset.images
    say_json(
        protocol=found.protocol,
        map50=found.map50,
        **({} if found.map is None else {"map": found.map}),
        classes=found.classes,
        classes_without_truths=found.classes_without_truths,
        images=found.images,
        best_f1=diagnosis.best._asdict(),
        curves={name: curve.round(4).tolist() for name, curve in diagnosis.curves.items()},
        confusion=[{"labelled": a, "detected": b, "count": n} for (a, b), n in diagnosis.confusion.items()],
        worst=[
            {"image": images[index].name, "missed": len(missed), "false": len(false)}
            for index, missed, false in diagnosis.worst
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
