"""Packed batches on small models of each family: right, or refused."""

import pytest
import torch
import transformers

import unisample as us
from tests.trainers.drivers.with_transformers import arguments, run
from unisample.adapters.transformers import Trainer, check_packing

pytestmark = pytest.mark.slow

DOCUMENTS = [[3, 4, 5, 6, 7], [8, 9, 10, 11], [12, 13, 14, 15, 16]]
SMALL = {
    "vocab_size": 32,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 1,
}
OWN = {
    "gemma": {"head_dim": 8},
    "gptj": {"rotary_dim": 4},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "mistral": {"sliding_window": 3},
    "opt": {"ffn_dim": 16, "word_embed_proj_dim": 16},
    "roberta": {"is_decoder": True},
}
APART = "gpt2 llama qwen2 qwen3 mistral mixtral gemma phi gpt_neox opt falcon gptj"


def small(family, attention="eager"):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SMALL | OWN.get(family, {}))
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)


def loader(rule=None):
    return us.Loader(DOCUMENTS, 3, batchify=rule or us.Pack(10).for_transformers(), backend="torch")


def trainer(model, folder, data=None, **options):
    args = arguments(folder, label_names=None, **options)
    return Trainer(model, args, train_dataset=data or loader())


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("family", APART.split())
def test_each_document_gets_the_logits_that_it_has_alone(family, attention, tmp_path):
    model = small(family, attention).eval()
    packs = torch.tensor(trainer(model, tmp_path).predict(loader()).predictions)
    alone = torch.cat([model(torch.tensor([document])).logits[0] for document in DOCUMENTS])
    torch.testing.assert_close(torch.cat([packs[0, :9], packs[1, :5]]), alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("family", "message"),
    [
        *((family, "see the one before") for family in ("bloom", "mpt", "mamba", "lfm2")),
        ("roberta", "from 0"),
    ],
)
def test_other_models_are_refused_and_take_padded_batches(family, message, tmp_path):
    model = small(family)
    refused = trainer(model, tmp_path)
    for action in (lambda: run(refused, None), lambda: refused.evaluate(loader())):
        with pytest.raises(ValueError, match=message):
            action()
    with pytest.raises(ValueError, match=message):
        check_packing(model, loader().peek())
    run(trainer(model, tmp_path, loader(us.Pad().for_transformers(causal_lm=True))), None)


def test_a_layer_that_starts_at_zero_is_found_once_it_mixes(tmp_path):
    model = small("lfm2")
    torch.nn.init.zeros_(model.model.layers[0].conv.out_proj.weight)
    refused = trainer(model, tmp_path)
    with pytest.raises(ValueError, match="see the one before"):
        run(refused, None)
    assert refused.state.global_step == 1


def test_a_model_that_is_not_given_the_positions_is_refused(tmp_path):
    class Wrapped(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = small("llama")

        def forward(self, input_ids, labels):
            return self.inner(input_ids, labels=labels)

    with pytest.raises(ValueError, match="Wrapped lets a document see"):
        run(trainer(Wrapped(), tmp_path), None)


def test_a_padding_mask_that_lets_documents_see_each_other_is_refused(tmp_path):
    masked = loader().map(lambda batch: {**batch, "attention_mask": batch["input_ids"] != 0})
    with pytest.raises(ValueError, match=r"see the one before.* leave out the attention_mask"):
        run(trainer(small("llama"), tmp_path, masked), None)


@pytest.mark.filterwarnings("ignore:.*gradient_checkpointing")
@pytest.mark.parametrize("family", ["gpt2", "mixtral"])
def test_the_check_changes_nothing_in_a_run(family, tmp_path, monkeypatch):
    def weights():
        model = small(family)
        model.gradient_checkpointing_enable()
        run(trainer(model, tmp_path), None)
        return model.state_dict()

    checked = weights()
    monkeypatch.setattr("unisample.adapters.transformers.batches.is_packed", lambda _: False)
    torch.testing.assert_close(checked, weights(), atol=0, rtol=0)
