"""Which names go to a dialect. What one side cannot take from the other stays on its own."""

import ast
import re
from collections import defaultdict

from unisample.dialects.mindspore.tensors import Tensor as MindSporeTensor
from unisample.dialects.torch.tensors import Tensor
from unisample.port import verdicts as v
from unisample.port.catalog import canonical, framework_of
from unisample.port.counterparts import Counterpart, counterpart, module_counterpart
from unisample.port.data_code import DataCode
from unisample.port.job import PortJob, Reference
from unisample.port.kinds import DATA_KINDS, kind_of
from unisample.port.rules.holders import Holders, is_trainer
from unisample.port.verdicts import Verdict
from unisample.tables.dtypes import dtype_name

# Neither side takes the other's object of these.
_ONE_SIDED = re.compile(
    r".*\.(InterpolationMode|AutoAugmentPolicy|ImageReadMode|Inter|Border|ConvertMode|Shuffle)"
    r"|mindspore\.dataset\.(\w*Sampler|text\.(Vocab|NormalizeForm))"
)
# The dialects take the source's object of these, but the source does not take theirs.
_ONE_WAY = re.compile(r"torch\.(Generator|default_generator|manual_seed)|mindspore\.\w+")
# torch hands a tensor of another class to that class's `__torch_function__`, in these.
_OVERRIDABLE = re.compile(r"torch\.(?!save|is_tensor|from_numpy)(\w+\.)*[a-z]\w*")
_STORED_FORMATS = ("mindspore.dataset.MindDataset", "mindspore.dataset.TFRecordDataset")
_ATTRIBUTES = {
    "torch": {*dir(Tensor), *dir(list), "values", "indices"},  # some results are lists or pairs
    "mindspore": {*dir(MindSporeTensor)},
}
_ANY_ATTRIBUTES = re.compile(r"torch\.(Generator|load)|torchvision\.\w+")
# Outside a dataset or its like, these are the model's.
_SETTINGS = ("torch.no_grad", "torch.inference_mode", "torch.device", "torch.cuda.is_available")


class Selection:
    def __init__(self, job: PortJob, code: DataCode) -> None:
        self._job, self._code, self._flow = job, code, job.flow
        self._holders = Holders(job, code)
        self.moves: dict[Reference, Counterpart] = {}
        self.refused: dict[Reference, Verdict] = {}
        """The data code that stays the source's."""
        for ref in job.references.values():
            is_decided = ref.node in job.verdicts or job.rewrite.drops(ref.node)
            if not is_decided and kind_of(ref.name) != "init":
                self._consider(ref)
        self._keep_partners()
        for ref, new in self.moves.items():
            if new.kind == "tensor" and ref.call is not None:
                job.dialect_methods.update(self._flow.uses(ref.call).methods)

    def _consider(self, ref: Reference) -> None:
        job = self._job
        new = counterpart(ref.name, job.to) or self._whole_module(ref)
        if is_trainer(ref):
            self.refused[ref] = v.TRAINER
        elif _changes_float_type(ref) and self._job.is_foreign(ref.name):
            self.refused[ref] = v.DEFAULT_TYPE
        elif new is None:
            is_idle = kind_of(ref.name) == "constant" or self._is_alias_of_module(ref)
            if self._code.needs(ref) and not is_idle:
                self.refused[ref] = self._why_none(ref)
        elif new.kind in ("loading", "seed") or self._is_wanted(ref, new):
            refusal = self._refusal(ref, new)
            if refusal is None:
                self.moves[ref] = new
            else:
                self.refused[ref] = refusal

    def _is_wanted(self, ref: Reference, new: Counterpart) -> bool:
        if ref.name in _SETTINGS:
            return self._code.in_definition(ref.node)
        if new.kind == "rank" and self._code.is_beside_loading(ref.node):
            return True
        return ref.node in self._code or self._may_test_rows(ref)

    def _may_test_rows(self, ref: Reference) -> bool:
        """torch's own tests for a tensor fail on the dialect's, but the dialect's pass on both."""
        parents = self._job.names.parents
        test = parents[ref.node]
        test = parents[test] if isinstance(test, ast.Tuple) else test
        is_test = isinstance(test, ast.Call) and ast.unparse(test.func) == "isinstance"
        if not (ref.name == "torch.is_tensor" or (ref.name == "torch.Tensor" and is_test)):
            return False
        return bool(self._code.feeding) and not self._code.in_model_class(ref.node)

    def _is_alias_of_module(self, ref: Reference) -> bool:
        bindings = self._job.names.assigned.get(ref.node, [])
        return bool(bindings) and all(map(self._job.is_module_alias, bindings))

    def _whole_module(self, ref: Reference) -> Counterpart | None:
        """For a module that is used as a value, as in `getattr(datasets, name)`."""
        if kind_of(ref.name) not in DATA_KINDS or self._is_alias_of_module(ref):
            return None
        return module_counterpart(ref.name, self._job.to)

    def _why_none(self, ref: Reference) -> Verdict:
        if ref.name in _STORED_FORMATS:
            return v.STORED_FORMAT
        if ref.name in ("torch.utils.data", "mindspore.dataset"):
            return v.DYNAMIC
        return v.NO_COUNTERPART.because("Data code uses it, and the dialects do not have it.")

    def _refusal(self, ref: Reference, new: Counterpart) -> Verdict | None:
        if ref.ambiguity and not self._has_fallback(ref, new):
            return v.DYNAMIC.because(ref.ambiguity)
        parent = self._job.names.parents[ref.node]
        if isinstance(parent, ast.Attribute) and not hasattr(new.load(), parent.attr):
            return v.NO_COUNTERPART.because(f"The dialect's {new.name} has no {parent.attr}.")
        if ref.call is None:
            return None
        # A loader's own table explains a wrong argument better, and the source refuses it too.
        if not (new.kind == "loading" and ref.api) and (reason := new.refusal(ref.call)):
            return v.NO_COUNTERPART.because(reason)
        if holder := self._holders.of(ref, ref.call, new):
            return v.KEPT.because(f"It works together with {holder}, which is not ported.")
        return self._tensor_refusal(ref, ref.call) if new.kind == "tensor" else None

    def _tensor_refusal(self, ref: Reference, call: ast.Call) -> Verdict | None:
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        if None in given:
            return v.ARGUMENTS.because("Its keywords do not show in the code.")
        for device in [*call.args, *given.values()] if ref.name == "torch.Generator" else ():
            if not re.fullmatch(r"'cpu'|None|.*(?<!self)(?<!args)\.device", ast.unparse(device)):
                return v.NO_COUNTERPART.because(
                    "Data code draws on the CPU.", "Take the device out, and port again."
                )
        if "requires_grad" in given and ast.unparse(given["requires_grad"]) != "False":
            return v.NO_COUNTERPART.because("Data code's tensors have no gradients.")
        if "return_complex" in given and ast.unparse(given["return_complex"]) != "False":
            return v.NO_COUNTERPART.because("Data code's tensors hold no complex numbers.")
        if "weights_only" in given and ast.unparse(given["weights_only"]) != "True":
            return v.NO_COUNTERPART.because("The dialect loads tensors and plain values only.")
        uses = self._flow.uses(call)
        if ref.name == "mindspore.Tensor" and uses.operations:
            return v.NO_COUNTERPART.because(
                "The dialect's Tensor does no arithmetic.", "Compute in NumPy, and port again."
            )
        for method in () if _ANY_ATTRIBUTES.fullmatch(ref.name) else uses.methods:
            if method in self._code and method.attr not in _ATTRIBUTES[str(framework_of(ref.name))]:
                return v.NO_COUNTERPART.because(f"The dialect's tensors have no {method.attr}.")
        return None

    def _has_fallback(self, ref: Reference, new: Counterpart) -> bool:
        """As in `except ImportError: Dataset = object`. Moving the import ports such a name."""
        parents = self._job.names.parents
        return ref.node is ref.root and all(
            canonical(binding.imported or "") == ref.name
            and isinstance(parents[binding.node], ast.ImportFrom)
            and getattr(binding.node, "name", "") == new.name
            for binding in ref.sources
        )

    def _keep_partners(self) -> None:
        """Port both ends of a flow, or neither."""
        followers = self._followers()
        pending = [ref for ref in followers if self._stays(ref)]
        while pending:
            partner = pending.pop()
            for ref in followers[partner]:
                if self.moves.pop(ref, None):
                    reason = f"It works together with {partner.name}, which is not ported."
                    self.refused[ref] = v.KEPT.because(reason)
                    pending.append(ref)

    def _stays(self, ref: Reference) -> bool:
        if ref.node in self._job.verdicts:
            return self._job.verdicts[ref.node][1].status == "refused"
        return ref not in self.moves and not self._job.rewrite.drops(ref.node)

    def _followers(self) -> dict[Reference, list[Reference]]:
        """For each reference, those that must stay if it does."""
        job = self._job
        followers: dict[Reference, list[Reference]] = defaultdict(list)
        methods_on: dict[ast.AST, list[Reference]] = defaultdict(list)
        flows = {
            ref: self._flow.uses(ref.call or ref.node)
            for ref in job.references.values()
            if ref in self.moves or ref in self.refused
        }
        for ref, uses in flows.items():
            for method in uses.methods:
                methods_on[method].append(ref)
        for ref, uses in flows.items():
            for value in job.names.values(ref.root) if ref.is_alias else ():
                if value in job.references:
                    followers[job.references[value]].append(ref)
                    followers[ref].append(job.references[value])
            for call in uses.calls:
                callee = job.references.get(call.func)
                for taker in [callee] if callee else methods_on[call.func]:
                    if not self._source_takes(taker, ref):
                        followers[taker].append(ref)
                    if callee and not _dialect_takes(taker, ref):
                        followers[ref].append(taker)
        return followers

    def _source_takes(self, taker: Reference, value: Reference) -> bool:
        """Whether `taker`, left as it is, takes what the ported `value` gives."""
        if not _dialect_takes(taker, value) or dtype_name(value.name):
            return False
        if _ONE_WAY.fullmatch(value.name):
            return False
        if value.name.startswith("torchvision.transforms"):
            return not taker.name.startswith("torchvision.utils")
        new = self.moves.get(value)
        if new is not None and new.kind == "tensor":
            takes_any = kind_of(taker.name) in ("loading", "reader")
            return takes_any or _OVERRIDABLE.fullmatch(taker.name) is not None
        return True


def _changes_float_type(ref: Reference) -> bool:
    if ref.name not in ("torch.set_default_dtype", "torch.set_default_tensor_type"):
        return False
    return not re.search(r"\.(float|float32|FloatTensor)'?\)$", ast.unparse(ref.call or ref.node))


def _dialect_takes(taker: Reference, value: Reference) -> bool:
    """Whether the ported `taker` takes what `value`, left as it is, gives."""
    in_one_chain = all(ref.name.startswith("torchvision.transforms") for ref in (taker, value))
    return not (in_one_chain or _ONE_SIDED.fullmatch(value.name))
