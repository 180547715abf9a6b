"""The table of export formats. A format is one writer and one row, and an output's suffix chooses it."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from anchorkit.errors import AnchorkitError, notices
from anchorkit.export.options import ExportOptions
from anchorkit.files import check_free, check_output, write_file
from anchorkit.network import Model

if TYPE_CHECKING:
    from anchorkit.export.int8 import Quantisation


class Exported(NamedTuple):
    """What a writer returns. A writer touches no file itself.

    Attributes:
        content: The bytes of the file that the user named.
        beside: The suffix and the bytes of each further file, which gets the same stem.
        outputs: What the network outputs, in words for the user.
        note: A further sentence for the user.
        int8: What INT8 has cost and gained.
    """

    content: bytes
    beside: tuple[tuple[str, bytes], ...] = ()
    outputs: str = "raw"
    note: str = ""
    int8: "Quantisation | None" = None


class Format(NamedTuple):
    """One row of `FORMATS`.

    Attributes:
        suffix: How the file's name ends.
        writer: A function of the model, the options and the file's stem. As the text `module:function`, it
            is imported only when it is used, so that the table needs none of a format's libraries.
        supports: Which of the options `nms`, `half`, `int8` and `batch` it honours. The others are refused.
        has_network: Whether the file holds the network. Only such a format is taken by `--out`.
    """

    suffix: str
    writer: Callable[[Model, ExportOptions, str], Exported] | str
    supports: tuple[str, ...] = ()
    has_network: bool = True

    def write(self, model: Model, path: Path, options: ExportOptions) -> Exported:
        """Check the path and the options, run the writer, and save its files."""
        check_output(path, self.suffix, options.overwrite)
        options.check_together()
        for name in ("nms", "half", "int8", "batch"):
            if getattr(options, name) and name not in self.supports:
                raise AnchorkitError(f"a {self.suffix} export does not support --{name}", "Leave it out.")
        writer = resolve_name(self.writer) if isinstance(self.writer, str) else self.writer
        exported: Exported = writer(model, options, path.stem)
        others = {path.with_suffix(suffix): content for suffix, content in exported.beside}
        for other in others:
            check_free(other, options.overwrite)
        for file, content in {**others, path: exported.content}.items():
            write_file(file, content)
        for shortfall in exported.int8.shortfalls if exported.int8 else ():
            notices.warning(shortfall)
        return exported


FORMATS = {
    "onnx": Format(".onnx", "anchorkit.export.onnx:encode_onnx", supports=("nms", "half", "int8", "batch")),
    "header": Format(".h", "anchorkit.export.c_header:encode_header", has_network=False),
}


def format_of(path: Path) -> Format:
    """Return the format of a network that this path's suffix asks for."""
    by_suffix = {row.suffix: row for row in FORMATS.values() if row.has_network}
    if path.suffix.lower() not in by_suffix:
        listed = " or ".join(by_suffix)
        raise AnchorkitError(f"the name does not end in {listed}", f"Name a {listed} file to write.", path)
    return by_suffix[path.suffix.lower()]
