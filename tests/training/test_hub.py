"""The download of the ImageNet weights, from a mirror on the loopback address."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from anchorkit.models.imagenet import REPOSITORY, REVISION
from tests.helpers import write

PINNED = f"/{REPOSITORY}/resolve/{REVISION}/model.safetensors"
CHILD = """
import hashlib, pathlib
from anchorkit import AnchorkitError
from anchorkit.models import imagenet
imagenet._SHA256 = hashlib.sha256(b"weights").hexdigest()
try:
    print(pathlib.Path(imagenet._download()).read_text(), end="")
except AnchorkitError as error:
    print(error)
"""


@pytest.fixture
def download(tmp_path):
    """Gives the file's text, or the error's. `statuses` answers each Authorization header, and else 401."""

    def run(statuses, **variables):
        class Mirror(BaseHTTPRequestHandler):
            def do_HEAD(self):
                status = statuses.get(self.headers["Authorization"], 401)
                self.send_response(status if self.path == PINNED else 404)
                for name, value in {"ETag": '"abc"', "X-Repo-Commit": REVISION, "Content-Length": 7}.items():
                    self.send_header(name, value)
                self.end_headers()

            def do_GET(self):
                self.do_HEAD()
                self.wfile.write(b"weights")

        with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            environment = {
                name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))
            }
            environment |= {
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "HF_HOME": str(tmp_path),
                "NO_PROXY": "127.0.0.1",
                **variables,
            }
            try:
                return subprocess.check_output([sys.executable, "-c", CHILD], env=environment, text=True)
            finally:
                server.shutdown()

    return run


def test_the_users_token_opens_a_mirror_and_the_cache_then_serves_offline(download):
    assert download({"Bearer mine": 200}, HF_TOKEN="mine") == "weights"
    assert download({}, HF_HUB_OFFLINE="1") == "weights"


def test_an_expired_token_does_not_bar_public_weights(download):
    assert download({None: 200}, HF_TOKEN="expired") == "weights"


@pytest.mark.parametrize(("status", "remedy"), [(401, "HF_TOKEN"), (403, "HF_TOKEN"), (404, "HF_ENDPOINT")])
def test_a_refusal_names_its_status(download, status, remedy):
    error = download({"Bearer secret": status}, HF_TOKEN="secret")
    assert (f"(HTTP {status})" in error, remedy in error, "secret" in error) == (True, True, False)


@pytest.mark.parametrize(("content", "used"), [("weights", True), ("other weights", False)])
def test_a_cached_main_branch_is_used_if_it_has_the_same_bytes(download, tmp_path, content, used):
    folder = tmp_path / "hub" / f"models--{REPOSITORY.replace('/', '--')}"
    write(folder / "refs/main", "a" * 40)
    write(folder / "snapshots" / ("a" * 40) / "model.safetensors", content)
    assert (download({}, HF_HUB_OFFLINE="1") == content) == used
