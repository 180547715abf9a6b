"""Writing YOLO's text rows, in Darknet's layout or in that of `data.yaml`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from anchorkit.data.writers.split import Split
from anchorkit.files import write_file


def write_darknet(splits: Sequence[Split], out: Path) -> None:
    """Labels lie beside their images, where every fork finds them. Paths are from `out`."""
    names = splits[0].data.names
    settings = [f"classes = {len(names)}", "names = obj.names", "backup = backup"]
    for split in splits:
        split.copy_images(out / "obj")
        _write_rows(split, out / "obj")
        write_file(out / f"{split.name}.txt", "".join(f"obj/{file}\n" for file in split.files))
        settings.append(f"{'valid' if split.name == 'val' else split.name} = {split.name}.txt")
    (out / "backup").mkdir()
    write_file(out / "obj.names", "".join(f"{name}\n" for name in names))
    write_file(out / "obj.data", _comment(splits[0]) + "".join(f"{line}\n" for line in settings))


def write_yolo(splits: Sequence[Split], out: Path) -> None:
    for split in splits:
        split.copy_images(out / "images" / split.name)
        _write_rows(split, out / "labels" / split.name)
    settings = {split.name: f"images/{split.name}" for split in splits}
    names = dict(enumerate(splits[0].data.names))
    description = yaml.safe_dump({**settings, "names": names}, allow_unicode=True, sort_keys=False)
    write_file(out / "data.yaml", _comment(splits[0]) + description)


def _comment(split: Split) -> str:
    return f"# {split.mark}\n" if split.mark else ""


def _write_rows(split: Split, folder: Path) -> None:
    data = split.data
    low, high = data.xyxy[:, :2], data.xyxy[:, 2:]
    fractions = (np.hstack([(low + high) / 2, high - low]) / np.tile(data.sizes[data.image_ids], 2)).tolist()
    for file, _, rows in split.labelled():
        lines = (
            f"{data.class_ids[row]} {' '.join(f'{value:.8f}' for value in fractions[row])}\n" for row in rows
        )
        write_file(folder / file.with_suffix(".txt"), "".join(lines))
