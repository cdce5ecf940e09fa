"""`lookup` answers what porters ask, and answers first."""

import re
import tomllib
from pathlib import Path

import pytest

from unisample import tables
from unisample.cli.answers import answer_lines
from unisample.cli.main import main
from unisample.tables.files import Shelf
from unisample.tables.schema import PYTHON_COLUMNS
from unisample.tables.search import narrowed, search

DATA = Path(__file__).parents[1] / "data"
QUESTIONS = tomllib.loads((DATA / "lookup_questions.toml").read_text())["questions"]
TABLES = tables.load_all()
INTERNAL = re.compile(
    r"\bis_literal\b|\b(plain_call|unwrap|listed|sizes|layers|stop|inside|outside|option|padding)\("
    r"|\bif \w+ (is|==)|\}\["
)


@pytest.fixture
def lookup(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "110")

    def lines(ask):
        main(["lookup", *ask.split()])
        return "".join(capsys.readouterr()).splitlines()

    return lines


def test_nine_in_ten_questions_have_their_answer_in_the_first_15_lines(lookup):
    tops = [(one, " ".join(" ".join(lookup(one["ask"])[:15]).split())) for one in QUESTIONS]
    covered = [(one, top) for one, top in tops if not top.startswith("unisample: not covered")]
    missed = [
        one["ask"] for one, top in covered if not all(re.search(p, top) for p in one["holds"])
    ]
    assert len(covered) == 50
    assert len(missed) <= len(covered) / 10, missed


@pytest.mark.parametrize(
    ("ask", "line", "text"),
    [
        ("drop_last --to mindspore", 2, ".batch(batch_size, drop_remainder=True)"),
        ("drop_last --to unisample", 2, "Loader(last_batch='drop')"),
        ("DataLoader(drop_last=True) --to jax", 2, ".batch(batch_size, drop_remainder=True)"),
        ("pin_memory --to mindspore", 2, "No such parameter; leave it out."),
        ("collate_fn --to mindspore", 2, ".batch(n, per_batch_map=fn)"),
        ("trunc_normal_.a --to jax", 2, "truncated_normal(lower=a / std)"),
        ("BatchSampler --to mindspore", 2, "mindspore.dataset.dataloader.BatchSampler"),
        ("Dataset.batch --from torch --to mindspore", 1, "No counterpart. Pass batch_size="),
        ("concatenate --from torch --to jax", 0, "not covered: no table has torch.concatenate"),
        ("InterpolationMode.BICUBIC --to mindspore", 0, "of torchvision.transforms.Resize"),
        ("Border.REFLECT --to torch", 0, "What the border is made of"),
        ("DataLoader.num_workers --to jax", 2, "For processes"),
        ("overlap", 1, "random_split"),
        ("vc.Resize --to torch", 0, "resize: "),
        ("m.weight.data.normal_ --to mindspore", 2, "initializer.Normal"),
        ("set_seed --to torch", 0, "global_seed"),
        ("MindDataset.dataset_file --to torch", 1, "dataset_files"),
        ("RandomCrop.get_params", 0, "RandomCrop?"),
        ("drop the last incomplete batch --to mindspore", 3, "drop_remainder=True"),
        ("what does shuffle=True do in a DataLoader? --to mindspore", 1, "shuffle, of torch"),
        (
            "the stride of max pooling --to mindspore",
            1,
            "stride, of torch.nn.MaxPool2d",
        ),
        ("which format do COCO boxes have --to torch", 1, "coco_dataset"),
        ("learning rate schedule", 0, "no table has 'learning rate schedule'"),
        ("DataLoder", 0, "did you mean DataLoader?"),
    ],
)
def test_the_answer_comes_first(lookup, ask, line, text):
    assert text in lookup(ask)[line]


def test_an_api_has_only_its_pairs_warnings(lookup):
    text = "\n".join(lookup("kaiming_normal_ --to mindspore"))
    assert "HeNormal" in text
    assert not re.search("VarianceScaling|axis|Silent", text)
    assert "JAX accepts" not in "\n".join(lookup("init.normal_ --to mindspore"))
    assert "JAX accepts" in "\n".join(lookup("init.normal_ --to jax"))


def test_a_parameter_has_only_its_own_warnings(lookup):
    text = "\n".join(lookup("DataLoader.shuffle --to mindspore"))
    assert "shuffles by default" in text
    assert "num_samples" not in text


@pytest.mark.parametrize(
    "name",
    [
        *("nn.LSTM", "torch.nn.Identity", "nn.LSTM.bias", "audio.Spectrogram", "data.sync_wait"),
        *("weight init of an LSTM", "cross entropy loss", "layers.LSTM"),
    ],
)
def test_a_known_name_without_a_table_gets_no_guess(lookup, name):
    (line,) = lookup(name)
    assert line.startswith("unisample: not covered: no table has ")


@pytest.mark.parametrize("name", ["np.random.shuffle", "torch.nn.quantized.Linear", "", "."])
def test_another_librarys_name_is_not_taken_for_one_in_a_table(name):
    with pytest.raises(ValueError, match="no table has"):
        tables.lookup(name)


@pytest.mark.slow
def test_no_internal_expression_reaches_a_reader():
    shelf = Shelf()
    for concept, table in TABLES.items():
        found = search(table.api[next(iter(table.api))].name, shelf)
        (own,) = (hit for hit in found.hits if hit.table.concept == concept)
        found = found._replace(hits=[own._replace(is_secondary=False)])
        texts = [" ".join(answer_lines(found, None, to)) for to in PYTHON_COLUMNS]
        whole = " ".join(answer_lines(found, None, None, whole=True))
        for text in (*texts, whole.partition("# ---")[0]):
            assert not INTERNAL.search(text), concept


def test_a_table_can_be_narrowed_to_any_framework():
    for table in TABLES.values():
        for column in table.api:
            assert list(narrowed(table, {column}).api) == [column]


def test_every_true_and_false_says_what_it_is():
    unnamed = [
        f"{table.concept}: {case.id}"
        for table in TABLES.values()
        for case in table.cases
        if re.search("True|False", repr([outcome.result for outcome in case.columns.values()]))
        and not case.shows
    ]
    assert unnamed == [], "give these cases `shows`"
