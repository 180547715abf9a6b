"""Downloads, from a server of our own on loopback."""

import hashlib
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from anchorkit.models import MODELS, DownloadError, downloads
from anchorkit.models.downloads import PublishedFile, models_folder
from anchorkit.progress import reported_to, shown_by
from tests.helpers import picture, write

CONTENT = bytes(range(256)) * 1000
DIGEST = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
BODIES = {"other": CONTENT[::-1], "page": b"<html>", "long": CONTENT * 3}

# The command line, with yolo-fastest's file replaced by the one at the address in the first argument.
COMMAND = f"""
import sys
from dataclasses import replace
from anchorkit.__main__ import run
from anchorkit.models import MODELS, downloads
downloads._TIMEOUT_SECONDS = 600
file = downloads.PublishedFile((sys.argv.pop(1),), {len(CONTENT)}, {DIGEST!r})
row = MODELS["yolo-fastest"]
MODELS["yolo-fastest"] = replace(row, published=replace(row.published, file=file))
run()
"""


class Handler(BaseHTTPRequestHandler):
    """Serves `/HOW/a.weights`. With `stalled`, it stops halfway until the test sets `go_on`."""

    def do_GET(self):
        how = self.path.split("/")[1]
        self.server.asked.append(how)
        if how == "gone":
            return self.send_error(404)
        body = BODIES.get(how, CONTENT)
        self.send_response(302 if how == "moved" else 200)
        self.send_header("Location", "/right/a.weights")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body[: len(body) // 2])
            if how == "stalled":
                self.server.halfway.set()
                self.server.go_on.wait()
            if how != "cut":
                self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.asked = []
        self.halfway = threading.Event()
        self.go_on = threading.Event()

    def file(self, *hows, digest=DIGEST):
        addresses = tuple(f"http://127.0.0.1:{self.server_port}/{how}/a.weights" for how in hows)
        return PublishedFile(addresses, len(CONTENT), digest)

    def command(self, how):
        """Start a command that downloads the file, and then fails because those bytes are no weights."""
        arguments = [
            *self.file(how).addresses,
            "detect",
            "yolo-fastest",
            picture(models_folder().parents[1] / "a.jpg"),
        ]
        return subprocess.Popen(
            [sys.executable, "-c", COMMAND, *arguments], stderr=subprocess.PIPE, text=True
        )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ANCHORKIT_MODELS", str(tmp_path / "new" / "models"))
    return tmp_path / "new" / "models"


@pytest.fixture
def server(folder, monkeypatch):
    monkeypatch.delenv("ANCHORKIT_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.go_on.set()
        server.shutdown()


@pytest.mark.parametrize("how", ["right", "moved"])
@pytest.mark.parametrize("digest", [DIGEST, f"sha1:{hashlib.sha1(CONTENT).hexdigest()}", None])
def test_a_file_is_downloaded_once(server, folder, how, digest):
    file = server.file(how, digest=digest)
    assert file.fetch() == file.fetch() == folder / "a.weights"
    assert server.asked.count("right") == 1
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"a.weights": CONTENT}


def test_progress_is_shown_but_is_not_the_callers_own(server):
    shown, heard = [], []

    @contextmanager
    def display():
        yield lambda share, text: shown.append((share, text))

    with shown_by(display), reported_to(heard.append):
        server.file("right").fetch()
    assert shown == [(share, "downloading a.weights") for share in (0, 0.25, 0.5, 0.75)]
    assert not heard


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("gone", "HTTP 404"),
        ("other", "not the pinned"),
        ("page", "sent 6 bytes"),
        ("long", "more than the file's 256,000 bytes"),
        ("cut", "sent 128,000 bytes"),
    ],
)
def test_a_failure_leaves_nothing_and_says_what_to_do(server, folder, how, cause):
    file = server.file(how)
    with pytest.raises(DownloadError, match=cause) as raised:
        file.fetch()
    assert file.addresses[0] in str(raised.value)
    assert str(folder) in str(raised.value)
    assert not list(folder.iterdir())


@pytest.mark.parametrize("how", ["page", "cut", "long"])
def test_a_file_without_a_digest_must_have_its_length(server, how):
    with pytest.raises(DownloadError, match="bytes"):
        server.file(how, digest=None).fetch()


def test_a_silent_server_is_given_up(server, folder, monkeypatch):
    monkeypatch.setattr(downloads, "_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(DownloadError, match="timed out"):
        server.file("stalled").fetch()
    assert not list(folder.iterdir())


def test_later_addresses_are_tried(server):
    assert server.file("gone", "long", "right", "other").fetch().read_bytes() == CONTENT
    assert server.asked == ["gone", "long", "right"]


def test_a_file_that_is_there_is_trusted(server, folder):
    write(folder / "a.weights", "the user's own")
    assert server.file("right").fetch().read_text() == "the user's own"
    assert not server.asked


def test_offline_asks_no_server(server, monkeypatch):
    monkeypatch.setenv("ANCHORKIT_OFFLINE", "1")
    with pytest.raises(DownloadError, match="ANCHORKIT_OFFLINE"):
        server.file("right").fetch()
    assert not server.asked


def test_a_folder_that_cannot_be_made(server, folder):
    write(folder.parent, "a file")
    with pytest.raises(DownloadError, match="cannot be written"):
        server.file("right").fetch()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_model_and_does_not_hinder_the_next_download(server, folder, number):
    with server.command("stalled") as command:
        assert server.halfway.wait(120)
        command.send_signal(number)
        command.communicate()
    if number != signal.SIGKILL:
        assert (command.returncode, list(folder.iterdir())) == (130, [])
    assert not (folder / "a.weights").exists()
    assert server.file("right").fetch().read_bytes() == CONTENT
    assert [path.name for path in folder.iterdir()] == ["a.weights"]


def test_two_commands_at_once_download_once(server, folder):
    with server.command("stalled") as first:
        assert server.halfway.wait(120)
        with server.command("right") as second:
            said = second.stderr.readline()
            server.go_on.set()
            first.communicate()
            second.communicate()
    assert said.startswith("Waiting for another command")
    assert server.asked == ["stalled"]
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"a.weights": CONTENT}


def test_a_named_model_detects_after_its_download(server, shared, cli, monkeypatch):
    row = MODELS["yolo-fastest"]
    real = (shared / "models/yolo-fastest-1.1" / row.published.file.name).read_bytes()
    monkeypatch.setitem(BODIES, "real", real)
    address = f"http://127.0.0.1:{server.server_port}/real/{row.published.file.name}"
    file = replace(row.published.file, addresses=(address,))
    monkeypatch.setitem(MODELS, "yolo-fastest", replace(row, published=replace(row.published, file=file)))
    done = cli("detect", "yolo-fastest", shared / "photos/dog.jpg")
    assert "Downloading yolo-fastest-1.1.weights (1.4 MB)" in done.err
    assert "  dog  0.6" in done.out


def test_the_folder_is_in_the_users_cache_by_default(monkeypatch):
    monkeypatch.setenv("ANCHORKIT_MODELS", "~/mine")
    assert models_folder() == Path.home() / "mine"
    monkeypatch.setenv("ANCHORKIT_MODELS", "")
    monkeypatch.setenv("XDG_CACHE_HOME", "/cache")
    assert models_folder() == Path("/cache/anchorkit/models")
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert models_folder() == Path.home() / ".cache/anchorkit/models"
