import threading
from contextlib import contextmanager

import cv2
import pytest

from anchorkit import AnchorkitError, Detector
from anchorkit.media.live import ReadAhead
from anchorkit.media.video import Video
from tests.helpers import random_model, small_detector
from tests.media.samples import number_in, numbered_frame, serving


@contextmanager
def webcam(frames):
    """The address of a Motion JPEG stream that sends all its frames at once."""

    def parts():
        for number in range(frames):
            jpeg = cv2.imencode(".jpg", numbered_frame(number))[1].tobytes()
            yield b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)

    with serving({"Content-Type": "multipart/x-mixed-replace; boundary=f"}, parts) as address:
        yield f"{address}/live"


def after_a_stall(results):
    """The first result, and those that a consumer gets if it then waits until the stream has ended."""
    before = set(threading.enumerate())
    first = next(results)
    for reader in set(threading.enumerate()) - before:
        reader.join()
    return [first, *results]


def test_a_slow_consumer_gets_the_newest_frame_and_is_told_of_the_rest(caplog):
    with webcam(50) as address:
        frames = after_a_stall(Video(address).frames())
    assert [(frame.index, number_in(frame.bgr)) for frame in frames] == [(0, 0), (49, 49)]
    assert "Dropped 48 frames" in caplog.text


def test_all_frames_can_be_kept_and_are_timed_as_they_arrive(monkeypatch, caplog):
    clock = [100.0]
    monkeypatch.setattr("anchorkit.media.video.monotonic", lambda: clock[0])
    with webcam(50) as address:
        results = Detector(random_model(small_detector())).video(address, all_frames=True)
        before = set(threading.enumerate())
        frames = [next(results)[0]]
        for reader in set(threading.enumerate()) - before:
            reader.join()
        clock[0] += 60  # the consumer was busy for a minute after the last frame arrived
        frames += [frame for frame, _ in results]
    assert [(number_in(frame.bgr), frame.seconds) for frame in frames] == [
        (number, 0) for number in range(50)
    ]
    assert "Dropped" not in caplog.text


def test_a_full_backlog_waits_and_an_error_comes_in_its_turn():
    def items():
        yield from range(20)
        raise AnchorkitError("silent")

    taken = []
    with pytest.raises(AnchorkitError, match="silent"):
        taken.extend(ReadAhead(items(), 2, drop=False))
    assert taken == [*range(20)]


def test_closing_releases_an_endless_source():
    released = []

    def items():
        try:
            while True:
                yield 0
        finally:
            released.append(True)

    ReadAhead(items(), 1, drop=False).close()
    assert released == [True]


@pytest.mark.parametrize(
    "address", ["rtsp:/cam/secret", "me:secret@cam/live", "ftp://cam/secret", "cam/a?key=secret"]
)
def test_a_mistyped_address_is_not_repeated(cli, address):
    done = cli("detect", "model.cfg", address)
    assert (done.code, "address" in done.err, "secret" in done.err) == (2, True, False)
