"""Give a replacement the child runs that the run before it had started."""

from sabar.contracts.failures import SabarError
from sabar.contracts.messages import RunAction
from sabar.contracts.replacements import Skipped
from sabar.contracts.tools import Ancestor
from sabar.engine.machine.state import RunState
from sabar.runtime.runs.replacements.replacer import Replacer
from sabar.runtime.storage.summaries import Summaries, new_run_id


class InheritedChildren:
    def __init__(self, replacer: Replacer, summaries: Summaries) -> None:
        self._replacer = replacer
        self._checks = replacer.checks
        self._summaries = summaries

    async def child_of(self, command: RunAction, ancestors: tuple[Ancestor, ...]) -> RunState:
        """Find the child of a replacement's call. One that failed under an earlier parent is
        replaced too, on the version that a new child would have."""
        org, run = command.org, new_run_id(command.first_run, command.call)
        while True:
            found = await self._checks.read(org, run)
            child = found.head.state
            if child.replaced_by:
                if not (await self._summaries.get(org, run)).replaced_by:
                    await self._replacer.finish(found)
                run = child.replaced_by
                continue
            start = None if child.origin else await self._summaries.stored_start(org, run)
            origin = start.origin if start else child.origin
            is_own = origin is None or origin.ancestors[-1].run == command.run
            if origin is None or is_own or child.status in ("succeeded", "cancelled"):
                return child
            if not child.ended:  # It would tell the earlier parent of its end.
                message = f"The child run {run} is still at work. Retry once it has ended"
                raise SabarError("conflict", message)
            release = await self._checks.published(org, origin.workflow)
            try:
                deadline = command.action.deadline
                await self._replacer.replace(found, release, ancestors=ancestors, deadline=deadline)
            except Skipped as why:
                if why.reason not in ("already_replaced", "moved_on"):
                    raise
