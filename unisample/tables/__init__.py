"""The difference tables: what each framework calls a thing, and how it behaves."""

from unisample.tables.files import load, load_all
from unisample.tables.schema import Table
from unisample.tables.search import lookup
from unisample.tables.showing import plain, rows_of
from unisample.tables.translating import Translation, translate

__all__ = ["Table", "Translation", "load", "load_all", "lookup", "plain", "rows_of", "translate"]
