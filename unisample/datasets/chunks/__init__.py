"""Data larger than memory, read a chunk at a time and shuffled at two levels."""
