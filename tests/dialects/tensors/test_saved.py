"""`tensors.load` reads what `torch.save` wrote, and `torch.load` what `tensors.save` wrote."""

import argparse
import io
import sys
import zipfile

import pytest
import torch

from unisample.dialects.torch import tensors
from unisample.dialects.torch.tensors.dtypes import DTYPES

GRID = torch.arange(24).reshape(2, 3, 4)


def saved(value, **options):
    torch.save(value, file := io.BytesIO(), **options)
    return io.BytesIO(file.getvalue())


def without_torch(file, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", None)
        return tensors.load(file)


@pytest.mark.parametrize("name", sorted(set(DTYPES) - {"uint16", "uint32", "uint64"}))
def test_types_and_views(name, monkeypatch):
    grid = GRID.to(getattr(torch, name))
    views = [grid, grid[1, :, 1::2], grid.mT, grid[1, 2, 3], grid[2:], grid[:1].expand(5, 3, 4)]
    loaded = without_torch(saved(views), monkeypatch)
    for ours, theirs in zip(loaded, views, strict=True):
        assert (str(ours.dtype), ours.shape) == (str(theirs.dtype), theirs.shape)
        assert ours.tolist() == theirs.tolist()
    loaded[0].zero_()
    assert not loaded[1].any()


def test_plain_values(tmp_path, monkeypatch):
    value = {"a": (1, 2.5, None), "b": [{"é"}, b"\xff", GRID.shape]}
    torch.save(value, tmp_path / "rows.pt")
    assert without_torch(tmp_path / "rows.pt", monkeypatch) == value


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (torch.ones(2), {"_use_new_zipfile_serialization": False}, "no ZIP file"),
        (torch.ones(2, requires_grad=True), {}, "gradients"),
        (torch.ones(2)._neg_view(), {}, "flags"),
        (torch.ones(2).to_sparse(), {}, "holds a torch"),
    ],
)
@pytest.mark.filterwarnings("ignore:Validating sparse")
def test_the_rest_is_left_to_torch(value, options, message, monkeypatch):
    with pytest.raises(ValueError, match=message):
        without_torch(saved(value, **options), monkeypatch)
    assert torch.equal(tensors.load(saved(value, **options)).to_dense(), value.to_dense())


def test_no_class_is_made(monkeypatch):
    with pytest.raises(ValueError, match=r"holds a argparse\.Namespace"):
        without_torch(saved(argparse.Namespace()), monkeypatch)


def test_a_storage_that_is_cut_short_is_an_error(monkeypatch):
    whole, cut = zipfile.ZipFile(saved(GRID)), io.BytesIO()
    with zipfile.ZipFile(cut, "w") as archive:
        for name in whole.namelist():
            archive.writestr(name, whole.read(name)[: 8 if name.endswith("data/0") else None])
    with pytest.raises(ValueError, match="size of buffer"):
        without_torch(cut, monkeypatch)


@pytest.mark.parametrize("name", sorted(set(DTYPES) - {"uint16", "uint32", "uint64"}))
def test_torch_reads_what_is_saved_without_it(name, tmp_path, monkeypatch):
    def value(module):
        grid = module.arange(24).reshape(2, 3, 4).to(getattr(module, name))
        return {"views": [grid, grid.mT, grid[1, :, 1::2], grid[1, 2, 3], grid[2:]], 1: grid.shape}

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", None)
        tensors.save(value(tensors), path := tmp_path / "cache.pt")
    torch.testing.assert_close(torch.load(path), value(torch), rtol=0, atol=0)
    assert (
        without_torch(path, monkeypatch)["views"][1].tolist() == value(torch)["views"][1].tolist()
    )


def test_torch_saves_what_has_gradients():
    tensors.save([torch.ones(1, requires_grad=True), tensors.ones(1)], file := io.BytesIO())
    assert [one.requires_grad for one in torch.load(io.BytesIO(file.getvalue()))] == [True, False]


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    tensors.save([1], path := tmp_path / "cache.pt")
    with pytest.raises(TypeError, match="generator"):
        tensors.save([tensors.ones(1), (one for one in "a")], path)
    assert tensors.load(path) == [1]
