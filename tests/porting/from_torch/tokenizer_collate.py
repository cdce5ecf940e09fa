"""A collate function that asks a tokenizer for torch's tensors, and a generator of batches."""

import numpy as np
import torch
from torch.utils.data import DataLoader


def tokenizer(texts, return_tensors):
    """As Hugging Face's, which would take seconds to import."""
    ids = np.array([[ord(letter) for letter in text.ljust(3, "\0")] for text in texts])
    return {"input_ids": torch.from_numpy(ids) if return_tensors == "pt" else ids}


def collate(texts):
    batch = tokenizer(texts, return_tensors="pt")
    batch["labels"] = batch["input_ids"].masked_fill(batch["input_ids"] == 0, -100)
    return batch


def windows(values, size):
    for start in range(0, len(values), size):
        yield torch.LongTensor(values[start : start + size]).unsqueeze(1)


batches = [batch["labels"] for batch in DataLoader(["a", "bcd", "ef"], 2, collate_fn=collate)]
batches += windows([1, 2, 3], 2)
print([batch.tolist() for batch in batches])
print([type(batch).__module__.startswith("unisample") for batch in batches])
