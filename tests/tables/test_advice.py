"""The code in the `instead` sentences runs as it is written, and does what it stands in for."""

import importlib
import re

import grain
import mindspore
import mindspore.dataset as ds
import mindspore.mindrecord
import numpy as np
import pytest
import torch
import torchvision.transforms.v2
from PIL import Image

import unisample as us
from unisample import tables, vision
from unisample.tables import plain, rows_of

TABLES = tables.load_all()
SENTENCES = {
    concept: [text for row in (table, *table.members) for text in row.instead.values()]
    for concept, table in TABLES.items()
}
CODE = re.compile(r"\w[(\[]|lambda|==")
PIXELS = (np.arange(24 * 32 * 3) ** 2 % 251).astype("uint8").reshape(24, 32, 3)
IMAGE = Image.fromarray(PIXELS)

THROUGH_THE_DIALECT = re.compile(r"Use (.*Lambda\(.*\)), with (\w+) from ([\w.]+)\.")
ARGUMENTS = {
    "adjust_gamma": "2.0",
    "adjust_sharpness": "2.0",
    "affine": "10, [1, 2], 1.1, [5, 0]",
    "posterize": "3",
    "resized_crop": "1, 2, 10, 12, [8, 8]",
    "solarize": "100",
    "RandomAdjustSharpness": "2.0, p=1",
    "RandomAutocontrast": "p=1",
    "RandomEqualize": "p=1",
    "RandomInvert": "p=1",
    "RandomPosterize": "3, p=1",
    "RandomResize": "12, 13",
    "RandomSolarize": "100, p=1",
}
DRAWN = {"AutoAugment", "RandomChannelPermutation", "RandomPerspective", "TrivialAugmentWide"}


@pytest.mark.parametrize(
    "text",
    [text for texts in SENTENCES.values() for text in texts if THROUGH_THE_DIALECT.fullmatch(text)],
    ids=lambda text: text[4:50],
)
def test_a_step_from_the_dialect_gives_torchvisions_pixels(text):
    code, name, module = THROUGH_THE_DIALECT.fullmatch(text).groups()
    code = code.replace("...", ARGUMENTS.get(name, ""))

    def result(home):
        step = getattr(importlib.import_module(home), name)
        made = eval(code, {"unisample": us, "vision": vision, name: step})
        return made(PIXELS, np.random.default_rng(0))

    ours, theirs = result(module), result(module.removeprefix("unisample.dialects."))
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert name in DRAWN or np.array_equal(ours, theirs)


# By concept: code that its sentences hold, and what must be true of the value that it `made`.
# A last argument of `...` stands for the value of `dots`.
SCALES = {"Normalize(0, 1)": "near(applied(made), T.ToTensor()(image))"}
STORED = {"unisample.write(dataset, folder)": "list(unisample.read(folder)) == dataset"}
LOADER = {"unisample.Loader(..., backend='jax')": "plain(list(made)) == [[0], [1], [2]]"}
RECIPES = {
    **{
        f"adjust_{name}": {
            f"vision.ColorJitter({name}=(factor, factor))": (
                f"near(applied(made), T.functional.adjust_{name}(image, factor), 1)"
            )
        }
        for name in ("brightness", "contrast", "hue", "saturation")
    },
    **dict.fromkeys(["celeba", "cityscapes", "voc_dataset", "voc_detection"], STORED),
    **dict.fromkeys(["stl10", "svhn"], STORED),
    **dict.fromkeys(["cifar10", "cifar100", "csv_file", "fashion_mnist"], LOADER),
    **dict.fromkeys(["mnist", "text_file"], LOADER),
    "batch_sampler": {".batch(n, drop_remainder=...)": "plain(list(made)) == [[0, 1]]"},
    "concatenate_column": {"torch.cat([prepend, x, append])": "plain(made) == [7, 3, 1, 3, 8]"},
    "convert_color": {
        "image.convert(mode)": "near(made, T.Grayscale()(image))",
        "tensor.flip(0)": "near(made, bgr(pixels).transpose(2, 0, 1))",
    },
    "convert_image_dtype": {"Rescale(1 / 255, 0)": "near(made(pixels), pixels / 255)", **SCALES},
    "crop": {
        "vision.Lambda(lambda pixels: pixels[top : top + height, left : left + width])": (
            "near(applied(made), T.functional.crop(image, top, left, height, width))"
        )
    },
    "cut_out": {
        "RandomErasing(p=1, scale=(share, share), ratio=(1, 1))": (
            "(made(torch.ones(1, 20, 20)) == 0).sum() == 400 * share"
        )
    },
    "dataset_folder": {
        "ImageFolderDataset(root, extensions=['.npy'], shuffle=False).map(parse, 'image')": (
            "rows_of(made) == [[list(b'bytes'), 0]]"
        )
    },
    "dataset_seed": {
        "torch.Generator().manual_seed(seed)": "made.initial_seed() == seed",
        ".shuffle(seed)": "list(made) == list(source.shuffle(seed=seed))",
    },
    "distributed_sampler": {
        "dataset[rank::num_replicas]": "made == [dataset[1]]",
        "create_tuple_iterator(num_epochs=n)": "plain(list(made)) != plain(list(made))",
    },
    "fill_column": {"torch.full_like(x, value)": "plain(made) == [9, 9, 9]"},
    "horizontal_flip": {"vision.RandomHorizontalFlip(1)": "near(applied(made), pixels[:, ::-1])"},
    "image_folder": {
        "list(dataset.get_class_indexing())": "made == ['cat']",
        "dataset.path(i)": "str(made).endswith('1.png') and dataset.labels[i] == 0",
        **LOADER,
    },
    "initializer": {
        "torch.nn.init.normal_(torch.empty(shape), std=0.01)": "0.009 < made.std() < 0.011"
    },
    "instance_norm": {
        "nn.GroupNorm(C, C, affine=False)": (
            "near(made(mindspore.Tensor(planes)).asnumpy(), "
            "torch.nn.InstanceNorm2d(C)(torch.tensor(planes)), 1e-4)"
        )
    },
    "jsonl_file": {
        "GeneratorDataset(as_source(unisample.JsonlDataset(paths)), column_names, shuffle=False)": (
            "rows_of(made) == [[1, 'x']]"
        ),
        **LOADER,
    },
    "linear_transformation": {
        "lambda x: ((x.ravel() - mean_vector) @ transformation_matrix).reshape(x.shape)": (
            "near(made(planes[0]), T.LinearTransformation(*map(torch.tensor, "
            "(transformation_matrix, mean_vector)))(torch.tensor(planes[0])), 0.01)"
        )
    },
    "mask_column": {"x == constant": "plain(made) == [True, False, True]"},
    "mindrecord": {
        "unisample.write(MindDataset(files, shuffle=False), folder)": (
            "plain(list(unisample.read(folder))) == [{'x': 5}]"
        )
    },
    "num_classes": {"len(dataset.classes)": "made == 1 and dataset.class_to_idx == {'cat': 0}"},
    "one_hot": {
        "torch.nn.functional.one_hot(label, num_classes)": "plain(made) == [0, 1, 0]",
        "dataset.map(lambda label: numpy.eye(num_classes)[label], columns='label')": (
            "plain(made[1]) == {'label': [0, 1, 0]}"
        ),
    },
    "pad_end": {
        "torch.nn.functional.pad(x, (0, length - len(x)), value=...)": "plain(made) == [3, 1, 3, 9]"
    },
    "pad_sequence": {
        ".batch(n, batch_fn=unisample.Pad(value))": "plain(list(made)) == [[[1, 9], [2, 3]]]"
    },
    "padded_dataset": {
        "unisample.Loader(..., last_batch='pad', backend='jax')": (
            "plain(next(iter(made))) == [[0], [True]]"
        )
    },
    "parallel_workers": {
        ".to_iter_dataset(grain.ReadOptions(num_threads=num))": "list(made) == [0, 1, 2]"
    },
    "prefetch_size": {
        ".to_iter_dataset(grain.ReadOptions(prefetch_buffer_size=size))": "list(made) == [0, 1, 2]"
    },
    "project": {".map(fn)": "list(made) == ['0', '1', '2']"},
    "random_channel_permutation": {
        "lambda pixels: pixels[..., numpy.random.permutation(3)]": (
            "near(numpy.sort(made(pixels)), numpy.sort(pixels))"
        )
    },
    "random_color": {
        "ColorJitter(saturation=degrees)": "near(made(image), V.RandomColor(degrees)(image), 1)"
    },
    "random_select_subpolicy": {"RandomApply([step], p)": "made(image) == step(image)"},
    "random_sharpness": {
        "RandomAdjustSharpness(factor, p=1)": (
            "near(made(image), V.RandomSharpness((factor, factor))(image), 1)"
        )
    },
    "random_shortest_size": {
        "Resize(size, max_size=...)": (
            "applied(made).shape == numpy.shape(T.v2.RandomShortestSize(size, dots)(image))"
        )
    },
    "randperm": {"RandomSampler(n).indices()": "sorted(made) == [0, 1]"},
    "repeat": {"loader.steps(n)": "plain(list(made)) == [[0, 1, 2]] * n"},
    "rescale": {
        "Rescale(1 / 255, 0)": "near(V.HWC2CHW()(made(pixels)), T.ToTensor()(image))",
        "Normalize([-shift / rescale / 255], [1 / rescale / 255])": (
            "near(made(T.ToTensor()(image)), V.HWC2CHW()(V.Rescale(rescale, shift)(pixels)), 1e-4)"
        ),
    },
    "rgb": {
        "ConvertColor(ConvertMode.COLOR_GRAY2RGB)": "near(made(pixels[..., :1]), pixels[..., :1])",
        "Grayscale(3)": "made(pixels[..., 0]).shape == pixels.shape",
    },
    "rms_norm": {
        "x * rsqrt(mean(x ** 2, -1, True) + eps) * weight": (
            "near(made.asnumpy(), torch.nn.RMSNorm(2, eps)(torch.tensor(planes)).detach())"
        )
    },
    "rotate": {
        "vision.RandomRotation((angle, angle))": (
            "near(applied(made), T.functional.rotate(image, angle))"
        )
    },
    "shuffle": {".shuffle(window)": "sorted(made) == [0, 1, 2]"},
    "skip": {
        "Subset(dataset, range(count, len(dataset)))": "list(made) == dataset[2:]",
        "dataset[count:]": "made == [dataset[2]]",
    },
    "slice_column": {"x[1:3]": "plain(made) == [1, 3]"},
    "take": {"Subset(dataset, range(count))": "list(made) == dataset[:2]"},
    "tfrecord": {
        "unisample.write(TFRecordDataset(files, shuffle=False), folder)": (
            "plain(list(unisample.read(folder))) == [{'n': [5]}]"
        )
    },
    "to_tensor": SCALES,
    "type_cast": {"dataset.map(numpy.int32, columns='label')": "made[1]['label'].dtype == 'int32'"},
    "unique_column": {
        "torch.unique(x, return_inverse=True, return_counts=True)": (
            "plain(made) == [[1, 3], [1, 0, 1], [1, 2]]"
        )
    },
    "vertical_flip": {"vision.RandomVerticalFlip(1)": "near(applied(made), pixels[::-1])"},
}
# What a recipe's names mean, where that is not what they mean in the others.
SETUP = {
    "batch_sampler": "dots = True",
    "cut_out": "RandomErasing = T.RandomErasing",
    "dataset_folder": "(folder.parent / 'root/cat/2.npy').write_bytes(b'bytes')",
    "distributed_sampler": (
        "create_tuple_iterator = ds.NumpySlicesDataset(numpy.eye(20)).create_tuple_iterator"
    ),
    "list(dataset.get_class_indexing())": "dataset = ImageFolderDataset(root)",
    "dataset.path(i)": "dataset = unisample.ImageFolder(root)",
    "jsonl_file": "from unisample.adapters.mindspore import as_source",
    "mindrecord": (
        "writer = mindspore.mindrecord.FileWriter(files); writer.add_schema({'x': {'type': "
        "'int64'}}); writer.write_raw_data([{'x': 5}]); writer.commit()"
    ),
    "num_classes": "dataset = unisample.ImageFolder(root)",
    "one_hot": "dataset = unisample.wrap(dataset)",
    "pad_end": "dots = 9",
    "pad_sequence": "source = grain.MapDataset.source([[1], [2, 3]])",
    "random_color": "ColorJitter = T.ColorJitter",
    "random_select_subpolicy": "RandomApply, step, p = T.RandomApply, T.Grayscale(), 1",
    "random_sharpness": "RandomAdjustSharpness = T.RandomAdjustSharpness",
    "random_shortest_size": "dots = 24",
    "rescale": "Normalize = T.Normalize",
    "rms_norm": "from mindspore.ops import mean, rsqrt; x = mindspore.Tensor(planes)",
    "shuffle": "source = unisample.StreamDataset(range(3))",
    "tfrecord": "".join(TABLES["tfrecord"].setup.values())
    + "import struct; folder.mkdir(); files = records('one', [5]); folder /= 'out'",
    "type_cast": "dataset = unisample.wrap(dataset)",
}


@pytest.fixture
def names(tmp_path):
    (tmp_path / "root/cat").mkdir(parents=True)
    IMAGE.save(tmp_path / "root/cat/1.png")
    (tmp_path / "rows.jsonl").write_text('{"a": 1, "b": "x"}\n')
    rng = np.random.default_rng(0)
    transforms = torchvision.transforms
    modules = (transforms, torch.utils.data, ds, ds.vision, us, vision)  # the later ones win
    return {
        **{name: getattr(one, name) for one in modules for name in dir(one) if name[0].isupper()},
        "T": transforms,
        "V": ds.vision,
        "ds": ds,
        "nn": mindspore.nn,
        "vision": vision,
        "numpy": np,
        "torch": torch,
        "mindspore": mindspore,
        "grain": grain,
        "unisample": us,
        "plain": plain,
        "rows_of": rows_of,
        "image": IMAGE,
        "pixels": PIXELS,
        "near": lambda a, b, atol=1e-6: np.allclose(np.float64(a), np.float64(b), 0, atol),
        "applied": lambda step: step(PIXELS, rng),
        "bgr": ds.vision.ConvertColor(ds.vision.ConvertMode.COLOR_RGB2BGR),
        "tensor": transforms.PILToTensor()(IMAGE),
        "planes": rng.random((1, 3, 2, 2), np.float32),
        "transformation_matrix": rng.random((12, 12), np.float32),
        "mean_vector": rng.random(12, np.float32),
        "dataset": [{"label": label} for label in range(3)],
        "source": grain.MapDataset.source(range(3)),
        "loader": us.Loader(range(3), 3),
        "x": torch.tensor([3, 1, 3]),
        "label": torch.tensor(1),
        "constant": 3,
        "value": 9,
        "prepend": torch.tensor([7]),
        "append": torch.tensor([8]),
        "root": str(tmp_path / "root"),
        "folder": tmp_path / "out",
        "parse": np.copy,
        "paths": tmp_path / "rows.jsonl",
        "files": str(tmp_path / "file"),
        "fn": str,
        "top": 1,
        "left": 2,
        "height": 5,
        "width": 6,
        "angle": 30,
        "mode": "L",
        "size": 21,
        "factor": 0.3,
        "degrees": (0.3, 0.3),
        "share": 0.25,
        "rescale": 0.5,
        "shift": -3.0,
        "n": 2,
        "num": 2,
        "count": 2,
        "window": 2,
        "rank": 1,
        "num_replicas": 2,
        "seed": 7,
        "i": 0,
        "C": 3,
        "num_classes": 3,
        "length": 4,
        "eps": 0.1,
        "weight": 1.0,
        "shape": (100, 100),
        "column_names": ["a", "b"],
    }


@pytest.mark.parametrize(
    ("concept", "code"), [(concept, code) for concept in RECIPES for code in RECIPES[concept]]
)
def test_a_recipe_does_what_it_stands_in_for(names, concept, code):
    assert any(code in text for text in SENTENCES[concept])
    exec(SETUP.get(code) or SETUP.get(concept, ""), names)
    filled = code.replace("Loader(...", "Loader(range(3), 1").replace("...)", "dots)")
    names["made"] = eval("source" * code.startswith(".") + filled, names)
    assert eval(RECIPES[concept][code], names)


def test_every_sentence_with_code_is_run():
    not_run = [
        f"{concept}: {text}"
        for concept, texts in SENTENCES.items()
        for text in filter(CODE.search, texts)
        if not THROUGH_THE_DIALECT.fullmatch(text)
        and not any(code in text for code in RECIPES.get(concept, ()))
    ]
    assert not_run == []
