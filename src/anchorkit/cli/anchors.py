"""`anchorkit anchors`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from anchorkit.cli import options
from anchorkit.cli.output import say
from anchorkit.errors import notices

_TARGETS = (
    "yolov2, yolov3, yolov3-tiny, yolov4, yolov5, yolov7, mmyolo, mmdet, paddle, keras-yolo3, tao, k210, "
    "stm32, torchvision, detectron2, tensorflow"
)


def anchors(
    data: options.Data,
    k: Annotated[
        str | None, Option("-k", metavar="N|auto", help="How many anchors.  [default: the target's, or 5]")
    ] = None,
    target: Annotated[str | None, Option("--for", metavar="TARGET", help=f"One of: {_TARGETS}.")] = None,
    cfg: Annotated[
        Path | None, Option(metavar="IN", help="Design for this Darknet cfg or YOLOv5 model YAML.")
    ] = None,
    write: Annotated[
        Path | None, Option(metavar="OUT", help="Write a copy of --cfg with the new anchors.")
    ] = None,
    set_classes: Annotated[bool, Option("--set-classes", help="Also set its classes to the data's.")] = False,
    size: options.InputSize = None,
    resize: options.ResizeMode = None,
    multi_scale: Annotated[
        str | None, Option(metavar="320-608", help="Fit a range of training sizes.")
    ] = None,
    classes: Annotated[list[str] | None, Option(metavar="A,B", help="Use only these classes' boxes.")] = None,
    balance: Annotated[bool, Option("--balance", help="Give each class the same weight.")] = False,
    whole_pixels: Annotated[bool, Option("--whole-pixels", help="Give whole numbers of pixels.")] = False,
    method: Annotated[str, Option(metavar="best|kmeans|euclidean", help="How to choose them.")] = "best",
    objective: Annotated[
        str, Option(metavar="iou|ratio", help="Maximise mean IoU, or YOLOv5's fitness.")
    ] = "iou",
    heads: Annotated[
        str, Option(metavar="bands|rank", help="Design for each head's band of sizes, or deal out by rank.")
    ] = "bands",
    uneven: Annotated[
        bool, Option("--uneven", help="Give more anchors to the heads that gain most.")
    ] = False,
    strides: Annotated[
        str | None, Option(metavar="8,16,32", help="The heads' strides, if not the target's.")
    ] = None,
    ratios: Annotated[int | None, Option(help="How many aspect ratios, for targets that take them.")] = None,
    compare: Annotated[str | None, Option(metavar="'10,13, 16,30'", help="Score these anchors too.")] = None,
    compare_unit: Annotated[
        str | None, Option(metavar="pixels|cells", help="Their unit.  [default: the target's, or pixels]")
    ] = None,
    curve: Annotated[bool, Option("--curve", help="Show mean IoU against k.")] = False,
    certify: Annotated[bool, Option("--certify", help="Prove how high any k anchors could score.")] = False,
    trial: Annotated[
        bool, Option("--trial", help="Find out whether they help, by short paired trainings.")
    ] = False,
    trial_time: Annotated[str, Option(metavar="12m", help="About how long those take in all.")] = "12m",
    trial_pairs: Annotated[int, Option(min=2, max=10, help="How many pairs of trainings.")] = 3,
    report: options.Report = None,
    split: options.Split = None,
    format: options.Format = None,
    images: options.Images = None,
    skip_bad: options.SkipBad = False,
    unlabelled: options.Unlabelled = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Design anchor boxes for a dataset's training split, and say whether they help."""
    from anchorkit.cli.anchors_output import say_study, say_study_json
    from anchorkit.data import read_dataset
    from anchorkit.workflows.anchor_study import study_anchors

    dataset = read_dataset(data, split, format=format, images=images, skip_bad=skip_bad)
    study = study_anchors(
        dataset,
        k,
        target=target,
        cfg=cfg,
        write=write,
        set_classes=set_classes,
        size=size,
        resize=resize,
        multi_scale=multi_scale,
        classes=classes or None,
        balance=balance,
        whole_pixels=whole_pixels,
        method=method,
        objective=objective,
        heads=heads,
        uneven=uneven,
        strides=strides,
        ratios=ratios,
        compare=compare,
        compare_unit=compare_unit,
        curve=curve,
        certify=certify,
        report=report,
        seed=seed,
        overwrite=overwrite,
    )
    if not json:
        say_study(study)
    tried = None
    if trial:
        from anchorkit.workflows.trial import trial_anchors

        tried = trial_anchors(
            study,
            dataset,
            cfg=cfg,
            time=trial_time,
            pairs=trial_pairs,
            seed=seed,
            skip_bad=skip_bad,
            unlabelled=unlabelled,
        )
    if json:
        notices.info(f"{study.basis}.")
        say_study_json(study, tried)
    elif tried:
        say(f"\n{tried.verdict}")
    for path in filter(None, (write, report)):
        notices.info(f"Wrote {path}")
