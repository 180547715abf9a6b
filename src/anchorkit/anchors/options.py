"""The options of anchor design. The command line loads this at start-up, so it imports no search."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from anchorkit.data.options import SkipBad, Unlabelled
from anchorkit.files import PathLike
from anchorkit.geometry import SizeLike
from anchorkit.options import Option, Options

METHODS = ("best", "kmeans", "euclidean")
Seed = Annotated[int, Option("Seeds every random choice.", limits=(0, 2**63 - 1))]


@dataclass(frozen=True, kw_only=True)
class BoxOptions(Options):
    """These options say which boxes count, how much, and at which size."""

    size: Annotated[SizeLike | None, Option("The network's input size.", "416|WxH")] = None
    resize: Annotated[str | None, Option("How images reach that size.", "stretch|letterbox")] = None
    multi_scale: Annotated[
        str | tuple[int, int] | None, Option("Fit a range of training sizes.", "320-608")
    ] = None
    classes: Annotated[
        Sequence[str | int] | None, Option("Use only these classes' boxes.", "A,B", repeated=True)
    ] = None
    balance: Annotated[bool, Option("Give each class the same weight.")] = False


@dataclass(frozen=True, kw_only=True)
class DesignOptions(BoxOptions):
    """The options of `design_anchors`."""

    target: Annotated[str | None, Option("The framework to design for.", "TARGET", flag="--for")] = None
    cfg: Annotated[PathLike | None, Option("Design for this cfg, named model or YOLOv5 YAML.", "IN")] = None
    whole_pixels: Annotated[bool, Option("Give whole numbers of pixels.")] = False
    method: Annotated[str, Option("How to choose the anchors.", choices=METHODS)] = "best"
    objective: Annotated[str, Option("Maximise mean IoU, or YOLOv5's fitness.", choices=("iou", "ratio"))] = (
        "iou"
    )
    heads: Annotated[
        str, Option("Design for each head's band of sizes, or deal out by rank.", choices=("bands", "rank"))
    ] = "bands"
    uneven: Annotated[bool, Option("Give more anchors to the heads that gain most.")] = False
    strides: Annotated[
        str | Sequence[float] | None, Option("The heads' strides.", "8,16,32", "the target's")
    ] = None
    ratios: Annotated[int | None, Option("How many aspect ratios, for targets that take them.")] = None
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class StudyOptions(DesignOptions):
    """The options of `study_anchors`."""

    compare: Annotated[str | None, Option("Score these pasted anchors too.", "'10,13, 16,30'")] = None
    compare_unit: Annotated[
        str | None, Option("Their unit.", default_text="the target's, or pixels", choices=("pixels", "cells"))
    ] = None
    curve: Annotated[bool, Option("Show mean IoU against k.")] = False
    certify: Annotated[bool, Option("Prove how high any k anchors could score.")] = False
    write: Annotated[
        Path | None, Option("Write a copy of the cfg with the new anchors.", "OUT", parse=Path)
    ] = None
    set_classes: Annotated[bool, Option("Also set that copy's classes to the data's.")] = False
    report: Annotated[Path | None, Option("Write a self-contained page.", "FILE.html", parse=Path)] = None
    overwrite: Annotated[bool, Option("Replace existing output.")] = False


@dataclass(frozen=True, kw_only=True)
class TrialOptions(Options):
    """The options of `trial_anchors`."""

    cfg: Annotated[PathLike | None, Option("The model's file, if the study was given one.")] = None
    time: Annotated[
        str | float, Option("About how long the trial's trainings take in all.", "TIME", flag="--trial-time")
    ] = "12m"
    pairs: Annotated[int, Option("How many pairs of trainings.", limits=(2, 10), flag="--trial-pairs")] = 3
    seed: Seed = 0
    skip_bad: SkipBad = False
    unlabelled: Unlabelled = None
