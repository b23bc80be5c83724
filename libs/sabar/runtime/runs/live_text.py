"""Put the pieces of a model's text in order. They may be lost, repeated, or of an old try."""

from sabar.blocks.base import AgentBlock
from sabar.blocks.scoring import ScoringBlock
from sabar.contracts.facts import TOP
from sabar.contracts.messages import Heard, TextStreamed
from sabar.contracts.runs import TextEvent
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.state import RunState, Step


def gives_the_answer(plan: Plan, state: RunState, step: Step) -> bool:
    """Whether this agent's last reply, word for word, is the last output if the run succeeds."""
    placed, layout = plan.nodes[step.node], plan.layout
    if step.frame != TOP or placed.node.on_error != "fail" or plan.resources(step.node).answer:
        return False
    block = placed.block
    if not isinstance(block, AgentBlock) or type(block).conclude is not AgentBlock.conclude:
        return False
    # The last output is that of the highest rank, so whatever outranks it must be ruled out.
    rivals = (
        state.steps.get(node)
        for node, rank in layout.ranks.items()
        if rank > layout.ranks[step.node] and layout.container[node] is None
        if not isinstance(plan.nodes[node].block, ScoringBlock)
    )
    return all(rival is not None and rival.status == "skipped" for rival in rivals)


class LiveText:
    """Track the text that one reader has been given of one attempt at a model call."""

    def __init__(self, step: Step, *, answer: bool, seen_before: bool) -> None:
        """With `seen_before`, the reader may hold some of the text from an earlier connection."""
        assert step.call is not None
        self._about = TextEvent(
            type="text.reset",
            step=step.id,
            node=step.node,
            call=step.call.id,
            attempt=step.call.attempt,
            answer=answer,
        )
        self._began = 0.0
        self._text = ""
        self._held = seen_before
        self._gap_at: Heard | None = None

    @property
    def heard(self) -> Heard:
        return Heard(began=self._began, chars=len(self._text))

    def take(self, piece: TextStreamed) -> list[TextEvent]:
        """Take a streamed piece, and give the events that the reader is to get."""
        if piece.began < self._began:
            return []
        # A redelivered call has the same attempt number, and its model may say something else.
        events = self._reset() if piece.began > self._began else []
        self._began = piece.began
        if piece.offset <= len(self._text):
            events += self._add(piece.text[len(self._text) - piece.offset :])
        return events

    def has_new_gap(self, piece: TextStreamed) -> bool:
        """Whether a piece reveals missed text. True once for each gap."""
        missed = piece.began == self._began and piece.offset > len(self._text)
        if not missed or self._gap_at == self.heard:
            return False
        self._gap_at = self.heard
        return True

    def end(self, whole: str | None) -> list[TextEvent]:
        """Make the text given so far agree with the log, which has none for a failed call."""
        if not self._text:
            return []
        if whole is None:
            return self._reset()
        events = [] if whole.startswith(self._text) else self._reset()
        return events + self._add(whole[len(self._text) :])

    def _reset(self) -> list[TextEvent]:
        held, self._held, self._text = self._held, False, ""
        return [self._about] if held else []

    def _add(self, text: str) -> list[TextEvent]:
        if not text:
            return []
        change = {"type": "text", "offset": len(self._text), "text": text}
        self._text, self._held = self._text + text, True
        return [self._about.model_copy(update=change)]
