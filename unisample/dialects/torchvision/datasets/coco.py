"""`CocoDetection` and `CocoCaptions`."""

import importlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image

from unisample.dialects.torchvision.datasets.folder import pil_loader
from unisample.dialects.torchvision.datasets.vision import Function, VisionDataset
from unisample.files.opening import naming

__all__ = ["CocoCaptions", "CocoDetection"]

Entry = dict[str, Any]


class CocoDetection(VisionDataset[Any]):
    """Rows of an RGB PIL image and the list of its annotations, in the order of the images' `ids`.

    `coco` is pycocotools' `COCO` where that is installed, as masks and evaluation need it.
    """

    def __init__(
        self,
        root: Any,
        annFile: Any,
        transform: Function = None,
        target_transform: Function = None,
        transforms: Function = None,
    ) -> None:
        super().__init__(root, transforms, transform, target_transform)
        tools = find_spec("pycocotools") and importlib.import_module("pycocotools.coco")
        self.coco = tools.COCO(annFile) if tools else Annotations(annFile)
        self.ids = sorted(self.coco.imgs)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image_id = self.ids[index]
        row = self._load_image(image_id), self._load_target(image_id)
        if self.transforms is None:
            return row
        image, target = self.transforms(*row)
        return image, target

    def __len__(self) -> int:
        return len(self.ids)

    # Subclasses call and replace these two, by torchvision's names.

    def _load_image(self, id: int) -> Image.Image:
        return pil_loader(os.path.join(self.root, self.coco.imgs[id]["file_name"]))

    def _load_target(self, id: int) -> list[Any]:
        return list(self.coco.loadAnns(self.coco.getAnnIds([id])))


class CocoCaptions(CocoDetection):
    """Rows of an RGB PIL image and the list of its captions."""

    def _load_target(self, id: int) -> list[Any]:
        return [annotation["caption"] for annotation in super()._load_target(id)]


class Annotations:
    """A COCO file, with the look-ups of pycocotools' `COCO`."""

    def __init__(self, path: Any) -> None:
        with naming(path):
            self.dataset = json.loads(Path(path).read_bytes())
            self.imgs, self.anns, self.cats = (
                {entry["id"]: entry for entry in self.dataset.get(part, ())}
                for part in ("images", "annotations", "categories")
            )
            self.imgToAnns: dict[Any, list[Entry]] = defaultdict(list)
            self.catToImgs: dict[Any, list[Any]] = defaultdict(list)
            for entry in self.dataset.get("annotations", ()):
                self.imgToAnns[entry["image_id"]].append(entry)
                if "categories" in self.dataset:
                    self.catToImgs[entry["category_id"]].append(entry["image_id"])

    def getAnnIds(
        self, imgIds: Any = (), catIds: Any = (), areaRng: Any = (), iscrowd: Any = None
    ) -> list[Any]:
        found = self.dataset["annotations"]
        if images := _listed(imgIds):
            found = [entry for image in images for entry in self.imgToAnns.get(image, ())]
        return [
            entry["id"]
            for entry in _having(
                found, category_id=catIds, iscrowd=() if iscrowd is None else iscrowd
            )
            if not len(areaRng) or areaRng[0] < entry["area"] < areaRng[1]
        ]

    def getCatIds(self, catNms: Any = (), supNms: Any = (), catIds: Any = ()) -> list[Any]:
        found = _having(self.dataset["categories"], name=catNms, supercategory=supNms, id=catIds)
        return [entry["id"] for entry in found]

    def getImgIds(self, imgIds: Any = (), catIds: Any = ()) -> list[Any]:
        """Those with all of the categories."""
        groups = [set(self.catToImgs[category]) for category in _listed(catIds)]
        groups = [set(images), *groups] if (images := _listed(imgIds)) else groups
        if not groups:
            return list(self.imgs)
        for group in groups[1:]:
            groups[0] &= group
        return list(groups[0])

    def loadAnns(self, ids: Any = ()) -> list[Entry]:
        return [self.anns[one] for one in _listed(ids)]

    def loadCats(self, ids: Any = ()) -> list[Entry]:
        return [self.cats[one] for one in _listed(ids)]

    def loadImgs(self, ids: Any = ()) -> list[Entry]:
        return [self.imgs[one] for one in _listed(ids)]

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"coco has no {name}; for all of COCO's methods, install pycocotools")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _having(entries: list[Entry], **wanted: Any) -> list[Entry]:
    """The entries with one of the given values in each field. No values means any."""
    for field, given in wanted.items():
        if allowed := _listed(given):
            entries = [entry for entry in entries if entry[field] in allowed]
    return entries
