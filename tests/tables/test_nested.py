"""Translating lists of steps and named choices, on small tables of image transforms."""

import ast
import re
from pathlib import Path

import flax.linen
import jax
import pytest

from unisample import tables
from unisample.cli.main import main
from unisample.tables.expressions import parse, substitute

FOLDER = Path(__file__).parents[1] / "data/tables/vision"
VISION = "mindspore.dataset.vision"


def translate(call, to, **options):
    return tables.translate(call, to, tables=FOLDER, **options)


@pytest.mark.parametrize(
    ("steps", "to", "note"),
    [
        ("[T.ToTensor(), Mine(), T.Normalize(m, s)]", "unisample", "Mine() gets a tensor"),
        ("[T.RandomPosterize(2)]", "mindspore", "RandomPosterize is not covered"),
        ("[T.Resize(8, mode)]", "mindspore", "interpolation=mode. It must be one of"),
        ("[T.Resize(8, T.InterpolationMode.BOX)]", "mindspore", "BOX. It must be one of"),
    ],
)
def test_a_step_that_does_not_carry_over_is_named(steps, to, note):
    result = translate(f"T.Compose({steps})", to, source="torch")
    assert not result.exact
    assert note in " ".join(result.notes)


@pytest.mark.parametrize("steps", ["[T.ToTensor()] + more", "[T.ToTensor() if a else Mine()]"])
def test_steps_are_found_in_sums_and_conditions(steps):
    assert f"{VISION}.ToTensor()" in translate(f"T.Compose({steps})", "mindspore").call


@pytest.mark.parametrize("mode", ["InterpolationMode.NEAREST", "tv.InterpolationMode.NEAREST", "0"])
def test_a_choice_is_written_the_targets_way(mode):
    result = translate(f"T.Resize(8, {mode})", "mindspore")
    assert result[:2] == (f"{VISION}.Resize(8, interpolation={VISION}.Inter.NEAREST)", True)
    assert translate(result.call, "torch").call.endswith("transforms.InterpolationMode.NEAREST)")


def test_choices_are_shown_as_they_are_written(capsys):
    main(["lookup", "interpolation", "--to", "mindspore", "--tables", str(FOLDER)])
    unwrapped = " ".join(capsys.readouterr().out.split())
    assert "Default Inter.LINEAR. One of Inter.NEAREST, Inter.LINEAR." in unwrapped


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("multiplied(x, 255)", "[0.2, y]", "[51.0, y * 255]"),
        ("multiplied(x, 255)", "mean", "[value * 255 for value in mean]"),
        ("divided(multiplied(x, 255), 255)", "mean", "mean"),
        ("divided(x, 255)", "51", "0.2"),
    ],
)
def test_a_sequence_is_scaled(template, value, expected):
    assert ast.unparse(substitute(template, {"x": parse(value)})) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "std"),
    [
        ("torch.nn.init.kaiming_normal_(w)", (2 / (9 * 128)) ** 0.5),
        ("torch.nn.init.kaiming_uniform_(w, mode='fan_out')", (2 / (9 * 32)) ** 0.5),
        ("mindspore.common.initializer.XavierNormal()", (2 / (9 * 160)) ** 0.5),
    ],
)
def test_an_initializer_keeps_its_spread_as_a_flax_layers_kernel_init(call, std):
    layer = flax.linen.Conv(32, (3, 3), kernel_init=eval(tables.translate(call, "jax").call))
    kernel = layer.init(jax.random.key(0), jax.numpy.ones((1, 4, 4, 128)))["params"]["kernel"]
    assert float(kernel.std()) == pytest.approx(std, rel=0.02)


def test_an_initializer_that_is_given_torchs_shape_keeps_torchs_axes():
    assert "in_axis=1, out_axis=0" in tables.translate("initializer(HeNormal(), s)", "jax").call
    assert tables.translate("jax.nn.initializers.he_uniform()", "torch").exact


def test_mindspore_stands_for_its_torch_like_modules_too():
    assert tables.translate("BatchSampler(s, 2, True)", "mindspore").call.startswith(
        "mindspore.dataset.dataloader.BatchSampler("
    )


@pytest.mark.parametrize(
    ("steps", "expected", "kept"),
    [
        ("[flip, T.ToTensor(), T.Normalize(m, s)]", "[flip, Normalize(m, std=s)]", ["flip"]),
        ("first + [T.ToTensor(), T.Normalize(m, s)]", "[*first, Normalize(m, std=s)]", ["first"]),
        ("[T.Resize(8), T.RandomApply(my.ops)]", "[Resize(8), RandomApply(my.ops)]", ["my.ops"]),
        ("[a, b]", "[a, b]", ["a", "b"]),
        ("steps", "steps", ["steps"]),
    ],
)
def test_a_step_that_is_a_variable_is_kept_and_the_others_are_translated(steps, expected, kept):
    result = tables.translate(f"T.Compose({steps})", "unisample", source="torch")
    assert result.call.replace("unisample.vision.", "") == f"Compose({expected})"
    assert re.findall(r"Not translated: ([\w.]+),", str(result)) == kept
    assert not result.exact


@pytest.mark.parametrize("start", ["", "self.crop = ", "return "])
def test_a_line_may_be_pasted_whole(start):
    result = tables.translate(f"  {start}pth_transforms.CenterCrop(8),\n", "unisample")
    assert result.call == f"{start}unisample.vision.CenterCrop(8)"


def test_a_warning_is_left_out_where_the_new_call_cannot_meet_it():
    result = tables.translate("DistributedSampler(rows)", "mindspore", source="torch")
    assert not re.search("offset|Differs", str(result))
    assert "Supply rank" in str(result)


def test_a_difference_that_one_translation_lacks_is_noted_for_another():
    assert tables.translate("v2.MixUp()", "unisample").exact
    assert not tables.translate("v2.MixUp()", "mindspore").exact
