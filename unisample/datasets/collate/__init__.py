"""Joining rows into batches: the collator, and the stack, pad and pack rules."""

from unisample.datasets.collate.collator import collate

__all__ = ["collate"]
