import numpy as np
import pytest

import unisample as us
from tests.vision.pictures import rng
from unisample import vision

MIXUP, CUTMIX = vision.MixUp(num_classes=6), vision.CutMix(num_classes=6)


def plain(shape=(3, 10, 14), dtype=np.float32):
    """Each image is all its label."""
    images = np.multiply.outer(np.arange(6), np.ones(shape)).astype(dtype)
    return us.ArrayDataset(image=images, label=np.arange(6))


@pytest.mark.parametrize("shape", [(3, 10, 14), (10, 14, 3), (10, 14)])
@pytest.mark.parametrize("mix", [MIXUP, CUTMIX, vision.RandomChoice([MIXUP, CUTMIX])], ids=repr)
def test_labels_have_the_shares_of_their_images(mix, shape):
    loader = us.Loader(plain(shape), 6, shuffle=True).map(mix)
    for batch in loader.steps(20):
        images, labels = batch["image"], batch["label"]
        assert (images.dtype, labels.dtype, labels.shape) == (np.float32, np.float32, (6, 6))
        np.testing.assert_allclose(labels.sum(1), 1, atol=1e-6)
        np.testing.assert_allclose(images.reshape(6, -1).mean(1), labels @ np.arange(6), atol=1e-5)


@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
def test_shares_are_distributed_as_torchvisions(name):
    import torch
    from scipy.stats import ks_2samp
    from torchvision.transforms import v2

    torch.manual_seed(0)
    images, labels = plain()[list(range(6))].values()
    ours, theirs = (getattr(module, name)(num_classes=6, alpha=0.5) for module in (vision, v2))
    tensors, random = (torch.tensor(images), torch.tensor(labels)), rng()
    own = np.array([ours((images, labels), random)[1][1] for _ in range(800)])
    expected = np.array([theirs(*tensors)[1][1].numpy() for _ in range(800)])
    for column in 0, 1:
        assert ks_2samp(own[:, column].round(4), expected[:, column].round(4)).pvalue > 1e-3
    assert (images[1] == 1).all()


def test_a_resumed_run_mixes_alike():
    def loader(**options):
        return us.Loader(plain(), 2, **options).map(MIXUP)

    expected, stopped, resumed = list(loader().steps(5)), loader(), loader(num_workers=2)
    list(stopped.steps(2))
    resumed.load_state_dict(stopped.state_dict())
    np.testing.assert_equal(list(resumed.steps(3)), expected[2:])
    with pytest.raises(ValueError, match="seed"):
        loader(seed=1).load_state_dict(stopped.state_dict())


@pytest.mark.parametrize(
    ("dataset", "mix", "message"),
    [
        (plain(dtype=np.uint8), MIXUP, "Normalize first"),
        (plain(), vision.MixUp(), "num_classes"),
        (plain(), vision.MixUp(num_classes=5), "from 0 to 4"),
        (plain((3, 3, 3)), CUTMIX, "layout="),
        (plain(), vision.CutMix(num_classes=6, label="cls"), "label="),
    ],
)
def test_errors(dataset, mix, message):
    with pytest.raises((TypeError, ValueError), match=message):
        us.Loader(dataset, 6).map(mix).peek()
