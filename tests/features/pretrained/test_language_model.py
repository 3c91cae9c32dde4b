"""`pretrained_lm` against the loss that transformers gives the same text."""

import pytest
import torch

from adnn_torch import InputError
from tests.features.pretrained.families import transformers


def check_log_probabilities(system, name):
    system.add("causal", "pretrained_lm", model=name)
    network = transformers.AutoModelForCausalLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    found = [*system.kbest("Die Katze sieht es (heute)?", 5), *system.kbest("Anna </s>", 1)]
    assert "</s>" in found[-1].text
    for translation in found:
        text = system.detokenize(translation.words)  # before its marks are put in order
        pieces = tokenizer(text, add_special_tokens=False, split_special_tokens=True)
        ids = torch.tensor([[tokenizer.bos_token_id, *pieces.input_ids, tokenizer.eos_token_id]])
        expected = -network(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
        assert translation.features["causal/0"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama", "mamba"])
def test_the_language_model_gives_its_own_log_probability(system, model_of, family):
    check_log_probabilities(system, model_of(family))


@pytest.mark.parametrize(("family", "kind"), [("bert", "masked"), ("bart", "sequence-to-sequence")])
def test_a_model_that_is_not_causal_is_refused(system, model_of, family, kind):
    with pytest.raises(InputError, match=rf"\({family}\) is a {kind} model"):
        system.add("causal", "pretrained_lm", model=model_of(family))


@pytest.mark.slow
def test_with_a_real_model(system):
    check_log_probabilities(system, "distilbert/distilgpt2")
