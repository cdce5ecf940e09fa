"""Random-access datasets, and how their rows become columns."""
