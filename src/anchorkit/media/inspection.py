"""FFmpeg's own verdict on whether a video file is damaged.

A jump in a file's timestamps, or fewer frames than it states, may be damage. It may also be a variable
frame rate, a trimmed clip or a longer sound track. Only FFmpeg's log tells them apart, and OpenCV can
only print that log, so this module runs as a child process whose output is read.
"""

import os
import re
import subprocess
import sys
from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple

_OPENED = "anchorkit: opened"
_READ_AT = "anchorkit: read at "
_ERROR = re.compile(r"\[OPENCV:FFMPEG:(00|08|16)\]")
_BROKEN_CONTAINER = re.compile(
    r"Packet (corrupt|mismatch)|EBML|ended prematurely|partial file|exceeds containing"
    r"|packet_obj_size|asf bad header|invalid (padsize|packet_length)"
)
_NEAR_SECONDS = 1.0  # packets are stored a little out of order
_RETRIES = 1000
_DOWNLOAD_SECONDS = 30


class DamageReport(NamedTuple):
    """The sorted times, in seconds, of each packet or frame and of the last one before each error."""

    times: list[float]
    errors: list[float]
    broken_at_opening: bool  # FFmpeg reads ahead as it opens a file, so such damage has no known place

    def count_between(self, start: float, end: float) -> int:
        return max(0, bisect_left(self.times, end) - bisect_left(self.times, start))

    def damaged_between(self, start: float, end: float) -> bool:
        near = (start - _NEAR_SECONDS <= time <= end + _NEAR_SECONDS for time in self.errors)
        return self.broken_at_opening or any(near)


def inspect_video(location: str, *, decode: bool) -> DamageReport:
    """Read a video file again for errors. Unless `decode`, only its container is read, which is quick."""
    opening, _, reading = _log(location, decode).partition(_OPENED)
    times: list[float] = []
    errors = set()
    for line in reading.splitlines():
        if line.startswith(_READ_AT) and (time := re.match(r"-?\d+\.\d{6}", line.removeprefix(_READ_AT))):
            # A frame without a timestamp reads as 0, so it takes the time of the one before.
            times.append(float(time[0]) or (times[-1] if times else 0))
        if _ERROR.search(line) or _BROKEN_CONTAINER.search(line):
            errors.add(times[-1] if times else 0)
    # Other errors at opening do not count: a sound recording that starts between key frames has them.
    return DamageReport(sorted(times), sorted(errors), bool(_BROKEN_CONTAINER.search(opening)))


def _log(location: str, decode: bool) -> str:
    is_local = Path(location).is_absolute()
    if not is_local and not location.lower().startswith("http"):
        return ""  # other protocols would replay the video at its own speed
    try:
        output = subprocess.run(
            [sys.executable, "-P", __file__, "frames" if decode else "packets"],
            input=os.fsencode(location),  # the list of processes would show a key in an argument
            env={**os.environ, "OPENCV_FFMPEG_LOGLEVEL": "24", "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for the parent to handle
            timeout=None if is_local else _DOWNLOAD_SECONDS,
            check=False,
        ).stdout
    except subprocess.TimeoutExpired as error:
        output = error.stdout or b""
    return output.decode(errors="replace")


def _read_through(location: str, decode: bool) -> None:
    import cv2

    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 10_000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 10_000]
    capture = cv2.VideoCapture(
        location, cv2.CAP_FFMPEG, timeouts + ([] if decode else [cv2.CAP_PROP_FORMAT, -1])
    )
    sys.stdout.write(_OPENED + "\n")
    failures = 0
    while failures < _RETRIES:
        failures = 0 if capture.grab() else failures + 1
        if not failures:
            sys.stdout.write(f"{_READ_AT}{capture.get(cv2.CAP_PROP_POS_MSEC) / 1000:.6f}\n")


if __name__ == "__main__":
    _read_through(os.fsdecode(sys.stdin.buffer.read()), sys.argv[1] == "frames")
