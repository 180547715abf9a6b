"""Print cleanlab's ranking of the boxes in a file from `suspects`: an image's index and a box each."""

import json
import sys
from pathlib import Path

import numpy as np
from cleanlab.object_detection import rank

classes, images = json.loads(Path(sys.argv[1]).read_text())
labels, predictions = [], []
for image in images:
    own, found = np.reshape(image["labels"], (-1, 5)), np.reshape(image["found"], (-1, 6))
    labels.append({"bboxes": own[:, :4], "labels": own[:, 4].astype(int)})
    predictions.append([found[found[:, 5] == number, :5] for number in range(classes)])

given = {"labels": labels, "predictions": predictions}
ranked = []
for index, qualities in enumerate(rank.compute_overlooked_box_scores(**given)):
    ranked += zip(
        qualities, [index] * len(qualities), np.vstack(predictions[index])[:, :4].tolist(), strict=True
    )
both = zip(rank.compute_badloc_box_scores(**given), rank.compute_swap_box_scores(**given), strict=True)
for index, pair in enumerate(both):
    ranked += zip(np.fmin(*pair), [index] * len(pair[0]), labels[index]["bboxes"].tolist(), strict=True)
print(json.dumps([one[1:] for one in sorted(one for one in ranked if not np.isnan(one[0]))]))
