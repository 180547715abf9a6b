"""Darknet's command line: `detector …`, `partial`, and the script `gen_anchors`."""

import io
import logging
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple, TextIO

from typer import Context

from anchorkit.cli.output import printable
from anchorkit.darknet.arguments import folded, parse, split_first_word
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import check_free, write_file


class _Command(NamedTuple):
    """`function` is in `anchorkit.darknet`, and is imported when it runs. `flags` are those it honours."""

    function: str
    usage: str
    example: str
    flags: str = ""


_COMMANDS = {
    "detector calc_anchors": _Command(
        "prepare:calc_anchors",
        usage="DATA -width W -height H [-num_of_clusters 5]",
        example="obj.data -num_of_clusters 6 -width 416 -height 416",
        flags="num_of_clusters width height skip-bad",
    ),
    "detector train": _Command(
        "train:detector_train",
        usage="DATA CFG [WEIGHTS] [-clear] [-map] [-mAP_epochs 4] [-gpus 0] [-nogpu] [-seed 0]",
        example="obj.data obj.cfg yolov3-tiny.conv.15 -map",
        flags="thresh iou_thresh skip-bad unlabelled clear map mAP_epochs gpus i nogpu seed saveweights",
    ),
    "detector test": _Command(
        "detecting:detector_test",
        usage="DATA CFG WEIGHTS [IMAGE] [-thresh .25] [-ext_output] [-out FILE] [-save_labels] [-letter_box]",
        example="obj.data obj.cfg backup/obj_final.weights photo.jpg -ext_output",
        flags="thresh nms skipclasses out ext_output save_labels letter_box dont_show",
    ),
    "detector map": _Command(
        "mean_ap:detector_map",
        usage="DATA CFG WEIGHTS [-points 0] [-iou_thresh .5] [-thresh .25]",
        example="obj.data obj.cfg backup/obj_final.weights -points 101",
        flags="thresh iou_thresh skip-bad unlabelled points letter_box",
    ),
    "detector valid": _Command(
        "valid:detector_valid",
        usage="DATA CFG WEIGHTS [-out NAME]",
        example="obj.data obj.cfg backup/obj_final.weights",
        flags="out letter_box",
    ),
    "partial": _Command(
        "prepare:partial",
        usage="CFG WEIGHTS OUT LAYERS",
        example="yolov3-tiny.cfg yolov3-tiny.weights yolov3-tiny.conv.15 15",
    ),
    "gen_anchors": _Command(
        "prepare:gen_anchors",
        usage="-filelist FILE [-output_dir generated_anchors/anchors] [-num_clusters 0]",
        example="-filelist train.txt -output_dir anchors -num_clusters 5",
        flags="filelist output_dir num_clusters skip-bad",
    ),
}
HELP = {
    "detector": "Run Darknet's calc_anchors, train, test, map or valid.",
    "partial": "Keep the first layers of Darknet weights.",
    "gen_anchors": "Design anchors, in place of Darknet's gen_anchors.py.",
}


def command(context: Context) -> None:
    name = group = context.info_name or ""
    rest = list(context.args)
    if group == "detector":
        word, rest = split_first_word(rest)
        typed = f"{group} {word}".rstrip()
        name = next((key for key in _COMMANDS if folded(key) == folded(typed)), typed)
    meant = [name] if name in _COMMANDS else [key for key in _COMMANDS if key.startswith(group)]
    usages = "\n".join(f"  anchorkit {key} {_COMMANDS[key].usage}" for key in meant)
    if {"-h", "--help", "-help"} & set(rest):
        examples = "\n".join(f"  anchorkit {key} {_COMMANDS[key].example}" for key in meant)
        print(f"{HELP[group]}\n\nUsage:\n{usages}\n\nExample:\n{examples}")
        return
    if name not in _COMMANDS:
        raise AnchorkitError(f"`{name}` is not a command here", f"Use one of:\n{usages}")
    chosen = _COMMANDS[name]
    given = parse(rest, f"{name} {chosen.usage}", chosen.flags.split())
    log = _Log(Path(given.flags["log"]) if given.flags["log"] else None)
    notices.addHandler(log)
    try:
        resolve_name(f"anchorkit.darknet.{chosen.function}")(given, log)
        log.start_file()
    finally:
        notices.removeHandler(log)
        log.stream.close()


def with_command_first(arguments: list[str]) -> list[str]:
    """Move a Darknet command to the front, because Darknet takes its flags before its command too."""
    word, rest = split_first_word(arguments)
    return [word, *rest] if word in HELP else arguments


class _Log(logging.Handler):
    """Calling it prints a line. With a `path`, from `-log`, those lines and the notices are copied there.

    The file is opened only at the first printed line, or at the end, and earlier notices wait in memory. By
    then the command has read its inputs, so the file cannot replace one of them.
    """

    def __init__(self, path: Path | None) -> None:
        super().__init__()
        self.path = path
        self.stream: TextIO = io.StringIO()

    def __call__(self, text: str) -> None:
        line = "\t".join(map(printable, text.split("\t")))  # Darknet's lines have tabs
        print(line, flush=True)
        if self.path:
            self.start_file()
            print(line, file=self.stream)

    def emit(self, record: logging.LogRecord) -> None:
        if self.path:
            print(printable(record.getMessage()), file=self.stream)

    def start_file(self) -> None:
        if self.path and isinstance(early := self.stream, io.StringIO):
            check_free(self.path, overwrite=True)
            write_file(self.path, "")
            self.stream = self.path.open("a", encoding="utf-8", buffering=1)  # so that it can be followed
            self.stream.write(early.getvalue())
