"""Training a backbone as a classifier, as YOLOv2 does before it learns to detect."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from anchorkit.data.class_folders import read_class_folders
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Pixels, Resize, Size
from anchorkit.media.reduced import read_reduced
from anchorkit.models import MODELS, resolve_model
from anchorkit.models.recipe import CLASSIFIER_RECIPE
from anchorkit.models.table import CLASSIFIERS
from anchorkit.network import Model, Network
from anchorkit.network.cfg import section
from anchorkit.network.weights import pack_weights, random_weights
from anchorkit.process import decoding_threads, ordered_map
from anchorkit.runs import RunFolder
from anchorkit.training.data.crops import CropBatches, LabelledImages, centre_crop
from anchorkit.training.distributed import ProcessGroup
from anchorkit.training.history import Scores
from anchorkit.training.options import PretrainOptions
from anchorkit.training.results import Pretraining
from anchorkit.training.state import TrainState
from anchorkit.training.task import Setup, Task, labels_digest

_HIGH_SHARE = 1 / 17  # The paper has 160 epochs at 224, and then 10 at 448.
_CHECKED_IMAGES = 256
_SCORED_AT_ONCE = 16


class Classification(Task[Pretraining]):
    score_names = ("top1", "top5")

    def __init__(self, root: Path, options: PretrainOptions) -> None:
        self._options = options
        self._names, self._training, self._validation = read_class_folders(root, skip_bad=options.skip_bad)
        self._low = Size.parse(options.size)
        self._high = Size.parse(options.high_size or (2 * self._low.width, 2 * self._low.height))
        self.images = len(self._training)
        self.digest = labels_digest([self._names, *((path.name, number) for path, number in self._training)])

    def set_up(self, group: ProcessGroup) -> Setup:
        options = self._options
        # Laying the network out for each size checks that both suit it.
        network = (
            _logits_network(options.model, len(self._names))
            .with_resize(Resize(self._low))
            .with_resize(Resize(self._high))
        )
        weights = random_weights(network, np.random.default_rng(options.seed))
        high_share = _HIGH_SHARE
        if options.epochs:
            high_share = min(0.5, max(1, round(_HIGH_SHARE * options.epochs)) / options.epochs)
        recipe = CLASSIFIER_RECIPE.with_augmentation(close_mosaic=1 - high_share)
        return Setup(Model(network, weights, self._names), recipe, {"high_size": self._high})

    def batches(self, state: TrainState, cache_bytes: int) -> CropBatches:
        low = self._low
        high = self._high
        config = state.config
        notices.info(
            f"Pretraining at {low}, then {high}, on {state.trainer.hardware}: {self.images:,} images."
        )
        return CropBatches(
            self._training, low, high, self._options.flip, config.recipe, config.seed, cache_bytes
        )

    def check(self, state: TrainState) -> Scores:
        return self._accuracy(state, self._validation[:: max(1, len(self._validation) // _CHECKED_IMAGES)])

    def finishing_seconds(self, state: TrainState) -> float:
        return 2 + (state.config.seconds or 0) / 50

    def final_model(self, trained: Model) -> Model:
        return replace(trained, network=Network([*trained.network.sections, section("softmax", groups=1)]))

    def result(self, state: TrainState, model: Model, folder: RunFolder) -> Pretraining:
        scored = self._validation if state.finished and state.trainer.group.is_rank_zero else []
        epochs = state.last.images / self.images
        return Pretraining(
            folder.path, epochs, state.images_per_second, not state.finished, **self._accuracy(state, scored)
        )

    def write_files(self, state: TrainState, result: Pretraining, folder: RunFolder) -> None:
        *backbone, _ = sorted(state.trainer.model().weights.items())
        folder.write_backbone(pack_weights(dict(backbone), 0))

    def _accuracy(self, state: TrainState, images: LabelledImages) -> Scores:
        """Score each image's central crop, at the size that the run has reached."""
        size = (
            self._high if state.last.progress >= state.config.recipe.augmentation.close_mosaic else self._low
        )

        def crop(path: Path) -> Pixels:
            return centre_crop(read_reduced(path, 2 * max(size)).pixels, size)

        ranks = []
        for start in range(0, len(images), _SCORED_AT_ONCE):
            paths, class_ids = zip(*images[start : start + _SCORED_AT_ONCE], strict=True)
            crops = np.stack(list(ordered_map(crop, paths, decoding_threads())))
            logits = state.trainer.average.predict(crops)[0].reshape(len(paths), -1)
            ranks += (logits >= logits[np.arange(len(paths)), class_ids][:, None]).sum(axis=1).tolist()
        return {f"top{k}": float(np.mean(np.less_equal(ranks, k))) for k in (1, 5)} if ranks else {}


def _logits_network(model: str | Path, classes: int) -> Network:
    """Return a classifier for this many classes, without its softmax. A detector gives its backbone."""
    source = resolve_model(model, prefer_name=True)
    if source.built_in and source.built_in.published:
        remedy = f"Pretraining starts from nothing, so give one of: {', '.join(CLASSIFIERS)}."
        raise AnchorkitError(f"{source.name} is already trained", remedy)
    backbone = source.built_in and source.built_in.backbone
    network = MODELS[backbone].build(classes) if backbone else source.network(classes)
    sections = [part for part in network.sections if part.name not in ("softmax", "cost")]
    pools = "avgpool" in [part.name for part in sections[-2:]]
    if network.heads or not network.convolutions or network.channels != 3 or not pools:
        remedy = (
            "Give a colour network that ends in a convolution and [avgpool], in either order, then [softmax]."
        )
        raise AnchorkitError("this is not a classifier that can be trained", remedy, network.file)
    output = 1 + network.convolutions[-1].index
    sections[output] = sections[output].updated(filters=classes)
    return Network(sections, network.file)
