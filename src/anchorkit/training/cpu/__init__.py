"""A faster training step on a CPU. It computes what `backends.pytorch` does, and is tested against that."""
