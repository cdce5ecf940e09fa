"""Text operators, reached through `ds.text` and through their own module."""

import mindspore.dataset as ds
import numpy as np
from mindspore.dataset.text.transforms import WhitespaceTokenizer

vocab = ds.text.Vocab.from_list(["a", "cat", "sat"], ["<unk>", "<pad>"], special_first=False)
steps = [
    WhitespaceTokenizer(),
    ds.text.Lookup(vocab, unknown_token="<unk>"),
    ds.transforms.PadEnd([4], pad_value=vocab.tokens_to_ids("<pad>")),
]
ds.config.set_seed(1)
lines = [(np.array(line),) for line in ("a cat sat", "a dog", "cat", "sat a cat down")]
rows = ds.GeneratorDataset(lines, ["text"], shuffle=True)
for (ids,) in rows.map(steps, "text", num_parallel_workers=1).batch(2):
    print(ids.tolist())
