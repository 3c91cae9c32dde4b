"""What a language code implies for handling text. Any usual spelling of a code is understood."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import langcodes

# By their ISO 15924 names.
JAPANESE_SCRIPTS = ("Jpan",)
CHINESE_SCRIPTS = ("Hans", "Hant", "Hani")
SOUTHEAST_ASIAN_SCRIPTS = ("Thai", "Laoo", "Khmr", "Mymr")
_UNSPACED_SCRIPTS = (*JAPANESE_SCRIPTS, *CHINESE_SCRIPTS, *SOUTHEAST_ASIAN_SCRIPTS, "Tibt")


class Language(NamedTuple):
    """A language's shortest code and its script. Both are empty for a code that names none."""

    code: str = ""
    script: str = ""

    @property
    def is_unspaced(self) -> bool:
        """Whether it is written without spaces between words."""
        return self.script in _UNSPACED_SCRIPTS

    @property
    def bleu_tokenizer(self) -> str:
        """The name of the sacreBLEU tokeniser that suits it and needs nothing installed."""
        if self.script in CHINESE_SCRIPTS:
            return "zh"
        return "char" if self.is_unspaced else "13a"


@cache
def language_of(code: str) -> Language:
    """The language of a code such as `ko`, `kor`, `zh-CN`, `pt_BR` or `eng_Latn`."""
    if not langcodes.tag_is_valid(code):
        return Language()
    tag = langcodes.Language.get(code)
    return Language(tag.prefer_macrolanguage().language or "", tag.maximize().script or "")
