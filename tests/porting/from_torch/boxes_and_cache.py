"""A detection dataset that caches its boxes, and wraps its rows as older code does."""

import tempfile
from pathlib import Path

import torch
from torch.autograd import Variable
from torch.utils.data import DataLoader, Dataset
from torchvision.ops import box_area, box_convert, clip_boxes_to_image


class Boxes(Dataset):
    def __init__(self, cache):
        if not cache.exists():
            torch.save({"boxes": torch.randint(1, 9, (5, 2, 4))}, cache)
        self.boxes = torch.load(cache)["boxes"]
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def __len__(self):
        return len(self.boxes)

    def __getitem__(self, index):
        corners = clip_boxes_to_image(box_convert(self.boxes[index], "xywh", "xyxy"), (10, 12))
        return Variable(corners).to(self.device), box_area(corners)


torch.manual_seed(0)
with tempfile.TemporaryDirectory() as folder:
    loader = DataLoader(Boxes(Path(folder) / "boxes.pt"), batch_size=2, shuffle=True)
    print([[column.tolist() for column in batch] for batch in loader])
