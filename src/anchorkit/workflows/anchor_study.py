"""Everything that `anchorkit anchors` finds out, and the files that it can write."""

from pathlib import Path
from typing import Unpack

from anchorkit.anchors import stock
from anchorkit.anchors.curve import choose_k
from anchorkit.anchors.curve import curve as trace_curve
from anchorkit.anchors.design import Sharing, design, target_for_k
from anchorkit.anchors.matching import head_load
from anchorkit.anchors.objectives import IOU
from anchorkit.anchors.paste import Design
from anchorkit.anchors.population import Population
from anchorkit.anchors.request import Brief, DesignOptions, gather, settle
from anchorkit.anchors.scoring import score
from anchorkit.anchors.search import check_k
from anchorkit.anchors.study import Study
from anchorkit.anchors.targets import Target
from anchorkit.anchors.verdict import Contender
from anchorkit.claims import job
from anchorkit.data import DataLike, Dataset, as_dataset
from anchorkit.data.reading import read_splits
from anchorkit.errors import AnchorkitError, choose, counted, notices
from anchorkit.files import PathLike, check_free, check_output, encode_verbatim, write_file
from anchorkit.geometry import Anchors, Floats
from anchorkit.workflows.anchors import ceiling_of, parse_k


@job()
def study_anchors(
    data: DataLike,
    k: int | str | None = None,
    *,
    compare: str | None = None,
    compare_unit: str | None = None,
    curve: bool = False,
    certify: bool = False,
    write: PathLike | None = None,
    set_classes: bool = False,
    report: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[DesignOptions],
) -> Study:
    """Design anchors, score them beside others, and see what each head gets.

    `compare` is a pasted list, in the target's unit unless `compare_unit` is `pixels` or `cells`.
    `write` names a copy of `cfg` to hold the anchors, and `report` an HTML page.
    """
    _check_outputs(options.get("cfg"), write, set_classes, report, overwrite)
    dataset = as_dataset(data, None, skip_bad=False, purpose="train")
    brief = settle(dataset, options)
    if write:  # the cfg and the labels have now been read
        check_free(Path(write), overwrite, dataset.files)
    population, search, sharing = brief.population, brief.search, brief.sharing
    pasted = None if compare is None else _pasted(compare, compare_unit, brief.target)
    classes = brief.classes if set_classes else brief.target.classes or brief.classes
    if classes != brief.classes:
        notices.warning(
            f"{brief.target.name} has {classes} classes, and the data {brief.classes}. See --set-classes."
        )
    if flagged := int((dataset.difficult | dataset.crowd).sum()):
        notices.info(f"Left out {counted(flagged, 'box')} marked difficult or crowd.")

    count, why_k = parse_k(k, brief.target.k), None
    if count is not None:
        check_k(count)
        brief.target.check_k(count)
    points = []
    if count is None or curve or report:
        points = trace_curve(population, brief.target, search, sharing, classes, count)
    if count is None:
        count, why_k = choose_k(points)
    target = target_for_k(brief.target, count)
    anchors = design(population, target, count, search, sharing)
    unbanded = None
    if len(target.strides) > 1 and sharing.bands:
        unbanded = IOU.mean(
            population.shapes, design(population, target, count, search, Sharing(bands=False)).shapes
        )
    validation = _validation(dataset, population, options)
    study = Study(
        anchors=anchors,
        target=target,
        population=population,
        images=len(dataset),
        paste=target.write(Design(anchors, target.strides, classes)),
        contenders=tuple(
            Contender(name, rival, score(population, rival), score(validation, rival) if validation else None)
            for name, rival in _rivals(anchors, pasted, target, brief).items()
        ),
        load=head_load(population, anchors, target.strides, target.rule),
        unbanded_iou=unbanded,
        curve=tuple(points),
        why_k=why_k,
        ceiling=ceiling_of(population, count) if certify else None,
    )
    if write and brief.file:
        write_file(
            Path(write), encode_verbatim(brief.file.rewritten(anchors, classes if set_classes else None))
        )
    if report:
        from anchorkit.report.anchors_page import anchors_page

        write_file(Path(report), anchors_page(study, search.seed))
    return study


def _check_outputs(
    cfg: PathLike | None, write: PathLike | None, set_classes: bool, report: PathLike | None, overwrite: bool
) -> None:
    if (write or set_classes) and not (cfg and write):
        raise AnchorkitError("changing a model needs both files", "Give --cfg IN and --write OUT.")
    if report:
        check_output(report, ".html", overwrite)
    if write and report and Path(write).resolve() == Path(report).resolve():
        raise AnchorkitError("--write and --report name the same file", "Give each its own.", Path(write))
    if write:
        check_free(Path(write), overwrite)


def _pasted(text: str, unit: str | None, target: Target) -> Floats:
    """In input pixels. The unit is never guessed from how large the numbers are."""
    if target.ratios and unit is None:
        return stock.parse_grid(text, even_sides=target.even_sides)
    shapes = stock.parse_anchors(text)
    unit = choose(unit or ("cells" if target.cells else "pixels"), ("pixels", "cells"), "unit")
    notices.info(f"The pasted anchors are taken as {unit}; --compare-unit changes that.")
    return shapes * (max(target.strides) if unit == "cells" else 1)


def _rivals(new: Anchors, pasted: Floats | None, target: Target, brief: Brief) -> dict[str, Anchors]:
    """The new anchors first, then those that the user has now, then the stock sets."""
    own = "current" if brief.file else f"stock {target.name}"
    sets = {"pasted": pasted, own: target.current}
    for name, shapes in (("stock YOLOv2", stock.YOLOV2), ("stock YOLOv3", stock.YOLOV3)):
        if shapes is target.current:
            sets = {name if key == own else key: value for key, value in sets.items()}
        sets.setdefault(name, shapes)
    rivals = {name: Anchors(shapes, new.resize) for name, shapes in sets.items() if shapes is not None}
    return {"new": new, **rivals, "Faster R-CNN": stock.FASTER_RCNN}


def _validation(dataset: Dataset, population: Population, options: DesignOptions) -> Population | None:
    """The validation split's boxes, unless they were among those designed for. Its faults stop nothing."""
    source = dataset.source
    if source is None or "val" not in source.splits or dataset.split in ("val", "trainval", "all"):
        return None
    try:
        return gather(read_splits(source, ["val"], skip_bad=True), population.resize, options)
    except AnchorkitError as error:
        notices.warning(f"Not scoring on the validation split: {error.message}.")
        return None
