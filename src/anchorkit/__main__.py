"""The program's entry. Collecting garbage among loaded libraries would only slow its start and end."""

import gc
import sys

from anchorkit.process import on_stop_signal


def run() -> None:
    gc.disable()
    try:
        with on_stop_signal(_interrupt):
            from anchorkit.cli import main

            gc.freeze()
            gc.enable()
            main()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()


def _interrupt() -> None:
    """Unwind the command as Ctrl-C does, so that it removes its partial files and releases its locks."""
    raise KeyboardInterrupt


if __name__ == "__main__":
    run()
