"""Print the boxes that a labelling tool's own importer finds in a folder: `label_tools.py TOOL FOLDER`.

Each is an image's stem, a class, four corners and a score or None. This runs in `make tools`' environment.
"""

import importlib.util
import json
import sys
import types
from pathlib import Path
from unittest.mock import MagicMock
from urllib.parse import unquote


def without_start_up(*packages):
    """Make packages' modules importable without their `__init__`, which loads the whole application."""
    top = Path(importlib.util.find_spec(packages[0].partition(".")[0]).origin).parent.parent
    for name in packages:
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(top.joinpath(*name.split(".")))]


def cvat(folder):
    """Datumaro is the library of formats that CVAT's makers wrote."""
    from datumaro.plugins.data_formats.cvat.base import CvatBase, CvatImporter

    sources = CvatImporter.find_sources(str(folder))
    splits = [CvatBase(source["url"], **source.get("options", {})) for source in sources]
    (labels,) = splits[0].categories().values()
    for item in (item for split in splits for item in split):
        assert Path(item.media.path).is_file()
        for box in item.annotations:
            yield item.id, labels[box.label].name, box.points, box.attributes.get("score")


def label_studio(folder):
    without_start_up("label_studio_sdk")
    from label_studio_sdk.label_interface import LabelInterface

    interface = LabelInterface((folder / "labeling-config.xml").read_text())
    interface.validate()
    for task in (task for file in folder.glob("*.json") for task in json.loads(file.read_text())):
        assert interface.validate_task({"data": task["data"]})
        image = folder / unquote(task["data"]["image"].removeprefix("/data/local-files/?d="))
        assert image.is_file()
        for one in task.get("annotations") or task.get("predictions") or ():
            assert not (errors := interface.validate_prediction(one, return_errors=True)), errors
            for region in one["result"]:
                value = region["value"]
                across, down = region["original_width"] / 100, region["original_height"] / 100
                x, y = value["x"] * across, value["y"] * down
                corners = x, y, x + value["width"] * across, y + value["height"] * down
                yield image.stem, *value["rectanglelabels"], corners, region.get("score")


def labelme(folder):
    sys.modules["PyQt5"] = MagicMock()
    without_start_up("labelme", "labelme.utils")
    sys.modules["labelme"].__version__ = ""
    sys.modules["labelme"].utils = importlib.import_module("labelme.utils.image")
    from labelme._label_file import read_label_file

    for file in folder.rglob("*.json"):
        for shape in read_label_file(str(file)).shapes:
            first, second = shape["points"]
            yield file.stem, shape["label"], [*first, *second], shape["other_data"].get("score")


def x_anylabeling(folder):
    package = "anylabeling.views.labeling"
    without_start_up("anylabeling", "anylabeling.views", package, f"{package}.utils")
    dialogs = ("widgets.polygon_sides_dialog", "widgets.popup", "utils.opencv", "utils.qt", "label_converter")
    for name in ("anylabeling.services.auto_labeling.utils", *(f"{package}.{one}" for one in dialogs)):
        sys.modules[name] = MagicMock()
    sys.modules[f"{package}.utils.style"] = types.ModuleType("style")
    for name in ("_io", "image", "shape"):
        public = {
            k: v for k, v in vars(importlib.import_module(f"{package}.utils.{name}")).items() if k[0] != "_"
        }
        vars(sys.modules[f"{package}.utils"]).update(public)
    from anylabeling.views.labeling.label_file import LabelFile

    for file in folder.rglob("*.json"):
        for shape in LabelFile(str(file)).shapes:
            first, _, third, _ = shape.points
            yield file.stem, shape.label, [first.x(), first.y(), third.x(), third.y()], shape.score


def labelimg(folder):
    sys.modules["libs.ustr"] = types.SimpleNamespace(ustr=str)
    from libs.pascal_voc_io import PascalVocReader

    for file in (folder / "Annotations").iterdir():
        for name, (first, _, third, _), *_ in PascalVocReader(str(file)).get_shapes():
            yield file.stem, name, [*first, *third], None


if __name__ == "__main__":
    print(json.dumps(list(globals()[sys.argv[1]](Path(sys.argv[2]))), default=float))
