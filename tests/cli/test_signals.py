"""Every stop signal ends a command in the same good order."""

import os
import signal
import subprocess
import sys

import pytest

from anchorkit import load_model

# The command sends itself the signal as it opens its first partial output.
SIGNALLED = """
import os, sys
from anchorkit.__main__ import run
pending = [int(sys.argv.pop(1))]
def watch(event, arguments):
    if event == "open" and ".part" in str(arguments[0]) and pending:
        os.kill(os.getpid(), pending.pop())
sys.addaudithook(watch)
run()
"""
# The command's terminal closes after its first step.
HUNG_UP = """
import fcntl, os, pty, termios
from anchorkit.__main__ import run
from anchorkit.training.trainer import Trainer
master, terminal = pty.openpty()
fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
os.dup2(terminal, 1), os.dup2(terminal, 2)
step = Trainer.step
Trainer.step = lambda self, *given: (self.steps == 1 and os.close(master)) or step(self, *given)
run()
"""


def signalled(number, *command, **options):
    arguments = [sys.executable, "-c", SIGNALLED, str(int(number)), *command]
    return subprocess.run(arguments, capture_output=True, text=True, **options)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", ["convert --to voc --out new/set", "check --report new/page.html"])
def test_a_signal_leaves_no_file_and_exits_with_130(shapes, tmp_path, number, command):
    def start_like_a_scripts_background_job():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    done = signalled(
        number, *command.split(), shapes, cwd=tmp_path, preexec_fn=start_like_a_scripts_background_job
    )
    assert (done.returncode, "Traceback" in done.stderr, os.listdir(tmp_path)) == (130, False, [])  # noqa: PTH208


def test_a_command_under_nohup_outlives_its_terminal(shapes, tmp_path):
    nohup = lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)  # noqa: E731
    done = signalled(signal.SIGHUP, "check", shapes, "--report", tmp_path / "a.html", preexec_fn=nohup)
    assert (done.returncode, [path.name for path in tmp_path.iterdir()]) == (0, ["a.html"])


def test_training_saves_its_run_when_its_terminal_closes(shapes, small_cfg, tmp_path):
    command = ["train", shapes, "--model", small_cfg, "--epochs", "999", "--out", tmp_path]
    allow = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731
    done = subprocess.run(
        [sys.executable, "-c", HUNG_UP, *command],
        capture_output=True,
        start_new_session=True,
        preexec_fn=allow,
    )
    assert (done.returncode, (tmp_path / "report.html").exists()) == (130, True)
    assert 0 < load_model(tmp_path).seen < 48


@pytest.mark.parametrize("ending", ["raise", "raise ImportError"])
def test_a_signal_while_a_library_loads_exits_with_130(tmp_path, ending):
    library = f"try: exec('import signal; signal.raise_signal(15)')\nexcept BaseException: {ending}"
    (tmp_path / "typer.py").write_text(library)
    done = subprocess.run([sys.executable, "-m", "anchorkit"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
