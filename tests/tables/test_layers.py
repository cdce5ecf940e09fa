"""A translated layer, given the first one's weights as the tables say, computes the same."""

import flax.nnx
import jax
import mindspore
import numpy as np
import pytest
import torch

import unisample as us
from unisample import tables
from unisample.adapters._observers import package
from unisample.backends import to_numpy

pytestmark = pytest.mark.slow

TABLES = tables.load_all(containing="flax.nnx")
COLUMNS = ("torch", "mindspore", "mindspore_mint", "jax")
MINT_ON_CPU = ("linear", "group_norm")
# Differences that do not show in an output, once the weights are copied.
UNSEEN = tuple(f"Differs: {name}=" for name in ("weight_init", "kernel_init", "bias_init"))
UNSEEN += tuple(f"Differs: {name}=" for name in ("embedding_table", "embedding_init"))
UNSEEN += ("Differs: running_variance=", "Differs: padding_is_trained=")
LINE, IMAGE, VOLUME = (2, 4, 8), (2, 4, 8, 6), (1, 4, 4, 5, 6)

# A call, its input's shape with channels first, and the frameworks in which it has to differ.
LAYERS = [
    ("torch.nn.Linear(8, 8)", LINE, ""),
    ("mindspore.nn.Dense(8, 3, has_bias=False)", LINE, ""),
    ("mindspore.mint.nn.Linear(8, 3, False)", LINE, ""),
    ("flax.nnx.Linear(8, 3, rngs=rngs)", LINE, ""),
    ("torch.nn.Conv1d(4, 6, 3, 2, (2,), 2)", LINE, ""),
    ("mindspore.nn.Conv1d(4, 6, 4)", LINE, ""),
    ("flax.nnx.Conv(4, 6, 3, padding='CAUSAL', rngs=rngs)", LINE, "torch mindspore"),
    ("flax.nnx.Conv(4, 6, 3, padding='VALID', rngs=rngs)", LINE, ""),
    ("torch.nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 2), groups=2)", IMAGE, ""),
    ("torch.nn.Conv2d(4, 6, three, padding=three // 2)", IMAGE, ""),
    ("torch.nn.Conv2d(4, 6, 3, padding=1, padding_mode='reflect')", IMAGE, "mindspore"),
    ("torch.nn.Conv2d(4, 6, 3, padding=2, padding_mode='circular')", IMAGE, "mindspore jax"),
    ("mindspore.nn.Conv2d(4, 6, 3, 2)", IMAGE, "torch"),
    ("mindspore.nn.Conv2d(4, 6, 1, 2)", IMAGE, ""),
    ("mindspore.nn.Conv2d(4, 6, 3, pad_mode='pad', padding=(1, 1, 2, 2))", IMAGE, ""),
    ("mindspore.nn.Conv2d(4, 6, 3, pad_mode='pad', padding=(0, 1, 0, 1))", IMAGE, "torch"),
    ("flax.nnx.Conv(4, 6, (2, 3), kernel_dilation=2, rngs=rngs)", IMAGE, ""),
    ("torch.nn.Conv3d(4, 6, 3, padding=(0, 1, 2))", VOLUME, ""),
    ("flax.nnx.Conv(4, 6, (3, 3, 3), rngs=rngs)", VOLUME, ""),
    ("torch.nn.ConvTranspose2d(4, 4, 3, 2, 1, 1)", IMAGE, ""),
    ("torch.nn.ConvTranspose2d(4, 6, (4, 3), 2, (1, 2), dilation=(1, 2))", IMAGE, ""),
    ("torch.nn.ConvTranspose2d(4, 6, 3, 2, output_padding=1)", IMAGE, "mindspore"),
    ("mindspore.nn.Conv2dTranspose(4, 6, 4, 2)", IMAGE, ""),
    ("mindspore.nn.Conv2dTranspose(4, 6, 3, 2)", IMAGE, "torch"),
    ("mindspore.nn.Conv2dTranspose(4, 6, 3, 2, 'pad', 1, 1)", IMAGE, "torch jax"),
    ("flax.nnx.ConvTranspose(4, 6, (3, 3), 2, padding=1, rngs=rngs)", IMAGE, "torch mindspore"),
    (
        "flax.nnx.ConvTranspose(4, 6, (3, 3), 2, padding=1, transpose_kernel=True, rngs=rngs)",
        IMAGE,
        "",
    ),
    ("torch.nn.Embedding(5, 3)", (2, 4), ""),
    ("mindspore.nn.Embedding(5, 3, padding_idx=1)", (2, 4), "jax"),
    ("flax.nnx.Embed(5, 3, rngs=rngs)", (2, 4), ""),
    ("torch.nn.BatchNorm1d(4, 1e-2, 0.3)", LINE, ""),
    ("torch.nn.BatchNorm2d(4, affine=False)", IMAGE, ""),
    ("torch.nn.BatchNorm2d(4, track_running_stats=False)", IMAGE, "jax"),
    ("torch.nn.BatchNorm2d(4, momentum=None)", IMAGE, "mindspore jax"),
    ("mindspore.nn.BatchNorm2d(4, momentum=1 / three)", IMAGE, ""),
    ("mindspore.nn.BatchNorm2d(4, use_batch_statistics=False)", IMAGE, "torch jax"),
    ("flax.nnx.BatchNorm(4, use_bias=False, rngs=rngs)", IMAGE, "mindspore"),
    ("torch.nn.LayerNorm(8)", LINE, ""),
    ("torch.nn.LayerNorm([4, 8])", LINE, "jax"),
    ("torch.nn.LayerNorm(8, elementwise_affine=False)", LINE, "mindspore"),
    ("mindspore.nn.LayerNorm([4, 8], 1, 1)", LINE, "jax"),
    ("flax.nnx.LayerNorm(8, rngs=rngs)", LINE, ""),
    ("torch.nn.GroupNorm(2, 4)", IMAGE, ""),
    ("flax.nnx.GroupNorm(4, None, 4, rngs=rngs)", IMAGE, ""),
    ("torch.nn.InstanceNorm2d(4)", IMAGE, ""),
    ("flax.nnx.InstanceNorm(4, rngs=rngs)", IMAGE, ""),
    ("torch.nn.RMSNorm(8)", LINE, ""),
    ("flax.nnx.RMSNorm(8, use_scale=False, rngs=rngs)", LINE, ""),
]


def column_of(call):
    names = {"flax": "jax", "mindspore.mint": "mindspore_mint", "mindspore": "mindspore"}
    return next((column for start, column in names.items() if call.startswith(start)), "torch")


def built(call, **names):
    package("mindspore")
    names |= {"torch": torch, "mindspore": mindspore, "jax": jax, "flax": flax, "three": 3}
    if column_of(call) != "jax":
        return eval(call, names)
    # With no values, which JAX is slow to draw.
    return flax.nnx.eval_shape(lambda: eval(call, names | {"rngs": flax.nnx.Rngs(0)}))


def fill(layer, table, column, weights):
    """Give it `weights`, which are in torch's layout. Those that are missing are drawn."""
    for member in table.members:
        name = member.columns["torch"]
        held = getattr(layer, member.columns.get(column, ""), None)
        if held is None or name == "num_batches_tracked":
            continue
        if column != "jax" and not held.requires_grad and not name.startswith("running"):
            continue  # MindSpore's gamma and beta without `affine`
        shape, order = tuple(held.shape), tuple(range(len(held.shape)))
        if member.columns[column] == "kernel":
            order = (*order[2:], 1, 0)
        if name not in weights:
            drawn = np.random.default_rng(len(weights)).uniform(0.5, 1.5, shape)
            weights[name] = drawn.astype("float32").transpose(np.argsort(order))
        values = weights[name]
        if table.concept == "conv1d" and values.ndim == 4:  # MindSpore's
            values = values[:, :, 0]
        values = (values.transpose(order) if column == "jax" else values).reshape(shape).copy()
        if column == "torch":
            held.data = torch.tensor(values)
        elif column == "jax":
            held.set_value(jax.numpy.asarray(values))
        else:
            held.set_data(mindspore.Tensor(values))


def outputs(call, table, shape, weights):
    """In training mode, and then, with the running statistics that this left, in evaluation."""
    column, concept = column_of(call), table.concept
    layer = built(call, input_rank=len(shape))
    fill(layer, table, column, weights)
    rng = np.random.default_rng(0)
    # So small that an epsilon shows.
    x = rng.integers(5, size=shape) if concept == "embedding" else rng.normal(0, 0.003, shape)
    x = x if concept == "embedding" else x.astype("float32") * (1 if "norm" in concept else 300)
    moved = column == "jax" and concept not in ("linear", "embedding", "layer_norm", "rms_norm")
    as_tensor = {"torch": torch.tensor, "jax": jax.numpy.asarray}.get(column, mindspore.Tensor)
    x = as_tensor(np.moveaxis(x, 1, -1) if moved else x)
    found = []
    for training in (True, False):
        if column == "jax":
            layer.train() if training else layer.eval()
        else:
            (layer.train if column == "torch" else layer.set_train)(training)
        y = np.asarray(to_numpy(layer(x)))
        found.append(np.moveaxis(y, -1, 1) if moved else y)
    return found


def output_differences(result):
    losses = [note for note in result.notes if note.startswith(("Differs", "Not "))]
    assert result.exact == (not losses)
    return [note for note in losses if not note.startswith(UNSEEN)]


def check(call, shape, target):
    """What the translation says differs. If that is nothing, the outputs must be the same."""
    result = us.translate(call, target)
    if differences := output_differences(result):
        return differences
    table, new = TABLES[result.concept], result.call
    if target == "mindspore_mint" and table.concept not in MINT_ON_CPU:
        built(new)
        new = us.translate(new, "torch").call  # whose arguments mint's are
    weights = {}
    expected = outputs(call, table, shape, weights)
    for old, found in zip(expected, outputs(new, table, shape, weights), strict=True):
        np.testing.assert_allclose(found, old, rtol=1e-4, atol=1e-4, strict=True, err_msg=new)
    return []


def targets_of(call):
    has_mindspore = "InstanceNorm" not in call and "RMSNorm" not in call
    others = [column for column in COLUMNS if column != column_of(call)]
    return [column for column in others if has_mindspore or "mindspore" not in column]


@pytest.mark.parametrize(
    ("call", "shape", "differing", "target"),
    [
        pytest.param(*layer, target, id=f"{layer[0]}-{target}")
        for layer in LAYERS
        for target in targets_of(layer[0])
    ],
)
def test_a_translated_layer_computes_the_same_or_says_what_differs(call, shape, differing, target):
    differences = check(call, shape, target)
    like = "torch" if target == "mindspore_mint" else target
    if "use_bias=False" in call and "BatchNorm" in call and target == "mindspore_mint":
        like = "mindspore"  # torch alone can do without a norm's bias
    assert bool(differences) == (like in differing.split()), differences


@pytest.mark.parametrize(
    ("call", "target", "weight", "std"),
    [
        ("mindspore.nn.Dense(50, 200, 'normal')", "jax", "kernel", 0.01),
        ("mindspore.nn.Dense(50, 200, HeNormal())", "jax", "kernel", 0.2),
        ("mindspore.nn.Dense(50, 200, HeNormal())", "mindspore_mint", "weight", 0.2),
        ("mindspore.nn.Embedding(200, 50, False, 'he_normal')", "jax", "embedding", 0.2),
        ("nnx.Linear(50, 200, kernel_init=normal(0.3), rngs=r)", "mindspore_mint", "weight", 0.3),
        ("nnx.Linear(50, 200, kernel_init=initializers.zeros, rngs=r)", "mindspore", "weight", 0),
    ],
)
def test_a_layers_initializer_is_translated(call, target, weight, std):
    result = us.translate(call, target)
    assert result.exact, result.notes
    names = {"mindspore": mindspore, "jax": jax, "flax": flax, "rngs": flax.nnx.Rngs(0)}
    layer = eval(result.call, names | {"HeNormal": mindspore.common.initializer.HeNormal})
    assert np.std(to_numpy(getattr(layer, weight)[...])) == pytest.approx(std, rel=0.04)


@pytest.mark.parametrize(
    ("call", "target", "note"),
    [
        ("mindspore.nn.Dense(2, 3, 'normal')", "torch", "Differs: weight_init='normal'"),
        ("mindspore.nn.Dense(2, 3, Tensor(w))", "jax", "Not translated: Tensor(w)"),
        ("mindspore.nn.Dense(2, 3, activation='relu')", "torch", "Not carried over: activation"),
        ("nnx.Linear(2, 3, bias_init=mine(), rngs=r)", "mindspore", "Not translated: mine()"),
        ("nnx.Linear(2, 3, dtype=jnp.float16, rngs=r)", "mindspore", "Not carried over: dtype"),
        ("torch.nn.Embedding(2, 3, dtype=torch.half)", "mindspore", "Differs: dtype"),
        ("torch.nn.Embedding(2, 3, 0)", "mindspore", "Differs: padding_is_trained"),
        ("torch.nn.BatchNorm2d(2)", "jax", "Differs: running_variance"),
        ("nnx.BatchNorm(2, axis=2, rngs=r)", "torch", "Differs: axis=2"),
    ],
)
def test_what_does_not_carry_over_is_said(call, target, note):
    result = us.translate(call, target)
    assert not result.exact
    assert any(one.startswith(note) for one in result.notes), result.notes


def test_linens_names_are_found_but_not_read_as_nnxs():
    assert us.lookup("flax.linen.Dense.use_bias")[0].concept == "linear"
    with pytest.raises(ValueError, match="see `unisample lookup batch_norm`"):
        us.translate("flax.linen.BatchNorm(True)", "torch")


def test_group_norm_stands_in_for_instance_norm_in_mindspore():
    expected = outputs("torch.nn.InstanceNorm2d(4)", TABLES["instance_norm"], IMAGE, {})
    found = outputs("mindspore.nn.GroupNorm(4, 4, affine=False)", TABLES["group_norm"], IMAGE, {})
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("call", "to", "expected"),
    [
        ("torch.nn.Sequential(*layers)", "mindspore", "mindspore.nn.SequentialCell(*layers)"),
        ("nn.SequentialCell(layers)", "torch", "torch.nn.Sequential(*layers)"),
        ("nn.SequentialCell(Block())", "torch", "torch.nn.Sequential(Block())"),
        ("nn.Dropout(keep_prob=0.9)", "torch", "torch.nn.Dropout(p=0.1)"),
        (
            "nn.ModuleList([nn.LeakyReLU() for _ in range(n)])",
            "mindspore",
            "mindspore.nn.CellList([mindspore.nn.LeakyReLU(alpha=0.01) for _ in range(n)])",
        ),
        ("m.bias.data.fill_(1)", "mindspore", "mindspore.common.initializer.Constant(1)"),
        ("m.weight.data.normal_(0, 0.02)", "jax", "jax.nn.initializers.normal(stddev=0.02)"),
        ("g.set_data(initializer('ones', g.shape))", "torch", "torch.nn.init.ones_(g)"),
        ("torch.rand(size=(2, 3))", "mindspore", "mindspore.ops.rand((2, 3))"),
    ],
)
def test_the_forms_that_networks_are_written_in(call, to, expected):
    result = tables.translate(call, to)
    assert (result.call, result.exact) == (expected, True)
