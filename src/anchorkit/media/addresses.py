"""What kind of source a name or address is, and how to show it without its secrets."""

import re
from base64 import b64encode
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike

VideoLike = PathLike | int

VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".flv"),
    *(".ts", ".mts", ".m2ts", ".3gp", ".ogv", ".gif", ".h264", ".mjpeg"),
)
_STREAM = re.compile(r"(?i)(rtsps?|rtmps?|https?|udp|tcp|rtp|srt)://")
_HOST = re.compile(r"(\[[\da-fA-F:.]+\]|[\w.-]*)(:\d+)?")
_MISTYPED_ADDRESS = re.compile(r"\w\w:/|:[^/\\]*@|\?\w+=")
_HEADER_PATIENCE_SECONDS = 2


def is_stream(source: VideoLike) -> bool:
    """Whether the source is a network address that can be opened."""
    return bool(_STREAM.match(str(source)))


def is_live(source: VideoLike) -> bool:
    """Whether the source is a camera or a stream. A file that exists is a file, whatever its name."""
    text = str(source)
    named = re.fullmatch(r"\d{1,2}", text) and not Path(text).exists()
    return isinstance(source, int) or bool(named or is_stream(text) or re.fullmatch(r"/dev/video\d+", text))


def shown(source: VideoLike) -> str:
    """The source's name in results and messages.

    A stream keeps only its scheme, host and port, because a key may be anywhere else in its address.
    """
    if not (scheme := _STREAM.match(text := str(source))):
        return text
    authority, rest = re.split(r"(?=[/?#]|\Z)", text[scheme.end() :], maxsplit=1)
    host = authority.rpartition("@")[2]
    if "@" in rest or not _HOST.fullmatch(host):  # what looks like the host may be the start of a password
        return f"{scheme[0]}…"
    return scheme[0] + host + ("/…" if rest.strip("/") else "")


def missing(source: str, remedy: str) -> AnchorkitError:
    """The error for a source that does not exist. It omits a mistyped address, which may hold a key."""
    if _MISTYPED_ADDRESS.search(source):
        return AnchorkitError("this kind of address is not supported", "Give an RTSP, RTMP or HTTP stream.")
    return AnchorkitError("no such file or folder", remedy, Path(source))


def is_served_file(address: str, *, motion_jpeg: bool) -> bool:
    """Whether an HTTP server states the length of the video at this address, as it cannot for a live one."""
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    try:
        parts = urlsplit(address)
        named_like_file = parts.path.lower().endswith(VIDEO_SUFFIXES)
        # Motion JPEG comes from webcams, which may serve only one client at a time.
        if not parts.scheme.startswith("http") or (motion_jpeg and not named_like_file):
            return False
        login, _, host = parts.netloc.rpartition("@")
        request = Request(parts._replace(netloc=host).geturl())
        if login:
            request.add_unredirected_header(
                "Authorization", f"Basic {b64encode(unquote_to_bytes(login)).decode()}"
            )
        with urlopen(request, timeout=_HEADER_PATIENCE_SECONDS) as response:
            is_playlist = response.read(4).startswith((b"#EXT", b"<", b"v=0"))  # of HLS, DASH or SDP
            return "Content-Length" in response.headers and not is_playlist
    except (OSError, ValueError, HTTPException):
        return False
