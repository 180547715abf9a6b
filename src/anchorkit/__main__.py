"""The program's entry. Collecting garbage among loaded libraries would only slow its start and end."""

import gc
import sys

from anchorkit.process import on_stop_signal


class _Stopped(KeyboardInterrupt):
    """Python kills itself at exit if a plain `KeyboardInterrupt` has passed through an `exec`."""


def _resume_collecting() -> None:
    gc.freeze()
    gc.enable()


def run() -> None:
    signalled = False

    def interrupt() -> None:
        """Unwind the command as Ctrl-C does, so that it removes its partial files and releases its locks."""
        nonlocal signalled
        signalled = True
        raise _Stopped

    gc.disable()
    try:
        with on_stop_signal(interrupt):
            from anchorkit.cli import main

            main(on_loaded=_resume_collecting)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        if not signalled:
            raise
        sys.exit(130)  # a library that is interrupted as it loads raises an error of its own
    finally:
        if (
            "triton" not in sys.modules
        ):  # PyTorch for CUDA loads it, and it would list its frozen objects as leaks.
            gc.freeze()


# CPython keeps frames in blocks of 16 KB, and maps and unmaps a block for every call that crosses the end of
# one. If NumPy's import happens to run there, that takes 70 ms. A large first frame makes one large block.
run.__code__ = run.__code__.replace(co_stacksize=2**15)

if __name__ == "__main__":
    run()
