"""The list of named models."""

from dataclasses import dataclass, replace
from pathlib import Path

from anchorkit.geometry import Size
from anchorkit.models import MODELS, BuiltIn
from anchorkit.models.published import Cost


@dataclass(frozen=True, kw_only=True)
class NamedModel:
    """A name that stands for a MODEL. For a network that is only there to be trained, some fields are None.

    Attributes:
        name: What to give as MODEL.
        task: `detect`, or `classify` for a backbone.
        size: The network's input.
        parameters: How many parameters it has. For YOLOX this is its authors' figure, and so is `flops`.
        flops: The floating-point operations for one image.
        licence: The licence of the authors' repository.
        source: The authors' page, or `built in`.
        dataset: What the published weights were trained on.
        classes: How many classes they know.
        url: Where they are downloaded from.
        file_bytes: The length of the download.
        path: Where the file is kept.
        here: Whether it is there now.
    """

    name: str
    task: str
    size: Size
    parameters: int
    flops: int
    licence: str = "MIT"
    source: str = "built in"
    dataset: str | None = None
    classes: int | None = None
    url: str | None = None
    file_bytes: int | None = None
    path: Path | None = None
    here: bool | None = None


def list_models() -> list[NamedModel]:
    """List every name that can be given as MODEL. Nothing is downloaded.

    Returns:
        An entry for each name, with its `classes`, `size`, `parameters`, `flops`, `licence` and `source`,
        and whether its file is `here`.

    Example:
        >>> {model.name: model.classes for model in anchorkit.list_models()}["yolov2-voc"]
        20
    """
    return [_described(name, row) for name, row in MODELS.items()]


def _described(name: str, row: BuiltIn) -> NamedModel:
    cost = _cost(row)
    task = "detect" if row.is_detector else "classify"
    size = Size(row.side, row.side)
    network = NamedModel(name=name, task=task, size=size, parameters=cost.parameters, flops=cost.flops)
    if (published := row.published) is None:
        return network
    return replace(
        network,
        licence=published.licence,
        source=published.source,
        dataset=published.dataset,
        classes=len(published.names),
        url=published.file.addresses[0],
        file_bytes=published.file.size,
        path=published.file.path,
        here=published.file.is_here,
    )


def _cost(row: BuiltIn) -> Cost:
    if row.published and row.published.stated_cost:
        return row.published.stated_cost
    network = row.build(row.classes)
    return Cost(network.parameters, network.flops)
