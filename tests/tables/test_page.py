"""The reference page, as people use it, in Chromium and in Firefox."""

import json
from pathlib import Path

import pytest

from tests.tables import browsers
from tests.tables.test_questions import QUESTIONS
from tests.tables.test_reference import MARKUP, with_markup  # noqa: F401
from unisample import tables
from unisample.tables import page as page_module
from unisample.tables.files import Shelf
from unisample.tables.pairs import view_of
from unisample.tables.search import search
from unisample.tables.text import example_text

pytestmark = pytest.mark.slow

TABLES = tables.load_all()
PAIR = "#from=torch&to=mindspore"
QUERIES = [
    *(question["ask"].split()[0] for question in QUESTIONS),
    *("DataLoder", "dataloader", "SequentailSampler", "sampl", "kaiming", "drop last", "seed"),
    *(
        "Dataset.batch",
        ".shuffle",
        "normal",
        "variance_scaling",
        "torch::data::datasets::ChunkDataset",
    ),
    *("DataLoader(drop_last=True)", "HeNormal()", "'he_normal'", "split", "Identity", "len"),
    *("vc.Resize", "m.bias.data.zero_", "set_seed", "MindDataset.dataset_file", "Inter.AREA"),
    *("drop the last incomplete batch", "Does ToTensor divide by 255?", "shard across 8 GPUs"),
    *("cross entropy loss", "weight init of an LSTM", "Any way to set BatchNorm2d's eps=0.1"),
    *("InterpolationMode.BICUBIC", "Inter", "Image.NEAREST", "pth_transforms.CenterCrop"),
    *(
        "np.random.shuffle",
        "data.filter",
        "overlap",
        "nothing has this",
        "constructor",
        "é",
        "(",
        ".",
    ),
]


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def started(request, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def browser(started):
    started.errors.clear()
    yield started
    assert started.errors == []


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "reference.html"
    path.write_text(page_module.html(TABLES.values()), "utf-8")
    return path.as_uri()


def ask(browser, text):
    browser.click("#search")
    browser.control("a")
    browser.type(text)


def controls(browser):
    return browser.each("#from, #to, #search", "node.value")


def test_the_index_links_every_table_and_nothing_is_fetched(browser, page):
    browser.open(page)
    assert browser.each(".index tbody a") == list(TABLES)
    assert browser.run("performance.getEntriesByType('resource').length") == 0
    assert "Silent difference" in browser.each(".key dt")
    browser.click(".index a", "trunc_normal")
    assert browser.each("h2") == ["trunc_normal"]
    assert browser.each("tbody th > a") == [row.id for row in TABLES["trunc_normal"].parameters]


def test_a_parameter_is_answered_first(browser, page):
    browser.open(page)
    browser.choose("from", "torch")
    browser.choose("to", "mindspore")
    ask(browser, "drop_last")
    assert browser.each("h2")[0] == "drop_last, of DataLoaderBest match"
    assert browser.each("td code")[1] == ".batch(batch_size, drop_remainder=True)"


@pytest.mark.parametrize(
    ("name", "first", "shown"),
    [
        ("Dataset.batch", "batch", "Pass batch_size= and drop_last="),
        ("BatchSampler", "batch_sampler", "mindspore.dataset.dataloader.BatchSampler"),
        ("ds.GeneratorDataset", "data_loader", "shuffles by default"),
        ("torch.utils.data.distributed.DistributedSampler", "distributed_sampler", "shard_id"),
        ("kaiming_normal_", "kaiming_normal", "HeNormal"),
    ],
)
def test_an_api_is_answered_first(browser, page, name, first, shown):
    browser.open(f"{page}{PAIR}&q={name}")
    assert browser.each("h2 a")[0] == first
    assert shown in browser.each("section")[0]
    assert "jax" not in browser.each("section table")[0]


def test_a_question_in_words_gets_the_case_that_answers_it(browser, page):
    browser.open(page + PAIR)
    ask(browser, "which format do COCO boxes have")
    assert "x, y, width and height" in browser.each("section")[0]


def test_a_typo_gets_a_link_and_an_uncovered_name_no_guess(browser, page):
    browser.open(page + PAIR)
    ask(browser, "DataLoder")
    browser.click(".links a", "DataLoader")
    assert (browser.each("h2 a")[0], controls(browser)[2]) == ("data_loader", "DataLoader")
    ask(browser, "nn.LSTM")
    assert browser.each("main") == ["Not covered: no table has torch.nn.LSTM."]


@pytest.mark.parametrize(
    ("source", "to"), [(None, None), ("torch", "mindspore"), (None, "torch"), ("mindspore", None)]
)
def test_the_page_finds_what_lookup_finds(browser, page, source, to):
    shelf, expected = Shelf(), {}
    for query in QUERIES:
        found = search(query, shelf, source, to)
        hits = [
            [table.concept, entry.name, entry.row, is_secondary, *view_of(table, named, source, to)]
            for table, entry, named, is_secondary in found.hits
        ]
        expected[query] = [hits, found.uncovered, found.suggestions, found.is_by_words]
    browser.open(page)
    pair = f"{json.dumps(source or '')}, {json.dumps(to or '')}"
    assert expected == browser.run(
        f"""Object.fromEntries({json.dumps(QUERIES)}.map(query => {{
          const found = search(query, {pair});
          const hits = found.hits.map(({{table, entry, columns, isSecondary}}) =>
            [table.concept, entry.name, entry.row, isSecondary,
             ...Object.values(viewOf(table, columns, {pair}))]);
          return [query, [hits, found.uncovered, found.suggestions, found.isByWords]];
        }}))"""
    )


def test_the_address_holds_the_state(browser, page):
    browser.open(page + PAIR)
    ask(browser, "pin_memory")
    browser.click("h2 a")
    address = browser.run("location.href")
    assert address == f"{page}{PAIR}&table=data_loader&row=pin_memory"
    browser.back()
    assert controls(browser) == ["torch", "mindspore", "pin_memory"]
    browser.reload()
    assert controls(browser) == ["torch", "mindspore", "pin_memory"]
    assert browser.each("h2 a")[0] == "pin_memory, of DataLoader"
    browser.back()
    assert browser.each("h2")[0].startswith("Index")

    browser.open(address)
    assert browser.each(".marked a") == ["pin_memory"]
    header, title, columns, row = browser.each(
        "header, h2, thead th:first-child, .marked", "node.getBoundingClientRect().toJSON()"
    )
    # The headings have stayed in view, one under another, and cover none of the row.
    assert browser.run("scrollY") > 500
    for upper, lower in ((header, title), (title, columns)):
        assert lower["top"] == pytest.approx(upper["bottom"], abs=1.5)
    assert columns["bottom"] <= row["top"] + 1 < 300


def test_a_search_starts_at_the_top_and_back_returns_to_the_place(browser, page):
    browser.open(f"{page}#table=data_loader")
    browser.run("scrollTo(0, 1500)")
    ask(browser, "DataLoader")
    assert browser.run("scrollY") == 0
    browser.back()
    assert browser.run("scrollY") == 1500


def test_an_address_with_unknown_parts_shows_the_index(browser, page):
    browser.open(f"{page}#from=keras&table=__proto__&row=%")
    assert browser.each(".notice") == ["There is no table “__proto__”."]
    assert controls(browser) == ["", "", ""]


def test_a_button_copies(browser, page):
    browser.open(f"{page}{PAIR}&q=drop_last")
    browser.click("tr:nth-child(2) button")
    browser.run(
        """new Promise(function wait(done) {
          const label = document.querySelector("tr:nth-child(2) button").textContent;
          if (label === "Copy") setTimeout(wait, 10, done); else done();
        })"""
    )
    browser.click("#search")
    browser.control("a")
    browser.control("v")
    assert controls(browser)[2] == ".batch(batch_size, drop_remainder=True)"


def test_on_a_phone_every_table_fits_and_shows_the_examples_that_are_run(browser, page):
    browser.open(page, width=390)
    shown = browser.run(
        """DATA.tables.map(table => {
          draw(stateIn(`#table=${table.concept}`));
          const all = selector => [...document.querySelectorAll(selector)];
          all("details").forEach(one => { one.open = true; });
          const narrowest = Math.min(...all("td").map(cell => cell.offsetWidth || Infinity));
          const examples = all("pre").map(one => one.textContent);
          return [document.documentElement.scrollWidth, narrowest, examples];
        })"""
    )
    for table, (width, narrowest, examples) in zip(TABLES.values(), shown, strict=True):
        assert width <= 390, table.concept
        assert narrowest > 300, table.concept
        written = [example_text(table, case, c) for case in table.cases for c in case.columns]
        assert sorted(examples) == sorted(written)


def test_text_stays_text(browser, with_markup):  # noqa: F811
    browser.open(f"{Path(with_markup, 'reference.html').as_uri()}#table=isclose")
    assert browser.each("main")[0].count(MARKUP) == 4
    assert browser.each("img") == []
    ask(browser, "<img src>")
    assert browser.each(".notice") == ["No table has “<img src>”. Nearest in words:"]
    assert browser.each("img") == []
