import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(name, folder, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def accuracies(output):
    return [float(found) for found in re.findall(r"([\d.]+)%", output)]


def test_the_demo(tmp_path):
    output = run("digits.py", tmp_path)
    assert output.count(" yes ") == 2
    assert min(accuracies(output)) > 90
    assert (tmp_path / "build/digits.png").stat().st_size > 10_000


def test_training_from_parquet(tmp_path):
    assert accuracies(run("parquet_shards.py", tmp_path))[-1] > 85


def test_the_shuffle_plot(tmp_path):
    run("shuffle_quality.py", tmp_path, "plot.png")
    assert (tmp_path / "plot.png").stat().st_size > 10_000


def test_whole_models_give_equal_outputs(tmp_path):
    assert run("same_weights.py", tmp_path).count("by at most") == 4


def test_text_reaches_every_framework_alike(tmp_path):
    output = run("docstrings.py", tmp_path)
    assert output.count("the same loss") == 2
    assert re.findall(r"JAX compiled (\d+)", output) == ["1", "4"]
    assert accuracies(output)[0] > 95
