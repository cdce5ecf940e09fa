"""Whether a model treats each document in a pack as it would treat that document alone.

Nothing in a model's config says so, and one that does not gives no error. So it is run on a few
tokens. Every comparison is exact: a masked token has a weight of zero, and not a small one.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

_LENGTH = 3  # of each of the trial's two documents
_REMEDY = "batch its documents with Pad(...).for_transformers(causal_lm=True), and not with Pack"
_UNMASK = "leave out the attention_mask, which overrules position_ids"


def is_packed(inputs: Any) -> bool:
    """Whether these come from `Pack.for_transformers`, and have been given no 4-D mask since."""
    return (
        isinstance(inputs, Mapping)
        and inputs.keys() >= {"input_ids", "position_ids", "use_cache"}
        and getattr(inputs.get("attention_mask"), "ndim", 2) == 2
    )


def check_packing(model: torch.nn.Module, batch: Mapping[str, Any]) -> None:
    """Raise ValueError unless the model keeps apart the documents in batches like this one.

    The Trainer does this by itself. The model's weights, gradients and mode are left as they are.

    Args:
        model: A causal language model.
        batch: From `Pack(...).for_transformers()`, such as `loader.peek()`.
    """
    if not is_packed(batch):
        raise ValueError(f"batch must come from Pack.for_transformers, got the columns {[*batch]}")
    if fault := _find_fault(model, batch.keys(), several=len(batch["input_ids"]) > 1):
        raise ValueError(fault)


class PackingGuard:
    """Checks a model at batches 1, 2, 4, 8...: a layer that starts at zero mixes nothing yet."""

    def __init__(self, columns: Collection[str] | None) -> None:
        self._columns = columns
        self._batches = 0
        self._faults: dict[bool, str | None] = {}

    def check(self, model: Any, batch: Mapping[str, Any]) -> None:
        self._batches += 1
        if self._batches.bit_count() == 1:
            # Both kinds, so that ranks which share a model's weights run it equally often.
            given = [name for name in batch if self._columns is None or name in self._columns]
            self._faults = {kind: _find_fault(model, given, kind) for kind in (False, True)}
        if fault := self._faults[len(batch["input_ids"]) > 1]:
            raise ValueError(fault)


def _find_fault(model: torch.nn.Module, columns: Collection[str], several: bool) -> str | None:
    """`several` packs in a batch are a case of their own: flash attention separates only one."""
    name, trial = type(model).__name__, _Trial(model, columns, packs=1 + several)
    with _evaluating(model), torch.no_grad():
        if trial.mixes_documents():
            packs = "several packs" if several else "one pack"
            remedy = _UNMASK if "attention_mask" in columns else _REMEDY
            return f"in a batch of {packs}, {name} lets a document see the one before; {remedy}"
        if trial.numbers_tokens_otherwise():
            return f"{name} does not number a document's tokens from 0 by position_ids; {_REMEDY}"
    return None


class _Trial:
    def __init__(self, model: Any, columns: Collection[str], packs: int) -> None:
        self._model, self._columns = model, columns
        places = torch.arange(2 * _LENGTH, device=next(model.parameters()).device).repeat(packs, 1)
        self._places, self._is_first = places, places < _LENGTH
        self._tokens = places % 2 + 2  # the lowest ids are often special

    def mixes_documents(self) -> bool:
        positions, tokens = self._places % _LENGTH, self._tokens
        others = torch.where(self._is_first, tokens ^ 1, tokens)
        one, other = (self._logits(ids, positions)[:, _LENGTH:] for ids in (tokens, others))
        # Experts round a token by which others they are given, so a difference proves nothing.
        return not torch.equal(one, other) and self._has_gradient_across(positions)

    def numbers_tokens_otherwise(self) -> bool:
        """RoBERTa, for one, would start after its padding id if it were given no positions."""
        given, own = (self._logits(self._tokens, places) for places in (self._places, None))
        return not torch.equal(given, own)

    def _has_gradient_across(self, positions: torch.Tensor) -> bool:
        if not hasattr(self._model, "get_input_embeddings"):
            return True
        embedded: list[torch.Tensor] = []

        def watch(module: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
            embedded.append(output.detach().requires_grad_())
            return embedded[-1].clone()

        with self._model.get_input_embeddings().register_forward_hook(watch), torch.enable_grad():
            second = self._logits(self._tokens, positions)[:, _LENGTH:]
            if [one.shape[:2] for one in embedded] != [self._tokens.shape]:
                return True
            (gradient,) = torch.autograd.grad(second.float().square().sum(), embedded)
        return bool(gradient[self._is_first].any())

    def _logits(self, tokens: torch.Tensor, positions: torch.Tensor | None) -> torch.Tensor:
        given: dict[str, Any] = {"input_ids": tokens, "labels": tokens, "position_ids": positions}
        given |= {"use_cache": False, "attention_mask": torch.ones_like(tokens)}
        output = self._model(**{name: given[name] for name in given if name in self._columns})
        if isinstance(output, tuple) and len(output) > 1:
            output = output[1]  # after the loss
        logits = output.get("logits") if isinstance(output, Mapping) else output
        if not isinstance(logits, torch.Tensor) or logits.shape[:2] != tokens.shape:
            raise ValueError(
                f"{type(self._model).__name__} returns no logits for each token, which would show "
                f"whether it keeps packed documents apart; return them, or {_REMEDY}"
            )
        return logits


@contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Without dropout, and with the run's random numbers left where they are."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        with torch.random.fork_rng(devices=[]):
            model.eval()
            yield
    finally:
        for module, mode in modes:
            module.training = mode
