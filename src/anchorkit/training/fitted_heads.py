"""A network's heads, fitted to a dataset's boxes and classes."""

from anchorkit.anchors.heads import design_for_network
from anchorkit.anchors.population import Population, usable_boxes
from anchorkit.anchors.scoring import score
from anchorkit.data import Dataset
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Anchors
from anchorkit.network import Head, Network
from anchorkit.training.options import TrainOptions


def no_box_suits(heads: list[Head]) -> str:
    """Return a sentence that names idle heads."""
    return f"No box suits a head of stride {' or '.join(f'{head.mean_stride:g}' for head in heads)}."


def with_fitted_heads(network: Network, dataset: Dataset, options: TrainOptions) -> Network:
    """Return the network with the dataset's classes, and the anchors that the options ask for."""
    return _with_anchors(network, dataset, options).with_heads(classes=len(dataset.names))


def _with_anchors(network: Network, dataset: Dataset, options: TrainOptions) -> Network:
    if isinstance(options.anchors, Anchors):
        if options.anchors.resize != network.resize:
            raise AnchorkitError(
                f"the anchors are for {options.anchors.resize}, and the network is {network.resize}",
                "Design and train with the same size and resize.",
            )
        return network.with_heads(anchors=options.anchors)
    if not isinstance(options.anchors, str):
        raise AnchorkitError("these anchors have no input size", "Give `design`, `keep` or an `Anchors`.")
    if options.anchors == "keep":
        return network
    boxes = usable_boxes(dataset, None)
    population = Population(boxes.shapes(network.resize), network.resize, boxes)
    designed = design_for_network(population, network, options.seed)
    new, old = (score(population, anchors).mean_iou for anchors in (designed, network.anchors))
    notices.info(
        f"Designed {len(designed)} anchors: mean IoU {new:.1%}, against {old:.1%} for the model's own."
    )
    return network.with_heads(anchors=designed)
