"""Networks as data: a Darknet cfg, arrays and class names."""

from anchorkit.network.graph import Network
from anchorkit.network.heads import Head, RegionHead, YoloHead
from anchorkit.network.model import Model
from anchorkit.network.store import read_network, save_model

__all__ = ["Head", "Model", "Network", "RegionHead", "YoloHead", "read_network", "save_model"]
