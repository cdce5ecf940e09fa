"""Padded or packed tokens as the keyword arguments of a Hugging Face model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from unisample.datasets.collate.collator import as_array, collate, is_sequence
from unisample.trees import Array, ColumnError, ColumnTypeError

if TYPE_CHECKING:
    from unisample.datasets.collate.batchifiers import Pad
    from unisample.datasets.collate.packing import Pack

IGNORED = -100
"""The label that the models' losses leave out."""


@dataclass(frozen=True)
class PaddedInputs:
    """What `Pad.for_transformers` returns. Columns that are no integer sequences are stacked."""

    pad: "Pad"
    causal_lm: bool

    def __call__(self, rows: Sequence[Any]) -> dict[str, Any]:
        tokens, others = _split_columns(rows)
        if self.causal_lm:
            if "labels" in others:
                raise _not_per_token("labels")
            _require_per_token(tokens, "labels")
        batch = collate(_as_rows(others)) if others else {}
        for name, column in tokens.items():
            batch[name], real = replace(self.pad, value=_filling(name, self.pad.value))(column)
            if name == "input_ids":
                batch.setdefault("attention_mask", real.astype(np.int64))
        if self.causal_lm:
            labels = batch.get("labels", batch["input_ids"])
            batch["labels"] = np.where(batch["attention_mask"], labels, IGNORED)
            batch["labels"][:, :1] = IGNORED  # nothing predicts it, yet the Trainer may count it
        return batch


@dataclass(frozen=True)
class PackedInputs:
    """What `Pack.for_transformers` returns.

    A model finds the documents in `position_ids` only if it has no attention mask and no cache.
    Otherwise it attends across them without a word, so the batch also says `use_cache=False`.
    """

    pack: "Pack"

    def __call__(self, rows: Sequence[Any]) -> dict[str, Any]:
        tokens, others = _split_columns(rows)
        if others:
            raise _not_per_token(next(iter(others)))
        _require_per_token(tokens, *tokens)
        if not all(mask.all() for mask in tokens.pop("attention_mask", [])):
            raise ColumnError(
                "rows to be packed must not be padded, got an attention_mask with zeros; "
                "tokenize with padding=False"
            )
        if "position_ids" in tokens:
            raise ColumnError("Pack makes the position_ids; drop that column from the rows")
        batch: dict[str, Any] = {}
        for name, column in tokens.items():
            packed = replace(self.pack, value=_filling(name, self.pack.value))(column)
            batch[name] = packed.tokens
        batch["position_ids"] = positions = packed.positions.astype(np.int64)
        batch["labels"] = np.where(positions, batch.get("labels", batch["input_ids"]), IGNORED)
        return batch | {"use_cache": False}


def _split_columns(rows: Sequence[Any]) -> tuple[dict[str, list[Array]], dict[str, list[Any]]]:
    """The columns of integer sequences, as int64, and the other columns."""
    rows = [row if isinstance(row, Mapping) else {"input_ids": row} for row in rows]
    tokens, others = {}, {}
    for row in rows:
        if row.keys() != rows[0].keys():
            raise ColumnError(f"rows must have one set of columns, got {[*rows[0]]} and {[*row]}")
    for name in rows[0]:
        column = [row[name] for row in rows]
        if (integers := _as_integers(column)) is None:
            others[name] = column
        else:
            tokens[name] = integers
    if "input_ids" not in tokens:
        raise ColumnTypeError(
            "for_transformers needs rows that are token ids, or dicts that have them as "
            f"'input_ids', got the columns {list(rows[0])} with no such integers; tokenize or "
            "rename them with dataset.map"
        )
    return tokens, others


def _as_integers(column: list[Any]) -> list[Array] | None:
    if not (is_sequence(column) or all(isinstance(row, list) and not row for row in column)):
        return None
    arrays = list(map(as_array, column))
    if any(array.ndim == 0 or (array.size and array.dtype.kind not in "biu") for array in arrays):
        return None
    return [array.astype(np.int64, copy=False) for array in arrays]


def _as_rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _filling(name: str, pad_token: int) -> int:
    return IGNORED if name == "labels" else pad_token if name.endswith("input_ids") else 0


def _require_per_token(tokens: dict[str, list[Array]], *names: str) -> None:
    lengths = list(map(len, tokens["input_ids"]))
    for name in names:
        if name in tokens and list(map(len, tokens[name])) != lengths:
            raise _not_per_token(name)


def _not_per_token(name: str) -> ColumnError:
    return ColumnError(
        f"the column {name!r} must hold one integer for each of a row's input_ids; drop it from "
        "the rows with dataset.map, or use Pad(...).for_transformers() without causal_lm"
    )
