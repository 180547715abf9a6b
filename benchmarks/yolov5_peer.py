"""Run by the frameworks' Python: times the yolov5 package's anchor search on N×2 sizes in a 416 input."""

import random
import sys
import time
from types import SimpleNamespace

import numpy as np
from frameworks_peer import offline

if __name__ == "__main__":
    with offline():
        from yolov5.utils.autoanchor import kmean_anchors

    wh = np.load(sys.argv[1])
    rows = np.column_stack([np.zeros((len(wh), 3)), wh / 416])
    dataset = SimpleNamespace(shapes=np.array([[416.0, 416.0]]), labels=[rows])
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 - the peer draws from the global generator
    started = time.perf_counter()
    anchors = kmean_anchors(dataset, n=9, img_size=416, verbose=False)
    print(time.perf_counter() - started, *anchors.ravel())
