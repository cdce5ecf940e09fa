"""`v2.Transform`: one draw, applied to the images among any inputs."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from unisample.dialects.torchvision.images import dimensions, is_marked, is_pil, is_tensor
from unisample.dialects.torchvision.transforms.base import Params, Step
from unisample.dialects.torchvision.transforms.v2 import functional

_MAPPINGS = (dict, OrderedDict, defaultdict)


class Transform(Step):
    """A subclass defines `transform(inpt, params)`, and may define `make_params(flat_inputs)`.

    It gets the PIL images and `ToImage`'s tensors among the inputs, which may be nested. Where
    there are none, the first tensor counts as the image. All else passes through.
    """

    _functional = functional
    _transformed_types: tuple[Any, ...] = (is_pil, is_tensor)
    _compares_in_tensor = True
    _sized = False
    """Whether its draw depends on the images' size."""

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        pass

    def make_params(self, flat_inputs: list[Any]) -> Params:
        if not self._sized:
            return self._draw_params(None)
        query_size(flat_inputs)
        return self._draw_params(flat_inputs[0])

    def transform(self, inpt: Any, params: Params) -> Any:
        return self._apply_params(inpt, params)

    def forward(self, *inputs: Any) -> Any:
        tree = inputs if len(inputs) > 1 else inputs[0]
        leaves = list(_leaves(tree))
        self.check_inputs(leaves)
        if not self._happens():
            return tree
        places = self._places(leaves)
        params = self.make_params([leaves[place] for place in places])
        for place in places:
            leaves[place] = self.transform(leaves[place], params)
        return _rebuilt(tree, iter(leaves))

    def _call_kernel(
        self, function: Callable[..., Any], inpt: Any, *args: Any, **options: Any
    ) -> Any:
        """Private in torchvision too, but its tutorials' transforms call it."""
        return function(inpt, *args, **options)

    def _places(self, leaves: list[Any]) -> list[int]:
        places = [place for place, leaf in enumerate(leaves) if self._takes(leaf)]
        if len(leaves) == 1:
            return places
        plain = [place for place in places if functional.is_pure_tensor(leaves[place])]
        has_image = any(is_pil(leaf) or is_marked(leaf) for leaf in leaves)
        passed = set(plain if has_image else plain[1:])
        return [place for place in places if place not in passed]

    def _takes(self, leaf: Any) -> bool:
        return any(
            isinstance(leaf, kind) if isinstance(kind, type) else kind(leaf)
            for kind in self._transformed_types
        )


def query_size(flat_inputs: list[Any]) -> tuple[int, int]:
    """The height and width that the images among the inputs share."""
    return _shared(flat_inputs, slice(1, 3))  # type: ignore[return-value]


def query_chw(flat_inputs: list[Any]) -> tuple[int, int, int]:
    """The channels, height and width that the images among the inputs share."""
    return _shared(flat_inputs, slice(3))  # type: ignore[return-value]


def _shared(leaves: list[Any], axes: slice) -> tuple[int, ...]:
    found: set[tuple[int, ...]] = {
        tuple(dimensions(leaf))[axes] for leaf in leaves if is_pil(leaf) or is_tensor(leaf)
    }
    if not found:
        raise TypeError("the inputs must hold a PIL image or a tensor; give an array to ToImage()")
    if len(found) > 1:
        raise ValueError(f"the images must be of one size, got {sorted(found)}; resize them first")
    return found.pop()


def _is_sequence(value: Any) -> bool:
    return type(value) in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_fields"))


def _leaves(tree: Any) -> Iterator[Any]:
    if type(tree) in _MAPPINGS or _is_sequence(tree):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _leaves(branch)
    else:
        yield tree


def _rebuilt(tree: Any, leaves: Iterator[Any]) -> Any:
    if type(tree) in _MAPPINGS:
        mapping = tree.copy()
        mapping.update((key, _rebuilt(branch, leaves)) for key, branch in tree.items())
        return mapping
    if _is_sequence(tree):
        return getattr(tree, "_make", type(tree))([_rebuilt(branch, leaves) for branch in tree])
    return next(leaves)
