"""A new run's network, fitted to its dataset: the input size, the anchors and the classes."""

from anchorkit.data import Dataset
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Anchors, Resize
from anchorkit.network import Network
from anchorkit.workflows.anchors import design_for_network, score_anchors


def fitted_resize(
    dataset: Dataset, anchors: str | Anchors, mode: str | None, cpu_seconds: float | None
) -> Resize:
    """For a model that has no size of its own. Given anchors bring theirs."""
    from anchorkit.training.input_size import choose_resize

    if isinstance(anchors, Anchors):
        return anchors.resize.override(mode=mode)
    resize, reason = choose_resize(dataset, mode or Resize.mode, cpu_seconds)
    notices.info(reason)
    return resize


def fitted_network(
    network: Network, dataset: Dataset, anchors: str | Anchors, flip: bool, seed: int
) -> Network:
    network = _with_anchors(network, dataset, anchors, seed).with_heads(classes=len(dataset.names))
    return network if flip else network.with_net_options(flip=0)


def _with_anchors(network: Network, dataset: Dataset, anchors: str | Anchors, seed: int) -> Network:
    if isinstance(anchors, Anchors):
        if anchors.resize != network.resize:
            raise AnchorkitError(
                f"the anchors are for {anchors.resize}, and the network is {network.resize}",
                "Design and train with the same size and resize.",
            )
        return network.with_heads(anchors=anchors)
    if anchors == "keep":
        return network
    designed = design_for_network(dataset, network, seed)
    new, old = (score_anchors(dataset, shapes).mean_iou for shapes in (designed, network.anchors))
    notices.info(
        f"Designed {len(designed)} anchors: mean IoU {new:.1%}, against {old:.1%} for the model's own."
    )
    return network.with_heads(anchors=designed)
