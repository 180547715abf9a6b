"""Darknet's command line: `detector …`, `partial`, and the script `gen_anchors`."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from typer import Context, Exit

from anchorkit.cli.darknet_arguments import Arguments, parse
from anchorkit.cli.output import printable
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import check_free, write_file


def _log(text: str) -> None:
    """Darknet's lines have tabs."""
    print("\t".join(map(printable, text.split("\t"))), flush=True)


def _calc_anchors(given: Arguments) -> None:
    from anchorkit.darknet.anchors import calc_anchors
    from anchorkit.darknet.data_file import DataFile
    from anchorkit.geometry import Size

    k, width, height = (given.flags[name] for name in ("num_of_clusters", "width", "height"))
    if width is None or height is None:
        raise AnchorkitError("the input size is not given", "Add, for example, -width 416 -height 416.")
    size = Size.parse((width, height))
    design, boxes, counters = calc_anchors(DataFile(given.path(0)), k, size, skip_bad=given.flags["skip-bad"])
    _log(f"\n num_of_clusters = {k}, width = {width}, height = {height} ")
    _log(f" read labels from {len(boxes)} images ")
    _log(f" loaded \t image: {len(boxes)} \t box: {len(boxes.xyxy)}\n all loaded. ")
    _log(f"\n iterations = {design.rounds} \n\n{counters}\n\n avg IoU = {100 * design.mean_iou:.2f} % ")
    _log(f"\nSaving anchors to the file: anchors.txt \nanchors = {design.text}")


def _gen_anchors(given: Arguments) -> None:
    from anchorkit.darknet.anchors import gen_anchors

    flags = given.flags
    if flags["filelist"] is None:
        raise AnchorkitError("no list of images is given", "Add -filelist train.txt.")
    folder = Path(flags["output_dir"])
    designs = gen_anchors(Path(flags["filelist"]), folder, flags["num_clusters"], skip_bad=flags["skip-bad"])
    for path, design in designs.items():
        _log(
            f"{path}\niterations = {design.rounds}\nAnchors =  {design.text}\navg IoU = {design.mean_iou:f}\n"
        )


def _partial(given: Arguments) -> None:
    from anchorkit.darknet.partial import partial

    if not given.words[3].isdecimal():
        raise AnchorkitError(f"the number of layers is {given.words[3]!r}", "Give a whole number.")
    kept = partial(given.path(0), given.path(1), given.path(2), int(given.words[3]))
    notices.info(f"Saving weights to {given.path(2)}: {kept} convolutions.")


def _train(given: Arguments) -> None:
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
    )
    if not train(
        DataFile(given.path(0)), given.path(1), given.path(2) if given.words[2:] else None, options, _log
    ):
        raise Exit(130)


def _map(given: Arguments) -> None:
    from anchorkit.darknet.data_file import DataFile
    from anchorkit.darknet.detecting import load
    from anchorkit.darknet.mean_ap import Scoring, measure, read_truth

    flags, data = given.flags, DataFile(given.path(0))
    scoring, model = (
        Scoring(flags["iou_thresh"], flags["thresh"], flags["points"]),
        load(data, given.path(1), given.path(2)),
    )
    truth = read_truth(data, model.names, "valid", skip_bad=flags["skip-bad"])
    _log("\n calculation mAP (mean average precision)...")
    _log(measure(model, truth, scoring)[1])


def _valid(given: Arguments) -> None:
    from anchorkit.darknet.data_file import DataFile
    from anchorkit.darknet.detecting import load
    from anchorkit.darknet.valid import write_results

    data = DataFile(given.path(0))
    first, *others = write_results(data, load(data, given.path(1), given.path(2)), given.flags["out"])
    notices.info(f"Wrote {first}" + f" and {len(others)} more" * bool(others))


def _test(given: Arguments) -> None:
    from anchorkit.darknet.data_file import DataFile
    from anchorkit.darknet.detecting import detector_for, load
    from anchorkit.darknet.photos import Photo

    flags, frames, last, failed = given.flags, list[str](), None, False
    if flags["out"]:
        check_free(Path(flags["out"]), overwrite=True)
        if Path(flags["out"]).resolve() in (Path(word).resolve() for word in given.words):
            raise AnchorkitError("-out would replace an input", "Name a .json file.", Path(flags["out"]))
    model = load(DataFile(given.path(0)), given.path(1), given.path(2), letterbox=flags["letter_box"])
    detector = detector_for(model, flags["thresh"])
    if not flags["dont_show"]:
        notices.info("No window opens: see predictions.jpg.")
    try:
        for written in given.words[3:] or _typed_paths():
            try:
                last = Photo.detect(detector, written)
            except AnchorkitError as error:
                notices.warning(f"error: {error}")
                failed = True
                continue
            _log("\n".join(last.lines(flags["ext_output"])))
            last.save_picture()
            frames.append(json.dumps(last.frame(len(frames) + 1)))
            if flags["save_labels"]:
                last.save_labels()
    finally:  # Ctrl-C is the usual way out of the prompt
        if flags["out"] and last:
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
    run: Callable[[Arguments], None]
    usage: str
    defaults: Mapping[str, object]


_SCORING = {"thresh": 0.25, "iou_thresh": 0.5, "skip-bad": False}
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
        },
    ),
    "detector test": _Command(
        _test,
        "DATA CFG WEIGHTS [IMAGE] [-thresh .25] [-ext_output] [-out FILE] [-save_labels] [-letter_box]",
        {
            "thresh": 0.25,
            "out": None,
            **dict.fromkeys(["ext_output", "save_labels", "letter_box", "dont_show"], False),
        },
    ),
    "detector map": _Command(
        _map, "DATA CFG WEIGHTS [-points 0] [-iou_thresh .5] [-thresh .25]", {**_SCORING, "points": 0}
    ),
    "detector valid": _Command(_valid, "DATA CFG WEIGHTS [-out NAME]", {"out": None}),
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
    group, rest = context.info_name or "", list(context.args)
    name = f"{group} {rest.pop(0)}" if group == "detector" and rest and rest[0][:1] != "-" else group
    usages = {key: f"{key} {one.usage}" for key, one in _COMMANDS.items() if key.startswith(group)}
    listed = "\n".join(
        f"  anchorkit {usage}" for key, usage in usages.items() if name not in usages or key == name
    )
    if {"-h", "--help", "-help"} & set(rest):
        print(f"{HELP[group]}\n\n{listed}")
    elif name not in _COMMANDS:
        raise AnchorkitError(f"`{name}` is not a command here", f"Use one of:\n{listed}")
    else:
        _COMMANDS[name].run(parse(rest, usages[name], _COMMANDS[name].defaults))


def with_command_first(arguments: list[str]) -> list[str]:
    """Darknet takes `-i N` and `-nogpu` before its command too."""
    lead = {"-i": 2, "-nogpu": 1}.get(arguments[0], 0) if arguments else 0
    return (
        arguments[lead:] + arguments[:lead]
        if lead and set(arguments[lead : lead + 1]) & HELP.keys()
        else arguments
    )
