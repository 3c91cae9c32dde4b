"""A trained system, for programs and notebooks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import Any, TypeVar, cast, overload

import torch

from adnn_torch.arguments import (
    checked_allowed,
    checked_partners,
    checked_path,
    checked_references,
    checked_sentence,
    checked_sentences,
    warn_of_split_references,
)
from adnn_torch.base.devices import limiting_torch, seeded, using_threads
from adnn_torch.base.errors import InputError, located, require_choice, require_count
from adnn_torch.base.progress import log
from adnn_torch.base.settings import require
from adnn_torch.base.threads import choose_threads
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.corpus.checks import warn_of_lattices, warn_of_unknown
from adnn_torch.corpus.term_pairs import Entries
from adnn_torch.display import pages
from adnn_torch.display.candidates import Candidate, candidates_of
from adnn_torch.display.forest import Forest
from adnn_torch.display.hypothesis import Hypothesis, hypotheses_of
from adnn_torch.display.page import Page
from adnn_torch.evaluation.bleu import Quality, quality
from adnn_torch.evaluation.choices import MetricChoice, chosen_metric, metric_of
from adnn_torch.evaluation.protocol import oracle
from adnn_torch.interop.loading import load_foreign
from adnn_torch.learning.examples import Example
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.first_pass import FirstPass, Request
from adnn_torch.search.kbest import MAX_K, MAX_POP_LIMIT
from adnn_torch.store.folder import load_model, save_model
from adnn_torch.text.inputs import Input
from adnn_torch.text.lattices.reading import INPUT_FORMATS
from adnn_torch.text.lines import normalise
from adnn_torch.text.source import Source
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.training.adding import with_feature
from adnn_torch.translator import Translator
from adnn_torch.tuning.gradient.trainer import Trainer
from adnn_torch.tuning.linear.mira import Automatic
from adnn_torch.tuning.results import KBestPool, Scored
from adnn_torch.tuning.system import retune
from adnn_torch.tuning.tuner import Tuner
from adnn_torch.tuning.tuning_set import TuningSet

_Read = TypeVar("_Read")
References = Sequence[str | Sequence[str]]  # per sentence: a reference, or several
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _within_threads(method: _Method) -> _Method:
    """While the method runs, torch keeps to the system's `threads`."""

    @wraps(method)
    def limited(self: System, /, *arguments: Any, **options: Any) -> Any:
        with limiting_torch(self._first_pass.threads):
            return method(self, *arguments, **options)

    return cast(_Method, limited)


class System:
    """A trained translator. Get one from `load`, `load_foreign` or `train(...).system`."""

    def __init__(self, translator: Translator) -> None:
        if not isinstance(translator, Translator):
            raise InputError("a System is not built directly; use System.load(folder).")
        self._translator = translator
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
        with limiting_torch(threads := choose_threads(threads)):
            return cls(load_model(path, device, checked_allowed(allow), threads))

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
        files, cpu = (weights_path, grammar_path, lm_path, max_span, ini), torch.device("cpu")
        return cls(load_foreign(dialect, *files, device=cpu, threads=choose_threads(threads)))

    @_within_threads
    def save(
        self, folder: str | Path, *, corpus: bool = True, glossary: bool | None = None
    ) -> None:
        """Write a model folder, with what has been learned. It replaces any model that is there.

        Without its `corpus` the model has a pruned grammar, and neither training nor learned
        sentences can be read from it. The `glossary` is saved once you have asked for that.
        """
        require("corpus", corpus, bool)
        require("glossary", glossary, bool | None)
        save_model(self._translator, checked_path(folder, "the model's folder"), corpus, glossary)
        if glossary:
            self._first_pass.saves_glossary = True

    def add(self, name: str, cls: type | str, /, *, rerank: bool = False, **options: Any) -> None:
        """Add a feature or a scorer of any kind, given as its class and its constructor's options.

        A `StepScorer` guides a beam search, unless it is to `rerank` or the system already does.
        Its `fit`, if it has one, learns from the model's own training corpus. Call `tune` next.
        """
        with using_threads(self._first_pass.threads), seeded(1, self.model.device):
            self._translator = with_feature(self._translator, name, cls, options, rerank)
        self._untuned.append(name)

    def learn(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        """Learn these pairs at once, without training. Other threads may go on translating.

        Each source then gets exactly its latest target, and sentences like it borrow from that.
        If the call fails or is interrupted, the system is left as it was.
        """
        lines = checked_sentences(sources, "source")
        pairs = enumerate(
            zip(lines, checked_partners(targets, len(lines), "target"), strict=True), 1
        )
        self._first_pass.learn(Example(*pair, f"pair {number}") for number, pair in pairs)

    @property
    def model(self) -> AdditiveModel:
        """The torch module that scores derivations: see its `features` and `weights`."""
        return self._first_pass.model

    @property
    def metric(self) -> str | type:
        """What it was tuned for: "bleu", "chrf", "chrf++", or your class."""
        return self._translator.metric

    @property
    def pop_limit(self) -> int:
        """The effort of the search. Higher is slower, and finds better scores."""
        return self._first_pass.pop_limit

    @pop_limit.setter
    def pop_limit(self, value: int) -> None:
        require_count("pop_limit", value, 1, MAX_POP_LIMIT)
        self._first_pass.pop_limit = int(value)

    @property
    def beam_size(self) -> int | None:
        """The prefixes that the beam search keeps for a sentence, if the system has one."""
        return self._translator.beam_size

    @beam_size.setter
    def beam_size(self, value: int) -> None:
        self._translator.beam_size = value

    @property
    def glossary(self) -> Mapping[str, tuple[str, ...]]:
        """Source terms with their allowed translations. Set it to a file, a dict or None.

        It holds for all that the system translates from then on. `save` keeps it on request.
        """
        glossary = self._first_pass.glossary
        return MappingProxyType(glossary.translations if glossary else {})

    @glossary.setter
    def glossary(self, entries: Entries | None) -> None:
        self._first_pass.use_glossary(entries)

    @property
    def vocabularies(self) -> tuple[list[str], list[str]]:
        """The source and the target word of each id that a feature sees."""
        grammar = self._first_pass.grammar
        source, target = grammar.source_vocabulary, grammar.target_vocabulary
        return source.words[: source.fitted], target.words[: target.fitted]

    def tokenize(self, text: str, side: str = "source") -> list[str]:
        """The model's words for a line of the "source" or the "target" language."""
        require_choice("side", side, *Tokenizers._fields)
        return getattr(self._first_pass.tokenizers, side).tokenize(
            normalise(checked_sentence(text))
        )

    def detokenize(self, words: Iterable[str]) -> str:
        """The sentence that these words of the target language spell."""
        if isinstance(words, str):
            raise InputError("a list of words is expected here; split the string at its spaces.")
        return self._first_pass.tokenizers.target.detokenize(checked_sentences(words, "word"))

    @overload
    def translate(  # type: ignore[overload-overlap]
        self,
        text: str,
        *,
        prefix: str | None = None,
        paragraphs: bool | None = None,
        input_format: str = "text",
    ) -> str: ...
    @overload
    def translate(
        self,
        text: Iterable[str],
        *,
        prefix: Iterable[str] | None = None,
        paragraphs: bool | None = None,
        input_format: str = "text",
    ) -> list[str]: ...
    @_within_threads
    def translate(
        self,
        text: str | Iterable[str],
        *,
        prefix: str | Iterable[str] | None = None,
        paragraphs: bool | None = None,
        input_format: str = "text",
    ) -> str | list[str]:
        """The translation of a sentence, or a list with those of many, which is far faster.

        With `paragraphs`, each string is translated sentence by sentence, and stays one string;
        that is the default for raw text. With `input_format="plf"`, here and in the other methods,
        each string is a word lattice. A translation begins with its `prefix`, whose last word is
        completed unless a space follows it.
        """
        if isinstance(text, str | bytes) or not isinstance(text, Iterable):
            lines = [checked_sentence(text)]
            typed = None if prefix is None else [checked_sentence(prefix, "the prefix")]
            return self.translate(
                lines, prefix=typed, paragraphs=paragraphs, input_format=input_format
            )[0]
        if paragraphs and prefix is not None:
            raise InputError("a prefix is of one sentence; leave out paragraphs.")
        if paragraphs:
            require_choice("with paragraphs, input_format", input_format, "text")
        translator = self._translator.as_it_is()
        read = partial(translator.read, paragraphs=paragraphs if prefix is None else False)
        inputs = _each_read(text, input_format, read)
        if prefix is not None:
            prefixes = checked_partners(prefix, len(inputs), "prefix")
            inputs = [*map(translator.read_begun, inputs, prefixes)]
        return translator.translate(inputs)

    @_within_threads
    def kbest(
        self,
        sentence: str,
        k: int = 10,
        *,
        prefix: str = "",
        distinct: bool = True,
        input_format: str = "text",
    ) -> list[Hypothesis]:
        """The k best translations, best first. Unless `distinct`, several may have one text.

        After a second pass, `score` is that pass's, and `features` has each rescorer's values too.
        """
        require_count("k", k, 1, MAX_K)
        request = Request(k, distinct, confidence=True, derivations=True)
        translator, prefix = self._translator.as_it_is(), checked_sentence(prefix, "the prefix")
        (source,) = _each_read([sentence], input_format, translator.read_sentence)

        def listed(source: Source) -> list[Hypothesis]:
            begun = translator.read_begun(Input([source]), prefix)
            return hypotheses_of(next(translator.decode(begun.sentences, request)), translator)

        found = listed(replace(source, taught=None))
        if source.taught and source.taught.startswith(prefix):
            found = [listed(source)[0], *(h for h in found if h.text != source.taught)]
        return found[:k]

    @_within_threads
    def forest(self, sentence: str, *, input_format: str = "text") -> Forest:
        """All the derivations that the search finds, before any second pass."""
        table = self._translator.table(self._sources([sentence], input_format))
        return Forest(self._first_pass.forests(table), self._translator)

    @_within_threads
    def force(self, sentence: str, translation: str) -> Hypothesis | None:
        """The best derivation of this translation, or None if the rules cannot produce it."""
        translation = normalise(checked_sentence(translation, "the translation"))
        target = self._first_pass.tokenizers.target.tokenize(translation)
        decoded = self._translator.force(self._sources([sentence])[0], target, confidence=True)
        return next(iter(hypotheses_of(decoded, self._translator)), None)

    @_within_threads
    def rules(self, sentence: str, *, input_format: str = "text") -> list[Candidate]:
        """Every rule that applies to the sentence, at every place."""
        table = self._translator.table(self._sources([sentence], input_format))
        return candidates_of(table, self.model)

    @_within_threads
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
        held_out = self._tuning_set(sources, references, input_format)
        return KBestPool.of(self._first_pass, held_out, k, metric_of(self.metric))

    @_within_threads
    def score(
        self,
        sources: Sequence[str],
        references: References,
        *,
        metric: str | type | None = None,
        input_format: str = "text",
    ) -> float:
        """The score in `metric`, or the system's own. Lines are read as tuning reads them."""
        held_out = self._tuning_set(sources, references, input_format, self._metric(metric))
        return held_out.result(self._translator.decode_table(held_out.table)[0]).score

    @_within_threads
    def bleu(
        self, sources: Sequence[str], references: References, *, input_format: str = "text"
    ) -> Quality:
        """BLEU and length ratio, as tuning counts them."""
        held_out = self._tuning_set(sources, references, input_format)
        return quality(held_out.result(self._translator.decode_table(held_out.table)[0]).statistics)

    @_within_threads
    def oracle_bleu(
        self,
        sources: Sequence[str],
        references: References,
        k: int = 100,
        *,
        input_format: str = "text",
    ) -> Quality:
        """BLEU and length ratio of the best choice from each sentence's k best."""
        require_count("k", k, 1, MAX_K)
        pool = self._tuning_set(sources, references, input_format).pool(self._first_pass, k)
        return quality(pool.statistics[oracle(pool.metric, pool.statistics, pool.offsets)])

    def tune(
        self,
        sources: Sequence[str],
        references: References,
        tuner: Tuner | None = None,
        *,
        dev: tuple[Sequence[str], References] | None = None,
        metric: str | type | None = None,
        k: int = 100,
        seed: int = 1,
        input_format: str = "text",
    ) -> list[dict[str, Scored]]:
        """Tune in place, on k-best lists. Returns each iteration's `bleu` and `score`, by split.

        The splits are "tune" and "dev". A `metric` replaces the system's own, from then on.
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
        task = (
            tuner,
            self._metric(metric),
            fitted,
            self._held_out(*dev, input_format) if dev else None,
        )
        with using_threads(self._first_pass.threads), seeded(seed, self.model.device):
            history = retune(self._translator, *task, added=self._untuned, k=k, seed=seed)
        for name in self._untuned:
            if not any(self._weights_of(name)):
                log.warning(
                    f"{name} has no weight, so it changes nothing: no iteration did clearly better."
                    ' Tune on more sentences, or give the tuner select="last" to keep it anyway.'
                )
        self._untuned.clear()
        return [{split: Scored.of(result) for split, result in row.items()} for row in history]

    @_within_threads
    def show(self, sentences: Sequence[str], *, input_format: str = "text") -> Page:
        """A page with a picture of each sentence's best derivation."""
        return self._page(pages.DerivationsPage(self._translator), sentences, input_format)

    @_within_threads
    def differences(self, other: System, sentences: Sequence[str], most: int = 10) -> Page:
        """A page of the `most` sentences on which two systems differ most, and what decided."""
        require_count("most", most, 0)
        if not isinstance(other, System):
            raise InputError(
                f"the other system is a {type(other).__name__}; give a System, such as a run's "
                "`system`."
            )
        systems = {"this system": self._translator, "the other": other._translator}
        with limiting_torch(other._first_pass.threads):
            return self._page(pages.DifferencesPage(systems, most), sentences)

    @property
    def _first_pass(self) -> FirstPass:
        return self._translator.first_pass

    def _sources(self, sentences: Iterable[str], input_format: str = "text") -> list[Source]:
        return _each_read(sentences, input_format, self._translator.read_words)

    def _page(
        self,
        page: pages.DerivationsPage | pages.DifferencesPage,
        sentences: Iterable[str],
        input_format: str = "text",
    ) -> Page:
        sources = _each_read(sentences, input_format, self._translator.read_sentence)
        page.add(self._translator.decode(sources, pages.REQUEST))
        return page.page()

    def _weights_of(self, name: str) -> list[float]:
        if (second := self._translator.second_pass) and name in second.scorers:
            return [second.weights[column] for column in second.names_of(name)]
        return self.model.weights[name].tolist()

    def _default_tuner(self) -> Tuner:
        new = (feature for name, feature, _ in self.model.blocks() if name in self._untuned)
        return Automatic() if all(feature.is_frozen for feature in new) else Trainer()

    def _metric(self, given: str | type | None) -> MetricChoice:
        return self.metric if given is None else chosen_metric(given)

    def _tuning_set(
        self,
        sources: Sequence[str],
        references: References,
        input_format: str = "text",
        metric: MetricChoice = "bleu",
    ) -> TuningSet:
        sentences = self._held_out(sources, references, input_format)
        table = self._translator.table([*map(self._translator.recalling, sentences.sources)])
        return TuningSet(sentences, table, metric_of(metric))

    def _held_out(
        self, sources: Sequence[str], references: References, input_format: str
    ) -> HeldOut:
        sentences = self._sources(sources, input_format)
        tokenize = self._first_pass.tokenizers.target.tokenize
        rows = checked_references(references, len(sentences))
        warn_of_split_references(rows, tokenize)
        held_out = HeldOut(sentences, [[tokenize(normalise(line)) for line in row] for row in rows])
        warn_of_unknown(self._first_pass.source_vocabulary, held_out.source_words, "the sources")
        return held_out


def _each_read(
    lines: Iterable[str], input_format: str, read: Callable[[str, str], _Read]
) -> list[_Read]:
    require_choice("input_format", input_format, *INPUT_FORMATS)
    lines, results = list(map(normalise, checked_sentences(lines))), []
    for number, line in enumerate(lines, 1):
        with located(f"sentence {number}"):
            results.append(read(line, input_format))
    if input_format == "text":
        warn_of_lattices(lines, "the input")
    return results
