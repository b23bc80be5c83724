"""Build the fields of a summary that its run is found by and listed with."""

from collections.abc import Iterator, Mapping
from functools import partial

import structlog

from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.guardrails import TOKEN, table_of
from sabar.contracts.messages import Origin
from sabar.runtime.finding.input_values import Value, values_in
from sabar.runtime.finding.masked_events import HIDDEN, masked_event, masks_of
from sabar.runtime.finding.tags import filled_tags
from sabar.runtime.finding.terms import CUT, EMPTY, MASKED, WITHHELD, one_line, tag_term, terms_of
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.runs.speakers import API
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.masks import Masks
from sabar.runtime.storage.workflows import Workflows

log = structlog.get_logger()

MOST_TERMS = 300
MOST_CHARS = 10_000
START_CHARS = 120
_SHORT_CHARS = 100


class Listings:
    def __init__(self, workflows: Workflows, masks: Masks) -> None:
        self._workflows = workflows
        self._masks = masks

    async def of(self, org: str, origin: Origin) -> Document:
        plan = await self._workflows.plan(org, origin.definition)
        event, tags = origin.event, plan.nodes[origin.trigger].tags
        sender = _sender_of(origin)
        if not (masks := masks_of(plan, origin)):
            return await computed(org, partial(listing, event, tags, sender))
        # An earlier turn's words may have given away a value that no detector sees alone.
        table = _earlier_table(origin)
        known = await self._masks.known(org, table) if table else []
        masked = await computed(org, partial(masked_event, event, masks, known))
        if masked is None:
            return listing({}, tags, {}, WITHHELD)
        sender = masked.get("user", {}) if sender else {}
        return await computed(org, partial(listing, masked, tags, sender, MASKED))

    async def if_possible(self, org: str, origin: Origin) -> Document:
        """Never stand in a run's way: one that is stored without these fields gets them later."""
        try:
            return await self.of(org, origin)
        except Exception as error:
            log.warning("a run is stored unindexed", org=org, reason=type(error).__name__)
            return {}


def _sender_of(origin: Origin) -> dict[str, Json]:
    """A key is nobody, and its name would match every run that it starts."""
    speaker = origin.speaker
    if speaker is None or (speaker.channel == API and not speaker.account):
        return {}
    return speaker.as_event()


def _earlier_table(origin: Origin) -> str | None:
    if origin.fork and origin.fork.tables:
        return origin.fork.tables[-1]
    if origin.masking:
        return origin.masking.table
    return table_of("", origin.workflow, origin.turn.conversation) if origin.turn else None


def listing(
    event: dict[str, Json], templates: Mapping[str, str], sender: dict[str, Json], *marks: str
) -> Document:
    """Give `terms` and, where the run has them, `tags`, `sender` and `input_start`."""
    values, is_cut = values_in(event.get("body"))
    if files := event.get("attachments"):
        values += values_in(files)[0]
    fields: Document = {}
    texts = [value.text for value in values]
    tags = filled_tags(templates, event) if templates else {}
    if tags:
        fields["tags"], texts = tags, [*tags.values(), *texts]
    if sender and (names := [sender[key] for key in ("name", "email", "id") if sender.get(key)]):
        fields["sender"], texts = one_line(names[0], START_CHARS), [*names, *texts]
    if values and (start := _start_of(values)):
        fields["input_start"] = start
    words, has_more = _words_of(texts)
    terms = [*words, *(tag_term(name, value) for name, value in tags.items()), *marks]
    if is_cut or has_more:
        terms.append(CUT)
    fields["terms"] = terms or [EMPTY]
    return fields


def _words_of(texts: list[str]) -> tuple[dict[str, None], bool]:
    """Give the different terms that fit the limits, and whether there are more."""
    words: dict[str, None] = {}
    room = MOST_CHARS
    for text in _short_first(texts):
        start = text[:room]
        if len(start) > _SHORT_CHARS:
            expect(len(start))
        for term in terms_of(TOKEN.sub(HIDDEN, start) if "<" in start else start):
            if len(words) == MOST_TERMS and term not in words:
                return words, True
            words[term] = None
        if (room := room - len(text)) < 0:
            return words, True
    return words, False


def _short_first(texts: list[str]) -> Iterator[str]:
    """Ids, names and addresses are short, and a long text must not crowd them out."""
    yield from (text for text in texts if len(text) <= _SHORT_CHARS)
    yield from (text for text in texts if len(text) > _SHORT_CHARS)


def _start_of(values: list[Value]) -> str:
    start = ""
    for name, text in values:
        shown = one_line(text, START_CHARS + 1)
        start += f" · {name[:40]}: {shown}" if name else f" · {shown}"
        if len(start) - 3 > START_CHARS:
            return f"{start[3 : START_CHARS + 2]}…"
    return start[3:]
