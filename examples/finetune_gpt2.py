"""Fine-tune distilgpt2 on packed text: the paragraphs of Python's own language reference.

Run it again with more steps, and it goes on from its checkpoint at the batch that is due.
"""

import argparse
from pydoc_data.topics import topics

from transformers import AutoModelForCausalLM, AutoTokenizer, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

import unisample as us
from unisample.adapters.transformers import Trainer

MODEL, CAPACITY, HELD_OUT = "distilbert/distilgpt2", 128, 8


def packed(documents):
    sampler = us.PackingSampler(list(map(len, documents)), CAPACITY)
    return us.Loader(
        documents, batch_sampler=sampler, batchify=us.Pack(CAPACITY).for_transformers()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    steps = parser.parse_args().steps

    paragraphs = {" ".join(part.split()) for text in topics.values() for part in text.split("\n\n")}
    texts = sorted(text for text in paragraphs if len(text) > 80)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    documents = tokenizer(texts, truncation=True, max_length=CAPACITY)["input_ids"]
    train, held_out = us.wrap(documents).random_split([len(documents) - HELD_OUT, HELD_OUT])

    arguments = TrainingArguments(
        "build/distilgpt2", max_steps=steps, learning_rate=1e-4, save_total_limit=1
    )
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    trainer = Trainer(model, arguments, train_dataset=packed(train), eval_dataset=packed(held_out))
    before = trainer.evaluate()["eval_loss"]
    trainer.train(resume_from_checkpoint=get_last_checkpoint(arguments.output_dir))
    print(f"Held-out loss: {before:.3f} before, {trainer.evaluate()['eval_loss']:.3f} after")


if __name__ == "__main__":
    main()
