import pickle
import shutil
import struct

import numpy as np
import pytest

import unisample as us
from unisample.datasets.formats import tokens as module


def write(folder, sizes, dtype="uint16"):
    """Files that count from 0, raw and .npy in turn."""
    folder.mkdir(exist_ok=True)
    parts = np.split(np.arange(sum(sizes), dtype=dtype), np.cumsum(sizes)[:-1])
    for number, part in enumerate(parts):
        np.save(folder / f"{number}.npy", part) if number % 2 else part.tofile(
            folder / f"{number}.bin"
        )
    return folder


@pytest.mark.parametrize("dtype", ["uint16", ">u4"])
@pytest.mark.parametrize("sizes", [[9], [64], [65], [8, 1], [3, 0, 0, 2, 1, 40, 17, 8] * 3])
def test_every_target_comes_once(sizes, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_MAX_MAPPED", 3)
    data = us.TokenDataset(write(tmp_path, sizes, dtype), 8, dtype=dtype)
    batches = list(us.Loader(pickle.loads(pickle.dumps(data)), 5, shuffle=True))
    tokens, targets = (np.concatenate([b[name] for b in batches]) for name in ("tokens", "targets"))
    assert tokens.dtype == targets.dtype == np.int64
    assert sorted(targets.ravel()) == list(range(1, (sum(sizes) - 1) // 8 * 8 + 1))
    np.testing.assert_array_equal(tokens + 1, targets)
    assert not np.shares_memory(*batches[0].values())
    assert data[0]["tokens"].tolist() == list(range(8))


@pytest.mark.parametrize(("backend", "name"), [("torch", "int64"), ("jax", "int32")])
def test_the_backends_own_integer(backend, name, tmp_path):
    data = us.TokenDataset(write(tmp_path, [99]), 8, dtype="uint16")
    assert name in str(us.Loader(data, 2, backend=backend).peek()["tokens"].dtype)


def test_several_mix(tmp_path):
    first, second = (
        us.TokenDataset(write(tmp_path / str(n), [n]), 4, dtype="u2") for n in (99, 999)
    )
    sampler = us.MixtureSampler([first, second], [1, 1], num_samples=40)
    steps = us.Loader(first + second, 40, sampler=sampler, with_info=True)
    assert (steps.peek()[1].indices < len(first)).sum() == 20


def test_llmc_files_tell_their_type(tmp_path):
    header = struct.pack("<3i", 20240520, 1, 9).ljust(1024, b"\0")
    (tmp_path / "a.bin").write_bytes(header + np.arange(9, dtype="<u2").tobytes())
    assert us.TokenDataset(tmp_path, 8)[0]["targets"].tolist() == list(range(1, 9))


def test_a_copy_resumes_and_other_tokens_are_refused(tmp_path):
    def loader(folder, length=8):
        return us.Loader(us.TokenDataset(folder, length, dtype="u2"), 2)

    state = loader(write(tmp_path / "a", [50, 15])).state_dict()
    loader(shutil.copytree(tmp_path / "a", tmp_path / "b")).load_state_dict(state)
    np.zeros(50, "u2").tofile(tmp_path / "b/0.bin")
    with pytest.raises(ValueError, match="same files"):
        loader(tmp_path / "b").load_state_dict(state)


def test_a_state_knows_every_token(tmp_path, monkeypatch):
    def loader():
        return us.Loader(us.TokenDataset(tmp_path, 8, dtype="u2"), 2)

    write(tmp_path, [50_000])
    state = loader().state_dict()
    np.memmap(tmp_path / "0.bin", "u2", "r+")[25_000] = 0
    with pytest.raises(ValueError, match="same files"):
        loader().load_state_dict(state)
    monkeypatch.setattr(module, "version_mark", None)
    assert len(list(loader())) == 3125  # nothing is hashed without a checkpoint


def test_a_file_that_is_cut_while_open(tmp_path):
    data = us.TokenDataset(write(tmp_path, [9000]), 8, dtype="u2")
    data[0]
    (tmp_path / "0.bin").write_bytes(b"")
    with pytest.raises(ValueError, match=r"0\.bin: it has changed"):
        data[1000]


def test_errors(tmp_path):
    write(tmp_path, [9, 9])
    np.save(tmp_path / "floats.npy", np.ones(20))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "1.npy").read_bytes()[:-2])
    np.savez(tmp_path / "a.npz", np.ones(9))
    for name, length, dtype, message in [
        ("0.bin", 4, None, "pass dtype="),
        ("0.bin", 2, "uint32", "no whole number"),
        ("0.bin", 9, "uint16", "below the number of tokens, 9"),
        ("1.npy", 4, "int64", "header says uint16"),
        ("cut.npy", 4, None, "truncated"),
        ("floats.npy", 4, None, "must be integers"),
        ("a.npz", 4, "uint16", "raw tokens"),
    ]:
        with pytest.raises(ValueError, match=message):
            us.TokenDataset(tmp_path / name, length, dtype=dtype)


def test_a_git_lfs_pointer_is_not_taken_for_tokens(tmp_path):
    (path := tmp_path / "a.bin").write_text("version https://git-lfs.github.com/spec/v1\nsize 1\n")
    with pytest.raises(ValueError, match="git lfs pull"):
        us.TokenDataset(path, 4, dtype="uint8")
