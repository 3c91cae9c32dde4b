"""The C++ core. Private: the Python modules that wrap it are the interface."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

from numpy import ndarray

MAX_SENTENCE_LENGTH: int
MAX_LATTICE_ARCS: int
MAX_SOURCE_SYMBOLS: int
MAX_EXTRACTION_SPAN: int
MAX_LM_ORDER: int
MAX_NGRAM_ORDER: int
COUNTED_ORDERS: int
CHAINS_PER_GROUP: int
MAX_HISTORY: int
WORD_LANES: int
MAX_RULE_FEATURES: int
MOSES_LOG_FLOOR: float
LEAST_LOG_P: float

class ExtractionSettings:
    def __init__(
        self,
        max_nonterminals: int,
        max_source_symbols: int,
        max_target_symbols: int,
        max_span: int,
        min_gap: int,
        samples: int,
        max_targets: int,
    ) -> None: ...

class StoredRules:
    def __init__(
        self,
        patterns: ndarray,
        targets: ndarray,
        target_offsets: ndarray,
        links: ndarray,
        statistics: ndarray,
    ) -> None: ...

class Concordance:
    def __init__(
        self, source: ndarray, source_offsets: ndarray, target: ndarray, target_offsets: ndarray
    ) -> None: ...

class Chains:
    def __init__(self, corpus: Concordance, seed: int, stream: int, /) -> None: ...
    def sweep(self, jump_weight: float, fertility: bool, /) -> None: ...

def arpa_entries(
    probabilities: ndarray,
    ngrams: ndarray,
    backoffs: ndarray,
    spellings: ndarray,
    offsets: ndarray,
    /,
) -> bytes: ...
def consensus(groups: Sequence[Chains], jump_weight: float, fertility: bool, /) -> ndarray: ...
def link_posteriors(emissions: ndarray, jumps: ndarray, /) -> ndarray: ...
def grow_diag_final_and(
    sources: ndarray, target_offsets: ndarray, targets: ndarray, source_offsets: ndarray, /
) -> tuple[ndarray, ndarray]: ...

class CorpusIndex:
    def __init__(
        self,
        words: ndarray,
        source: ndarray,
        target: ndarray,
        positions: ndarray,
        position_offsets: ndarray,
        frequencies: ndarray,
        origins: ndarray | None = None,
        origin_weights: ndarray | None = None,
        weights: ndarray | None = None,
    ) -> None: ...
    def extract(
        self,
        words: ndarray,
        offsets: ndarray,
        settings: ExtractionSettings,
        stored: StoredRules | None,
        threads: int,
        progress: Callable[[float], None] | None,
        arcs: ndarray | None = None,
    ) -> dict[str, ndarray]: ...
    def rules_to_store(
        self,
        settings: ExtractionSettings,
        anchor_stop: int,
        most_rules: int,
        threads: int,
        progress: Callable[[float], None] | None,
    ) -> dict[str, ndarray]: ...

class PatternTrie:
    def __init__(self, patterns: ndarray, /) -> None: ...
    def match(
        self, words: ndarray, offsets: ndarray, max_span: int, arcs: ndarray | None = None
    ) -> dict[str, ndarray]: ...

class RuleParser:
    def read(self, text: str) -> tuple[str, str, int] | None: ...
    def finish(self) -> dict[str, Any]: ...

class BracketedParser(RuleParser):
    def __init__(self, prefix: str, sign: float) -> None: ...

class MosesParser(RuleParser):
    def __init__(self, scores: int) -> None: ...

class LanguageModel:
    @staticmethod
    def open(path: bytes, /) -> LanguageModel: ...
    @staticmethod
    def compile(arpa: bytes, binary: bytes, /) -> None: ...
    @property
    def order(self) -> int: ...
    def index(self, words: Sequence[str], /) -> ndarray: ...
    def adaptation(
        self,
        words: ndarray,
        offsets: ndarray,
        lm_words: ndarray,
        weights: ndarray,
        order: int,
        strength: float,
        corpus_words: float,
        power: float,
        /,
    ) -> LanguageModel: ...
    def score_targets(
        self, targets: ndarray, offsets: ndarray, lm_words: ndarray, threads: int, /
    ) -> tuple[ndarray, ndarray, ndarray]: ...
    def score_sentences(
        self, words: ndarray, offsets: ndarray, lm_words: ndarray, /
    ) -> ndarray: ...

class RuleTable:
    def __init__(
        self,
        patterns: ndarray,
        rule_offsets: ndarray,
        targets: ndarray,
        target_offsets: ndarray,
        lengths: ndarray,
        site_patterns: ndarray,
        site_offsets: ndarray,
        site_positions: ndarray,
        arcs: ndarray | None = None,
    ) -> None: ...
    def search(
        self,
        lms: Sequence[tuple[LanguageModel, ndarray, float]],
        glue_weight: float,
        rule_scores: ndarray,
        local_lm: ndarray,
        candidate_scores: ndarray,
        pop_limit: int,
        max_span: int,
        k: int,
        distinct: bool,
        threads: int,
        progress: Callable[[float], None] | None,
        forests: bool,
        standings: ndarray | None,
        adaptations: Sequence[LanguageModel],
    ) -> dict[str, Any]: ...

class Forests:
    def __init__(
        self,
        table: RuleTable,
        node_offsets: ndarray,
        arc_offsets: ndarray,
        spans: ndarray,
        state_lengths: ndarray,
        children: ndarray,
        rules: ndarray,
        sites: ndarray,
        lm: ndarray,
    ) -> None: ...
    def marginals(self, scores: ndarray, threads: int) -> tuple[ndarray, ndarray]: ...
    def covariances(self, scores: ndarray, values: ndarray, threads: int) -> ndarray: ...
    def slacks(self, scores: ndarray, threads: int) -> ndarray: ...
    def best(self, scores: ndarray, k: int, distinct: bool, threads: int) -> dict[str, ndarray]: ...
    def samples(
        self, scores: ndarray, count: int, seed: int, threads: int
    ) -> dict[str, ndarray]: ...
    def ngram_posteriors(
        self, scores: ndarray, order: int, threshold: float, threads: int
    ) -> list[dict[str, ndarray]]: ...
    def state_words(self, width: int) -> ndarray: ...

class WordTables:
    def __init__(
        self,
        table: RuleTable,
        links: ndarray,
        positions: ndarray,
        source_offsets: ndarray,
        history: ndarray,
        output: ndarray,
        biases: ndarray,
        sources: ndarray,
        jumps: ndarray,
    ) -> None: ...
    def estimates(self, threads: int) -> ndarray: ...
    def use_scores(self, rules: ndarray, offsets: ndarray, sites: ndarray) -> ndarray: ...
    def rescore(
        self,
        forests: Forests,
        scores: ndarray,
        weight: float,
        pop_limit: int,
        temperature: float,
        threads: int,
        progress: Callable[[float], None] | None,
    ) -> dict[str, ndarray]: ...

def bleu_statistics(
    words: ndarray,
    word_offsets: ndarray,
    offsets: ndarray,
    reference_words: ndarray,
    reference_word_offsets: ndarray,
    reference_offsets: ndarray,
    /,
) -> ndarray: ...
def chrf_statistics(
    words: ndarray,
    word_offsets: ndarray,
    offsets: ndarray,
    reference_words: ndarray,
    reference_word_offsets: ndarray,
    reference_offsets: ndarray,
    characters: ndarray,
    character_offsets: ndarray,
    word_order: int,
    /,
) -> ndarray: ...
def line_search(
    offsets: ndarray,
    statistics: ndarray,
    gain: str | Callable[[ndarray], ndarray],
    intercepts: ndarray,
    slopes: ndarray,
    /,
) -> tuple[float, float]: ...
def batch_mira(
    offsets: ndarray,
    statistics: ndarray,
    gain: str | Callable[[ndarray], ndarray],
    features: ndarray,
    start: ndarray,
    orders: ndarray,
    max_step: float,
    decay: float,
    /,
) -> ndarray: ...

class TokenTexts:
    def __init__(self, texts: list[str], /) -> None: ...

class Spellings:
    def __init__(
        self,
        tokens: ndarray,
        offsets: ndarray,
        writable: ndarray,
        texts: TokenTexts | None,
        joined: ndarray,
    ) -> None: ...

class Joining(Enum):
    OF_ONE_CALL = 0
    OF_ONE_LENGTH = 1
    ANY = 2

class BeamScorer:
    def __init__(
        self,
        name: str,
        weight: float,
        start: int,
        end: int,
        unknown: int,
        joining: Joining,
        shares: ndarray,
        texts: TokenTexts | None,
        corpus: Spellings,
        added: Spellings,
    ) -> None: ...

class BeamSentence:
    def __init__(
        self,
        id: int,
        longest: int,
        copies: Sequence[int],
        required: Sequence[tuple[Sequence[Sequence[int]], bool]],
        openings: Sequence[Sequence[int]],
        rivals: Sequence[Sequence[int]],
        drafts: Sequence[Sequence[int]] = ...,
    ) -> None: ...

class BeamPosteriors:
    def __init__(self, orders: list[tuple[ndarray, ndarray, ndarray, ndarray]], /) -> None: ...
    def total_bonuses(self, sentences: ndarray, words: ndarray, offsets: ndarray, /) -> ndarray: ...

class BatchBeam:
    def __init__(
        self,
        posteriors: BeamPosteriors,
        ngram_weights: list[float],
        word_weight: float,
        new_word_weight: float,
        scorers: list[BeamScorer],
        known: int,
        reserved: ndarray,
        size: int,
        threshold: float,
        margin: float,
        patience: float,
        sentences: list[BeamSentence],
    ) -> None: ...
    def advance(self, threads: int, /) -> bool: ...
    def reads(self, scorer: int, most: int, /) -> tuple[list[int], list[int], Any, Any]: ...
    def hear(self, scorer: int, log_p: ndarray, /) -> None: ...
    def oldest_state(self, scorer: int, /) -> int: ...
    def uncut(self, scorer: int, /) -> list[list[int]]: ...
    def cut(
        self, scorer: int, tokens: ndarray, offsets: ndarray, contexts: list[int], /
    ) -> None: ...
    def add_lexicon(self, scorer: int, corpus: Spellings, added: Spellings, /) -> None: ...
    def finished(self) -> tuple[ndarray, ndarray, ndarray, ndarray]: ...
