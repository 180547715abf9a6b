"""Run by the peers' Python: `opencv4.py CFG WEIGHTS INPUT.npy OUT.npz LAYER...`

Saves the named layers' outputs, or with none named those of the heads.
"""

import sys

import cv2
import numpy as np

if __name__ == "__main__":
    cfg, weights, images, out, *layers = sys.argv[1:]
    net = cv2.dnn.readNetFromDarknet(cfg, weights)
    net.setInput(np.load(images))
    np.savez(out, *net.forward(layers or net.getUnconnectedOutLayersNames()))
