"""Data that can only be iterated. A stream is a tree of stages, each of which can be resumed."""
