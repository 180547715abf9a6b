"""What Darknet's commands print, and the copy of it that `-log` asks for."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from anchorkit.cli.output import printable
from anchorkit.errors import notices
from anchorkit.files import check_free, write_file


class Log(logging.Handler):
    """Calling it prints a line. With a `path`, those lines and the notices are also written there.

    The file is opened only at the first printed line, or at the end. By then the command has read its
    inputs, so the file cannot replace one of them.
    """

    def __init__(self, path: Path | None) -> None:
        super().__init__()
        self._path = path
        self._file: TextIO | None = None
        self._pending: list[str] = []

    def __call__(self, text: str) -> None:
        line = "\t".join(map(printable, text.split("\t")))  # Darknet's lines have tabs
        print(line, flush=True)
        self._pending.append(line)
        self.start_file()
        self._write_pending()

    def emit(self, record: logging.LogRecord) -> None:
        self._pending.append(printable(record.getMessage()))
        self._write_pending()

    def start_file(self) -> None:
        if self._path and not self._file:
            check_free(self._path, overwrite=True)
            write_file(self._path, "")
            self._file = self._path.open("a", encoding="utf-8", buffering=1)  # so that it can be followed
            self._write_pending()

    def _write_pending(self) -> None:
        if self._file:
            self._file.writelines(f"{line}\n" for line in self._pending)
        if self._file or not self._path:
            self._pending.clear()

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()


@contextmanager
def open_log(path: Path | None) -> Iterator[Log]:
    log = Log(path)
    notices.addHandler(log)
    try:
        yield log
        log.start_file()
    finally:
        notices.removeHandler(log)
        log.close()
