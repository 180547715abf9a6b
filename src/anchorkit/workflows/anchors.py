"""Designing, scoring, bounding and studying anchors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anchorkit.anchors.ceiling import prove_ceiling
from anchorkit.anchors.design import Designer, choose_k
from anchorkit.anchors.options import BoxOptions, DesignOptions, StudyOptions
from anchorkit.anchors.population import BoxesLike, read_population
from anchorkit.anchors.scoring import AnchorScore, score
from anchorkit.anchors.stock import parse_anchors
from anchorkit.anchors.study import Study, run_study
from anchorkit.claims import job
from anchorkit.data import DataLike
from anchorkit.data.options import DataOptions
from anchorkit.errors import AnchorkitError
from anchorkit.files import check_free, check_output, encode_verbatim, write_file
from anchorkit.geometry import Anchors, Resize
from anchorkit.options import documents


@documents(DesignOptions)
def design_anchors(data: BoxesLike, k: int | str | None = None, **options: Any) -> Anchors:
    """Design anchors for a set of boxes.

    Args:
        data: A dataset, its path, or N×2 widths and heights in input pixels.
        k: How many anchors, or `"auto"`. Without it, a target or cfg gives its own, and otherwise it is 5.
        **options: The fields of `DesignOptions`, which are named like the command's. `target` is `--for`.

    Returns:
        The anchors by rising area: `shapes` in input pixels, and `masks` for the heads.

    Example:
        >>> anchors = anchorkit.design_anchors("runs/demo/data", target="yolov3-tiny")
        >>> anchors.shapes.shape
        (6, 2)
    """
    designer = Designer.from_options(data, DesignOptions.parse(**options))
    # The number of classes changes only the curve's counts of parameters, which do not choose k.
    return designer.design(designer.parse_k(k) or choose_k(designer.curve(classes=1))[0])


@documents(BoxOptions)
def score_anchors(data: BoxesLike, anchors: Anchors | ArrayLike, **options: Any) -> AnchorScore:
    """Measure how well anchors fit a set of boxes.

    Args:
        data: A dataset, its path, or N×2 widths and heights in input pixels.
        anchors: `Anchors`, which bring their own input size, or input pixels as k×2 numbers or pasted text.
        **options: The fields of `BoxOptions`, which are named like the command's options.

    Returns:
        The `mean_iou`, `recall` and `fitness` over all the `boxes`, and the same `by_class` and `by_size`.

    Example:
        >>> fit = anchorkit.score_anchors("runs/demo/data", "10,13, 16,30, 33,23")
        >>> anchorkit.score_anchors([[10, 20]], [[10, 10]]).mean_iou
        0.5
    """
    chosen = BoxOptions.parse(**options)
    if not isinstance(anchors, Anchors):
        anchors = Anchors(parse_anchors(anchors) if isinstance(anchors, str) else np.asarray(anchors))
    resize = anchors.resize.override(chosen.size, chosen.resize)
    return score(read_population(data, resize, chosen), Anchors(anchors.shapes, resize))


@documents(BoxOptions)
def anchor_ceiling(data: BoxesLike, k: int, **options: Any) -> float:
    """Prove how high the mean IoU of any k anchors could be.

    Args:
        data: A dataset, its path, or N×2 widths and heights in input pixels.
        k: How many anchors.
        **options: The fields of `BoxOptions`, which are named like the command's options.

    Returns:
        A mean IoU that no k anchors exceed on these boxes.

    Example:
        >>> anchorkit.anchor_ceiling([[10, 10], [20, 20], [40, 40]], 1) < 0.51
        True
    """
    chosen = BoxOptions.parse(**options)
    resize = Resize().override(chosen.size, chosen.resize)
    return prove_ceiling(read_population(data, resize, chosen).shapes, k)


@job()
@documents(StudyOptions)
def study_anchors(data: DataLike, k: int | str | None = None, **options: Any) -> Study:
    """Design anchors, score them beside others, and count what each head gets, as `anchorkit anchors` does.

    Args:
        data: A dataset, or its path.
        k: How many anchors, or `"auto"`. Without it, a target or cfg gives its own, and otherwise it is 5.
        **options: The fields of `StudyOptions`, which are named like the command's. `target` is `--for`.

    Returns:
        The study: its `anchors`, their `score`, the text to `paste`, a `verdict`, every scored set in
        `contenders`, the heads' `load` and, if they were asked for, the `curve` and the `ceiling`.

    Example:
        >>> study = anchorkit.study_anchors("runs/demo/data", target="yolov5")
        >>> study.paste.splitlines()[0]
        'anchors:'
    """
    chosen = StudyOptions.parse(**options)
    _check_outputs(chosen)
    dataset = DataOptions().dataset(data, "train")
    designer = Designer.from_options(dataset, chosen)
    if chosen.write:  # the cfg and the labels have now been read
        check_free(chosen.write, chosen.overwrite, dataset.files)
    study = run_study(dataset, designer, k, chosen)
    if chosen.write and designer.file:
        text = designer.file.rewritten(study.anchors, len(dataset.names) if chosen.set_classes else None)
        write_file(chosen.write, encode_verbatim(text))
    if chosen.report:
        from anchorkit.report.anchors_page import anchors_page

        write_file(chosen.report, anchors_page(study, chosen.seed))
    return study


def _check_outputs(options: StudyOptions) -> None:
    write = options.write
    report = options.report
    if (write or options.set_classes) and not (options.cfg and write):
        raise AnchorkitError("changing a model needs both files", "Give --cfg IN and --write OUT.")
    if report:
        check_output(report, ".html", options.overwrite)
    if write and report and write.resolve() == report.resolve():
        raise AnchorkitError("--write and --report name the same file", "Give each its own.", write)
    if write:
        check_free(write, options.overwrite)
