"""The generated reference: current, and usable in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from unisample import tables
from unisample.cli.main import main

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
MARKUP = "</script><img src=x onerror='document.title=1'> /*DATA*/ [a](b) | *c* &amp;"


@pytest.fixture(scope="module")
def browser():
    driver = shutil.which("chromedriver")
    assert driver, "run `make browser`"
    options = webdriver.ChromeOptions()
    quiet = "gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage"
    flags = ["headless", "no-first-run", "window-size=1280,900", *(f"disable-{q}" for q in quiet)]
    for flag in flags + ["no-sandbox"] * (os.getuid() == 0):  # root cannot have the sandbox
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def with_markup(tmp_path):
    text = (Path(__file__).parents[1] / "data/tables/isclose.toml").read_text()
    for old in ("two numbers", "The other.", "Write rtol", "1e6, 1e6"):
        text = text.replace(old, MARKUP)
    (tmp_path / "own.toml").write_text(text)
    main(["reference", str(tmp_path), "--tables", str(tmp_path)])
    return tmp_path


def texts(browser, selector):
    return [found.text for found in browser.find_elements(By.CSS_SELECTOR, selector)]


def test_the_docs_are_current(tmp_path):
    main(["reference", str(tmp_path)])
    stale = [p.name for p in tmp_path.iterdir() if p.read_bytes() != (DOCS / p.name).read_bytes()]
    assert stale == [], "run `make docs`"


def test_search_and_picker(browser):
    browser.get((DOCS / "reference.html").as_uri())
    assert texts(browser, "h2") == list(tables.load_all())
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0

    browser.find_element(By.ID, "search").send_keys("weightedrandomsampler")
    assert texts(browser, "h2")[0] == "weighted_random_sampler"
    Select(browser.find_element(By.ID, "from")).select_by_value("torch")
    Select(browser.find_element(By.ID, "to")).select_by_value("mindspore")
    assert texts(browser, "section:first-child .api th") == ["torch", "MindSpore"]
    assert texts(browser, ".case")[0].startswith("Silent.")

    browser.find_element(By.ID, "search").send_keys(" nothing-has-this")
    assert texts(browser, "h2") == []
    assert browser.get_log("browser") == []


def test_text_stays_text_in_the_page(browser, with_markup):
    browser.get((with_markup / "reference.html").as_uri())
    assert texts(browser, "main")[0].count(MARKUP) == 4
    assert texts(browser, "img") == []


def test_text_stays_text_in_markdown(with_markup):
    lines = (with_markup / "reference.md").read_text().splitlines()
    escaped = r"\</script\>\<img src=x onerror='document.title=1'\> /\*DATA\*/ \[a\](b) \| \*c\* \&"
    assert sum(escaped in line for line in lines) == 3
    assert [line.split("`")[1] for line in lines if MARKUP in line] == [
        f"jax.numpy.isclose({MARKUP} + 1)"
    ]
