"""ImageNet weights for the MobileNetV2 backbone, from the Hugging Face hub."""

import hashlib
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Floats
from anchorkit.models.architectures import MOBILENET_STAGES
from anchorkit.network import Network
from anchorkit.network.weights import ConvWeights

REPOSITORY = "timm/mobilenetv2_100.ra_in1k"
REVISION = "5afa12513b048c79b9147a5d210e9bdc50035481"
_FILE = "model.safetensors"
_LONGEST_WAIT_SECONDS = 24 * 3600
_SHA256 = "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e"
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


def backbone_weights(network: Network) -> dict[int, ConvWeights]:
    """Weights for the first convolutions of a network built on MobileNetV2."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = _download()
    try:
        return from_timm(load_file(path), network)
    except (SafetensorError, KeyError) as error:
        raise AnchorkitError(f"the download at {path} is damaged", "Delete it and run again.") from error


def from_timm(tensors: Mapping[str, Floats], network: Network) -> dict[int, ConvWeights]:
    weights = {}
    for layer, (conv, norm) in zip(network.convolutions, _tensor_names(), strict=False):
        kernel = tensors[f"{conv}.weight"]
        scale, mean, variance = (
            tensors[f"{norm}.{part}"] for part in ("weight", "running_mean", "running_var")
        )
        if layer.index == 0:
            # A cfg takes RGB from 0 to 1, so ImageNet's normalisation moves into the first layer.
            # That is exact except in the padded top row and left column.
            kernel = kernel / _DEVIATION
            mean = mean + (kernel * _MEAN).sum(axis=(1, 2, 3))
        weights[layer.index] = ConvWeights(kernel, tensors[f"{norm}.bias"], np.stack([scale, mean, variance]))
    return weights


def _tensor_names() -> Iterator[tuple[str, str]]:
    yield "conv_stem", "bn1"
    for stage, (expansion, _, blocks, _) in enumerate(MOBILENET_STAGES):
        convolutions = ("conv_dw", "conv_pw") if expansion == 1 else ("conv_pw", "conv_dw", "conv_pwl")
        for block in range(blocks):
            for number, name in enumerate(convolutions, 1):
                yield f"blocks.{stage}.{block}.{name}", f"blocks.{stage}.{block}.bn{number}"


def _download() -> str:
    """The file's path in the hub's cache. The network is used only if it is not there yet."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if path := _cached():
        return path
    notices.info(f"Downloading the ImageNet weights {REPOSITORY} (14 MB), once.")
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)  # it logs every retry
    try:
        return _fetch()
    except Exception as error:  # the hub's errors, and its HTTP client's, share no narrower base
        status = _http_status(error)
        if status in (401, 403):
            check = "Set HF_TOKEN to a token that the hub or your mirror (HF_ENDPOINT) accepts"
        elif status:
            check = "Try again later, check any mirror in HF_ENDPOINT"
        else:
            check = "Check the connection"
        cause = f"HTTP {status}" if status else type(error).__name__
        raise AnchorkitError(
            f"cannot download {REPOSITORY} from the Hugging Face hub ({cause})",
            f"{check}, or start from your own --weights, or from nothing with --no-pretrained.",
        ) from error
    finally:
        hub_log.setLevel(level)


def _cached() -> str | None:
    """The pinned revision's file, or the same bytes if they were downloaded from the main branch."""
    from huggingface_hub import hf_hub_download

    with suppress(OSError):
        return hf_hub_download(REPOSITORY, _FILE, revision=REVISION, local_files_only=True)
    with suppress(OSError):
        path = hf_hub_download(REPOSITORY, _FILE, local_files_only=True)
        if hashlib.sha256(Path(path).read_bytes()).hexdigest() == _SHA256:
            return path
    return None


def _fetch() -> str:
    """Download with the user's token. The weights are public, so an expired token is not the end."""
    from huggingface_hub import constants, get_token, hf_hub_download

    # A huge HF_HUB_ETAG_TIMEOUT stands for no limit, but overflows the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
    try:
        return hf_hub_download(REPOSITORY, _FILE, revision=REVISION)
    except Exception as error:
        if _http_status(error) in (401, 403) and get_token():
            with suppress(Exception):  # the first refusal is the one to report
                return hf_hub_download(REPOSITORY, _FILE, revision=REVISION, token=False)
        raise


def _http_status(error: BaseException | None) -> int | None:
    """The status of the response behind an error, which the hub's client may have wrapped in others."""
    while error is not None:
        if (response := getattr(error, "response", None)) is not None:
            return response.status_code
        error = error.__cause__
    return None
