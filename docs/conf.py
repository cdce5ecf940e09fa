"""Sphinx's settings for `make docs`. The pages stay plain Markdown, for GitHub too."""

import os
import re
from pathlib import Path

import unisample

ROOT = Path(__file__).parents[1]

os.environ["KERAS_BACKEND"] = "jax"  # the API reference imports the Keras adapter

project = html_title = "unisample"
release = unisample.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]
exclude_patterns = ["site", "reference.md"]  # reference.html has the same tables
templates_path = ["site"]
myst_heading_anchors = 4
smartquotes = False  # they would turn an option's -- into a dash

default_role = "code"  # docstrings put code in single backticks
add_module_names = False
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 80
autodoc_member_order = "bysource"
autodoc_typehints = "none"

autosummary_ignore_module_all = False
autosummary_imported_members = True  # the lazy modules' dir() hides their __all__
# A base class's methods are shown once, and not again under each subclass.
BASES = unisample.RandomAccessDataset, unisample.Sampler, unisample.BatchSampler
autosummary_context = {
    "inherited": {
        name: {"base": base.__name__, "members": dir(base)}
        for base in BASES
        for name in unisample.__all__
        if base in getattr(getattr(unisample, name), "__mro__", ())[1:]
    },
    # The library's parts call these on each other; users do not.
    "internal": (
        "adopt, checks, extends, fetcher, fingerprints, first_release_fingerprints, follow, "
        "follow_pass, indices_at, plan, resume_at, run_pass, seals, single_rows, sized_by, "
        "steps_received, structured"
    ),
}

html_theme = "furo"
html_static_path = ["site/site.css"]
html_css_files = ["site.css"]
html_extra_path = ["reference.html"]
html_copy_source = html_show_copyright = False
copybutton_exclude = ".linenos, .gp, .go"

# These pages show a file from the top of the repository.
SHOWN = {"index": "README.md", "changelog": "CHANGELOG.md"}


def adapt_page(app, name, source):
    """Point the links that are written for a checkout to their places in the site."""
    text = source[0]
    if name in SHOWN:
        shown = (ROOT / SHOWN[name]).read_text()
        text = shown.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md") + text
    text = re.sub(
        r"\[([^]]+)\]\(reference\.(?:md|html)\)", r'<a href="reference.html">\1</a>', text
    )
    # A link to a file becomes a download, but one to a folder cannot.
    source[0] = re.sub(r"\[([^]]+)\]\(\.\./[\w/]+\)", r"\1", text)


def setup(app):
    app.connect("source-read", adapt_page)
