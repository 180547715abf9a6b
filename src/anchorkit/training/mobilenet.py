"""ImageNet weights for the MobileNetV2 backbone, from the Hugging Face hub."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Floats
from anchorkit.network import Network
from anchorkit.network.architectures import MOBILENET_STAGES
from anchorkit.network.weights import ConvWeights

REPOSITORY = "timm/mobilenetv2_100.ra_in1k"
_FILE = "model.safetensors"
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
    from huggingface_hub import hf_hub_download

    with suppress(OSError):
        return hf_hub_download(REPOSITORY, _FILE, local_files_only=True)
    notices.info(f"Downloading the ImageNet weights {REPOSITORY} (14 MB), once.")
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)  # it logs every retry
    try:
        return hf_hub_download(REPOSITORY, _FILE, token=False)
    except Exception as error:  # the hub's errors, and its HTTP client's, share no narrower base
        raise AnchorkitError(
            f"cannot download {REPOSITORY} from the Hugging Face hub ({type(error).__name__})",
            "Check the connection, or start from your own --weights, or from nothing with --no-pretrained.",
        ) from error
    finally:
        hub_log.setLevel(level)
