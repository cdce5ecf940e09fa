"""Writing a list of image transforms. What a step does depends on those before it."""

import ast
from collections.abc import Callable

from unisample.tables.expressions import equal, parse, substitute
from unisample.tables.schema import TITLES, Column
from unisample.tables.translating import levels
from unisample.tables.translating.candidates import last_name
from unisample.tables.translating.steps import Step, flattened, variables_among

_CONVERSIONS = ("decode", "to_pil", "to_numpy")
_TO_PIL = "mindspore.dataset.vision.ToPIL()"
_WHY_PIL = (
    "ToPIL() is added: on arrays, MindSpore's operators give other pixels, or draw the same "
    "numbers as each other. Without it they run in C++."
)


class Pipeline:
    """Writes the steps in the target, and follows the image's form and layout through them.

    `translated` gives one step's counterpart, given whether MindSpore's gets a PIL image.
    """

    def __init__(
        self,
        origin: Column,
        target: Column,
        translated: Callable[[ast.expr, bool], ast.expr],
    ) -> None:
        self._origin, self._target = origin, target
        self._translated = translated
        self.written: list[ast.expr] = []
        self.losses: list[str] = []
        self.remarks: list[str] = []
        self._on_pil = False  # in MindSpore, whether that is the origin or the target
        self._is_uint8 = self._is_hwc = True
        self._is_image = False  # whether the last step is known to give one
        self._several_draw = False
        self._drawing_in_cpp: list[str] = []

    def add(self, listed: list[Step]) -> None:
        steps = list(flattened(listed, self._origin))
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

    def _transpose_late(self, steps: list[Step]) -> None:
        """v2 starts with ToImage. The others' transforms take the channels last."""
        for place in range(len(steps) - 1):
            step, following = steps[place : place + 2]
            if step.concept == "hwc2chw" and following.needs_hwc:
                steps[place : place + 2] = following, step
                self.losses.append(
                    f"Differs: the steps after {ast.unparse(step.node)} come before it here. On "
                    "tensors, torchvision rounds otherwise than on PIL images."
                )

    def _add_levels(self, steps: list[Step]) -> int:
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

    def _after(self, done: levels.Levels, step: Step) -> levels.Levels | None:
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

    def _add_step(self, step: Step) -> None:
        self._is_image = step.needs_hwc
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

    def _check_place(self, step: Step) -> None:
        name = last_name(step.node)
        if step.needs_hwc and not (self._is_uint8 and self._is_hwc):
            self.losses.append(
                f"Differs: {name} comes after the image is scaled or transposed, where the "
                "frameworks read its axes otherwise. Move it before that."
            )
        elif step.takes == "planes" and self._is_hwc and self._target != "unisample":
            self.losses.append(
                f"Differs: in {TITLES[self._target]}, {name} needs the channels first. Move it "
                "after ToTensor."
            )

    def _choose_form(self, step: Step) -> None:
        """MindSpore's operators keep a PIL image only as long as each has a form for it."""
        inner = step.leaves
        can = all(one.takes in ("pil", "either") for one in inner)
        must = any(one.takes == "pil" for one in inner)
        is_coupled = self._several_draw and step.draws
        if must or (can and (is_coupled or any(one.differs_on_arrays for one in inner))):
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

    def _add_unknown(self, step: Step) -> None:
        """A step of the user's own is given what it got before, where that can be done."""
        node, text = self._translated(step.node, False), ast.unparse(step.node)
        got_pil = self._is_uint8 and self._is_hwc if self._origin == "torch" else self._on_pil
        got_pil &= self._origin != "unisample"
        if not step.values and (notes := variables_among([step.node])):  # a Lambda's has values
            self.losses += notes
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
