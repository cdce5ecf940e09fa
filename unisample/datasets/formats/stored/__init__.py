"""`write` and `read`: rows that are prepared once, and kept as Arrow files."""
