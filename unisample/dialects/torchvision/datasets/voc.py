"""Pascal VOC."""

import os
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from PIL import Image

from unisample.arguments import choice
from unisample.dialects.torchvision.datasets.stored import Downloadable, fetch_from
from unisample.dialects.torchvision.datasets.vision import Function

__all__ = ["VOCDetection", "VOCSegmentation"]

_ARCHIVES = {
    "2007-test": ("VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f"),
    "2007": ("VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64"),
    "2008": ("VOCtrainval_14-Jul-2008.tar", "2629fa636546599198acfcfbfcf1904a"),
    "2009": ("VOCtrainval_11-May-2009.tar", "a3e00b113cfcfebf17e343f59da3caa1"),
    "2010": ("VOCtrainval_03-May-2010.tar", "da459979d0c395079b5c75ee67908abb"),
    "2011": ("VOCtrainval_25-May-2011.tar", "6c3384ef61512963050cb5d687e5bf1e"),
    "2012": ("VOCtrainval_11-May-2012.tar", "6cd6e144f989b92b3379bac3b3de84fd"),
}


class _VOC(Downloadable):
    """`images` and `targets` are the paths of each row's two files."""

    _task: str
    _target_file: str

    def __init__(
        self,
        root: Any,
        year: str = "2012",
        image_set: str = "train",
        download: bool = False,
        transform: Function = None,
        target_transform: Function = None,
        transforms: Function = None,
    ) -> None:
        super().__init__(root, transforms, transform, target_transform)
        self.year = choice("year", year, tuple(_ARCHIVES)[1:])
        sets = ("train", "trainval", "val", *["test"] * (year == "2007"))
        self.image_set = choice("image_set", image_set, sets)
        self.filename, self.md5 = _ARCHIVES["2007-test" if image_set == "test" else year]
        self.url = f"https://thor.robots.ox.ac.uk/pascal/VOC/voc{year}/{self.filename}"
        self._load(download)

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        with Image.open(self.images[index]) as opened:
            row = opened.convert("RGB"), self._target(index)
        image, target = row if self.transforms is None else self.transforms(*row)
        return image, target

    def _target(self, index: Any) -> Any:
        raise NotImplementedError

    def _path(self, name: str) -> str:
        above = ["TrainVal"] * (self.year == "2011")
        root = os.path.expanduser(self.root)
        return os.path.join(root, *above, "VOCdevkit", f"VOC{self.year}", name)

    @property
    def _list(self) -> Path:
        return Path(self._path(f"ImageSets/{self._task}/{self.image_set}.txt"))

    def _missing(self) -> list[Path]:
        return [] if self._list.is_file() else [self._list]

    def _fetch(self) -> None:
        fetch_from([self.url], self.root, self.filename, self.md5)

    def _read_files(self) -> None:
        names = [line.strip() for line in self._list.read_text().splitlines()]
        self.images = [self._path(f"JPEGImages/{name}.jpg") for name in names]
        self.targets = [self._path(self._target_file.format(name)) for name in names]


class VOCSegmentation(_VOC):
    """Rows of an RGB PIL image and a PIL image of classes."""

    _task, _target_file = "Segmentation", "SegmentationClass/{}.png"

    @property
    def masks(self) -> list[str]:
        return self.targets

    def _target(self, index: Any) -> Any:
        return Image.open(self.masks[index])


class VOCDetection(_VOC):
    """Rows of an RGB PIL image and its annotation, as nested dicts."""

    _task, _target_file = "Main", "Annotations/{}.xml"

    @property
    def annotations(self) -> list[str]:
        return self.targets

    def _target(self, index: Any) -> Any:
        return self.parse_voc_xml(ElementTree.parse(self.annotations[index]).getroot())

    @staticmethod
    def parse_voc_xml(node: ElementTree.Element) -> dict[str, Any]:
        """A tag that repeats is a list, as an annotation's `object` always is."""
        if not len(node):
            return {node.tag: node.text.strip()} if node.text else {}
        found: dict[str, list[Any]] = {}
        for child in node:
            for tag, value in VOCDetection.parse_voc_xml(child).items():
                found.setdefault(tag, []).append(value)
        fields = {tag: values if values[1:] else values[0] for tag, values in found.items()}
        if node.tag == "annotation":
            fields["object"] = found.get("object", [])
        return {node.tag: fields}
