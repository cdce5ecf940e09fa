"""Collate functions that go on with tensor methods."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, default_collate


class Captions:
    def __len__(self):
        return 7

    def __getitem__(self, index):
        return torch.from_numpy(np.float32([index, 1])), torch.Tensor(range(index % 3 + 1))


def by_hand(rows):
    rows.sort(key=lambda row: len(row[1]), reverse=True)
    features, captions = zip(*rows, strict=True)
    padded = torch.zeros(len(captions), len(captions[0])).long()
    for number, caption in enumerate(captions):
        padded[number, : len(caption)] = caption
    return torch.stack(features, 0), padded


def by_library(rows, classes):
    features = default_collate([row[0] for row in rows]).unsqueeze(1).mul(2)
    captions = pad_sequence([row[1].long() for row in rows], batch_first=True)
    return features, F.one_hot(F.pad(captions, (1, 0), value=1), classes)


for collate in by_hand, partial(by_library, classes=3):
    print([[part.tolist() for part in b] for b in DataLoader(Captions(), 3, collate_fn=collate)])
