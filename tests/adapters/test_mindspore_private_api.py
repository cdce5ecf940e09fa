"""A change to a private name of MindSpore is an error, never a wrong order or state."""

import functools
import inspect
import pkgutil
import subprocess
import sys

import mindspore as ms
import mindspore.dataset as ds
import pytest
from mindspore.common import initializer
from mindspore.dataset import transforms

from tests.adapters.test_mindspore import epochs, read, train, via_loader, via_sampler
from unisample import init
from unisample.adapters.mindspore import as_initializer
from unisample.adapters.mindspore.backend import BACKEND
from unisample.generators import generators_kept

NODES = "mindspore.dataset.engine.datasets"
ITERATOR = "mindspore.dataset.engine.iterators:Iterator"
either_source = pytest.mark.parametrize("make", [via_loader, via_sampler])
refused = functools.partial(pytest.raises, RuntimeError, match="unisample relies on")


def owner_and_name(path):
    owner, _, name = path.rpartition(".")
    return pkgutil.resolve_name(owner), name


def rename_in(function, old, new):
    """Make a function use another name for an attribute, a global or an argument."""
    code = function.__code__
    fields = {
        field: tuple(new if name == old else name for name in getattr(code, field))
        for field in ("co_names", "co_varnames")
    }
    return code.replace(**fields)


def unwrapped(path):
    return inspect.unwrap(pkgutil.resolve_name(path))


CALLERS = {
    f"{NODES}:Dataset.create_ir_tree": [
        f"{ITERATOR}.__init__",
        f"{NODES}:Dataset._init_tree_getters",
        f"{NODES}:Dataset._Dataset__init_size_getter",
    ],
    f"{NODES}:Dataset.parse_tree": [f"{NODES}:Dataset.create_ir_tree"],
    "mindspore.train:Model._train": ["mindspore.train:Model.train"],
}


@either_source
@pytest.mark.parametrize("path", CALLERS)
def test_a_renamed_function(monkeypatch, make, path):
    owner, name = owner_and_name(path)
    function = getattr(owner, name)
    monkeypatch.setattr(owner, "renamed", function, raising=False)
    for caller in map(unwrapped, CALLERS[path]):
        monkeypatch.setattr(caller, "__code__", rename_in(caller, name, "renamed"))
    dataset = make()[1]
    dataset = dataset.children[0] if dataset.children else dataset  # parse_tree calls itself
    monkeypatch.delattr(owner, name)
    with refused():
        train(dataset, 3, initial_epoch=1)


@either_source
@pytest.mark.parametrize("path", [*CALLERS, f"{ITERATOR}.__init__"])
def test_a_function_replaced_by_one_of_another_name(monkeypatch, make, path):
    owner, name = owner_and_name(path)
    function = getattr(owner, name)

    def another(self, *args, **options):
        return function(self, *args, **options)

    monkeypatch.setattr(owner, name, another)
    with refused():
        train(make()[1], 3, initial_epoch=1)


@either_source
@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("mindspore.train:Model._train", "initial_epoch"),
        ("mindspore.train:Model._train", "train_dataset"),
        (f"{ITERATOR}.__init__", "num_epochs"),
        (f"{NODES}:_ToDevice.__init__", "num_epochs"),
        (f"{NODES}:Dataset.create_ir_tree", "self"),
    ],
)
def test_a_renamed_argument(monkeypatch, make, path, name):
    function = unwrapped(path)
    monkeypatch.setattr(function, "__code__", rename_in(function, name, "renamed"))
    with refused():
        read(make()[1])


@either_source
@pytest.mark.parametrize(
    "path",
    [
        f"{NODES}._ToDevice",
        f"{NODES}.MapDataset",
        f"{NODES}.RepeatDataset",
        f"{NODES}:Dataset._init_tree_getters",
    ],
)
def test_a_removed_name(monkeypatch, make, path):
    dataset = make()[1].repeat(2)
    monkeypatch.delattr(*owner_and_name(path))
    with refused():
        read(dataset)


def test_a_renamed_attribute_of_a_node():
    dataset = via_sampler()[1]
    dataset.renamed = vars(dataset).pop("drop_remainder")
    with refused():
        read(dataset)


@pytest.mark.parametrize(
    ("path", "use"),
    [
        ("mindspore.dataset:Sampler.get_indices", via_sampler),
        (
            "mindspore.common.initializer:Initializer._initialize",
            lambda: as_initializer(init.zeros),
        ),
        ("mindspore.common.initializer._numpy_seed", lambda: BACKEND.seed_globally(1)),
        ("mindspore.dataset.config._config", lambda: BACKEND.set_dataset_seed(1)),
        ("mindspore.communication:GlobalComm.INITED", lambda: BACKEND.process_group(None, None)),
        (
            "mindspore.dataset.transforms.py_transforms_util.FuncWrapper",
            lambda: BACKEND.transforms_in(print),
        ),
        (
            "mindspore.dataset.transforms.py_transforms_util.Implementation",
            lambda: BACKEND.call_transform(transforms.Duplicate(), 0, (1,)),
        ),
    ],
)
def test_a_removed_hook(monkeypatch, path, use):
    monkeypatch.delattr(*owner_and_name(path))
    with refused():
        use()


@either_source
def test_a_pipeline_built_by_an_unknown_caller(make):
    dataset = make()[1]
    for build in (dataset.create_ir_tree, dataset.parse_tree):
        with refused():
            build()


@either_source
def test_a_caller_is_known_by_its_code_and_not_its_name(make):
    def _train(train_dataset, initial_epoch):
        return read(train_dataset)

    assert [_train(make()[1], 2)] == epochs(1)


@either_source
def test_probes_use_up_nothing(make, tmp_path):
    dataset = make()[1]
    dataset.get_col_names(), dataset.get_batch_size(), dataset.num_classes()
    dataset.save(str(tmp_path / "rows.mindrecord"))
    assert [read(dataset)] == epochs(1)


def test_importing_the_adapter_needs_no_seed_hook():
    program = (
        "from mindspore.common import initializer\n"
        "del initializer._numpy_seed\n"
        "import unisample.adapters.mindspore.backend\n"
        "assert not hasattr(initializer, '_numpy_seed')"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_seed_hook_is_removed_once_mindspore_is_seeded_again():
    def draw_after(seed):
        seed(3)
        return initializer.initializer("normal", 3).init_data().tolist()

    dataset_seed = ds.config.get_seed()
    with generators_kept():
        draw_after(ms.set_seed)
        own = initializer._numpy_seed
        assert draw_after(BACKEND.seed_globally) == draw_after(BACKEND.seed_globally)
        assert initializer._numpy_seed is not own
        draw_after(ms.set_seed)
    BACKEND.set_dataset_seed(dataset_seed)
    assert initializer._numpy_seed is own
    assert own.__module__ == initializer.__name__
