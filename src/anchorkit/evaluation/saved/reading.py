"""Recognising a file or folder of detections."""

import re
from collections.abc import Sequence
from pathlib import Path

from anchorkit.data import Dataset
from anchorkit.data.folders import Folders
from anchorkit.errors import AnchorkitError, choose
from anchorkit.evaluation.saved import coco, json_files, text
from anchorkit.evaluation.saved.collector import DetectionCollector
from anchorkit.evaluation.saved.numbering import NUMBERINGS, Numbering
from anchorkit.files import text_start
from anchorkit.geometry import Detections

_JSON_READERS = {
    "coco": coco.read_results,
    "coco-file": coco.read_scored_file,
    "darknet": json_files.read_darknet,
    "anchorkit": json_files.read_lines,
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DETECTION_FORMATS = (*_JSON_READERS, "comp4", *text.COLUMNS)


def read_detections(
    path: Path, truth: Dataset, format: str | None, names: Sequence[str] | None, numbering: str | None = None
) -> list[Detections]:
    """Return one `Detections` for each of the dataset's images, in its classes.

    Args:
        path: A results file, or a folder of them.
        truth: The labels that the detections are for.
        format: One of `DETECTION_FORMATS`, or None to recognise it.
        names: The detector's classes in its order, for detections that only number them.
        numbering: One of `NUMBERINGS`, where the files do not show what their numbers mean.
    """
    if not path.exists():
        raise AnchorkitError(
            "no such file or folder", "Give --detections a results file or a folder of them.", path
        )
    texts = [path] if path.is_file() else [f for f in Folders().walk(path, ".txt") if f.name != "classes.txt"]
    documents = [path] if path.is_file() else Folders().files(path, *_JSON_SUFFIXES)
    kind = choose(format, DETECTION_FORMATS, "format") if format else _recognise(path, texts, documents)
    choice = None if numbering is None else choose(numbering, NUMBERINGS, "numbering")
    collector = DetectionCollector(Numbering(truth, path, names, choice))
    if kind in _JSON_READERS:
        if len(documents) != 1:
            raise AnchorkitError(f"this folder has {len(documents)} JSON files", "Give one.", path)
        column = _JSON_READERS[kind](documents[0], collector)
    elif not texts:
        raise AnchorkitError("this folder has no text files", "Check --detections.", path)
    elif kind == "comp4":
        column = text.read_comp4(
            [file for file in texts if text.COMP4.fullmatch(file.name)] or texts, collector
        )
    else:
        column = text.read_by_image(path, texts, text.COLUMNS[kind], collector)
    return collector.finish(column)


def _recognise(path: Path, texts: Sequence[Path], documents: Sequence[Path]) -> str:
    if any(text.COMP4.fullmatch(file.name) for file in texts):
        return "comp4"
    if documents and documents[0].suffix.lower() in _JSON_SUFFIXES:
        start = text_start(documents[0], 4096).lstrip()
        if re.search(r'"detections"\s*:', start):
            return "anchorkit"
        if start.startswith("["):
            return "darknet" if re.search(r'"objects"\s*:', start) else "coco"
        return "coco-file"
    if not texts:
        raise AnchorkitError("this folder has no detections", "Give JSON or text files.", path)
    choices = "\n".join(f"  {name}: {columns.text}" for name, columns in text.COLUMNS.items())
    raise AnchorkitError(
        "text detections do not say what their columns are", f"Give --detections-format:\n{choices}", path
    )
