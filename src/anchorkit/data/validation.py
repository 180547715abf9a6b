"""Which images a training run may be validated on."""

import numpy as np

from anchorkit.data import Dataset, require_images
from anchorkit.data.copies import shared_files
from anchorkit.data.reading import EmptySplitError, read_splits
from anchorkit.data.splits import pick_splits
from anchorkit.errors import AnchorkitError, notices


def find_validation(training: Dataset, split: str | None, skip_bad: bool) -> Dataset | None:
    """Read the named split or else `val`, without the images that `training` has too.

    Returns None if no boxes are left, or if most images are shared, since the split is then not held out.
    """
    source = training.source
    if source is None and split is not None:
        raise AnchorkitError(f"this Dataset has no split {split!r}", "Read it with read_dataset.")
    if source is None or (split is None and "val" not in source.splits):
        notices.warning("Not validating: the data has no validation split.")
        return None
    splits = pick_splits(source.splits, split or "val", "val", source.path)
    try:
        validation = require_images(read_splits(source, splits, skip_bad=skip_bad), skip_bad=skip_bad)
    except EmptySplitError as error:
        notices.warning(f"Not validating: {error.message}.")
        return None
    if shared := shared_files(training.image_paths, validation.image_paths):
        leak = (
            f"{len(shared):,} of the {len(validation):,} images in {validation.split!r} "
            f"are also trained on, such as {shared[0].name}"
        )
        if 2 * len(shared) > len(validation):
            notices.warning(f"Not validating: {leak}.")
            return None
        notices.warning(f"{leak}. Validation leaves them out.")
        left_out = set(shared)
        held_out = np.array([one.path not in left_out for one in validation.images])
        validation = validation.select_images(held_out)
    if validation.crowd.all():
        notices.warning(f"Not validating: {validation.split!r} has no boxes.")
        return None
    return validation
