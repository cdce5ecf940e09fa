"""A list of image transforms, such as a Compose's. What a step does depends on those before it."""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from unisample.tables import levels
from unisample.tables.calls import Values, bind
from unisample.tables.candidates import candidates, last_name
from unisample.tables.conversion import parameter_values
from unisample.tables.expressions import equal, parse, substitute
from unisample.tables.files import Shelf
from unisample.tables.schema import TITLES, Column, Table, framework_of

GROUPS = ("random_apply", "random_choice", "random_order")
"""The concepts whose lists are not simply run in turn."""

_CONVERSIONS = ("decode", "to_pil", "to_numpy")
_TO_PIL = "mindspore.dataset.vision.ToPIL()"
_WHY_PIL = (
    "ToPIL() is added: on arrays, MindSpore's operators give other pixels, or draw the same "
    "numbers as each other. Without it they run in C++."
)


class _Step(NamedTuple):
    node: ast.expr
    table: Table | None
    values: Values
    """Its parameters by id; none if its arguments do not fit."""

    @property
    def concept(self) -> str:
        return self.table.concept if self.table else ""

    @property
    def takes(self) -> str:
        api = self.table.api.get("mindspore") if self.table else None
        return api.takes if api else ""

    @property
    def draws(self) -> bool:
        api = self.table.api.get("mindspore") if self.table else None
        is_certain = list(self.values) == ["p"] and equal(self.values["p"], ast.Constant(1))
        return bool(api and api.draws) and not is_certain


class Pipeline:
    """Writes the steps in the target, and follows the image's form and layout through them.

    `translated` gives one step's counterpart, given whether MindSpore's gets a PIL image.
    """

    def __init__(
        self,
        origin: Column,
        target: Column,
        shelf: Shelf,
        translated: Callable[[ast.expr, bool], ast.expr],
    ) -> None:
        self._origin, self._target, self._shelf = origin, target, shelf
        self._translated = translated
        self.written: list[ast.expr] = []
        self.losses: list[str] = []
        self.remarks: list[str] = []
        self._on_pil = False  # in MindSpore, whether that is the origin or the target
        self._is_uint8 = self._is_hwc = True
        self._is_image = False  # whether the last step is known to give one
        self._several_draw = False
        self._drawing_in_cpp: list[str] = []

    def suits(self, nodes: list[ast.expr]) -> bool:
        """Whether there is an image transform among them."""
        steps = [inner for node in nodes for inner in self._within(self._read(node))]
        return any(step.takes or step.concept in levels.CONCEPTS for step in steps)

    def add(self, nodes: list[ast.expr]) -> None:
        steps = list(self._flattened(nodes))
        if self._origin == "torch":
            self._transpose_late(steps)
        self._several_draw = sum(step.draws for step in steps) > 1
        while steps:
            if count := self._add_levels(steps):
                del steps[:count]
            else:
                self._add_step(steps.pop(0))
        if len(self._drawing_in_cpp) > 1 and "mindspore" in (self._origin, self._target):
            self.losses.append(
                f"Differs: in one MindSpore map, {' and '.join(self._drawing_in_cpp)} draw the "
                "same numbers, so some combinations never occur. Elsewhere they are independent."
            )

    def _read(self, node: ast.expr) -> _Step:
        if not isinstance(node, ast.Call) or not last_name(node):
            return _Step(node, None, {})
        origin = self._origin
        try:
            found = candidates(node, self._shelf, framework_of(origin), self._target, origin)
        except ValueError:  # which its translation reports
            found = []
        if not found:
            return _Step(node, None, {})
        table, column = found[0]
        try:
            values = parameter_values(table.spellings(column), bind(node, table, column))
        except ValueError:
            values = {}
        return _Step(node, table, values)

    def _members(self, step: _Step) -> list[ast.expr]:
        listed = step.values.get("transforms")
        return listed.elts if isinstance(listed, ast.List | ast.Tuple) else []

    def _within(self, step: _Step) -> list[_Step]:
        """The step, or all those in a group."""
        members = [self._read(node) for node in self._members(step)]
        return [inner for member in members for inner in self._within(member)] or [step]

    def _flattened(self, nodes: list[ast.expr]) -> Iterator[_Step]:
        for step in map(self._read, nodes):
            if step.concept == "compose" and self._members(step):
                yield from self._flattened(self._members(step))
            elif step.concept == "lambda_transform" and self._origin == "torch" and step.values:
                yield _Step(step.values["function"], None, step.values)
            else:
                yield step

    def _transpose_late(self, steps: list[_Step]) -> None:
        """v2 starts with ToImage. The others' transforms take the channels last."""
        for place in range(len(steps) - 1):
            step, following = steps[place : place + 2]
            if step.concept == "hwc2chw" and self._needs_hwc(following):
                steps[place : place + 2] = following, step
                self.losses.append(
                    f"Differs: the steps after {ast.unparse(step.node)} come before it here. On "
                    "tensors, torchvision rounds otherwise than on PIL images."
                )

    def _needs_hwc(self, step: _Step) -> bool:
        return any(
            inner.takes not in ("", "planes") and inner.concept not in levels.CONCEPTS
            for inner in self._within(step)
        )

    def _add_levels(self, steps: list[_Step]) -> int:
        """Write the leading steps that go from uint8 to floats as a whole. Returns how many."""
        done, count = levels.Levels(), 0
        for step in steps if self._is_uint8 and self._is_hwc else ():
            if (further := self._after(done, step)) is None:
                break
            done, count = further, count + 1
        may_be_label = not self._is_image and all(
            s.concept in levels.CASTING for s in steps[:count]
        )
        if may_be_label or not done.is_float:
            return 0
        if self._origin == "mindspore" and not self._is_image:
            first = ast.unparse(steps[0].node)
            self.remarks.append(f"Beware: this takes the image that reaches {first} to be uint8.")
        self.written += done.steps(self._target)
        self._on_pil, self._is_uint8, self._is_hwc = False, False, done.is_hwc
        return count

    def _after(self, done: levels.Levels, step: _Step) -> levels.Levels | None:
        is_readable = step.values or step.concept in levels.TRANSPOSING
        if step.concept not in levels.CONCEPTS or not is_readable:
            return None
        if self._origin != "unisample":
            return done.after(step.concept, step.values)
        # Its Normalize scales and transposes too.
        is_hwc = step.values["is_hwc"]
        if done.is_float or not isinstance(is_hwc, ast.Constant):
            return None
        scaled = levels.Levels(scale=ast.Constant(1), is_hwc=bool(is_hwc.value))
        return scaled.after(step.concept, step.values)

    def _add_step(self, step: _Step) -> None:
        self._is_image = self._needs_hwc(step)
        if step.table is None:
            self._add_unknown(step)
            return
        self._check_place(step)
        if step.concept in _CONVERSIONS:
            to_pil = step.values.get("to_pil", ast.Constant(step.concept == "to_pil"))
            self._on_pil = equal(to_pil, ast.Constant(True))
            if self._target != "mindspore":
                self.remarks.append(f"Left out: {ast.unparse(step.node)}.")
                return
        else:
            self._choose_form(step)
        self.written.append(self._translated(step.node, self._on_pil))
        self._is_hwc &= step.concept not in levels.TRANSPOSING
        self._is_uint8 &= step.concept not in levels.CONCEPTS

    def _check_place(self, step: _Step) -> None:
        name = last_name(step.node)
        if self._needs_hwc(step) and not (self._is_uint8 and self._is_hwc):
            self.losses.append(
                f"Differs: {name} comes after the image is scaled or transposed, where the "
                "frameworks read its axes otherwise. Move it before that."
            )
        elif step.takes == "planes" and self._is_hwc and self._target != "unisample":
            self.losses.append(
                f"Differs: in {TITLES[self._target]}, {name} needs the channels first. Move it "
                "after ToTensor."
            )

    def _choose_form(self, step: _Step) -> None:
        """MindSpore's operators keep a PIL image only as long as each has a form for it."""
        inner = self._within(step)
        can = all(one.takes in ("pil", "either") for one in inner)
        must = any(one.takes == "pil" for one in inner)
        is_coupled = self._several_draw and step.draws
        if must or (can and (is_coupled or any(map(_differs_on_arrays, inner)))):
            self._make_pil()
        self._on_pil = can and (must or self._on_pil)
        if step.draws and not self._on_pil:
            self._drawing_in_cpp.append(last_name(step.node))
        if must and not can and self._target == "mindspore":
            self.losses.append(
                f"Differs: {last_name(step.node)} holds steps for PIL images and steps for "
                "arrays. Put ToPIL() before each of the first kind."
            )

    def _make_pil(self) -> None:
        if self._target == "mindspore" and self._is_uint8 and not self._on_pil:
            self.written.append(parse(_TO_PIL))
            self.remarks.append(_WHY_PIL)
            self._on_pil = True

    def _add_unknown(self, step: _Step) -> None:
        """A step of the user's own is given what it got before, where that can be done."""
        node, text = self._translated(step.node, False), ast.unparse(step.node)
        is_function = isinstance(node, ast.Call | ast.Lambda) or bool(step.values)
        got_pil = self._is_uint8 and self._is_hwc if self._origin == "torch" else self._on_pil
        got_pil &= self._origin != "unisample"
        if not is_function:
            self.losses.append(f"Not translated: {text}. Write it out, as one call.")
        elif got_pil and self._target == "unisample":
            node = substitute("unisample.vision.Lambda(step, pil=True)", {"step": node})
        elif got_pil:
            self._make_pil()
        elif "torch" in (self._origin, self._target):
            self.losses.append(
                f"Differs: {text} gets a tensor or a PIL image in torch, and else a NumPy array."
            )
        self.written.append(node)
        self._on_pil = False


def _differs_on_arrays(step: _Step) -> bool:
    cases = step.table.cases if step.table else []
    return any(case.inexact and case.only_on == "array" for case in cases)


def joined(node: ast.expr) -> list[ast.expr] | None:
    """The items of a sum of lists, if each is written out."""
    match node:
        case ast.List(items):
            return items
        case ast.BinOp(left, ast.Add(), right):
            first, second = joined(left), joined(right)
            return None if first is None or second is None else first + second
    return None
