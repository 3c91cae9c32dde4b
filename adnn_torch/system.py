"""A trained system, for programs and notebooks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import Any, overload

import numpy as np
from torch import Tensor

from adnn_torch._core import MAX_SENTENCE_LENGTH
from adnn_torch.arguments import (
    checked_allowed,
    checked_path,
    checked_references,
    checked_sentence,
    checked_sentences,
    warn_of_split_references,
)
from adnn_torch.base.devices import choose_device, seeded, using_threads
from adnn_torch.base.errors import InputError, located, require_choice, require_count
from adnn_torch.base.progress import log
from adnn_torch.base.threads import choose_threads
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.corpus.checks import warn_of_lattices, warn_of_unknown
from adnn_torch.corpus.reading import too_long
from adnn_torch.corpus.term_pairs import Entries
from adnn_torch.display.forest import Forest
from adnn_torch.display.hypothesis import Hypothesis, hypotheses_of, rule_scores
from adnn_torch.display.pages import Page, derivations_page, differences_page
from adnn_torch.evaluation.bleu import Quality, quality
from adnn_torch.evaluation.oracle import oracle
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.dense import is_of_rules
from adnn_torch.interop.batches import in_batches
from adnn_torch.interop.input_format import source_reader
from adnn_torch.interop.loading import load_foreign
from adnn_torch.search.additive import AdditiveModel, Derivations
from adnn_torch.search.forced import force
from adnn_torch.search.kbest import MAX_K, MAX_POP_LIMIT
from adnn_torch.store.folder import load_model, save_model
from adnn_torch.text.lattices.lattice import any_lattice
from adnn_torch.text.lines import normalise
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.training.adding import add_feature
from adnn_torch.translator import Translator
from adnn_torch.tuning.gradient.trainer import Trainer
from adnn_torch.tuning.linear.mira import Automatic
from adnn_torch.tuning.retuning import retune
from adnn_torch.tuning.tuner import Tuner
from adnn_torch.tuning.tuning_set import TuningSet, divided

References = Sequence[str | Sequence[str]]  # per sentence: a reference, or several

_SENTENCES_PER_BATCH = 2000


@dataclass(frozen=True)
class Candidate:
    """A rule at one place in a sentence."""

    source: str
    target: str
    positions: tuple[int, ...]  # of its source words
    features: dict[str, float]  # the dense features' values
    scores: dict[str, float]  # "linear", and each added feature's weighted score


@dataclass(frozen=True, eq=False)
class KBestPool:
    """K-best lists as tensors. `system.model(pool.derivations)` scores them, differentiably."""

    derivations: Derivations
    sentence_ids: Tensor  # [hypotheses]
    bleu: Tensor  # [hypotheses]: sentence BLEU, 0 to 1
    statistics: Tensor  # [hypotheses, 10]: sacreBLEU's, which sum to a corpus'


class System:
    """A trained translator. Get one from `load`, `load_foreign` or `train(...).system`."""

    def __init__(self, translator: Translator, threads: int = 0) -> None:
        if not isinstance(translator, Translator):
            raise InputError("a System is not built directly; use System.load(folder).")
        self._translator = translator
        translator.threads = choose_threads(threads)
        self._untuned: list[str] = []  # what `add` has added since the last `tune`

    @classmethod
    def load(
        cls,
        folder: str | Path,
        *,
        allow: Iterable[str | type | ModuleType] = (),
        device: str = "auto",
        threads: int = 0,
    ) -> System:
        """Open a model folder, on the device "auto", "cpu" or "cuda". 0 threads means all cores.

        `allow` lists your feature classes, their modules or those modules' names, and any
        pretrained models that may be downloaded. No other code is run.
        """
        path = checked_path(folder, "the model's folder")
        chosen = choose_device(device), checked_allowed(allow), choose_threads(threads)
        return cls(load_model(path, *chosen), threads)

    @classmethod
    def load_foreign(
        cls,
        dialect: str,
        weights: str | Path,
        *,
        grammar: str | Path | None = None,
        lm: str | Path | None = None,
        max_span: int | None = None,
        config: str | Path | None = None,
        threads: int = 0,
    ) -> System:
        """A model of "cdec", "moses" or "joshua", from its weights file or configuration.

        `config` is a cdec.ini to go with a weights file. The other files override what those say.
        """
        optional = {"grammar": grammar, "lm": lm, "config": config}
        grammar_path, lm_path, ini = (
            checked_path(p, n) if p else None for n, p in optional.items()
        )
        if max_span is not None:
            require_count("max_span", max_span, 0)
        weights_path = checked_path(weights, "weights")
        translator = load_foreign(dialect, weights_path, grammar_path, lm_path, max_span, ini)
        return cls(translator.scoring_by(AdditiveModel(translator.model.dense_weights)), threads)

    def save(self, folder: str | Path) -> None:
        """Write a model folder, which replaces any model that is there."""
        save_model(self._translator, checked_path(folder, "the model's folder"))

    def add(self, name: str, cls: type | str, /, *, rerank: bool = False, **options: Any) -> None:
        """Add a feature or a scorer of any kind, given as its class and its constructor's options.

        A `StepScorer` guides a beam search, unless it is to `rerank` or the system already does.
        Its `fit`, if it has one, learns from the model's own training corpus. Call `tune` next.
        """
        threads = using_threads(self._translator.threads)
        with threads, seeded(1, self.model.device):
            add_feature(self._translator, name, cls, options, rerank)
        self._untuned.append(name)

    @property
    def model(self) -> AdditiveModel:
        """The torch module that scores derivations: see its `features` and `weights`."""
        return self._translator.model

    @property
    def pop_limit(self) -> int:
        """The effort of the search. Higher is slower, and finds better scores."""
        return self._translator.pop_limit

    @pop_limit.setter
    def pop_limit(self, value: int) -> None:
        require_count("pop_limit", value, 1, MAX_POP_LIMIT)
        self._translator.pop_limit = int(value)

    @property
    def beam_size(self) -> int | None:
        """The prefixes that the beam search keeps for a sentence, if the system has one."""
        return self._translator.beam.settings.size if self._translator.beam else None

    @beam_size.setter
    def beam_size(self, value: int) -> None:
        self._translator.resize_beam(value)

    @property
    def glossary(self) -> Mapping[str, tuple[str, ...]]:
        """Source terms with their allowed translations. Set it to a file, a dict or None.

        It holds for all that the system translates from then on, and is not saved with the model.
        """
        glossary = self._translator.glossary
        return MappingProxyType(glossary.translations if glossary else {})

    @glossary.setter
    def glossary(self, entries: Entries | None) -> None:
        self._translator.use_glossary(entries)

    @property
    def vocabularies(self) -> tuple[list[str], list[str]]:
        """The source and the target word of each id that a feature sees."""
        grammar = self._translator.grammar
        return list(grammar.source_vocabulary.words), list(grammar.target_vocabulary.words)

    def tokenize(self, text: str, side: str = "source") -> list[str]:
        """The model's words for a line of the "source" or the "target" language."""
        require_choice("side", side, *Tokenizers._fields)
        return getattr(self._translator.tokenizers, side).tokenize(
            normalise(checked_sentence(text))
        )

    def detokenize(self, words: Iterable[str]) -> str:
        """The sentence that these words of the target language spell."""
        if isinstance(words, str):
            raise InputError("a list of words is expected here; split the string at its spaces.")
        return self._translator.tokenizers.target.detokenize(checked_sentences(words, "word"))

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, text: str, *, paragraphs: bool = False, input_format: str = "text"
    ) -> str: ...
    @overload
    def translate(
        self, text: Iterable[str], *, paragraphs: bool = False, input_format: str = "text"
    ) -> list[str]: ...
    def translate(
        self, text: str | Iterable[str], *, paragraphs: bool = False, input_format: str = "text"
    ) -> str | list[str]:
        """The translation of a sentence, or a list with those of many, which is far faster.

        With `paragraphs`, each string is translated sentence by sentence, and stays one string.
        With `input_format="plf"`, here and in the other methods, each string is a word lattice.
        """
        if isinstance(text, str | bytes) or not isinstance(text, Iterable):
            lines = [checked_sentence(text)]
            return self.translate(lines, paragraphs=paragraphs, input_format=input_format)[0]
        if paragraphs:
            require_choice("with paragraphs, input_format", input_format, "text")
            source, target = self._translator.tokenizers
            divided = [source.split_sentences(line) for line in self._normalised(text)]
            translated = iter(self.translate(chain.from_iterable(divided)))
            return [target.join_sentences(islice(translated, len(line))) for line in divided]
        translator, sentences, lines = self._translator, self._tokenized(text, input_format), []
        for batch in in_batches(sentences, _SENTENCES_PER_BATCH):
            kbest = translator.decode(translator.table(batch))
            lines += [translator.tokenizers.target.detokenize(words) for words in kbest.best()]
        return lines

    def kbest(
        self, sentence: str, k: int = 10, *, distinct: bool = True, input_format: str = "text"
    ) -> list[Hypothesis]:
        """The k best translations, best first. Unless `distinct`, several may have one text.

        After a second pass, `score` is that pass's, and `features` has each rescorer's values too.
        """
        require_count("k", k, 1, MAX_K)
        table = self._translator.table(self._tokenized([sentence], input_format))
        kbest = self._translator.decode(table, k, distinct, confidence=True)
        hypotheses = hypotheses_of(kbest, self._translator)
        if reranker := self._translator.reranker:
            for hypothesis, row in zip(
                hypotheses, reranker.features(kbest, self.model), strict=True
            ):
                for name, columns in reranker.columns.items():
                    values = enumerate(row[columns].tolist())
                    hypothesis.features.update({f"{name}/{i}": value for i, value in values})
        return hypotheses

    def forest(self, sentence: str, *, input_format: str = "text") -> Forest:
        """All the derivations that the search finds, before any second pass."""
        table = self._translator.table(self._tokenized([sentence], input_format))
        return Forest(self._translator.forests(table), self._translator)

    def force(self, sentence: str, translation: str) -> Hypothesis | None:
        """The best derivation of this translation, or None if the rules cannot produce it."""
        translation = normalise(checked_sentence(translation, "the translation"))
        target = self._translator.tokenizers.target.tokenize(translation)
        found = force(self._translator, self._tokenized([sentence])[0], target)
        if found is None:
            return None
        return hypotheses_of(self._translator.with_confidence(found), self._translator)[0]

    def rules(self, sentence: str, *, input_format: str = "text") -> list[Candidate]:
        """Every rule that applies to the sentence, at every place."""
        table = self._translator.table(self._tokenized([sentence], input_format))
        batch = RuleBatch(table, *table.candidates(0, 1), self.model.device)
        names = [name for name in self.model.dense_names if is_of_rules(name)]
        values, scores = batch.dense(*names).tolist(), rule_scores(self.model, batch)
        return [
            Candidate(
                " ".join(table.describe(rule)[0]),
                " ".join(table.describe(rule)[1]),
                tuple(
                    position for position in table.sites.positions[site].tolist() if position >= 0
                ),
                dict(zip(names, values[row], strict=True)),
                {name: float(column[row]) for name, column in scores.items()},
            )
            for row, (rule, site) in enumerate(zip(batch.ids, batch.sites, strict=True))
        ]

    def pool(
        self,
        sources: Sequence[str],
        references: References,
        k: int = 100,
        *,
        input_format: str = "text",
    ) -> KBestPool:
        """The first pass's k best for each source. A reference is a string, or a list of them."""
        require_count("k", k, 1, MAX_K)
        pool = self._tuning_set(sources, references, input_format).pool(self._translator, k)
        derivations = pool.derivations(np.arange(len(pool)), self.model.device)
        sentence_ids = np.repeat(np.arange(pool.sentences), np.diff(pool.offsets))
        return KBestPool(
            derivations, *map(derivations.uses.tensor, (sentence_ids, pool.gains, pool.statistics))
        )

    def bleu(
        self, sources: Sequence[str], references: References, *, input_format: str = "text"
    ) -> Quality:
        """BLEU and length ratio, as tuning counts them."""
        held_out = self._tuning_set(sources, references, input_format)
        return quality(held_out.statistics(self._translator.decode(held_out.table)))

    def oracle_bleu(
        self,
        sources: Sequence[str],
        references: References,
        k: int = 100,
        *,
        input_format: str = "text",
    ) -> Quality:
        """The same for the best choice from each sentence's k best."""
        require_count("k", k, 1, MAX_K)
        pool = self._tuning_set(sources, references, input_format).pool(self._translator, k)
        return oracle(pool.statistics, pool.offsets)

    def tune(
        self,
        sources: Sequence[str],
        references: References,
        tuner: Tuner | None = None,
        *,
        dev: tuple[Sequence[str], References] | None = None,
        k: int = 100,
        seed: int = 1,
        input_format: str = "text",
    ) -> list[dict[str, Quality]]:
        """Tune in place, on k-best lists. Returns each iteration's BLEU, for "tune" and "dev".

        `dev` is sources and references by which an iteration is chosen; without it, a quarter of
        the sentences is held out for that. The default tuner is a run's: MIRA, or PRO for sparse or
        many features. It is a `Trainer` if a feature with parameters to train has just been added.
        A second pass is tuned after the first, or alone if only rescorers have just been added. If
        tuning fails or is interrupted, the system is left as it was.
        """
        require_count("k", k, 1, MAX_K)
        require_count("seed", seed, 0)
        if not isinstance(tuner, Tuner | None):
            raise InputError(f"tuner is {tuner!r}; give Pro(), Mert(), Mira() or Trainer().")
        if dev is not None and not (isinstance(dev, tuple | list) and len(dev) == 2):
            raise InputError("dev must be a pair: a list of sentences, and their references.")
        tuner = tuner or self._default_tuner()
        fitted = self._held_out(sources, references, input_format)
        judging = dev and self._held_out(*dev, input_format)
        if not judging and tuner.select == "best":
            fitted, judging = divided(fitted)
        sets = self._with_rules(fitted), self._with_rules(judging) if judging else None
        with using_threads(self._translator.threads), seeded(seed, self.model.device):
            history = retune(self._translator, tuner, *sets, added=self._untuned, k=k, seed=seed)
        for name in self._untuned:
            if not self._weights_of(name).any():
                log.warning(
                    f"{name} has no weight, so it changes nothing: no iteration did better. "
                    'Tune on more sentences, or give the tuner select="last" to keep it anyway.'
                )
        self._untuned.clear()
        return history

    def show(self, sentences: Sequence[str], *, input_format: str = "text") -> Page:
        """A page with a picture of each sentence's best derivation."""
        return derivations_page(self._translator, self._normalised(sentences), input_format)

    def differences(self, other: System, sentences: Sequence[str], most: int = 10) -> Page:
        """A page of the `most` sentences on which two systems differ most, and what decided."""
        require_count("most", most, 0)
        if not isinstance(other, System):
            raise InputError(
                f"the other system is a {type(other).__name__}; give a System, such as a run's "
                "`system`."
            )
        systems = {"this system": self._translator, "the other": other._translator}
        return differences_page(systems, self._normalised(sentences), most)

    def _normalised(self, lines: Iterable[str]) -> list[str]:
        return list(map(normalise, checked_sentences(lines)))

    def _tokenized(self, lines: Iterable[str], input_format: str = "text") -> list[list[str]]:
        read, sentences = source_reader(self._translator, input_format), []
        for number, line in enumerate(lines := self._normalised(lines), 1):
            with located(f"sentence {number}"):
                sentences.append(read(line))
                if len(sentences[-1]) > MAX_SENTENCE_LENGTH:
                    raise InputError(too_long(len(sentences[-1])))
        if not any_lattice(sentences):
            warn_of_lattices(lines, "the input")
        return sentences

    def _weights_of(self, name: str) -> Tensor:
        second = self._translator.second_pass
        if second and name in second.rescorers:
            return second.weights[second.columns[name]]
        return self.model.weights[name]

    def _default_tuner(self) -> Tuner:
        new = (feature for name, feature, _ in self.model.blocks() if name in self._untuned)
        return Automatic() if all(feature.is_frozen for feature in new) else Trainer()

    def _tuning_set(
        self, sources: Sequence[str], references: References, input_format: str = "text"
    ) -> TuningSet:
        return self._with_rules(self._held_out(sources, references, input_format))

    def _with_rules(self, sentences: HeldOut) -> TuningSet:
        return TuningSet(sentences, self._translator.table(sentences.sources))

    def _held_out(
        self, sources: Sequence[str], references: References, input_format: str
    ) -> HeldOut:
        sentences = self._tokenized(sources, input_format)
        tokenize = self._translator.tokenizers.target.tokenize
        rows = checked_references(references, len(sentences))
        warn_of_split_references(rows, tokenize)
        warn_of_unknown(self._translator.grammar.source_vocabulary, sentences, "the sources")
        return HeldOut(sentences, [[tokenize(normalise(line)) for line in row] for row in rows])
