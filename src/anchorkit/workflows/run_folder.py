"""A training run's folder."""

import tempfile
from pathlib import Path

from anchorkit.errors import AnchorkitError
from anchorkit.network import Model, save_model
from anchorkit.network.store import RUN_CFG

ONNX, REPORT = "model.onnx", "report.html"


def check_run_folder(folder: Path, overwrite: bool) -> None:
    """Refuse, before any time is spent, a folder that is taken or cannot be written."""
    if folder.exists() and not folder.is_dir():
        raise AnchorkitError("this is a file", "Give --out a folder.", folder)
    if folder.exists() and any(folder.iterdir()) and not overwrite:
        raise AnchorkitError("this folder is not empty", "Choose another --out, or pass --overwrite.", folder)
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise AnchorkitError(
            f"cannot be written: {error.strerror}", "Choose another --out.", folder
        ) from error


def save_run_model(model: Model, folder: Path, overwrite: bool) -> Path:
    """Save the model and return its folder, which is a new one if another run took `folder` meanwhile."""
    if not overwrite and (folder / RUN_CFG).exists():
        folder = Path(tempfile.mkdtemp(prefix=f"{folder.resolve().name}-", dir=folder.resolve().parent))
    save_model(model, folder / RUN_CFG, overwrite=True)
    for stale in (ONNX, REPORT):
        (folder / stale).unlink(missing_ok=True)
    return folder
