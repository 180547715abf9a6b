"""Training in PyTorch. This package is imported only when training is asked for."""
