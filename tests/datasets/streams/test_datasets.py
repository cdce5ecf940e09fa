"""Random-access datasets as sources of streams."""

import numpy as np
import pytest

import unisample as us
from tests.chunks import SizedNumbers
from tests.datasets.streams.test_steps import ranks_of
from tests.reading import flat, items, one_state, real_rows, saved

Stream = us.StreamDataset


def test_a_dataset_is_added_to_a_stream_from_either_side():
    data, stream = us.wrap([1, 2]), Stream([3])
    assert (list(data + stream), list(stream + data)) == ([1, 2, 3], [3, 1, 2])
    chunks = us.ChunkDataset(SizedNumbers([3]), 2, shuffle=False)
    assert list(data + chunks) == [1, 2, *Stream(chunks)]
    with pytest.raises(TypeError, match=r"no row numbers.*`dataset \+ stream`"):
        data.concat(stream)


@pytest.mark.parametrize(
    "steps",
    [
        lambda rows: rows.shuffle(50),
        lambda rows: rows.filter(lambda row: True),
        lambda rows: Stream.mix([rows], stop="once"),
    ],
)
def test_a_bad_line_is_skipped_and_named(tmp_path, steps):
    lines = [f'{{"n": {n}}}' if n != 70 else "{" for n in range(200)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(lines))
    stream = steps(Stream(us.JsonlDataset(path)[::-1])).map(lambda row: row["n"])
    before = ranks_of(stream, 8, 2, skip_errors=1)
    rows = real_rows([items(one, 3) for one in before], False)
    after = ranks_of(stream, 5, 3, one_state(before), skip_errors=1)
    rows += real_rows(list(map(items, after)), False)
    assert sorted(rows) == [n for n in range(200) if n != 70]
    assert [row.where for one in after for row in one.skipped] == [f"{path}, line 71"]


def test_a_rank_reads_only_its_own_rows_and_a_resume_replays_none():
    read = []
    stream = Stream(us.wrap(range(400)).map(lambda n: read.append(n) or n)).shuffle(100)
    first, second = (us.Loader(stream, 10, num_replicas=2, rank=1) for _ in range(2))
    rows = items(first, 7)
    second.load_state_dict(saved(first))
    assert flat(rows + items(second)) == read
    assert len(read) == 200


def test_a_state_over_other_rows_is_refused():
    data = us.wrap(range(100))
    with pytest.raises(ValueError, match="datasets is"):
        us.Loader(Stream(data[1:]), 4).load_state_dict(saved(us.Loader(Stream(data[:-1]), 4)))


def test_it_draws_as_the_dataset_does():
    data = us.ArrayDataset(x=np.arange(9)).random_map(lambda row, rng: row["x"] + rng.random())
    assert items(us.Loader(Stream(data), 4, seed=3)) == items(us.Loader(data, 4, seed=3))


def test_a_subclass_keeps_its_own_order():
    class Backwards(us.ArrayDataset):
        def __iter__(self):
            return iter(self[::-1])

    assert [row["x"] for row in Stream(Backwards(x=range(3)))] == [2, 1, 0]
