"""True numbers and times for the frames of a video file, of which some may be lost to damage."""

import math
from functools import cached_property

from anchorkit.media.inspection import DamageReport, inspect_video

_DECODER_DELAY = 64  # a decoder reports a bad packet up to this many frames before the gap that it leaves
_MOST_REORDERED = 4  # frames by which a sound file's first may be late
_TRUSTED_SHARE = 0.95  # of a stated length, which may be only an estimate
_SILENT_CONTAINERS = (".avi", ".mpg", ".mpeg", ".wmv")  # only decoding finds damage in these
_BROADCAST_CONTAINERS = (".ts", ".mts", ".m2ts", ".mpg", ".mpeg")  # these may start between key frames


class FrameNumbering:
    """Follows the frames of the file at `location`, which states `rate` frames a second and `length` in all.

    A gap between two frames' times counts as lost frames only if there is a sign of damage.
    """

    def __init__(self, location: str, rate: float, length: int) -> None:
        self._location = location
        self._rate = rate
        self._length = length
        self._suspect_until = -1  # up to this frame, a failed read explains any gap
        self._disordered_until = -1  # up to this frame, one from a recent gap may still turn up
        self._gap_start = math.inf  # the time of the frame before the recent gaps
        self.index = -1  # of the latest frame
        self.seconds = -1 / rate
        self.lost = 0

    @cached_property
    def _damage(self) -> DamageReport:
        return inspect_video(self._location, decode=self._location.lower().endswith(_SILENT_CONTAINERS))

    def advance(self, stamp: float, failures: int) -> bool:
        """Number the next frame, whose time is `stamp`, or 0 if it has none, after `failures` failed reads.

        Returns False for a frame that damage has put out of order, and that was already counted as lost.
        """
        if failures:
            self._suspect_until = self.index + failures + _DECODER_DELAY
        if self.index < self._disordered_until and self._gap_start < stamp < self.seconds:
            return False
        if skipped := self._lost_before(stamp) if stamp else failures * (self.index >= 0):
            if self.index >= self._disordered_until:  # gaps close together share their late frames
                self._gap_start = self.seconds
            self._disordered_until = self.index + skipped + _DECODER_DELAY
        self.lost += skipped
        self.index += skipped + 1
        self.seconds = stamp or self.seconds + (skipped + 1) / self._rate
        return True

    def finish(self) -> None:
        """Count the frames that are lost from the end of the file."""
        by_count = self._length - (self.index + 1)
        by_time = self._length - (round(self.seconds * self._rate) + 1)
        if min(by_count, by_time) > 0 and self._ended_early():
            self.lost += min(by_count, by_time)

    def _lost_before(self, stamp: float) -> int:
        room = round((stamp - self.seconds) * self._rate) - 1
        if room < 1 or (self._length and room > self._length):  # so long a gap is a wrong timestamp
            return 0
        if self.index < 0 and self._location.lower().endswith(_BROADCAST_CONTAINERS):
            return room if self._damage.broken_at_opening else 0
        if self.index < self._suspect_until:
            return room
        if self.index < 0 and room <= _MOST_REORDERED:
            return 0
        if self._damage.damaged_between(self.seconds, stamp):
            return room
        # Any packets in the gap gave no frame.
        return self._damage.count_between(self.seconds + 0.5 / self._rate, stamp - 0.5 / self._rate)

    def _ended_early(self) -> bool:
        # A source that cannot be read a second time has only its stated length to go by.
        if not self._damage.times:
            return self.index + 1 < _TRUSTED_SHARE * self._length
        # Damage that left no gap in the times also accounts for a shortfall.
        if self._damage.damaged_between(self.seconds if self.lost else 0, math.inf):
            return True
        later = self.seconds + 0.5 / self._rate
        if not self._damage.count_between(later, math.inf):
            return False
        # Packets follow the last frame. They are damaged, or did not arrive, or were trimmed by an editor.
        decoded = inspect_video(self._location, decode=True)
        return decoded.damaged_between(self.seconds, math.inf) or decoded.count_between(later, math.inf) > 0
