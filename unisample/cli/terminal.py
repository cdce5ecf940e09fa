"""Text for a terminal."""

import shutil
import textwrap


def printable(text: str, keep: str = "\n") -> str:
    """Text with its control characters spelt out, so that a file cannot steer the terminal."""
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def wrapped(text: str, lead: str = "") -> list[str]:
    """The text after `lead`, and its further lines indented as far."""
    width = min(max(shutil.get_terminal_size((110, 24)).columns, 60), 130)
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=printable(lead, keep=""),
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
