"""Split a pass into the passages to screen, and rebuild it from the results."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from sabar.contracts import facts as f
from sabar.contracts.guardrails import (
    TOKEN,
    UNKNOWN_TABLE,
    Flag,
    Masking,
    Passage,
    PassageResult,
    ScreeningRequest,
    table_of,
)
from sabar.contracts.transcript import (
    AssistantMessage,
    ChatMessage,
    DocumentPart,
    TextPart,
    ToolCallPart,
    ToolMessage,
    UserMessage,
)
from sabar.engine.definition.plan import Plan
from sabar.engine.expressions.placeholders import texts
from sabar.engine.guardrails.coverage import Protection
from sabar.engine.machine.state import Pass, RunState, Step
from sabar.engine.machine.transition import Transition

BLOCKED = "guardrail_blocked"

_UNPROTECTED = Protection()
_UNCHANGED = PassageResult()


def protection_at(state: RunState, plan: Plan, node_id: str) -> Protection:
    protection = plan.protections.get(node_id, _UNPROTECTED)
    if inherited := state.origin and state.origin.masking:
        more = (rule for rule in protection.masks if rule not in inherited.rules)
        return replace(protection, masks=(*inherited.rules, *more))
    return protection


def mask_table_of(state: RunState) -> str:
    """Name the table that holds the run's masked values."""
    assert state.origin is not None
    return state.origin.masking.table if state.origin.masking else _own_table(state)


def masking_at(state: RunState, plan: Plan, node_id: str) -> Masking | None:
    """Return the masks that a child run started at this node inherits.

    A child shares the table even with no mask in force, if this run has tokens of its own.

    Otherwise the `<EMAIL_1>` in a child's answer would be unmasked here as someone else.
    """
    masks = protection_at(state, plan, node_id).masks
    has_tokens = any(each.own and each.own.mode == "mask" for each in plan.protections.values())
    shares = has_tokens or (state.origin and state.origin.masking)
    return Masking(table=mask_table_of(state), rules=masks) if shares else None


def screen_for(state: RunState, plan: Plan, step: Step, agent: Pass) -> ScreeningRequest | None:
    """Gather what the pass has not screened yet. None if there is nothing."""
    found: list[Passage] = []

    def note(passage: Passage) -> PassageResult:
        found.append(passage)
        return _UNCHANGED

    _PassWalker(state, plan, step, agent, note).walk(at=0)
    if not found:
        return None
    protection = protection_at(state, plan, step.node)
    rules = (*protection.masks, *filter(None, [protection.own]))
    if any(index >= len(rules) for passage in found for index in passage.rules):
        rules += protection.checks
    return ScreeningRequest(table=mask_table_of(state), rules=rules, passages=tuple(found))


def screened_pass(
    transition: Transition, step: Step, agent: Pass, cleared: Iterable[PassageResult]
) -> f.PassScreened:
    """Put the results in the pass. It walks as `screen_for` does, so each meets its own text."""
    results = iter(cleared)
    walker = _PassWalker(transition.state, transition.plan, step, agent, lambda _: next(results))
    return walker.walk(transition.now)


def flag_kinds(flags: Iterable[Flag]) -> str:
    return ", ".join(dict.fromkeys(flag.kind for flag in flags))


def _own_table(state: RunState) -> str:
    assert state.origin is not None
    turn = state.origin.turn
    return table_of(state.first_run, state.origin.workflow, turn.conversation if turn else None)


class _PassWalker:
    """Calls `visit` on each unscreened text of a pass, and puts the result in its place."""

    def __init__(
        self,
        state: RunState,
        plan: Plan,
        step: Step,
        agent: Pass,
        visit: Callable[[Passage], PassageResult],
    ) -> None:
        self._state = state
        self._step = step
        self._agent = agent
        self._visit = visit
        self._settings = plan.nodes[step.node].node.settings
        self._protection = protection = protection_at(state, plan, step.node)
        self._masks = tuple(range(len(protection.masks)))
        self._issues_tokens = bool(
            self._masks or (protection.own and protection.own.mode == "mask")
        )

    def walk(self, at: float) -> f.PassScreened:
        agent, instructions, history = self._agent, None, None
        new = agent.transcript[agent.screened :]
        if agent.has_answer:
            new = (*new[:-1], *self._answer(new[-1])) if new else ()
        else:
            if not agent.screened:
                instructions, history = self._instructions(), tuple(self._history())
            elif agent.revised:
                instructions = self._instructions()
            new = tuple(map(self._new_message, new))
        return f.PassScreened(
            at=at, step=self._step.id, instructions=instructions, history=history, messages=new
        )

    def _instructions(self) -> str:
        text, authored = self._agent.instructions, [text for _, text in texts(self._settings)]
        if text in authored:
            return text  # No placeholder brought anything into it.
        return self._text(text, self._masks, authored="\n".join(authored))

    def _history(self) -> Iterator[ChatMessage]:
        origin = self._state.origin
        assert origin is not None
        # Only the conversation's own transcript is sure to have been masked with its table.
        foreign = self._agent.memory or origin.history is not None
        table = usual = UNKNOWN_TABLE if foreign else _own_table(self._state)
        for message in self._agent.history:
            if isinstance(message, UserMessage):
                table = message.masks or usual
            yield self._masked(message, table)

    def _new_message(self, message: ChatMessage) -> ChatMessage:
        if isinstance(message, AssistantMessage):
            return message  # A model wrote it from masked text, and may want it back unchanged.
        if isinstance(message, UserMessage):
            return self._masked(message, None)
        rules = self._masks + self._guard("tool_results")
        if rules or self._issues_tokens:
            message = message.with_documents(lambda each: each.as_text)
        cleared = self._cleared(message.text, rules)
        if cleared.blocked:
            # A model that heard that a rejected call ran would tell the user so.
            what = (
                "The call failed, and the reason"
                if message.is_error
                else "The tool ran, but its result"
            )
            text = f"Error ({BLOCKED}): {what} is withheld: "
            change = {"text": text + flag_kinds(cleared.blocked), "is_error": True, "images": ()}
            return message.model_copy(update=change)
        # No check can read an image. The text still names its file.
        text = message.text if cleared.text is None else cleared.text
        return message.model_copy(update={"text": text, "images": () if rules else message.images})

    def _answer(self, message: ChatMessage) -> tuple[ChatMessage, ...]:
        """Screen the answer. A blocked one leaves the transcript, so that a retry asks afresh."""
        rules = self._guard("answer")
        cleared = self._cleared(message.text, rules) if rules else _UNCHANGED
        if cleared.blocked:
            return ()
        change = {} if cleared.text is None else {"parts": (TextPart(text=cleared.text),)}
        return (message.model_copy(update=change),)

    def _masked(self, message: ChatMessage, table: str | None) -> ChatMessage:
        if isinstance(message, ToolMessage):
            return message.model_copy(update={"text": self._text(message.text, self._masks, table)})
        parts = []
        for part in message.parts:
            field = {TextPart: "text", ToolCallPart: "arguments"}.get(type(part))
            change = {field: self._text(getattr(part, field), self._masks, table)} if field else {}
            parts.append(part.model_copy(update=change))
        message = message.model_copy(update={"parts": tuple(parts)})
        if isinstance(message, UserMessage):
            return message.with_documents(self._document)
        return message

    def _document(self, document: DocumentPart) -> DocumentPart | str:
        """Mask and check a message's document. Only its text can be, so only that goes on."""
        first = len(self._masks) + bool(self._protection.own)
        rules = (*self._masks, *range(first, first + len(self._protection.checks)))
        if not (rules or self._issues_tokens):
            return document
        cleared = self._cleared(document.as_text, rules)
        if cleared.blocked:
            return f"[A document is withheld ({BLOCKED}): {flag_kinds(cleared.blocked)}]"
        return document.as_text if cleared.text is None else cleared.text

    def _guard(self, on: str) -> tuple[int, ...]:
        return (len(self._masks),) if on in self._protection.on else ()

    def _text(
        self, text: str, rules: tuple[int, ...], table: str | None = None, authored: str = ""
    ) -> str:
        cleared = self._cleared(text, rules, table, authored)
        return text if cleared.text is None else cleared.text

    def _cleared(
        self, text: str, rules: tuple[int, ...], table: str | None = None, authored: str = ""
    ) -> PassageResult:
        if not (text and (rules or (self._issues_tokens and TOKEN.search(text)))):
            return _UNCHANGED
        return self._visit(Passage(text=text, rules=rules, table=table, authored=authored))
