import functools
import json
import signal
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import pytest

from anchorkit import Detector
from anchorkit.media.addresses import shown
from anchorkit.media.images import read_image
from anchorkit.media.recording import video_writer
from anchorkit.media.video import Video
from tests.helpers import random_model, small_detector, write
from tests.media.samples import saved_cfg


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A cfg whose boxes depend on the picture. Video needs no model that has learnt anything."""
    folder = tmp_path_factory.mktemp("model")
    return saved_cfg(folder, random_model(small_detector()))


def film(path, shapes, frames):
    pictures = [read_image(path) for path in sorted(shapes.glob("images/val/*"))]
    with video_writer(path, 10) as add:
        for number in range(frames):
            add(pictures[number % len(pictures)])
    return path


@pytest.fixture(scope="module")
def clip(shapes, tmp_path_factory):
    return film(tmp_path_factory.mktemp("video") / "clip 猫.avi", shapes, 24)


def lines(text):
    return list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize("suffix", [".mp4", ".AVI", ".mkv", ".webm"])
def test_a_file_in_and_a_video_and_lines_out(cli, model, clip, tmp_path, suffix):
    done = cli(
        "detect",
        model,
        clip,
        "--out",
        tmp_path / f"a{suffix}",
        "--out",
        tmp_path / "a.jsonl",
        "--every",
        2,
    )
    rows, drawn = lines((tmp_path / "a.jsonl").read_text()), Video(tmp_path / f"a{suffix}")
    assert [(row["frame"], row["time"]) for row in rows] == [
        (number, number / 10) for number in range(0, 24, 2)
    ]
    assert (drawn.rate, len(list(drawn.frames())), "12 frames, " in done.err) == (5, 12, True)
    assert len(list(tmp_path.iterdir())) == 2


def test_frames_give_what_their_pictures_do(model, clip):
    detector = Detector(model)
    pairs = list(detector.video(clip))
    assert ([frame.index for frame, _ in pairs], any(len(found) for _, found in pairs)) == (
        [*range(24)],
        True,
    )
    for frame, found in pairs:
        assert found.xyxy == pytest.approx(detector(frame.image).xyxy, abs=0.01)


def test_a_streams_password_is_never_shown(cli, model, clip):
    (clip.parent / "a.avi").write_bytes(clip.read_bytes())
    handler = functools.partial(SimpleHTTPRequestHandler, directory=clip.parent)
    handler.func.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        good, bad = (f"http://me:secret@{host}/{name}?key=secret" for name in ("a.avi", "gone.avi"))
        done = cli("detect", model, bad, good, "--json", "--max-frames", 5)
        server.shutdown()
    assert [row["source"] for row in lines(done.out)] == [f"http://{host}/… (stream 2)"] * 5
    assert (done.code, "cannot open the stream" in done.err, "secret" in done.out + done.err) == (
        2,
        True,
        False,
    )


def test_a_number_is_a_camera(cli, model, clip, monkeypatch):
    capture, opened = cv2.VideoCapture, []
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: opened.append(index) or capture(str(clip)))
    assert (len(lines(cli("detect", model, 1, "--json", "--max-frames", 3).out)), opened) == (3, [1])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_clean_files(model, shapes, tmp_path, number):
    long = film(tmp_path / "long.avi", shapes, 1500)
    outs = [
        "--out",
        tmp_path / "out/a.mp4",
        "--out",
        tmp_path / "out/a.jsonl",
        "--json",
        "--threshold",
        "0.01",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "anchorkit", "detect", model, long, *outs], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()  # the pipe then fills, so it cannot finish first
        process.send_signal(number)
        process.communicate()
    rows = lines((tmp_path / "out/a.jsonl").read_text())
    assert process.returncode == 130
    assert 0 < len(rows) == len(list(Video(tmp_path / "out/a.mp4").frames())) < 1500


def test_bad_videos(cli, model, clip, tmp_path):
    done = cli("detect", model, write(tmp_path / "a.mp4", "text"), "--out", tmp_path / "b.mp4")
    assert (done.code, "cannot open the video" in done.err, (tmp_path / "b.mp4").exists()) == (2, True, False)
    cut = write(tmp_path / "cut.avi", clip.read_bytes()[: clip.stat().st_size // 2])
    assert "damaged or cut short" in cli("detect", model, cut).err
    assert "is a video" in cli("detect", model, clip, "--out", tmp_path / "a.jpg").err
    assert "replace an input" in cli("detect", model, clip, "--out", clip, "--overwrite").err


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://me:p@ss@cam:554/a/b.sdp", "rtsp://cam:554/…"),
        ("http://cam/live?user=me@example.com&password=x", "http://…"),
        ("rtsp://cam/user=admin&password=x&channel=1", "rtsp://cam/…"),
        ("rtsp://me:12/3?@cam/live", "rtsp://…"),
        ("rtsps://10.0.0.1:7441/Zq8sT0ken?enableSrtp", "rtsps://10.0.0.1:7441/…"),
        ("srt://[::1]:9000?passphrase=x", "srt://[::1]:9000/…"),
        ("udp://cam:5000", "udp://cam:5000"),
        ("http://cam;key=x", "http://…"),
        ("rtmp://cam/live/key", "rtmp://cam/…"),
    ],
)
def test_addresses_are_shown_without_secrets(address, name):
    assert shown(address) == name


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_a_video_that_the_disk_cannot_hold_is_an_error(model, clip, tmp_path, name):
    command = [
        "sh",
        "-c",
        'ulimit -f 40; exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "anchorkit",
        "detect",
        model,
    ]
    done = subprocess.run([*command, clip, "--out", tmp_path / name], capture_output=True, text=True)
    assert (done.returncode, "cannot be written" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_files_are_written_though_nobody_reads_the_lines(model, clip, tmp_path):
    command = [
        sys.executable,
        "-m",
        "anchorkit",
        "detect",
        model,
        clip,
        "--out",
        tmp_path / "a.jsonl",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, len(lines((tmp_path / "a.jsonl").read_text()))) == (0, 24)
