"""A pretrained model's tokeniser, with its language tags and its special tokens."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from threading import Lock
from typing import Any

import langcodes

from adnn_torch.base.errors import InputError
from adnn_torch.text.language import language_of

_NLLB_TAG = re.compile("[a-z]{3}_[A-Z][a-z]{3}")
_SYNONYMS = {"nb": "no", "Hang": "Kore"}  # NLLB names Norwegian and Korean's script so
_WORD_JOINER = "\u2060"


class ModelTokenizer:
    """A call's options are set on transformers' tokeniser, so threads take turns with it."""

    def __init__(self, tokenizer: Any) -> None:
        self.own, self._lock = tokenizer, Lock()
        if self.language_tags:  # M2M100's cannot cut a translation until it has a language
            tokenizer.tgt_lang = tokenizer.tgt_lang or tokenizer.src_lang

    def __call__(self, language: str | None = None, **arguments: Any) -> Any:
        """transformers' encoding, in which text that spells a special token is by default text."""
        with self._lock:
            if language:
                self.own.src_lang = self.own.tgt_lang = language
            return self.own(**{"split_special_tokens": True, "verbose": False} | arguments)

    def plain(self, **arguments: Any) -> Any:
        """The ids, without the special tokens that would surround them."""
        return self(**arguments, add_special_tokens=False)["input_ids"]

    def token_texts(self) -> list[str]:
        """Each token as the vocabulary writes it, or "" for a special one."""
        special, tokens = set(self.own.all_special_ids), list(range(len(self.own)))
        texts = zip(tokens, self.own.convert_ids_to_tokens(tokens), strict=True)
        return ["" if token in special else text or "" for token, text in texts]

    @cached_property
    def special_tokens(self) -> re.Pattern[str]:
        """Matches any of them."""
        added = (t.content for t in self.own.added_tokens_decoder.values() if t.special)
        tokens = sorted({*added, *self.own.all_special_tokens}, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, tokens)) or "(?!)")

    def escaped(self, text: str) -> str:
        """The text with an invisible character in each special token, which makes that text."""
        return self.special_tokens.sub(lambda m: m[0][0] + _WORD_JOINER + m[0][1:], text)

    @cached_property
    def language_tags(self) -> dict[str, int]:
        """The token for each of a multilingual model's own language codes."""
        if not hasattr(self.own, "src_lang"):
            return {}
        if tags := getattr(self.own, "lang_code_to_id", None):
            return tags
        return {
            code: token for code, token in self.own.get_vocab().items() if _NLLB_TAG.fullmatch(code)
        }

    def language(self, code: str, side: str) -> str | None:
        """The model's code for the language of any usual `code`, or None if it takes no tags."""
        if not self.language_tags:
            return None
        if code in self.language_tags:
            return code
        same = _nearest(code, self.language_tags)
        if len(same) != 1:
            raise InputError(
                f"{self.own.name_or_path} has no single tag for the {side} language {code!r}; set "
                f"{side}_language to one of {', '.join(same or sorted(self.language_tags))}."
            )
        return same[0]


def _nearest(code: str, tags: Iterable[str]) -> list[str]:
    """The `tags` with the language and script of `code` that are nearest in region."""

    def language(code: str) -> list[str]:
        return [_SYNONYMS.get(part, part) for part in language_of(code)]

    same = [tag for tag in tags if language_of(code).code and language(tag) == language(code)]
    distances = {tag: langcodes.tag_distance(code, tag) for tag in same}
    return [tag for tag in same if distances[tag] == min(distances.values())]
