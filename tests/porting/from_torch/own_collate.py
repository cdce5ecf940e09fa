import numpy as np
from torch.utils.data import DataLoader, Dataset
from torch.utils.data.dataloader import default_collate


class Sentences(Dataset):
    def __len__(self):
        return 7

    def __getitem__(self, index):
        return {"tokens": np.arange(index % 4 + 1), "name": f"row {index}"}


def padded(rows):
    width = max(len(row["tokens"]) for row in rows)
    return default_collate(
        [row | {"tokens": np.pad(row["tokens"], (0, width - len(row["tokens"])))} for row in rows]
    )


loader = DataLoader(Sentences(), 3, collate_fn=padded)
for _ in range(2):
    print([(batch["tokens"].tolist(), batch["name"]) for batch in loader])
