"""What the report can say of a call. docs/porting.md lists the codes."""

from typing import Literal, NamedTuple, get_args

Status = Literal["exact", "equivalent", "flagged", "refused"]
STATUSES: tuple[Status, ...] = get_args(Status)
Area = Literal["data", "init"]
AREAS: tuple[Area, ...] = get_args(Area)


class Verdict(NamedTuple):
    status: Status
    code: str
    reason: str
    remedy: str

    @property
    def needs_review(self) -> bool:
        return self.status in ("flagged", "refused")

    def because(self, reason: object, remedy: str = "") -> "Verdict":
        return self._replace(reason=str(reason), remedy=remedy or self.remedy)


SAME = Verdict("exact", "same", "It gives the same values.", "Nothing to do.")

GLOBAL_ORDER = Verdict(
    "equivalent",
    "global-generator",
    "It draws from the global generator, which the model shares, so the order may differ from the "
    "original's. It takes a new stream from the seed of manual_seed.",
    "For an identical order, pass generator= in the original, and port again.",
)
GLOBAL_VALUES = GLOBAL_ORDER.because(
    "It draws from the global generator, which the model shares, so its values may differ from the "
    "original's. They follow the seed of manual_seed.",
    "For identical values, pass generator= in the original, and port again.",
)
WORKER_SEEDS = GLOBAL_VALUES.because(
    "The order is the same. Its workers' seeds come from the global generator, which the model "
    "shares, so what they draw may differ from the original's."
)
ROUNDING = Verdict(
    "equivalent",
    "rounding",
    "On tensors, its results may be rounded otherwise: in a float's last bits, or by a grey level.",
    "Compare with --atol.",
)
OTHER_VALUES = Verdict(
    "equivalent",
    "other-values",
    "It draws other random values from the same distribution.",
    "For identical values, use unisample.init with a seed on both sides.",
)
WORKER_DRAWS = OTHER_VALUES.because(
    "It gives the same rows, but a function of yours that draws on its workers gets other values.",
    "For identical values, set num_parallel_workers=1 on both sides.",
)
OTHER_ORDER = Verdict(
    "equivalent",
    "other-order",
    "A shuffle takes torch's order, which follows the seed.",
    "Nothing to do.",
)
SEEDS = Verdict(
    "equivalent",
    "seed",
    "It seeds the data order and the target's generator. The model's random values differ.",
    "Nothing to do.",
)
RETARGETED = Verdict(
    "equivalent",
    "backend",
    "It is unisample's already, and now makes the target's tensors.",
    "Nothing to do.",
)
RANKS = Verdict(
    "equivalent",
    "process-group",
    "It takes its rank from the target's process group, or from torch's where there is one.",
    "Start the target's process group first, or pass num_replicas and rank.",
)
NO_GPU = Verdict(
    "equivalent",
    "device",
    "It is False unless torch is loaded.",
    "Check that it decides only where tensors go; the loader's device= places batches.",
)
OWN_LOADER = Verdict(
    "equivalent",
    "own-loader",
    "It is taken for a loader by its name, and now gives the target's tensors.",
    "If it serves the model instead, rename it in the original, and port again.",
)
MENDED = Verdict("equivalent", "mended", "", "Expect other results than the original's there.")

GENERATOR = Verdict(
    "flagged",
    "own-generator",
    "Its own generator or seed does not carry over.",
    "Draw with unisample.init and seed=, or rely on the global seed.",
)
OPTION = Verdict("flagged", "option", "", "Take it out, or do its work yourself.")
NEEDS_X64 = OPTION.because(
    "JAX has 64-bit types only under jax_enable_x64.", "Turn that on, or take a 32-bit type."
)
ON_GPU = Verdict(
    "flagged",
    "device",
    "Without torch, data code runs on the CPU, and another device is an error.",
    "Take the device out, and pass device= to the DataLoader.",
)
STAYS_ON_CPU = ON_GPU.because("Without torch, it leaves the tensor on the CPU.")

ANY_NAME = Verdict(
    "flagged",
    "dynamic",
    "It is now the dialect's module, and which of its names are used is known only when it runs.",
    "Check that the dialect has them; any other is an AttributeError.",
)

NO_COUNTERPART = Verdict(
    "refused", "no-counterpart", "The target has no equal of this.", "Write it by hand."
)
STORED_FORMAT = NO_COUNTERPART.because(
    "Only MindSpore reads this format.",
    "With MindSpore, run unisample.write(dataset, folder) once; then use unisample.read(folder).",
)
TRAINER = NO_COUNTERPART.because(
    "It reads datasets with torch's loader and collators, which need torch's tensors.",
    "Replace it with a loop over a DataLoader, and port again.",
)
DEFAULT_TYPE = NO_COUNTERPART.because(
    "The dialect's tensors are float32 by default, whatever torch's are.",
    "Write dtype= where data code makes floats.",
)
KEPT = Verdict("refused", "kept", "", "Replace that, and port again.")
ARGUMENTS = Verdict("refused", "arguments", "", "Write the arguments out, and port again.")
DYNAMIC = Verdict(
    "refused",
    "dynamic",
    "What this stands for is known only when it runs.",
    "Name the function or class directly, and port again.",
)
KEY = Verdict(
    "refused",
    "key",
    "A JAX key carries over only as a number written in the code.",
    "Use unisample.init with seed=, or the target's global generator.",
)
