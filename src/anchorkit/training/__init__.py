"""Training in PyTorch. Only `workflows.train` imports this package, and only when it is called."""
