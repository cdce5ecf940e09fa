"""The batched read of a Hugging Face `datasets.Dataset`."""

import os
import sys
from functools import partial
from typing import Any

from unisample.arguments import Ints
from unisample.datasets.collate.records import Collect, RowUse, copy_rows
from unisample.datasets.columns import read_column, table_columns, to_columns
from unisample.datasets.image_rows import EncodedImage
from unisample.datasets.sources.base import RngContext, Source, note_batch
from unisample.datasets.sources.indexed import Indexed
from unisample.datasets.transforms import RowMap
from unisample.trees import Tree


def source_for(dataset: Any, use: RowUse) -> Source | None:
    """What reads a Hugging Face dataset by column, where no function wants its own rows."""
    kind: Any = getattr(sys.modules.get("datasets"), "Dataset", None)
    if not hasattr(kind, "with_format") or type(dataset).__getitem__ is not kind.__getitem__:
        return None
    if dataset.format["type"] is None and (images := _images_among(use.encoded, dataset)):
        return _with_encoded(dataset, images)
    # A format, a transform or a feature to decode, such as an image, is the library's business.
    if dataset.format["type"] is not None or not all(map(_is_plain, dataset.features.values())):
        return None if use else Indexed(dataset, "__getitem__", "__getitem__")
    return None if use.whole_rows else _ArrowColumns(dataset, use.columns)


class _ArrowColumns(Source):
    """Arrow's arrays, with their types. The columns in `as_lists` come as Python values."""

    def __init__(self, dataset: Any, as_lists: frozenset[Any]) -> None:
        shown = None if dataset.format["output_all_columns"] else dataset.format["columns"]
        self._table, self._as_lists = dataset.with_format("arrow", columns=shown), as_lists

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        try:
            named = table_columns(self._table[indices.tolist()])
        except Exception as error:
            note_batch(error, indices)
            raise
        for name, column in named.items():
            # Gaps among numbers stay None, for a transform to fill or for collation to refuse.
            as_list = name in self._as_lists or column.null_count
            named[name] = column.to_pylist() if as_list else read_column(column)
        return to_columns(named, len(indices), "the dataset")


def _images_among(names: frozenset[Any], dataset: Any) -> list[str]:
    """The columns that the library would decode to PIL images, which we can decode as well."""
    image, shown = sys.modules["datasets"].Image, dataset.format["columns"]
    usual = image(), image(mode="RGB")
    return [name for name in shown if name in names and dataset.features[name] in usual]


def _with_encoded(dataset: Any, images: list[str]) -> Source:
    features = {name: dataset.features[name] for name in images}
    for name in images:
        dataset = dataset.cast_column(name, sys.modules["datasets"].Image(decode=False))
    source: Source = Indexed(dataset, "__getitem__", None)
    for name, feature in features.items():
        source = RowMap(source, partial(_as_encoded, feature), name)
    return source


def _as_encoded(feature: Any, stored: dict[str, Any] | None) -> Any:
    if stored is None:
        return None
    if stored["bytes"] is None and not os.path.isfile(stored["path"]):
        return feature.decode_example(stored)  # a URL, or a file in an archive
    data = stored["path"] if stored["bytes"] is None else stored["bytes"]
    return EncodedImage(data, keep_grey=feature.mode is None)


def _is_plain(feature: Any) -> bool:
    """Whether Arrow holds the feature's values as they are."""
    if isinstance(feature, dict):
        return all(map(_is_plain, feature.values()))
    if hasattr(feature, "feature"):
        return _is_plain(feature.feature)
    return not hasattr(feature, "decode_example")
