"""Every Python block in the README and the docs runs, a page at a time."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.test_launchers import ENVIRONMENT, PROGRAMS
from tests.vision.pictures import write_folder

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\S*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return [code for language, code in FENCED.findall(page.read_text()) if language == "python"]


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """The headings' anchors, as GitHub spells them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project, as a file and an anchor."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=name)
def test_examples_run(page, tmp_path):
    program = "\n".join(blocks(page))
    (tmp_path / "page.py").write_text(program)
    write_folder(tmp_path / "photos")
    command, environment = [sys.executable], os.environ | {"PYTHONPATH": str(ROOT)}
    if "init_process_group(" in program:
        command += [PROGRAMS / "loopback_torchrun.py", "--nproc-per-node=2"]
        environment |= ENVIRONMENT
    done = subprocess.run(
        [*command, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    found = set(links(page))
    assert [file for file, _ in found if not file.exists()] == []
    known = {file: anchors(file) for file in {file for file, anchor in found if anchor}}
    assert [(file, anchor) for file, anchor in found if anchor and anchor not in known[file]] == []


def test_the_readme_and_the_sidebar_list_every_page():
    pages = set(PAGES[1:]) - {ROOT / "docs/index.md", ROOT / "docs/changelog.md"}
    sidebar = {ROOT / "docs" / line for line in (ROOT / "docs/index.md").read_text().splitlines()}
    assert pages - {file for file, _ in links(ROOT / "README.md")} == set()
    assert pages - sidebar == {ROOT / "docs/reference.md"}  # the site has reference.html
