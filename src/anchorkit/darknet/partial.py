"""`partial`: the first layers of a weights file."""

from pathlib import Path

from anchorkit.errors import AnchorkitError
from anchorkit.files import check_free, write_file
from anchorkit.network import read_network
from anchorkit.network.weights import WeightsFile, pack_weights


def partial(cfg: Path, weights: Path, out: Path, layers: int) -> int:
    """Keep layers 0 to `layers` − 1, with no images seen. Returns how many convolutions that is.

    The file may have another number of classes than the cfg, if no output layer is kept.
    """
    network = read_network(cfg)
    stored = WeightsFile.read(weights)
    if not 1 <= layers <= len(network.layers):
        raise AnchorkitError(f"cannot keep {layers} layers", f"Give from 1 to {len(network.layers)}.", cfg)
    check_free(out, overwrite=True)
    if network.heads and layers < network.heads[0].index:
        network = stored.with_its_classes(network)
    arrays = stored.unpack(network, partial=True)
    wanted = [layer.index for layer in network.convolutions if layer.index < layers]
    if missing := set(wanted) - arrays.keys():
        raise AnchorkitError(f"the file ends before layer {min(missing)}", "Keep fewer layers.", weights)
    write_file(out, pack_weights({index: arrays[index] for index in wanted}, 0))
    return len(wanted)
