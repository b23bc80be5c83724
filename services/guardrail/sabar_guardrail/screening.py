"""Screen text: first the detectors, then each model, which reads only what is masked so far.

Nothing is kept between rounds. A screening that comes back with answers is done again.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from sabar.contracts.base import Json
from sabar.contracts.guardrails import (
    Flag,
    JudgePrompt,
    Passage,
    PassageResult,
    Rule,
    ScreeningRequest,
    ScreeningResult,
)
from sabar.contracts.limits import Limits
from sabar.contracts.transcript import CUT_NOTICE
from sabar.runtime.detection.detectors.terms import Term
from sabar.runtime.detection.document import Document, Span, with_terms
from sabar.runtime.detection.normalisation import fold
from sabar.runtime.hosting.heavy_work import in_thread
from sabar.runtime.storage.masks import MaskedValue, Masks
from sabar_guardrail import model_prompts
from sabar_guardrail.masking import mask_spans, move_tokens

T = TypeVar("T")

_INLINE_CHARS = 20_000
_STUMP_CHARS = 48
_WORD_BACKWARDS = re.compile(r"[^\s\",<>]{0,2000}")
_CHECK_OF = {"name": "names", "address": "addresses"}


@dataclass
class _PassageState:
    passage: Passage
    text: str
    masked: Counter[tuple[str, str]] = field(default_factory=Counter)
    blocked: Counter[tuple[str, str]] = field(default_factory=Counter)

    def cleared(self) -> PassageResult:
        text = None if self.text == self.passage.text else self.text
        return PassageResult(text=text, masked=_flags(self.masked), blocked=_flags(self.blocked))


class _Unanswered(Exception):
    def __init__(self, asked: Sequence[JudgePrompt]) -> None:
        self.asked = tuple(asked)


class Screening:
    """One round of checking and masking a call's passages."""

    def __init__(self, masks: Masks, limits: Limits, org: str, screen: ScreeningRequest) -> None:
        self._masks = masks
        self._limits = limits
        self._org = org
        self._screen = screen
        self._is_long = sum(len(passage.text) for passage in screen.passages) > _INLINE_CHARS

    async def run(self) -> ScreeningResult:
        screen, texts = self._screen, [passage.text for passage in self._screen.passages]
        if masks := any(rule.mode == "mask" for rule in screen.rules):
            texts = await move_tokens(self._masks, self._org, screen.table, screen.passages)
        works = [_PassageState(*pair) for pair in zip(screen.passages, texts, strict=True)]
        await self._computed(lambda: self._check(works))
        if masks:
            await self._mask_detected([work for work in works if self._rules(work, "mask")])
        try:
            for index, rule in enumerate(screen.rules):
                ruled = [w for w in works if index in w.passage.rules and not w.blocked]
                if rule.mode == "mask" and (rule.checks.names or rule.checks.addresses):
                    await self._mask_listed(index, rule, ruled)
                self._judge(index, rule, ruled)
        except _Unanswered as unanswered:
            return ScreeningResult(questions=unanswered.asked)
        return ScreeningResult(passages=tuple(work.cleared() for work in works))

    def _check(self, works: list[_PassageState]) -> None:
        for work in works:
            if rules := self._rules(work, "check"):
                document = Document(work.text)
                found = [span for rule in rules for span in document.find(rule.checks)]
                work.blocked.update(_kinds(document.settle(found)))

    async def _mask_detected(self, works: list[_PassageState]) -> None:
        known = await self._masks.known(self._org, self._screen.table)

        def find() -> list[list[Span]]:
            documents = [Document(work.text) for work in works]
            found = [
                [span for rule in self._rules(work, "mask") for span in document.find(rule.checks)]
                for work, document in zip(works, documents, strict=True)
            ]
            # What a context gave away in one place must go from the others too.
            elusive = (span.value for spans in found for span in spans if span.value.elusive)
            values = with_terms({*known, *elusive})
            return [
                self._settled(work, document, [*spans, *document.find_values(values, "known")])
                for work, document, spans in zip(works, documents, found, strict=True)
            ]

        await self._replace(works, await self._computed(find))
        for work in works:
            work.text = _without_cut_word(work.text)

    async def _mask_listed(self, index: int, rule: Rule, works: list[_PassageState]) -> None:
        """Mask the names and addresses that a model lists. It reads each text only once."""
        org, table, checks = self._org, self._screen.table, rule.checks
        label = f"{checks.names}/{checks.addresses}/"
        unread = await self._masks.unread(org, table, [label + work.text for work in works])
        text = "\n\n".join(each.removeprefix(label) for each in unread)
        asked = model_prompts.listing_questions(checks, index, text)
        if not asked:
            return
        values = self._listed(rule, self._answers(asked))

        def find() -> list[list[Span]]:
            documents, terms = (Document(work.text) for work in works), with_terms(values)
            return [
                self._settled(work, document, _located(document, terms))
                for work, document in zip(works, documents, strict=True)
            ]

        await self._replace(works, await self._computed(find))
        await self._masks.mark_read(org, table, [label + work.text for work in works])

    def _judge(self, index: int, rule: Rule, works: list[_PassageState]) -> None:
        asked = []
        for work in works:
            judging = model_prompts.judging_questions(rule.checks, index, work.text)
            listing = model_prompts.listing_questions(rule.checks, index, work.text)
            asked.append((work, judging, listing if rule.mode == "check" else []))
        self._answers([each for _, judging, listing in asked for each in (*judging, *listing)])
        for work, judging, listing in asked:
            flags = model_prompts.flags_in(rule.checks, self._answers(judging))
            work.blocked.update((flag.check, flag.kind) for flag in flags)
            if values := self._listed(rule, self._answers(listing)):
                document = Document(work.text)
                found = _located(document, with_terms(values))
                work.blocked.update(_kinds(document.settle(found)))

    def _answers(self, asked: Sequence[JudgePrompt]) -> list[dict[str, Json]]:
        answers = self._screen.answers
        if unanswered := [question for question in asked if question.id not in answers]:
            raise _Unanswered(unanswered)
        return [
            model_prompts.read(question, answers[question.id], self._limits) for question in asked
        ]

    def _listed(self, rule: Rule, answers: list[dict[str, Json]]) -> list[MaskedValue]:
        allowed = set(map(fold, rule.checks.allow))
        values = (value for answer in answers for value in model_prompts.values_in(answer))
        return [value for value in dict.fromkeys(values) if fold(value.text or "") not in allowed]

    def _settled(self, work: _PassageState, document: Document, spans: list[Span]) -> list[Span]:
        if spans and work.passage.authored:
            authored = Document(work.passage.authored)
            values = with_terms({span.value for span in spans})
            own = {span.value for span in authored.find_values(values, "")}
            # Whole: the author's `support@acme.com` does not clear a customer's `port@acme.com`.
            spans = [span for span in spans if span.value not in own]
        return document.settle(spans)

    async def _replace(self, works: list[_PassageState], found: list[list[Span]]) -> None:
        texts = [work.text for work in works]
        masked = await mask_spans(self._masks, self._org, self._screen.table, texts, found)
        for work, text, spans in zip(works, masked, found, strict=True):
            work.text = text
            work.masked.update(_kinds(spans))

    def _rules(self, work: _PassageState, mode: str) -> list[Rule]:
        rules = (self._screen.rules[index] for index in work.passage.rules)
        return [rule for rule in rules if rule.mode == mode]

    async def _computed(self, compute: Callable[[], T]) -> T:
        """Compute in a thread if the text is long, so that other calls are not held up."""
        return await in_thread(self._org, compute) if self._is_long else compute()


def _located(document: Document, values: Mapping[MaskedValue, Term]) -> list[Span]:
    found = document.find_values(values, "")
    return [span._replace(check=_CHECK_OF[span.value.kind]) for span in found]


def _kinds(spans: Iterable[Span]) -> list[tuple[str, str]]:
    return [(span.check, span.value.kind) for span in spans]


def _flags(counts: Counter[tuple[str, str]]) -> tuple[Flag, ...]:
    return tuple(Flag(check=check, kind=kind, count=n) for (check, kind), n in counts.items())


def _without_cut_word(text: str) -> str:
    """Drop the last word of a cut tool result: it may be half a value, which no detector finds."""
    kept, notice, rest = text.rpartition(CUT_NOTICE)
    if not notice and text.startswith("Error (") and text.endswith("…"):
        kept, rest = text[:-1], ""
    elif not notice or kept.endswith("…"):
        return text
    kept = kept[:-_STUMP_CHARS]
    word = _WORD_BACKWARDS.match(kept[:-2001:-1])
    kept = kept[: len(kept) - (word.end() if word else 0)].removesuffix("<")
    return f"{kept}…{notice}{rest}"
