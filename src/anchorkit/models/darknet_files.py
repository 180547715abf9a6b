"""Finding a model's cfg and weights from a folder, or from one of the two."""

import re
from pathlib import Path

from anchorkit.errors import AnchorkitError

# Darknet saves the weights of `my.cfg` as `my_best.weights`, `my_1000.weights` and so on.
_BACKUP_ENDING = re.compile(r"_(best|last|final|ema|\d+)$", re.IGNORECASE)


def files_in(folder: Path, suffix: str) -> list[Path]:
    """Return a folder's files of one suffix, in any letter case. Hidden files do not count."""
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() == suffix and not path.name.startswith(".") and path.is_file()
    )


def cfg_named_like(weights: Path) -> Path | None:
    """Return the cfg beside a weights file that has its stem, or the stem that it is a backup of."""
    cfgs = files_in(weights.parent, ".cfg")
    for stem in (weights.stem, _BACKUP_ENDING.sub("", weights.stem)):
        if named := _with_stem(cfgs, stem):
            return named
    return None


def weights_in(folder: Path, cfg: Path) -> Path | None:
    """Return the weights of a folder's one cfg: those with its stem, or else the folder's only ones."""
    found = files_in(folder, ".weights")
    return _with_stem(found, cfg.stem) or (found[0] if len(found) == 1 else None)


def only_cfg(folder: Path, remedy: str) -> Path:
    """Return a folder's cfg. If it has none or several, raise an error with this remedy."""
    cfgs = files_in(folder, ".cfg")
    if len(cfgs) != 1:
        problem = f"this folder has several cfgs: {listed(cfgs)}" if cfgs else "this folder has no cfg"
        raise AnchorkitError(problem, remedy, folder)
    return cfgs[0]


def listed(paths: list[Path]) -> str:
    """Return the names of the first few files, for a message."""
    return ", ".join(path.name for path in paths[:10]) + ", …" * (len(paths) > 10)


def _with_stem(paths: list[Path], stem: str) -> Path | None:
    return next((path for path in paths if path.stem == stem), None)
