import json
import shutil
import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest

from anchorkit import AnchorkitError, read_dataset
from anchorkit.media.numbering import FrameNumbering
from anchorkit.media.recording import video_writer
from anchorkit.media.video import Video
from tests.helpers import need, random_model, small_detector, write
from tests.media.samples import number_in, numbered_frame, numbered_video, saved_cfg, serving


def damaged(path):
    """Zeroes a twentieth of the file, from a third of the way in."""
    content = bytearray(path.read_bytes())
    start, length = len(content) // 3, len(content) // 20
    content[start : start + length] = bytes(length)
    return write(path, bytes(content))


def read_until_error(source):
    frames = []
    with pytest.raises(AnchorkitError, match="damaged or cut short") as caught:
        frames.extend(Video(source).frames())
    return frames, caught.value.message


@pytest.mark.parametrize("suffix", [".mov", ".mkv", ".avi", ".webm"])
def test_frames_after_damage_keep_their_numbers_and_times(tmp_path, suffix):
    frames, message = read_until_error(damaged(numbered_video(tmp_path / f"a{suffix}", 150)))
    assert message.endswith(f"lost {150 - len(frames)} frames")
    for number, frame in zip(range(100, 150), frames[-50:], strict=True):
        assert (frame.index, number_in(frame.bgr)) == (number, number)
        assert frame.seconds == pytest.approx(number / 30, abs=0.001)


@pytest.mark.parametrize("suffix", [".mkv", ".avi"])
def test_a_file_that_is_cut_short_counts_what_it_lost(tmp_path, suffix):
    content = numbered_video(tmp_path / f"a{suffix}", 90).read_bytes()
    frames, message = read_until_error(write(tmp_path / f"cut{suffix}", content[: len(content) // 2]))
    assert message.endswith(f"lost {90 - len(frames)} frames")


def test_the_command_keeps_its_outputs_after_damage_and_fails(cli, tmp_path):
    model = saved_cfg(tmp_path, random_model(small_detector()))
    source = damaged(numbered_video(tmp_path / "a.mov", 90))
    done = cli("detect", model, source, "--out", tmp_path / "b.avi", "--out", tmp_path / "b.json")
    rows = json.loads((tmp_path / "b.json").read_text())
    assert (done.code, rows[-1]["frame"]) == (2, 89)
    assert f"lost {90 - len(rows)} frames" in done.err
    assert Video(tmp_path / "b.avi").length == 90


def test_a_stated_length_that_is_too_long_is_not_damage(tmp_path):
    content = bytearray(numbered_video(tmp_path / "a.mkv", 30).read_bytes())
    struct.pack_into(">d", content, content.index(b"\x44\x89\x88") + 3, 3000)  # Duration, in milliseconds
    video = Video(write(tmp_path / "a.mkv", bytes(content)))
    assert (video.length, len(list(video.frames()))) == (90, 30)


def test_a_pause_in_a_sound_file_is_not_damage(tmp_path):
    content = bytearray(numbered_video(tmp_path / "a.mkv", 30).read_bytes())
    last_cluster = content.rindex(b"\x1f\x43\xb6\x75")
    place = content.index(b"\xe7\x82", last_cluster) + 2  # its Timestamp, in milliseconds
    struct.pack_into(">H", content, place, struct.unpack_from(">H", content, place)[0] + 500)
    frames = list(Video(write(tmp_path / "a.mkv", bytes(content))).frames())
    assert [frame.index for frame in frames] == [*range(30)]
    assert frames[-1].seconds == pytest.approx(29 / 30 + 0.5, abs=0.001)


def test_a_phones_video_is_upright(tmp_path):
    content = bytearray(numbered_video(tmp_path / "a.mov", 2).read_bytes())
    stored = next(Video(tmp_path / "a.mov").frames()).bgr
    clockwise = (0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    struct.pack_into(">9i", content, content.rindex(b"tkhd") + 44, *clockwise)
    turned = next(Video(write(tmp_path / "b.mov", bytes(content))).frames()).bgr
    assert np.array_equal(turned, np.rot90(stored, -1))


def test_a_served_file_that_states_no_length_of_its_own_loses_no_frames():
    content = b"".join(cv2.imencode(".jpg", numbered_frame(number))[1].tobytes() for number in range(40))
    with serving({"Content-Length": len(content)}, lambda: [content]) as address:
        video = Video(f"{address}/a.mjpeg")
        assert (video.length, video.endless) == (0, False)
        assert [number_in(frame.bgr) for frame in video.frames()] == [*range(40)]


def test_a_served_file_that_breaks_off_counts_what_it_lost(tmp_path):
    content = numbered_video(tmp_path / "a.mkv", 90).read_bytes()
    with serving({"Content-Length": len(content)}, lambda: [content[: len(content) // 2]]) as address:
        frames, message = read_until_error(f"{address}/key/a.mkv")
    assert message == f"{address}/… is damaged or cut short, and lost {90 - len(frames)} frames"


def test_eval_scores_a_json_document_as_it_scores_lines(cli, tmp_path, shapes):
    model = saved_cfg(
        tmp_path, replace(random_model(small_detector(classes=3)), names=read_dataset(shapes).names)
    )
    scores = []
    for out in (tmp_path / "a.json", tmp_path / "a.jsonl"):
        assert cli("detect", model, shapes / "images/val", "--out", out).code == 0
        scores.append(cli("eval", shapes, "--detections", out, "--json").json)
    lines = (tmp_path / "a.jsonl").read_text().splitlines()
    assert json.loads((tmp_path / "a.json").read_text()) == list(map(json.loads, lines))
    assert scores[0] == scores[1]


_SHOW_FRAME = """async seconds => {
    const video = document.querySelector("video");
    const event = name => new Promise((done, fail) => { video["on" + name] = done; video.onerror = fail; });
    video.src = "a" + video.dataset.suffix;
    await event("loadeddata");
    video.currentTime = seconds;
    await event("seeked");
    return video.duration;
}"""


@pytest.mark.parametrize(("suffix", "program"), [(".mp4", None), (".mp4", "ffmpeg"), (".webm", None)])
def test_drawn_videos_play_in_a_browser(browser, tmp_path, capfd, monkeypatch, suffix, program):
    if program:
        need(shutil.which(program), program)
    else:
        monkeypatch.setenv("PATH", "")
    with video_writer(tmp_path / f"a{suffix}", 30) as add:
        for number in range(121):  # two whole groups of AV1 frames, and one frame more
            frame = np.pad(numbered_frame(number), ((0, 1), (0, 1), (0, 0)))
            frame[60:] = (200, 60, 30)
            add(frame)
    assert capfd.readouterr() == ("", "")
    with browser.new_page() as page:
        page.goto(write(tmp_path / "a.html", f'<video muted data-suffix="{suffix}"></video>').as_uri())
        for number in (0, 75, 120):
            assert page.evaluate(_SHOW_FRAME, (number + 0.5) / 30) == pytest.approx(121 / 30, abs=0.01)
            shown = cv2.imdecode(
                np.frombuffer(page.locator("video").screenshot(), np.uint8), cv2.IMREAD_COLOR_RGB
            )
            assert (shown.shape, number_in(shown)) == ((120, 160, 3), number)
            assert shown[90, 80].tolist() == pytest.approx([200, 60, 30], abs=16)


@pytest.mark.parametrize(
    ("suffix", "width"), [(".mp4", 16_386), (".webm", 16_384), (".mkv", 8_192), (".avi", 65_502)]
)
def test_a_video_too_wide_for_its_format_is_refused(tmp_path, suffix, width):
    with (
        pytest.raises(AnchorkitError, match="pixels a side"),
        video_writer(tmp_path / f"a{suffix}", 30) as add,
    ):
        add(np.zeros((2, width, 3), np.uint8))
    assert not list(tmp_path.iterdir())


def test_a_late_frame_from_the_first_of_two_gaps_is_not_counted_twice():
    numbering = FrameNumbering("rtsp://127.0.0.1/a", 25, 20)
    kept = []
    for number, failures in [(0, 0), (1, 0), (2, 0), (10, 7), (12, 0), (3, 0), (13, 0)]:
        if numbering.advance(number / 25, failures):
            kept.append(numbering.index)
    assert (kept, numbering.lost) == ([0, 1, 2, 10, 12, 13], 8)


def test_earlier_results_stay_when_every_source_fails(cli, tmp_path):
    model = saved_cfg(tmp_path, random_model(small_detector()))
    sources = [write(tmp_path / name, "damaged") for name in ("a.mp4", "b.jpg")]
    out = write(tmp_path / "found.json", "[1]")
    assert (cli("detect", model, *sources, "--out", out, "--overwrite").code, out.read_text()) == (2, "[1]")
