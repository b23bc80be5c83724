"""Collect the facts that follow from one message, with the moves that all steps share."""

import hashlib
from collections import deque
from collections.abc import Iterable
from typing import Literal

from sabar.blocks.base import CalledBlock, Outcome
from sabar.blocks.control import ContainerBlock, LoopBlock
from sabar.blocks.tools import ToolResource
from sabar.contracts import facts as f
from sabar.contracts.base import Json
from sabar.contracts.failures import BUDGET_EXCEEDED, OUTCOME_UNKNOWN, Failure, SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.messages import Action
from sabar.contracts.scores import Score
from sabar.contracts.subjects import Queue
from sabar.contracts.transcript import Usage
from sabar.contracts.values import Output
from sabar.contracts.workflow import DEFAULT_PORT, ERROR_PORT, Retry
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.definition.layout import Link
from sabar.engine.definition.plan import Plan
from sabar.engine.expressions.conditions import compiled
from sabar.engine.expressions.lookup import lookup_for
from sabar.engine.expressions.placeholders import MISSING, Renderer
from sabar.engine.machine.calls import may_be_billed
from sabar.engine.machine.fold import apply
from sabar.engine.machine.retries import retry_delay
from sabar.engine.machine.sizes import COMMIT_BYTES, made_by
from sabar.engine.machine.state import RunState, Step

ANSWER_TIMEOUT = 7 * 86400
MODEL_RETRY = Retry(times=4, delay=0.5)
MODEL_TIMEOUT = 300


class _Scene:
    """Evaluates conditions with the values that one step sees."""

    def __init__(self, state: RunState, step: Step, limits: Limits, arguments: Json) -> None:
        self._lookup = lookup_for(state, step, arguments)
        self._limits = limits

    def holds(self, condition: str) -> bool:
        return compiled(condition).holds(Renderer(self._lookup, self._limits).resolve)

    def compute(self, expression: str) -> Json:
        resolve = Renderer(self._lookup, self._limits).resolve
        return compiled(expression, "value").as_json(resolve, self._limits)


class Transition:
    """The facts recorded so far for one message, and the state with them applied."""

    def __init__(self, state: RunState, plan: Plan, limits: Limits, now: float) -> None:
        self.state = state
        self.plan = plan
        self.limits = limits
        self.now = now
        self.facts: list[f.Fact] = []
        self.ready: deque[str] = deque()
        """Steps that may have a move to make."""
        self._made = 0

    @property
    def is_full(self) -> bool:
        """Whether the facts hold so much that no further step or frame should begin yet."""
        return self._made > COMMIT_BYTES

    def record(self, fact: f.Fact) -> None:
        self.facts.append(fact)
        self._made += made_by(fact)
        self.state = apply(self.state, fact)

    def render(self, step: Step, bound: BoundNode, arguments: Json = MISSING) -> dict[str, Json]:
        """Fill in the placeholders in a node's settings."""
        renderer = Renderer(lookup_for(self.state, step, arguments), self.limits)
        return renderer.settings(type(bound.block), bound.node.settings)

    def scene(self, step: Step, arguments: Json = MISSING) -> _Scene:
        return _Scene(self.state, step, self.limits, arguments)

    def deadline(self, node_id: str, frame: f.FrameId) -> float | None:
        """Return when a step that starts now times out.

        An action's timeout is the worker's to enforce, so time in a queue does not count.
        """
        bound, outer = self.plan.nodes[node_id], self.outer_deadline(frame)
        if bound.node.timeout is None or isinstance(bound.block, CalledBlock | ToolResource):
            return outer
        return min(self.now + bound.node.timeout, outer or float("inf"))

    def is_overdue(self, step: Step) -> bool:
        return step.deadline is not None and step.deadline <= self.now

    def timed_out(self, step: Step) -> SabarError:
        if step.deadline == self.state.deadline:
            return SabarError("timeout", "The run did not finish within its parent's timeout")
        owner = step
        for container, _ in self.state.around(step.frame):
            owner = container if container.deadline == step.deadline else owner
        subject = "The step" if owner is step else f"'{owner.node}'"
        seconds = self.plan.nodes[owner.node].node.timeout
        message = f"{subject} did not finish within its timeout of {seconds:g} s"
        return SabarError("timeout", message, retryable=owner is step)

    def outer_deadline(self, frame: f.FrameId) -> float | None:
        return self.state.deadline if frame == f.TOP else self.state.steps[frame[0]].deadline

    def send(
        self,
        step: Step,
        node: str,
        queue: Queue | None,
        timeout: float,
        action: Action | None = None,
        model: str | None = None,
    ) -> None:
        self.record(
            f.CallSent(
                at=self.now,
                step=step.id,
                call=call_id(step),
                attempt=step.tries.attempts + 1,
                node=node,
                queue=queue,
                timeout=timeout,
                action=action,
                model=model,
            )
        )

    def send_action(
        self,
        step: Step,
        bound: BoundNode,
        queue: Queue | None,
        default_timeout: float,
        action: Action,
    ) -> None:
        """Send an action. A child run has no default timeout, and keeps to a given one itself."""
        timeout = bound.node.timeout
        if queue == Queue.CHILDREN:
            ends = filter(None, (timeout and self.now + timeout, step.deadline))
            action = action.model_copy(update={"deadline": min(ends, default=None)})
        self.send(
            step, bound.id, queue, timeout or (default_timeout if queue else ANSWER_TIMEOUT), action
        )

    def sleep(
        self, step: Step, reason: Literal["timer", "throttled", "yielded"], until: float
    ) -> None:
        self.record(f.StepSlept(at=self.now, step=step.id, reason=reason, until=until))

    def back_off(
        self, step: Step, failure: Failure, retry: Retry | None, scope: Literal["call", "step"]
    ) -> bool:
        """Set a timer for another try, if the failure and the policy allow one."""
        used = step.tries.retries if scope == "call" else step.step_retries
        seed = f"{self.state.run}/{step.id}/{step.tries.attempts}"
        if (delay := retry_delay(failure, retry, used, seed)) is None:
            return False
        until = min(self.now + delay, self.outer_deadline(step.frame) or float("inf"))
        self.record(
            f.StepPaused(at=self.now, step=step.id, scope=scope, failure=failure, until=until)
        )
        return True

    def succeed(self, step: Step, outcome: Outcome) -> None:
        self._end(step, outcome, None)

    def record_scores(
        self,
        step: Step,
        scores: dict[str, Score],
        judging: tuple[str, ...],
        outputs: dict[str, Json],
    ) -> None:
        self.record(
            f.Scored(at=self.now, step=step.id, scores=scores, judging=judging, outputs=outputs)
        )
        if judging:
            self.ready.append(step.id)
        else:
            self.succeed(step, Outcome(aside=True))

    def record_judgement(self, step: Step, score: Score) -> None:
        self.record_scores(step, {step.judging[0]: score}, step.judging[1:], {})

    def fail(self, step: Step, failure: Failure) -> None:
        """Handle a step's failure: retry it, follow `on_error`, or fail its frame or the run."""
        bound = self.plan.nodes[step.node]
        failure = failure.model_copy(update={"node": failure.node or step.node})
        # Only what left a call in flight is unknown: a `fail` node may use any code.
        unknown = failure.code == OUTCOME_UNKNOWN and step.call is not None
        if not unknown and self.back_off(step, failure, self._retry(bound), "step"):
            return
        if step.judging:
            # Not the workflow's failure, so the row goes on, with this score missing.
            self.record_judgement(
                step, Score(value=None, reason=f"{failure.code}: {failure.message}")
            )
        elif not unknown and bound.node.on_error != "fail":
            onward = bound.block.exit_port if isinstance(bound.block, LoopBlock) else DEFAULT_PORT
            port = ERROR_PORT if bound.node.on_error == "branch" else onward
            self._end(step, Outcome(Output.of(failure.as_output()), (port,)), failure)
        elif failure.code == BUDGET_EXCEEDED:
            # Every item left would fail too, in a run that succeeds and so cannot be retried.
            self.abort(step, failure)
        elif not unknown and self.plan.contains_failure(step.node):
            self.record(
                f.StepEnded(at=self.now, step=step.id, ports=(), failure=failure, contained=True)
            )
            self._close_if_over(step.frame)
        else:
            self.abort(step, failure)

    def abort(self, step: Step, failure: Failure) -> None:
        """Fail the run, whatever any `retry` or `on_error` says."""
        self.abandon_calls(each for each in self.state.running if each.id != step.id)
        self.record(f.StepEnded(at=self.now, step=step.id, ports=(), failure=failure))
        self.record(f.RunEnded(at=self.now, status="failed", failure=failure))

    def abandon_calls(self, steps: Iterable[Step]) -> None:
        """Charge an unknown cost for the billable calls of steps that are being stopped."""
        for fact in unknown_costs(steps, self.now):
            self.record(fact)

    def _retry(self, bound: BoundNode) -> Retry | None:
        """Return a node's retry policy: its own, or that of the nearest split or loop around it."""
        if isinstance(bound.block, ContainerBlock):
            return None
        nodes = (self.plan.nodes[id_].node for id_ in self.plan.layout.around(bound.id))
        return bound.node.retry or next((node.retry for node in nodes if node.retry), None)

    def _end(self, step: Step, outcome: Outcome, failure: Failure | None) -> None:
        self.record(
            f.StepEnded(
                at=self.now,
                step=step.id,
                ports=outcome.ports,
                output=outcome.output,
                values=outcome.values,
                rebinds=outcome.rebinds,
                keeps_attachments=outcome.keeps_attachments,
                response=outcome.response,
                aside=outcome.aside,
                failure=failure,
            )
        )
        self.follow_links(step.frame, self.plan.layout.targets[step.node])

    def skip(self, node_id: str, frame: f.FrameId) -> None:
        step, kind = self.state.frames[frame].step_id(node_id), self.plan.nodes[node_id].node.type
        self.record(f.StepSkipped(at=self.now, step=step, node=node_id, type=kind, frame=frame))

    def follow_links(self, frame: f.FrameId, targets: Iterable[str]) -> None:
        """Start each node whose links are now all taken or skipped; skip it if none was taken."""
        layout, pending = self.plan.layout, deque(targets)
        while pending:
            node_id = pending.popleft()
            if self.state.frames[frame].step_id(node_id) in self.state.steps:
                continue
            taken, settled = self._taken(frame, layout.sources[node_id])
            if settled and taken:
                self.start(node_id, frame, taken, layout.ranks[node_id])
            elif settled:
                self.skip(node_id, frame)
                pending.extend(layout.targets[node_id])
        self._close_if_over(frame)

    def _taken(self, frame: f.FrameId, links: list[Link]) -> tuple[tuple[str, ...], bool]:
        """The steps whose links were taken, and whether no other may still be."""
        taken: dict[str, None] = {}
        settled = True
        container = self.state.steps.get(frame[0])
        for node_id, port in links:
            if container and node_id == container.node:
                taken[container.id] = None
                continue
            source = self.state.steps.get(self.state.frames[frame].step_id(node_id))
            if source is None or not (source.ports or source.status == "skipped"):
                settled = False
            elif port in source.ports:
                taken[source.id] = None
        return tuple(taken), settled

    def _close_if_over(self, frame: f.FrameId) -> None:
        if frame == f.TOP or self.state.frames[frame].open:
            return
        container, index = frame
        taken, _ = self._taken(frame, self.plan.layout.exits[self.state.steps[container].node])
        self.record(f.FrameClosed(at=self.now, step=container, index=index, sources=taken))
        self.ready.append(container)

    def start(self, node_id: str, frame: f.FrameId, sources: tuple[str, ...], rank: int) -> None:
        step_id = self.state.frames[frame].step_id(node_id)
        self.record(
            f.StepStarted(
                at=self.now,
                step=step_id,
                node=node_id,
                type=self.plan.nodes[node_id].node.type,
                frame=frame,
                rank=rank,
                sources=sources,
                deadline=self.deadline(node_id, frame),
            )
        )
        self.ready.append(step_id)


def unknown_costs(steps: Iterable[Step], now: float, *, children: bool = False) -> list[f.Fact]:
    """Charge an unknown cost for each call that is dropped while a provider may be billing it."""
    return [
        f.CallCharged(at=now, step=step.id, usage=Usage(cost=None))
        for step in steps
        if step.call and may_be_billed(step.call, children=children)
    ]


def call_id(step: Step) -> str:
    """Return the id of a step's current call, which is the same however branches interleave."""
    digest = hashlib.blake2b(step.id.encode(), digest_size=8).hexdigest()
    return f"{digest}-{step.tries.call_number}"
