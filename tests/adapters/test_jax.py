import copy
import pickle
from functools import partial

import jax
import ml_dtypes
import numpy as np
import pytest
from jax import P

import unisample as us
from tests.reading import flat, items, plain, saved
from unisample.adapters.jax import as_initializer, batches


def sharding(shape=(8,), spec=None):
    mesh = jax.make_mesh(shape, ("data", "model")[: len(shape)])
    return jax.NamedSharding(mesh, P("data") if spec is None else spec)


def test_pad_gives_one_shape_and_one_trace():
    traces = []

    @jax.jit
    def count(batch, mask):
        traces.append(batch["x"].shape)
        return mask.sum()

    loader = us.Loader(us.ArrayDataset(x=np.ones((10, 3))), 4, last_batch="pad")
    for _ in range(3):
        assert [int(count(*step)) for step in batches(loader)] == [4, 4, 2]
    assert traces == [(4, 3)]
    assert count._cache_size() == 1


@pytest.mark.parametrize(
    "values",
    [
        np.array([2**31]),
        np.array([-(2**31) - 1]),
        np.array([2**32 + 5], "u8"),
        np.array([1e300]),
        np.array([1e300j]),
    ],
)
def test_nothing_wraps_or_overflows_silently(values):
    loader = us.Loader(us.ArrayDataset(ids=values), 1)
    with pytest.raises(OverflowError, match=r"column 'ids': .*jax_enable_x64"):
        list(batches(loader))
    with jax.enable_x64():
        assert items(batches(loader)) == [{"ids": values.tolist()}]


def test_values_that_fit_are_narrowed():
    data = us.ArrayDataset(np.array([2**31 - 1, -(2**31)]), np.array([np.inf, 0.1]))
    ((ints, floats),) = batches(us.Loader(data, 2))
    assert (ints.dtype, ints.tolist()) == (np.int32, [2**31 - 1, -(2**31)])
    assert floats.tolist() == [np.inf, np.float32(0.1)]


@pytest.mark.parametrize("prefetch", [0, 1, 50])
def test_state_counts_what_was_received(prefetch):
    first, second = us.Loader(range(40), 2), us.Loader(range(40), 2)
    items(batches(first, prefetch=prefetch), 3)
    second.load_state_dict(saved(first))
    assert flat(items(batches(second, prefetch=prefetch))) == list(range(6, 40))


def test_an_error_read_ahead_waits_its_turn():
    loader, got = us.Loader([1, 2, 2**40, 4], 1), []
    with pytest.raises(OverflowError):
        got.extend(batches(loader, prefetch=3))
    assert (plain(got), loader.state_dict()["position"]) == ([[1], [2]], 2)


@pytest.mark.parametrize("place", [lambda: jax.devices()[3], lambda: "cpu:3"])
def test_a_device(place):
    loader = us.Loader(range(20), 2, backend="jax", device=place())
    for steps in (loader, batches(loader), batches(us.Loader(range(20), 2), place())):
        assert {(batch.device, batch.committed) for batch in steps} == {(jax.devices()[3], True)}


@pytest.mark.parametrize(
    ("shape", "spec", "rows"), [((8,), P("data"), 2), ((4, 2), P("data", "model"), 4)]
)
def test_eight_devices(shape, spec, rows):
    x, place = np.arange(200).reshape(100, 2), sharding(shape, spec)
    loader = us.Loader(us.ArrayDataset(x=x, y=x[:, 0]), 16, last_batch="pad")
    steps = list(batches(loader, sharding=place))
    for batch, mask in steps:
        assert batch["x"].sharding == place
        assert {
            len(shard.data) for leaf in (*batch.values(), mask) for shard in leaf.addressable_shards
        } == {rows}
    assert np.array_equal(np.concatenate([np.asarray(b["x"])[np.asarray(m)] for b, m in steps]), x)


@pytest.mark.parametrize(("size", "batch_size"), [(20, 16), (24, 12)])
def test_a_batch_that_the_sharding_cannot_take_is_refused_at_once(size, batch_size):
    with pytest.raises(ValueError, match=r"multiple of 8 .*'pad'.*'drop'"):
        batches(us.Loader(range(size), batch_size), sharding=sharding())
    with pytest.raises(ValueError, match="multiple of 8"):
        us.Loader(range(size), batch_size, backend="jax", device=sharding())


def test_a_remainder_that_the_sharding_cannot_take_is_refused_at_load():
    first, second = (
        us.Loader(range(32), 3),
        us.Loader(range(32), 8, backend="jax", device=sharding()),
    )
    items(first, 2)
    with pytest.raises(ValueError, match=r"'pad'.*'drop'"):
        second.load_state_dict(saved(first))
    assert flat(items(second)) == list(range(32))


def test_ever_changing_shapes():
    rows = [[1] * length for length in range(1, 60)]
    assert items(batches(us.Loader(rows, 1))) == [[row] for row in rows]


@pytest.mark.parametrize(
    "context",
    [
        lambda: jax.set_mesh(sharding().mesh),
        jax.disable_jit,
        lambda: jax.transfer_guard("disallow"),
        lambda: jax.debug_nans(True),
    ],
)
def test_all_batches_are_placed_alike_under_any_setting(context):
    loader = us.Loader(np.full(20, np.nan, "f4"), 2, backend="jax")
    list(loader)
    with context():
        assert len({(batch.sharding, batch.committed) for batch in loader}) == 1
        assert next(iter(loader)).sharding == jax.device_put(np.ones(2, "f4")).sharding


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))])
@pytest.mark.parametrize("kind", ["device", "single", "named"])
def test_a_loader_on_a_device_can_be_copied(clone, kind):
    place = {
        "device": jax.devices()[3],
        "single": jax.device_put(0, jax.devices()[3]).sharding,
        "named": jax.NamedSharding(jax.make_mesh((4, 2), ("a", "b")), jax.P("a")),
    }[kind]
    loader = us.Loader(range(8), 4, backend="jax", device=place)
    other = clone(loader)
    assert other.device == copy.copy(loader).device == place
    assert next(iter(other)).sharding == next(iter(loader)).sharding


@pytest.mark.parametrize("forbid", [jax.no_tracing, jax.no_execution])
@pytest.mark.parametrize("place", [lambda: None, lambda: jax.devices()[3], sharding])
def test_placing_batches_neither_traces_nor_executes_where_that_is_forbidden(forbid, place):
    values, device = np.arange(80 * 13).reshape(80, 13), place()
    loader = us.Loader(values, 8, backend="jax", device=device)
    jax.clear_caches()
    with forbid(True):
        steps = [*loader, *batches(us.Loader(values, 8), device)]
    assert np.array_equal(np.concatenate(steps), np.concatenate([values, values]))


FLOAT8 = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
SMALL_TYPES = ["bfloat16", "float4_e2m1fn", "int2", "int4", "uint2", "uint4"]


@pytest.mark.parametrize("name", [*SMALL_TYPES, *(f"float8_{name}" for name in FLOAT8)])
@pytest.mark.parametrize("rows", [np.asarray, list])
def test_the_small_types_that_jax_holds_keep_their_type(name, rows):
    values = np.ones((10, 2)).astype(getattr(ml_dtypes, name))
    steps = list(us.Loader(rows(values), 2, backend="jax"))
    assert [(step.dtype, step.tolist()) for step in steps] == [(values.dtype, [[1, 1]] * 2)] * 5


@pytest.mark.parametrize("dtype", [np.longdouble, np.clongdouble, "V4"])
def test_a_type_that_jax_lacks_is_refused(dtype):
    with pytest.raises(TypeError, match="column 'x': JAX has no type for"):
        list(us.Loader(us.ArrayDataset(x=np.zeros(4, dtype)), 2, backend="jax"))


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("target", [lambda: P("data"), sharding], ids=["spec", "named"])
def test_an_initializer_takes_out_sharding_as_jaxs_own_do(wrap, target):
    ours, key = as_initializer(us.init.normal), jax.random.key(0)
    with jax.set_mesh(sharding().mesh):
        made, native = (
            wrap(partial(one, shape=(8, 2), out_sharding=target()))(key)
            for one in (ours, jax.nn.initializers.normal())
        )
    assert made.sharding == native.sharding
    assert np.array_equal(made, ours(key, (8, 2)))
