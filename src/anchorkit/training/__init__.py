"""Training. Only `options`, `results` and the table in `losses` can be imported without PyTorch."""
