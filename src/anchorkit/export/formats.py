"""The table of export formats. A format is one writer and one row, and an output's suffix chooses it."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from anchorkit.errors import AnchorkitError, choose, notices
from anchorkit.export.options import ExportOptions
from anchorkit.files import check_free, check_output, write_file
from anchorkit.network import Model

if TYPE_CHECKING:
    from anchorkit.export.int8_report import Quantisation


class Exported(NamedTuple):
    """What a writer returns. A writer touches no file itself.

    Attributes:
        content: The bytes of the file that the user named.
        beside: The suffix and the bytes of each further file, which gets the same stem.
        outputs: What the network outputs, in words for the user.
        note: A further sentence for the user.
        int8: What INT8 has cost and gained.
        activation_bytes: The most memory that the activations of one image take at once, if it is known.
    """

    content: bytes
    beside: tuple[tuple[str, bytes], ...] = ()
    outputs: str = "raw"
    note: str = ""
    int8: "Quantisation | None" = None
    activation_bytes: int | None = None

    @property
    def file_bytes(self) -> int:
        """The size of all the files together."""
        return len(self.content) + sum(len(content) for _, content in self.beside)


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
            one_image = name == "batch" and options.batch == 1  # Every format holds that.
            if getattr(options, name) and name not in self.supports and not one_image:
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
    "ncnn": Format(".param", "anchorkit.export.devices:encode_ncnn", supports=("half",)),
    "litert": Format(".tflite", "anchorkit.export.devices:encode_litert", supports=("half", "int8")),
    "header": Format(".h", "anchorkit.export.c_header:encode_header", has_network=False),
}


def output_for(path: Path, name: str | None) -> tuple[Format, Path]:
    """Return the format that is named, or else that the suffix asks for, and the path with its suffix."""
    networks = {key: row for key, row in FORMATS.items() if row.has_network}
    if name is not None:
        row = networks[choose("litert" if name.lower() == "tflite" else name, networks, "export format")]
        is_bare = path.name and not path.suffix[1:2].isalpha() and not path.is_dir()
        return row, path.with_name(path.name + row.suffix) if is_bare else path
    by_suffix = {row.suffix: row for row in networks.values()}
    if path.suffix.lower() not in by_suffix:
        listed = " or ".join(by_suffix)
        raise AnchorkitError(f"the name does not end in {listed}", f"Name a {listed} file to write.", path)
    return by_suffix[path.suffix.lower()], path
