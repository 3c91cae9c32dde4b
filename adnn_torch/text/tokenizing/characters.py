"""Classes of characters, as parts of patterns for the `regex` library in its version 1 syntax."""

# Scripts that have no spaces between words. Unicode gives the kana's length marks no script.
HAN_OR_KANA = r"[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ーｰ〆ﾞﾟ]"
SOUTHEAST_ASIAN = r"[\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]"
UNSPACED = rf"[{HAN_OR_KANA}{SOUTHEAST_ASIAN}\p{{sc=Tibetan}}]"

# Full-width punctuation, whose glyphs have their own white space.
WIDE_PUNCTUATION = r"[[\u3001-\u303f\u30fb\uff01-\uff65]&&[\p{P}\p{S}]]"

# The soft hyphen, Mongolian vowel separator, zero-width non-joiner and joiner, and word joiner.
JOINER = r"[\u00ad\u180e\u200c\u200d\u2060]"
# What belongs to the letter before it. A few spacing vowels, such as Thai's ำ, count as letters.
DEPENDENT = rf"[\p{{M}}\p{{GCB=Extend}}\p{{GCB=SpacingMark}}{JOINER}]"

NO_BREAK_SPACE = r"[\u00a0\u202f]"
