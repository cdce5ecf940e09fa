"""The difference tables: what each framework calls a thing, and how it behaves."""

from unisample.tables.schema import Table, load, load_all

__all__ = ["Table", "load", "load_all"]
