"""Writing Pascal VOC, which labelImg edits."""

from collections.abc import Sequence
from pathlib import Path

from anchorkit.data.writers.elements import element, serialised
from anchorkit.data.writers.split import Split
from anchorkit.files import write_file


def write(splits: Sequence[Split], out: Path) -> None:
    for split in splits:
        split.copy_images(out / "JPEGImages")
        stems = "".join(f"{file.stem}\n" for file in split.files)
        write_file(out / "ImageSets" / "Main" / f"{split.name}.txt", stems)
        for file, (width, height), rows in split.labelled():
            root = element(None, "annotation", filename=file.name)
            if split.mark:
                element(root, "source", annotation=split.mark)
            element(root, "size", width=width, height=height, depth=3)
            for row in rows:
                fields = {"name": split.class_name(row), "difficult": int(split.data.difficult[row])}
                found = element(root, "object", **fields, **split.score_field(row))
                x0, y0, x1, y1 = split.corners(row)
                element(found, "bndbox", xmin=x0, ymin=y0, xmax=x1, ymax=y1)
            write_file(out / "Annotations" / file.with_suffix(".xml"), serialised(root))
