"""The model, its files, and the emission families."""
