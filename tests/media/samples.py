"""Videos whose frames show their own numbers, servers for them, and a model on disk."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

from anchorkit.media.recording import video_writer
from anchorkit.network.store import save_model


def saved_cfg(folder, model):
    save_model(model, folder / "model.cfg")
    return folder / "model.cfg"


def numbered_frame(number):
    """A 160×120 picture of random colours, with the bits of `number` as squares along its top."""
    frame = cv2.resize(np.random.default_rng(number).integers(0, 256, (6, 8, 3), np.uint8), (160, 120))
    for bit in range(10):
        frame[:16, 16 * bit : 16 * bit + 16] = 255 * (number >> bit & 1)
    return frame


def number_in(frame):
    return sum(int(frame[8, 16 * bit + 8, 1] > 128) << bit for bit in range(10))


def numbered_video(path, frames):
    with video_writer(path, 30) as add:
        for number in range(frames):
            add(numbered_frame(number))
    return path


@contextmanager
def serving(headers, chunks):
    """The address of a loopback server that answers with `headers` and the bytes of `chunks()`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks():
                self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client may hang up at any time
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
