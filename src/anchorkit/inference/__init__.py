"""Running and exporting trained models, without PyTorch."""
