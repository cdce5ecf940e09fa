"""The full names that a name in somebody's code may stand for.

The reference page applies these same patterns, so they keep to what JavaScript reads alike.
"""

import re

from unisample.tables.schema import Api

CLEANUPS = (
    (r"^\s+|\s+$", ""),
    (r"::", "."),
    (r"\((\w+)=[^,()]*\)$", r".\1"),  # DataLoader(drop_last=True) asks about drop_last
    (r"^([^\s(=]*)\s*[(=][\s\S]*", r"\1"),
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
    (r"^th\.", "torch."),
    (r"^dist\.", "torch.distributed."),
    (r"^nnx\.", "flax.nnx."),
    (r"^(t|TT|tfs|trn)\.(?=[A-Z])", "transforms."),
    (r"^jnp\.", "jax.numpy."),
    (r"^nn\.", "flax.linen."),
    (r"^T\.", "transforms."),
    (r"^(?:pth?|tv|torch|torchvision)_(transforms|datasets)\.", r"torchvision.\1."),
    (r"^F\.", "functional."),
    (r"^(TF|TVF|FT|VF)\.", "transforms.functional."),
    (r"^(C|C2|CV|P|[a-z]+_vision|(c|py)_trans[a-z]*)\.", "mindspore.dataset.vision."),
    (r"^(C|C2|P|(c|py)_trans[a-z]*)\.", "mindspore.dataset.transforms."),
    (r"^(weight_)?init\.", "mindspore.common.initializer."),
    (r"^[\w.\[\]]*\b(data|weight|bias|tensor|object)\.(?=[a-z]+_$)", "torch.Tensor."),
    # Other paths to the same objects.
    (r"^flax\.(linen|nnx)\.initializers\.", "jax.nn.initializers."),
    (r"\bdata\.(dataloader|dataset|sampler|distributed|_utils\.[a-z]+)\.", "data."),
    (r"\bdataloader\.(dataloader|dataset|sampler|distributed)\.", "dataloader."),
    (r"\bdataset\.(engine(\.(datasets\w*|samplers))?|samplers|core)\.", "dataset."),
    (r"\.(c|py)_transforms\.", "."),
    (r"\b(transforms|vision)\.(transforms|utils|autoaugment)\.", r"\1."),
    (r"^grain\.python\.", "grain."),
    (r"\bdatasets\.(folder|mnist|cifar|coco|fakedata|svhn|stl10|voc)\.", "datasets."),
    (r"\bnn\.(modules|layer)(\.[a-z]+)?\.", "nn."),
    (r"\bops\.functional\.", "ops."),
    (r"^(torch|mindspore)\.(random|common|common\.seed)\.(?=\w+_seed)", r"\1."),
    (r"^unisample\.(samplers|datasets|loading)\.", "unisample."),
)
"""Each may add a reading of the name."""

_NO_MODULE = (
    r"^(?!(?:torch\w*|mindspore|ms|jax|jnp|flax|grain|unisample|us|nn|nnx|ops|mint|init|np|numpy|tf"
    r"|pd|os|random|re|transforms|vision|keras|paddle|timm|albumentations|A|cv2|PIL)\.)"
)
ON_AN_OBJECT = _NO_MODULE + r"[a-z_]\w*\."
"""A name that starts with a variable, and not with a module or a class."""
AFTER_AN_ALIAS = _NO_MODULE + r"(?![A-Z][a-z]{4})\w+\.([A-Z][\w.]+)$"
"""A class of a module that was imported under a name of the program's own, as in `vc.Resize`."""
IN_WORDS = r"^([a-z]+$|[^\s(]+(\([^()]*\))?\s+[^\s=(])"
"""A plain word, or several words."""
CODE_IN_WORDS = r"\w+(?:\.\w+)+|\b[a-z]+_\w*|\b[A-Z]\w{2,}"
"""What may be an API's name, among words."""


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
