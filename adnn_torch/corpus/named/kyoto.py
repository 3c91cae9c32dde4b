"""NICT's Japanese-English Bilingual Corpus of Wikipedia's Kyoto Articles, split by article."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from adnn_torch.base.imports import optional_library
from adnn_torch.base.progress import track
from adnn_torch.corpus.named.documents import Pair, tokenized, write_splits
from adnn_torch.corpus.named.download import Source


def build(source: Source, output: Path) -> None:
    """Write the splits into `output` as SPLIT.ja and SPLIT.en, divided into words."""
    fugashi, dictionary = (optional_library(name, "ja") for name in ("fugashi", "unidic_lite"))
    # Named, because fugashi prefers the full UniDic where that is installed.
    tagger = fugashi.GenericTagger(f'-r "{dictionary.DICDIR}/mecabrc" -d "{dictionary.DICDIR}"')
    articles = {
        name: tokenized(_sentences(xml), lambda line: [word.surface for word in tagger(line)])
        for name, xml in track(source.members(".xml"), "reading articles")
    }
    write_splits(articles, source.settings.splits, ("ja", "en"), output)


def _sentences(xml: bytes) -> Iterator[Pair]:
    """Each has two drafts and a checked translation, which is the one used."""
    try:
        article = ElementTree.fromstring(xml)
    except ElementTree.ParseError:
        return  # one of the 14,111 articles is not well-formed
    for sentence in article.iter("sen"):
        yield sentence.findtext("j", ""), sentence.findtext("e[@type='check']", "")
