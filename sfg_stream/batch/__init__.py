"""Labelling many files: `results` keeps the output folder, and `worker` processes run the usual graph."""
