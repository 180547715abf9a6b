"""Darknet's command line: `detector …`, `partial`, and the script `gen_anchors`."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from typer import Context, Exit

from anchorkit.claims import note_read
from anchorkit.cli.darknet_arguments import Arguments, class_numbers, folded, parse, split_first_word
from anchorkit.cli.darknet_log import Log, open_log
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import check_free, write_file


def _calc_anchors(given: Arguments, log: Log) -> None:
    from anchorkit.darknet.anchors import calc_anchors
    from anchorkit.darknet.data_file import DataFile
    from anchorkit.geometry import Size

    k, width, height = (given.flags[name] for name in ("num_of_clusters", "width", "height"))
    if width is None or height is None:
        raise AnchorkitError("the input size is not given", "Add, for example, -width 416 -height 416.")
    size = Size.parse((width, height))
    design, boxes, counters = calc_anchors(DataFile(given.path(0)), k, size, skip_bad=given.flags["skip-bad"])
    log(f"\n num_of_clusters = {k}, width = {width}, height = {height} ")
    log(f" read labels from {len(boxes)} images ")
    log(f" loaded \t image: {len(boxes)} \t box: {len(boxes.xyxy)}\n all loaded. ")
    log(f"\n iterations = {design.rounds} \n\n{counters}\n\n avg IoU = {100 * design.mean_iou:.2f} % ")
    log(f"\nSaving anchors to the file: anchors.txt \nanchors = {design.text}")


def _gen_anchors(given: Arguments, log: Log) -> None:
    from anchorkit.darknet.anchors import gen_anchors

    flags = given.flags
    if flags["filelist"] is None:
        raise AnchorkitError("no list of images is given", "Add -filelist train.txt.")
    folder = Path(flags["output_dir"])
    designs = gen_anchors(Path(flags["filelist"]), folder, flags["num_clusters"], skip_bad=flags["skip-bad"])
    for path, design in designs.items():
        log(
            f"{path}\niterations = {design.rounds}\nAnchors =  {design.text}\navg IoU = {design.mean_iou:f}\n"
        )


def _partial(given: Arguments, log: Log) -> None:
    from anchorkit.darknet.partial import partial

    if not given.words[3].isdecimal():
        raise AnchorkitError(f"the number of layers is {given.words[3]!r}", "Give a whole number.")
    kept = partial(given.path(0), given.path(1), given.path(2), int(given.words[3]))
    notices.info(f"Saving weights to {given.path(2)}: {kept} convolutions.")


def _train(given: Arguments, log: Log) -> None:
    from anchorkit.darknet.data_file import DataFile
    from anchorkit.darknet.mean_ap import Scoring
    from anchorkit.darknet.train import Options, train

    flags = given.flags
    gpus = str(flags["i"] if flags["gpus"] is None else flags["gpus"])
    if "," in gpus:
        raise AnchorkitError(f"-gpus {gpus} asks for several GPUs", "Name one.")
    options = Options(
        clear=flags["clear"],
        scoring=Scoring(flags["iou_thresh"], flags["thresh"]) if flags["map"] else None,
        map_epochs=flags["mAP_epochs"],
        device="cpu" if flags["nogpu"] or gpus.startswith("-") else None,
        gpu=None if gpus == "None" else gpus,
        seed=flags["seed"],
        skip_bad=flags["skip-bad"],
        unlabelled=flags["unlabelled"],
    )
    data = DataFile(given.path(0))
    if flags["saveweights"]:
        data.settings["saveweights"] = (str(flags["saveweights"]), 0)
    if not train(data, given.path(1), given.path(2) if given.words[2:] else None, options, log):
        raise Exit(130)


def _map(given: Arguments, log: Log) -> None:
    from anchorkit.darknet.data_file import DataFile
    from anchorkit.darknet.detecting import load
    from anchorkit.darknet.mean_ap import Scoring, measure, read_truth

    flags = given.flags
    data = DataFile(given.path(0))
    scoring = Scoring(flags["iou_thresh"], flags["thresh"], flags["points"])
    model = load(data, given.path(1), given.path(2), letterbox=flags["letter_box"])
    truth = read_truth(data, model.names, "valid", skip_bad=flags["skip-bad"], unlabelled=flags["unlabelled"])
    log("\n calculation mAP (mean average precision)...")
    log(measure(model, truth, scoring)[1])


def _valid(given: Arguments, log: Log) -> None:
    from anchorkit.darknet.data_file import DataFile
    from anchorkit.darknet.detecting import load
    from anchorkit.darknet.valid import write_results

    data = DataFile(given.path(0))
    model = load(data, given.path(1), given.path(2), letterbox=given.flags["letter_box"])
    first, *others = write_results(data, model, given.flags["out"])
    notices.info(f"Wrote {first}" + f" and {len(others)} more" * bool(others))


def _test(given: Arguments, log: Log) -> None:
    from anchorkit.darknet.data_file import DataFile
    from anchorkit.darknet.detecting import detector_for, load
    from anchorkit.darknet.photos import Photo, Predictions

    flags = given.flags
    data = DataFile(given.path(0))
    model = load(data, given.path(1), given.path(2), letterbox=flags["letter_box"])
    skipped = class_numbers(flags["skipclasses"], len(model.names))
    if not given.words[3:]:
        with suppress(OSError, ValueError):  # a list that is redirected to stdin is an input too
            note_read(os.fstat(sys.stdin.fileno()))
    if flags["out"]:
        lists = [Path(data.text(key, "")) for key in ("train", "valid", "difficult")]
        check_free(Path(flags["out"]), overwrite=True, inputs=[*lists, *map(Path, given.words)])
    detector = detector_for(model, flags["thresh"], flags["nms"])
    if not flags["dont_show"]:
        notices.info("No window opens: see predictions.jpg.")
    predictions = Predictions()
    frames: list[str] = []
    failed = False
    try:
        for written in given.words[3:] or _typed_paths():
            predictions.spare(Path(written))
            try:
                photo = Photo.detect(detector, written, skipped)
                log("\n".join(photo.lines(flags["ext_output"])))
                frames.append(json.dumps(photo.frame(len(frames) + 1)))
                if flags["save_labels"]:
                    photo.save_labels()
                predictions.draw(photo)
            except AnchorkitError as error:
                notices.warning(f"error: {error}")
                failed = True
    finally:  # Ctrl-C is the usual way out of the prompt
        if flags["out"] and frames:
            write_file(Path(flags["out"]), "[\n" + ",\n".join(frames) + "\n]\n")
    if failed:
        raise Exit(2)


def _typed_paths() -> Iterator[str]:
    while True:
        print("Enter Image Path: ", end="", flush=True)
        if not (line := sys.stdin.readline()):
            return
        if written := line.strip("\ufeff\"' \t\r\n"):
            yield written


class _Command(NamedTuple):
    run: Callable[[Arguments, Log], None]
    usage: str
    defaults: Mapping[str, object]


_SCORING = {"thresh": 0.25, "iou_thresh": 0.5, "skip-bad": False, "unlabelled": None}
_COMMANDS = {
    "detector calc_anchors": _Command(
        _calc_anchors,
        "DATA -width W -height H [-num_of_clusters 5]",
        {"num_of_clusters": 5, "width": None, "height": None, "skip-bad": False},
    ),
    "detector train": _Command(
        _train,
        "DATA CFG [WEIGHTS] [-clear] [-map] [-mAP_epochs 4] [-gpus 0] [-nogpu] [-seed 0]",
        {
            **_SCORING,
            "clear": False,
            "map": False,
            "mAP_epochs": 4,
            "gpus": None,
            "i": None,
            "nogpu": False,
            "seed": 0,
            "saveweights": 0,
        },
    ),
    "detector test": _Command(
        _test,
        "DATA CFG WEIGHTS [IMAGE] [-thresh .25] [-ext_output] [-out FILE] [-save_labels] [-letter_box]",
        {
            "thresh": 0.25,
            "nms": 0.45,
            "skipclasses": "",
            "out": None,
            **dict.fromkeys(["ext_output", "save_labels", "letter_box", "dont_show"], False),
        },
    ),
    "detector map": _Command(
        _map,
        "DATA CFG WEIGHTS [-points 0] [-iou_thresh .5] [-thresh .25]",
        {**_SCORING, "points": 0, "letter_box": False},
    ),
    "detector valid": _Command(_valid, "DATA CFG WEIGHTS [-out NAME]", {"out": None, "letter_box": False}),
    "partial": _Command(_partial, "CFG WEIGHTS OUT LAYERS", {}),
    "gen_anchors": _Command(
        _gen_anchors,
        "-filelist FILE [-output_dir generated_anchors/anchors] [-num_clusters 0]",
        {"filelist": None, "output_dir": "generated_anchors/anchors", "num_clusters": 0, "skip-bad": False},
    ),
}
HELP = {
    "detector": "Darknet's calc_anchors, train, test, map and valid, with its arguments.",
    "partial": "Darknet's partial: keep the first layers of a weights file.",
    "gen_anchors": "Anchors with the arguments and files of Darknet's gen_anchors.py.",
}


def command(context: Context) -> None:
    name = group = context.info_name or ""
    rest = list(context.args)
    if group == "detector":
        word, rest = split_first_word(rest)
        typed = f"{group} {word}".rstrip()
        name = next((key for key in _COMMANDS if folded(key) == folded(typed)), typed)
    usages = {key: f"{key} {one.usage}" for key, one in _COMMANDS.items() if key.startswith(group)}
    listed = "\n".join(
        f"  anchorkit {usage}" for key, usage in usages.items() if name not in usages or key == name
    )
    if {"-h", "--help", "-help"} & set(rest):
        print(f"{HELP[group]}\n\n{listed}")
    elif name not in _COMMANDS:
        raise AnchorkitError(f"`{name}` is not a command here", f"Use one of:\n{listed}")
    else:
        given = parse(rest, usages[name], {**_COMMANDS[name].defaults, "log": None})
        with open_log(Path(given.flags["log"]) if given.flags["log"] else None) as log:
            _COMMANDS[name].run(given, log)


def with_command_first(arguments: list[str]) -> list[str]:
    """Darknet takes its flags before its command too."""
    word, rest = split_first_word(arguments)
    return [word, *rest] if word in HELP else arguments
