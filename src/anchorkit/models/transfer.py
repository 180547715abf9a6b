"""Starting one network from the layers that it shares with a trained model."""

from anchorkit.data.names import numbers_of
from anchorkit.errors import AnchorkitError
from anchorkit.network import Model, Network
from anchorkit.network.layers import Convolution
from anchorkit.network.weights import Weights


def shared_layers(donor: Model, network: Network, names: tuple[str, ...]) -> Weights:
    """Return the donor's convolutions, up to the first that `network` does not have in the same form.

    A head's output is among them only if the classes are the donor's own. A network that shares less than
    half of the donor is a different one, whose first layers agree by chance, and it is refused.
    """
    outputs = donor.network.output_convolutions
    same_classes = numbers_of(names, donor.names) == list(range(len(donor.names)))
    shared = {}
    for theirs, ours in zip(donor.network.convolutions, network.convolutions, strict=False):
        is_same = _form(theirs) == _form(ours)
        if not is_same and theirs.index not in outputs:
            break
        if is_same and (theirs.index not in outputs or same_classes):
            shared[ours.index] = donor.weights[theirs.index]
    if 2 * len(shared) < len(donor.weights):
        raise AnchorkitError(
            f"this network shares only {len(shared)} of the weights' {len(donor.weights)} convolutions",
            "Give a model that is built on the same backbone, as yolov2 is on darknet19-imagenet.",
            network.file,
        )
    return shared


def _form(layer: Convolution) -> tuple[object, ...]:
    return layer.index, layer.kernel_shape, layer.stride, layer.normalised
