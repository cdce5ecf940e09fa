"""Python expressions as syntax. Nothing here runs the code that it is given."""

from unisample.tables.expressions.syntax import dotted, equal, is_none, parse
from unisample.tables.expressions.templates import substitute

__all__ = ["dotted", "equal", "is_none", "parse", "substitute"]
