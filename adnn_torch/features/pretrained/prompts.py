"""The tokens that a pretrained model reads before a translation, and those of the translation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import torch

from adnn_torch.base.errors import InputError
from adnn_torch.features.pretrained.model import Pretrained
from adnn_torch.text.tokenizer import Tokenizers

_SOURCE = "{source}"

Rows = list[list[int]]


class Prompt:
    """A template with a place for the sentence. Its own special tokens are kept as such."""

    default = ""

    def __init__(
        self,
        pretrained: Pretrained,
        template: str | None,
        first_tokens: Sequence[str],
        source_language: str | None,
        target_language: str | None,
    ) -> None:
        self.pretrained, self.template = pretrained, self.default if template is None else template
        tokenizer, name = pretrained.model.tokenizer, pretrained.location.name
        if self.default and _SOURCE not in self.template:
            raise InputError(
                f"the prompt {template!r} has no place for the sentence; add {_SOURCE}."
            )
        if unknown := [token for token in first_tokens if token not in tokenizer.own.get_vocab()]:
            raise InputError(f"{name} has no token {unknown[0]}; correct first_tokens.")
        if (source_language or target_language) and not tokenizer.language_tags:
            raise InputError(f"{name} has no language tags; name the languages in its prompt.")
        self.first_tokens: list[int] = tokenizer.own.convert_tokens_to_ids(list(first_tokens))
        tagged = (code for code, tag in tokenizer.language_tags.items() if tag in self.first_tokens)
        self.source_language = source_language
        self.target_language = target_language or next(tagged, None)
        self.has_special_tokens = bool(tokenizer.special_tokens.search(self.template))

    @property
    def end_token(self) -> int:
        """In a chat template, the token that ends the user's turn, if the model stops at it."""
        model = self.pretrained.model
        closing = model.tokenizer.special_tokens.search(self.template.rpartition(_SOURCE)[2])
        own, stops = model.tokenizer.own, model.network.generation_config.eos_token_id
        token = own.convert_tokens_to_ids(closing[0]) if closing else own.eos_token_id
        return token if isinstance(stops, list) and token in stops else own.eos_token_id

    def inputs(self, sentences: list[str], tokenizers: Tokenizers) -> tuple[Rows | None, Rows]:
        """For each sentence, the encoder's tokens, and the decoder's before the translation."""
        raise NotImplementedError

    def translations(self, texts: list[str]) -> Rows:
        """The tokens of each, as they follow the prompt."""
        raise NotImplementedError

    @property
    def reads_source(self) -> bool:
        """Whether the model translates, and is not just a language model."""
        return _SOURCE in self.template

    def _filled(self, template: str, texts: list[str]) -> dict[str, object]:
        """The tokeniser's arguments for `template` with each of `texts` in its place."""
        if self.has_special_tokens:
            texts = list(map(self.pretrained.model.tokenizer.escaped, texts))
        filled = [template.replace(_SOURCE, text) for text in texts]
        return {"text": filled, "split_special_tokens": not self.has_special_tokens}


class Seq2SeqPrompt(Prompt):
    """The encoder reads the template. The decoder begins as it does on transformers' labels."""

    default = _SOURCE

    def inputs(self, sentences: list[str], tokenizers: Tokenizers) -> tuple[Rows, Rows]:
        model = self.pretrained.model
        source = model.tokenizer.language(
            self.source_language or tokenizers.source.language, "source"
        )
        target = model.tokenizer.language(
            self.target_language or tokenizers.target.language, "target"
        )
        arguments = self._filled(self.template, sentences)
        encoded = model.tokenizer(source, **arguments, truncation=True, max_length=model.max_length)
        return encoded["input_ids"], [self._opening(target)] * len(sentences)

    def translations(self, texts: list[str]) -> Rows:
        return self.pretrained.model.tokenizer.plain(text_target=texts)

    def _opening(self, language: str | None) -> list[int]:
        network, tokenizer = self.pretrained.model.network, self.pretrained.model.tokenizer
        labels = tokenizer(language, text_target="a")["input_ids"]
        # mBART starts with the labels' last token, and T5Gemma's configuration names no start.
        if shift := getattr(network, "prepare_decoder_input_ids_from_labels", None):
            start = int(shift(labels=torch.tensor([labels]))[0, 0])
        else:
            start = network.config.decoder_start_token_id
        before_text = labels[: labels.index(self.translations(["a"])[0][0])]
        tag = [tokenizer.language_tags[language]] if language else []
        opening = list(dict.fromkeys([start, *before_text, *tag]))
        return opening + [token for token in self.first_tokens if token not in opening]


class CausalPrompt(Prompt):
    """The translation continues the template, after a space unless that ends a line or a turn."""

    def inputs(self, sentences: list[str], tokenizers: Tokenizers) -> tuple[None, Rows]:
        model = self.pretrained.model
        own, room = model.tokenizer.own, model.max_length // 2  # the rest is for the translation
        start = [own.eos_token_id if own.bos_token_id is None else own.bos_token_id]
        if model.tokenizer.special_tokens.match(self.template):  # a chat template has its own
            start = []
        rows = self._before_translation(self._lead, sentences)
        return None, [start + row[-room:] + self.first_tokens for row in rows]

    def translations(self, texts: list[str]) -> Rows:
        context, skipped = self._context
        rows = self.pretrained.model.tokenizer.plain(**self._filled(context + _SOURCE, texts))
        return [row[skipped:] for row in rows]

    @cached_property
    def _lead(self) -> str:
        """All the text before the translation."""
        last = self.pretrained.model.tokenizer.special_tokens.split(self.template)[-1]
        return self.template + " " * bool(last[-1:].strip())

    @cached_property
    def _context(self) -> tuple[str, int]:
        """The end of the prompt, on which a translation's first token depends, and its length."""
        _, place, end = self._lead.rpartition(_SOURCE)
        context = "a" * bool(place) + end
        return context, len(self._before_translation(context, [""])[0])

    def _before_translation(self, template: str, sentences: list[str]) -> Rows:
        """The tokens as they are cut when a word follows. A last space belongs to that word."""
        tokenizer = self.pretrained.model.tokenizer
        rows = [row[:-1] for row in tokenizer.plain(**self._filled(template + "a", sentences))]
        return [row if tokenizer.own.decode(row[-1:]).strip(" ") else row[:-1] for row in rows]
