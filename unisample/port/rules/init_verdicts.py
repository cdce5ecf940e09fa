"""What the report can say of an initializer. docs/porting-init.md lists the codes."""

from unisample.port import verdicts as v
from unisample.port.verdicts import Verdict

OWN_STREAM = Verdict(
    "equivalent",
    "other-values",
    "It draws the same distribution from unisample.init, which follows the ported seed call and "
    "gives equal weights in every framework. It no longer takes from the framework's generator, so "
    "later draws from that, such as dropout's, change too.",
    "For equal weights before and after the model's port, call unisample.init.seed(n).",
)
FROM_GENERATOR = OWN_STREAM.because(
    "It takes one seed from its generator, and draws the same distribution from unisample.init."
)
NATIVE = OWN_STREAM.because(
    "It draws the same distribution from the target's own generator.",
    "For equal weights before and after the model's port, leave --native out.",
)
OBJECT = Verdict(
    "equivalent",
    "initializer-object",
    "It draws the same distribution from unisample.init. The layer takes it as it did.",
    "When you port the layer, call it on the weight.",
)
OLD_TENSOR = Verdict(
    "equivalent",
    "old-tensor",
    "It draws from unisample.init, and still makes MindSpore's tensor for the code that takes it.",
    "When you port that code, pass the target's dtype.",
)
SEEDS_WEIGHTS = Verdict(
    "equivalent", "seed", "Its seed now goes to unisample.init too.", "Keep also_seed in its port."
)
RENAMED = Verdict("flagged", "renamed", "", "")


def left(reason: str, remedy: str = "Port it with the code that takes its result.") -> Verdict:
    """For a call that goes on working as the source framework's."""
    return v.NO_COUNTERPART.because(f"{reason} It is left as it is, and still runs.", remedy)
