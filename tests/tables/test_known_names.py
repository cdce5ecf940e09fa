"""The list behind "not covered". Run this file as a program to write the list again."""

import pkgutil

import pytest

from unisample.tables.misses import KNOWN_NAMES, known_names

MODULES = """
    torch.utils.data torch.nn torch.nn.init torch.nn.utils.rnn torch.nn.functional torch.optim torch
    torchvision.transforms torchvision.transforms.v2 torchvision.transforms.functional
    torchvision.datasets torchvision.datasets.utils torchvision.io torchvision.ops
    torch.distributed mindspore.communication
    mindspore.dataset mindspore.dataset.Dataset mindspore.dataset.config
    mindspore.dataset.dataloader
    mindspore.dataset.vision mindspore.dataset.transforms mindspore.dataset.text
    mindspore.dataset.audio mindspore.common.initializer mindspore.nn mindspore.mint.nn
    mindspore.mint mindspore
    jax.nn.initializers jax.random flax.linen flax.nnx grain grain.MapDataset grain.samplers
    unisample unisample.vision unisample.init
""".split()  # noqa: SIM905


def public_names(path):
    holder = pkgutil.resolve_name(path)
    return sorted(
        name
        for name in getattr(holder, "__all__", dir(holder))
        if not name.startswith("_")
        and not name.endswith(("Storage", "Type"))
        and callable(value := getattr(holder, name, None))
        and getattr(value, "__module__", None) not in ("typing", "collections.abc", "builtins")
    )


@pytest.mark.slow
@pytest.mark.parametrize("module", MODULES)
def test_the_list_is_that_of_the_installed_frameworks(module):
    listed, installed = set(known_names()[module]), set(public_names(module))
    assert listed <= installed if module.startswith("unisample") else listed == installed


if __name__ == "__main__":
    KNOWN_NAMES.write_text("".join(f"{m} {' '.join(public_names(m))}\n" for m in MODULES))
