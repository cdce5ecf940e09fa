"""Chunk readers for files."""
