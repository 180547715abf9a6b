"""The program's entry. Collecting garbage among loaded libraries would only slow its start and end."""

import gc


def run() -> None:
    gc.disable()
    from anchorkit.cli import main

    gc.freeze()
    gc.enable()
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
