"""Translating one call, as text, from one framework to another, by the tables."""

from unisample.tables.translating.api import translate
from unisample.tables.translating.counterparts import Translation

__all__ = ["Translation", "translate"]
