"""What the benchmarks share."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
FRAMEWORKS_PYTHON = ROOT / ".venv-frameworks" / "bin" / "python"
TOOLS_PYTHON = ROOT / ".venv-tools" / "bin" / "python"
ANCHORKIT = [sys.executable, "-m", "anchorkit"]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


class Finished(NamedTuple):
    stdout: str
    seconds: float
    peak_gb: float


def processor():
    info = Path("/proc/cpuinfo")
    if not info.exists():
        return f"{platform.processor()}, {CORES} cores"
    fields = dict(
        line.replace("\t", "").split(": ", 1) for line in info.read_text().splitlines() if ": " in line
    )
    flags = fields.get("flags", "").split()
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else platform.machine()
    return f"{fields.get('model name', platform.machine())} ({vectors}), {CORES} cores"


def run(*command, quiet=False):
    """Run a command to its end, measuring its wall time and peak resident memory."""
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if quiet else None,
        text=True,
    )
    stdout = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Finished(stdout, time.perf_counter() - started, peak_bytes / 1e9)
