"""What records or executes a network. Each module loads its own heavy library."""
