"""The full names that a name in somebody's code may stand for.

The reference page applies these same patterns, so they keep to what JavaScript reads alike.
"""

import re

from unisample.tables.schema import Api

CLEANUPS = (
    (r"^\s+|\s+$", ""),
    (r"::", "."),
    (r"\((\w+)=[^,()]*\)$", r".\1"),  # DataLoader(drop_last=True) asks about drop_last
    (r"\s*[(=][\s\S]*", ""),
    (r"^['\"*]+|['\".]+$", ""),
    (r"^\.", "object."),
    (r"\s+", " "),
)
"""From what was typed to a dotted name, in turn."""

REWRITES = (
    # The customary names of imported modules.
    (r"^(ds|de|msds)\.", "mindspore.dataset."),
    (r"^ms\.", "mindspore."),
    (r"^us\.", "unisample."),
    (r"^jnp\.", "jax.numpy."),
    (r"^nn\.", "flax.linen."),
    (r"^T\.", "transforms."),
    (r"^(?:pth?|tv|torch|torchvision)_(transforms|datasets)\.", r"torchvision.\1."),
    (r"^T?F\.", "functional."),
    (r"^(C|C2|CV|P|[a-z]+_vision|(c|py)_trans[a-z]*)\.", "mindspore.dataset.vision."),
    (r"^(C|C2|P|(c|py)_trans[a-z]*)\.", "mindspore.dataset.transforms."),
    (r"^(weight_)?init\.", "mindspore.common.initializer."),
    # Other paths to the same objects.
    (r"^flax\.(linen|nnx)\.initializers\.", "jax.nn.initializers."),
    (r"\bdata\.(dataloader|dataset|sampler|distributed|_utils\.[a-z]+)\.", "data."),
    (r"\bdataloader\.(dataloader|dataset|sampler|distributed)\.", "dataloader."),
    (r"\bdataset\.(engine(\.(datasets\w*|samplers))?|samplers|core)\.", "dataset."),
    (r"\.(c|py)_transforms\.", "."),
    (r"\btransforms\.transforms\.", "transforms."),
    (r"\bdatasets\.(folder|mnist|cifar|coco|fakedata)\.", "datasets."),
    (r"\bnn\.(modules|layer)(\.[a-z]+)?\.", "nn."),
    (r"\bops\.functional\.", "ops."),
    (r"^(torch|mindspore)\.(random|common)\.(?=\w+_seed)", r"\1."),
    (r"^unisample\.(samplers|datasets|loading)\.", "unisample."),
)
"""Each may add a reading of the name."""

ON_AN_OBJECT = (
    r"^(?!(torch\w*|mindspore|ms|jax|jnp|flax|grain|unisample|us|nn|nnx|ops|mint|init|np|numpy|tf"
    r"|pd|os|random|re|transforms|vision)\.)[a-z_]\w*\."
)
"""A name that starts with a variable, and not with a module or a class."""


def cleaned(typed: str) -> str:
    """The name in what somebody typed or pasted.

    >>> cleaned(" DataLoader(data, 32) "), cleaned("drop_last=True")
    ('DataLoader', 'drop_last')
    """
    for pattern, replacement in CLEANUPS:
        typed = re.sub(pattern, replacement, typed, flags=re.ASCII)
    return typed


def readings(name: str) -> list[str]:
    """The name, and those that it may stand for. Spaces are read as dots and as underscores."""
    found = [name.replace(" ", "."), name.replace(" ", "_")]
    for pattern, replacement in REWRITES:
        found += [re.sub(pattern, replacement, one, flags=re.ASCII) for one in found]
        found = list(dict.fromkeys(found))
    return found


def last_part(name: str) -> str:
    return re.split(r"[.: ]", name)[-1]


def ends_in_any(full: str, names: list[str]) -> bool:
    """Whether one of the names is what an import leaves of the full name."""
    return any(f".{full}".endswith(f".{name}") for name in names)


def full_names(api: Api) -> list[str]:
    return [
        name.replace("::", ".") for name in (api.name, *api.aliases, *api.functions, *api.relatives)
    ]


def matches_api(name: str, api: Api) -> bool:
    names = readings(name)
    return any(ends_in_any(full, names) for full in full_names(api) if full not in api.relatives)
