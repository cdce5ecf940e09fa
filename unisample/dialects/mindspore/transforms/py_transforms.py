"""Stands for the `dataset.transforms.py_transforms` of older MindSpore, which runs in Python."""

from unisample.dialects.mindspore.transforms import compound
from unisample.dialects.mindspore.transforms.one_form import in_one_form

__all__ = ["Compose", "RandomApply", "RandomChoice", "RandomOrder"]

Compose = in_one_form(compound.Compose, __name__, True)
RandomApply = in_one_form(compound.RandomApply, __name__, True)
RandomChoice = in_one_form(compound.RandomChoice, __name__, True)
RandomOrder = in_one_form(compound.RandomOrder, __name__, True)
