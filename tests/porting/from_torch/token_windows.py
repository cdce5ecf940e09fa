"""Rows made of tensors, drawn with replacement."""

import torch
from torch.utils.data import Dataset
from torch.utils.data.dataloader import DataLoader


class Windows(Dataset):
    def __init__(self, text, length):
        letters = sorted(set(text))
        self.tokens = torch.tensor([letters.index(letter) for letter in text], dtype=torch.long)
        self.length = length

    def __len__(self):
        return len(self.tokens) - self.length

    def __getitem__(self, index):
        window = self.tokens[index : index + self.length + 1]
        inputs, targets = window[:-1].clone(), window[1:].clone()
        targets[:2] = -1
        return inputs, targets


torch.manual_seed(3)
torch.cuda.manual_seed_all(3)
rows = Windows("the quick brown fox jumps over the lazy dog", 5)
sampler = torch.utils.data.RandomSampler(rows, replacement=True, num_samples=10)
loader = DataLoader(rows, 4, sampler=sampler, pin_memory=torch.cuda.is_available())
print([(inputs.tolist(), targets.tolist()) for inputs, targets in loader])
