"""Training as a cfg tells Darknet to: AlexeyAB's fork, with the original's loss for `[region]`."""
