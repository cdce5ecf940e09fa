import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]

# Runs an example, and writes each figure's lines as JSON beside the picture.
RECORD_PLOTS = """
import json, pathlib, runpy, sys
from matplotlib.figure import Figure

def savefig(figure, path, save=Figure.savefig, **options):
    lines = {line.get_label(): line.get_xydata().tolist() for line in figure.axes[0].lines}
    pathlib.Path(path).with_suffix(".json").write_text(json.dumps(lines))
    save(figure, path, **options)

Figure.savefig = savefig
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run(name, folder, *arguments, plots=False):
    python = [sys.executable, "-c", RECORD_PLOTS] if plots else [sys.executable]
    command = [*python, ROOT / "examples" / name, *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def curves(picture):
    """The heights of each line in a picture, by label."""
    assert picture.read_bytes().startswith(b"\x89PNG")
    lines = json.loads(picture.with_suffix(".json").read_text())
    return {label: np.array(points)[:, 1] for label, points in lines.items()}


def accuracies(output):
    return [float(found) for found in re.findall(r"([\d.]+)%", output)]


def test_the_demo(tmp_path):
    output = run("digits.py", tmp_path, plots=True)
    assert output.count(" yes ") == 2
    assert min(accuracies(output)) > 90
    losses = curves(tmp_path / "build/digits.png")
    assert list(losses) == ["torch", "MindSpore", "JAX"]
    for curve in losses.values():
        np.testing.assert_allclose(curve, losses["torch"], atol=1e-3)
        assert curve[-10:].mean() < curve[0] / 5


def test_training_from_parquet(tmp_path):
    assert accuracies(run("parquet_shards.py", tmp_path))[-1] > 85


def test_the_shuffle_plot(tmp_path):
    run("shuffle_quality.py", tmp_path, "plot.png", plots=True)
    imbalance = curves(tmp_path / "plot.png")
    chunked, full = imbalance["ChunkDataset"], imbalance["A full shuffle"][0]
    assert chunked[0] == 100 * 15 / 16  # one chunk holds one of the 16 classes
    assert (np.diff(chunked) < 0).all()
    assert abs(chunked[-1] - full) < 1


def test_whole_models_give_equal_outputs(tmp_path):
    assert run("same_weights.py", tmp_path).count("by at most") == 4


def test_text_reaches_every_framework_alike(tmp_path):
    output = run("docstrings.py", tmp_path)
    assert output.count("the same loss") == 2
    assert re.findall(r"JAX compiled (\d+)", output) == ["1", "4"]
    assert accuracies(output)[0] > 95


def test_fine_tuning_on_packed_text_lowers_the_loss(tmp_path):
    output = run("finetune_gpt2.py", tmp_path, "--steps=2")
    before, after = map(float, re.search(r"([\d.]+) before, ([\d.]+) after", output).groups())
    assert after < before < 6
    assert (tmp_path / "build/distilgpt2/checkpoint-2/loader_state.json").exists()


def test_an_image_folder_goes_from_torch_to_flax(tmp_path):
    output = run("image_folder.py", tmp_path)
    assert "the batch that torch would have had next" in output
    assert accuracies(output)[-1] > 85


def test_jsonl_becomes_the_same_packs_everywhere(tmp_path):
    output = run("pack_jsonl.py", tmp_path)
    assert output.count("the same packs") == 3
    assert "each document came once" in output
