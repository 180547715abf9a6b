"""Training batches: their order, their augmentation and the cache of their images."""
