"""lookup, translate and conform, as users run them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import unisample as us
from unisample.cli.main import main
from unisample.tables.conformance import checks

OWN = (Path(__file__).parents[1] / "data/tables/isclose.toml").read_text()
INIT = "mindspore.common.initializer"


@pytest.fixture
def run(capsys):
    def command(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, "".join(capsys.readouterr())

    return command


def own(folder, *edit):
    (folder / "own.toml").write_text(OWN.replace(*edit) if edit else OWN)
    return "--tables", folder


def without(packages, *arguments):
    code = (
        f"import runpy, sys; sys.modules |= dict.fromkeys({packages})\n"
        "runpy.run_module('unisample', run_name='__main__')"
    )
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "concept"),
    [
        ("torch.utils.data.RandomSampler", "random_sampler"),
        ("torch.utils.data.sampler.RandomSampler", "random_sampler"),
        ("ds.GeneratorDataset", "data_loader"),
        ("randomsampler", "random_sampler"),
        ("HeNormal()", "kaiming_normal"),
        ("glorot_uniform", "jax_xavier_uniform"),
        ("truncatednormal", "trunc_normal"),
        ("torch::data::datasets::ChunkDataset", "chunk_dataset"),
        ("allow_duplicates", "distributed_sequential_sampler"),
        ("SequentialSampler.start_index", "sequential_sampler"),
    ],
)
def test_lookup_finds(name, concept):
    assert concept in [table.concept for table in us.lookup(name)][:2]


def test_lookup_prints_the_counterpart_then_parameters_then_silent_differences(run):
    status, text = run("lookup", "nn.init.normal_", "--to", "MindSpore")
    assert status == 0
    assert text.index(f"{INIT}.Normal") < text.index("sigma=") < text.index("Silent differences")
    assert "jax.nn" not in text
    assert "import " not in text
    assert "import " in run("lookup", "nn.init.normal_", "--all")[1]


def test_lookup_prints_json(run):
    (table,) = json.loads(run("lookup", "torch.randperm", "--to", "jax", "--json")[1])
    assert {api["name"] for api in table["api"].values()} == {
        "torch.randperm",
        "jax.random.permutation",
    }


def test_a_typo_gets_suggestions(run):
    status, text = run("lookup", "SequentailSampler")
    assert status == 2
    assert "did you mean SequentialSampler" in text


@pytest.mark.parametrize(
    "arguments", [("lookup", "DataLoader"), ("translate", "torch.randperm(5)", "--to", "jax")]
)
def test_no_framework_is_needed(arguments):
    done = without(["torch", "mindspore", "jax", "grain"], *arguments)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("call", "to", "expected"),
    [
        (
            "torch.nn.init.normal_(w, 0.5, 0.02)",
            "mindspore",
            f"{INIT}.Normal(sigma=0.02, mean=0.5)",
        ),
        ("init.normal_(w)", "mindspore", f"{INIT}.Normal(sigma=1.0)"),
        (
            "init.normal_(w, std=cfg.std / 2)",
            "jax",
            "jax.nn.initializers.normal(stddev=cfg.std / 2)",
        ),
        ("Normal()", "torch", "torch.nn.init.normal_(torch.empty(shape), std=0.01)"),
        (
            "ds.GeneratorDataset(data, ['x']).batch(n, True)",
            "torch",
            "torch.utils.data.DataLoader(data, batch_size=n, shuffle=True, drop_last=True)",
        ),
        (
            "init.trunc_normal_(w, std=s)",
            "jax",
            "jax.nn.initializers.truncated_normal(stddev=s, lower=-2.0 / s, upper=2.0 / s)",
        ),
        (
            "torch.randn(3, 4, dtype=torch.float16)",
            "jax",
            "jax.random.normal(key, shape=(3, 4), dtype=jax.numpy.float16)",
        ),
        ("init.kaiming_normal_(w)", "mindspore", f"{INIT}.HeNormal()"),
        (
            "jax.nn.initializers.truncated_normal(0.5)",
            "mindspore",
            f"{INIT}.TruncatedNormal(sigma=0.5, a=-1.0, b=1.0)",
        ),
        (
            "DataLoader(data, 32)",
            "mindspore",
            "mindspore.dataset.GeneratorDataset(data, column_names=column_names, shuffle=False)"
            ".batch(32, drop_remainder=False)",
        ),
    ],
)
def test_translate(call, to, expected):
    result = us.translate(call, to)
    assert (result.call, result.exact) == (expected, True)


def test_what_does_not_carry_over_is_said(run):
    status, text = run("translate", "torch.nn.init.normal_(w, 0.5)", "--to", "jax")
    assert status == 1
    assert "# Differs: mean=0.5 becomes 0" in text
    result = json.loads(run("translate", "he_normal()", "--to", "mindspore", "--json")[1])
    assert not result["exact"]


@pytest.mark.parametrize(
    "call",
    [
        "grain.MapDataset.source(data).batch(4).shuffle(0)",
        "ds.GeneratorDataset(data, ['x']).batch(4, per_batch_map=pad)",
    ],
)
def test_a_chain_that_no_loader_equals_is_refused(call):
    with pytest.raises(ValueError, match=r"no counterpart|--from"):
        us.translate(call, "torch")


@pytest.mark.parametrize(
    "call",
    [
        "variance_scaling(4, 'fan_in', 'normal', 1, 0)",
        "ds.RandomSampler(shuffle=ds.Shuffle.PARTIAL)",
        "us.RandomSampler(9).shard(2, 0, uneven='exact')",
        "us.RandomSampler(9, replacement=True).shard(2, 0, uneven='pad')",
    ],
)
def test_what_torch_cannot_say_is_not_exact(call):
    assert not us.translate(call, "torch").exact


def test_only_differences_that_the_move_brings_are_noted():
    notes = " ".join(us.translate("torch.utils.data.RandomSampler(d, True, n)", "mindspore").notes)
    assert "cuts num_samples" in notes
    assert "Beware" not in " ".join(us.translate("init.normal_(w)", "mindspore").notes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("", "not one Python expression"),
        ("import torch; torch.randperm(5)", "not one Python expression"),
        ("1 + 2", "expected one call"),
        ("torch.randprem(5)", "did you mean randperm"),
        ("torch.randperm", "must be called"),
        ("torch.randperm()", "needs the argument n"),
        ("torch.randperm(1, 2)", "takes 1 positional"),
        ("torch.randperm(1, n=1)", "two values for n"),
        ("torch.randperm(1, size=1)", "no parameter 'size'"),
        ("torch.randperm(**options)", "write the arguments out"),
        ("torch.nn.init.dirac_(w)", "JAX has no counterpart"),
        ("jax.random.permutation(key, 5)", "JAX call already"),
        ("torch.randperm(" + "-" * 5000 + "1)", "nested too deeply|not one Python"),
        ("torch.randperm(" + "1" * 10_000 + ")", "at most 10000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_call_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        us.translate(call, "jax")


def test_a_method_that_two_other_frameworks_have_needs_its_source():
    with pytest.raises(ValueError, match="--from"):
        us.translate("data.batch(4)", "torch")


@pytest.mark.slow
def test_only_conform_runs_code(run, tmp_path):
    mark = tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w').close()"
    assert code in run("translate", f"torch.randperm({code})", "--to", "jax")[1]
    assert "9 ** 9 ** 9 ** 9" in run("translate", "Normal(9**9**9**9)", "--to", "jax")[1]
    tables = own(tmp_path, "jax.numpy.isclose(1e6, 1e6 + 1)", f"{code} is None")
    assert run("lookup", "isclose", *tables)[0] == 0
    assert run("translate", "torch.isclose(x, y)", "--to", "jax", *tables) == (
        0,
        "jax.numpy.isclose(x, b=y)\n",
    )
    assert run("reference", tmp_path / "out", *tables)[0] == 0
    assert not mark.exists()
    assert run("conform", *tables) == (0, "1 tables: 4 checks passed, 0 drifted\n")
    assert mark.exists()


def test_a_table_cannot_control_the_terminal(run, tmp_path):
    text = run("lookup", "isclose", *own(tmp_path, "two numbers", "\\u001b[2J"))[1]
    assert "[2J" in text
    assert "\x1b" not in text


def test_no_check_that_runs_needs_a_missing_framework():
    for table in us.tables.load_all().values():
        for check in checks(table):
            if "-torch-to-" in check.id:
                assert "torch" in check.needs


def test_conform_reports_drift_and_what_it_could_not_check(tmp_path):
    done = without(["torch"], "conform", *own(tmp_path, '"1e-08"', '"0"'))
    assert done.returncode == 1
    assert "DRIFT isclose-signature-jax: the table lists atol=0 at position 3" in done.stdout
    assert "2 not checked: torch is not installed" in done.stdout
