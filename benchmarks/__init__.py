"""A script for each published figure. Run one with `python -m benchmarks.NAME`."""
