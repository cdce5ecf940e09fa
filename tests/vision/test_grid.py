import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageShow

import unisample as us
from tests.vision.pictures import MEAN, STD, gap, noise, write_folder
from unisample import vision


@pytest.fixture
def captions(monkeypatch):
    found = []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda _, at, text, *how: found.append(text))
    return found


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
def test_normalisation_is_undone_and_nothing_moves(tmp_path, layout, captions):
    folder, crop = us.ImageFolder(write_folder(tmp_path)), vision.RandomResizedCrop(120)
    pipeline = vision.Compose([crop, vision.Normalize(MEAN, STD, layout=layout)])
    loader = us.Loader(folder[1:].random_map(pipeline), 5, shuffle=True, backend="torch")
    state = loader.state_dict()
    loader.show(tmp_path / "batch.png")
    expected = us.Loader(folder[1:].random_map(crop), 5, shuffle=True).peek()
    assert gap(Image.open(tmp_path / "batch.png").crop((6, 6, 126, 126)), expected["image"][0]) == 0
    assert captions == [folder.classes[label] for label in expected["label"]]
    assert loader.state_dict() == state


def test_pairs_of_floats_and_mixed_labels(tmp_path, captions):
    images = noise(4 * 8, 8)[..., 0].reshape(4, 1, 8, 8).astype(np.float32)
    loader = us.Loader(us.ArrayDataset(images, np.arange(4)), 4, last_batch="pad")
    grid = loader.map(vision.MixUp(num_classes=4)).show(tmp_path / "a.png", classes="abcd", count=3)
    assert len(captions) == 3
    assert {part[0] for part in captions[1].split("\n")} == {"a", "b"}
    assert np.asarray(grid).min() == 0


def test_without_a_viewer_it_asks_for_a_path(monkeypatch):
    monkeypatch.setattr(ImageShow, "_viewers", [])
    with pytest.raises(RuntimeError, match="pass a path"):
        us.Loader([noise(8, 8)], 1).show()


def test_a_batch_with_no_image():
    with pytest.raises(ValueError, match="pass image="):
        us.Loader(us.ArrayDataset(x=range(4), y=range(4)), 2).show()


def test_several_sizes_and_no_filler_rows(tmp_path, captions):
    loader = us.Loader(us.ImageFolder(write_folder(tmp_path, 3)), 8, last_batch="pad")
    loader.show(tmp_path / "batch.png")
    assert captions == ["ant", "bee", "cat"]
