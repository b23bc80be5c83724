"""Replace a failed run, in steps that any replica can repeat.

1. Its summary gets a `replace_at`, by which a sweeper takes over after a crash.
2. Its log gets `RunReplaced`. A retry or an eraser's seal would take the same place, so one wins.
3. The replacement gets a copy of that log, and then a summary, which queues it.
4. The failed run's summary gets `replaced_by`.
"""

import time
from collections.abc import AsyncIterator, Awaitable, Callable

from sabar.contracts import facts as f
from sabar.contracts import subjects
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import BacklogGrew, Origin, WakeRun
from sabar.contracts.replacements import Predecessor, Skipped
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Ancestor
from sabar.engine.machine.fold import fold
from sabar.engine.machine.sizes import COMMIT_BYTES, made_by
from sabar.engine.machine.state import RunState
from sabar.engine.replacements.takeover import Takeover
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.runs.delivery import send_stored
from sabar.runtime.runs.replacements.checks import ReadRun, ReplacementChecks
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.memories import Memories
from sabar.runtime.storage.run_log import Head, RunLog
from sabar.runtime.storage.summaries import Summaries, new_run_id
from sabar.runtime.storage.workflows import Release, Workflows

_FACTS_PER_COMMIT = 1000


class Replacer:
    def __init__(
        self,
        checks: ReplacementChecks,
        summaries: Summaries,
        log: RunLog,
        workflows: Workflows,
        memories: Memories,
        signaller: Signaller,
        bus: Bus,
        first_release: FirstRelease,
        lease_seconds: float,
    ) -> None:
        self.checks = checks
        self._summaries = summaries
        self._marks = summaries.replacements
        self._log = log
        self._workflows = workflows
        self._memories = memories
        self._signaller = signaller
        self._bus = bus
        self._first_release = first_release
        self._lease_seconds = lease_seconds

    def refuse_during_upgrade(self) -> None:
        if self._first_release.may_be_running:
            raise SabarError(
                "conflict",
                "Runs cannot move to the published version until the upgrade from the first "
                "release is over (SABAR_UPGRADE_WAIT_SECONDS). Try again then",
            )

    async def replace(
        self,
        failed: ReadRun,
        release: Release,
        *,
        job: str | None = None,
        before: Callable[[Head], Awaitable[None]] | None = None,
        ancestors: tuple[Ancestor, ...] = (),
        deadline: float | None = None,
    ) -> str:
        """Give the id of the run that now goes on under `release`, or raise `Skipped`.

        `before` is called once the run has passed the checks, and may still refuse it.
        """
        head, now = failed.head, time.time()
        org, run = head.state.org, head.state.run
        takeover = await self.checks.check(failed, release, now, forestall=True)
        if before:
            await before(head)
        if not await self._marks.begin(org, run, self._lease_seconds):
            raise Skipped("gone", "The run has been erased")
        fact = f.RunReplaced(
            at=now,
            by=new_run_id(org, run, "replacement"),
            version=release.version,
            definition=release.definition,
            job=job,
            ancestors=ancestors,
            deadline=deadline,
        )
        if sealed := await self._log.append(head, [fact], fold(head.state, [fact])):
            await self._hand_over(sealed, fact, takeover)
            return fact.by
        # Someone else has retried, replaced or erased it, and the checks now say which.
        await self.checks.check(await self.checks.read(org, run), release, now)
        raise Skipped("moved_on", "The run is no longer a failed one")

    async def finish(self, replaced: ReadRun) -> None:
        """Do what a crash has left undone, if the run's log says that it is replaced."""
        state, fact = replaced.head.state, replaced.survey.replaced
        if fact is None or state.replaced_by is None:
            return
        if await self._summaries.exists(state.org, fact.by):
            await self._conclude(replaced.head, fact)
            return
        plan = await self._workflows.plan(state.org, fact.definition)
        await self._hand_over(
            replaced.head, fact, await self.checks.takeover(replaced, plan, fact.at)
        )

    async def finish_abandoned(self) -> bool:
        """Take over one replacement that a crash may have cut short. False if none was due."""
        due = time.time() + self._lease_seconds
        if found := await self._marks.take_abandoned(due):
            await self.finish(await self.checks.read(*found))
            await self._marks.give_up(*found, due)
        return found is not None

    async def _hand_over(self, replaced: Head, fact: f.RunReplaced, takeover: Takeover) -> None:
        org, origin = replaced.state.org, _origin_after(replaced, fact)
        head = await self._copy(org, fact.by, self._commits(replaced, takeover, origin))
        assert origin.replaces is not None
        for each in takeover.steps:
            if each.restarts and replaced.state.steps[each.step].agent:
                # Or the new pass would find the failed one in its history.
                first, seq = origin.replaces.first_run, origin.replaces.commits
                await self._memories.forget_unfinished(org, first, each.step, seq)
        if head.state.status == "queued":  # Else it has its summary, and has started.
            await self._marks.create(head, fact.job)
        await self._conclude(replaced, fact)

    async def _copy(self, org: str, run: str, commits: AsyncIterator[list[f.Fact]]) -> Head:
        """Write a log, of which another replica may have written any first part."""
        head, stored, wanted = Head(RunState(org, run)), 0, 0
        async for facts in commits:
            wanted += len(facts)
            while stored < wanted:
                missing = facts[stored - wanted :]
                if appended := await self._log.append(head, missing, fold(head.state, missing)):
                    head, stored = appended, wanted
                    continue
                async for commit in self._log.read(org, run, head.seq, head.kept):
                    head, stored = head.after(commit), stored + len(commit.facts)
        return head

    async def _commits(
        self, replaced: Head, takeover: Takeover, origin: Origin
    ) -> AsyncIterator[list[f.Fact]]:
        facts, size, place = list[f.Fact](), 0, 0
        async for commit in self._log.read(replaced.state.org, replaced.state.run):
            for fact in commit.facts:
                if copied := takeover.copy(fact, place, origin):
                    facts.append(copied)
                    size += _size_of(copied)
                place += 1
                if len(facts) >= _FACTS_PER_COMMIT or size > COMMIT_BYTES:
                    yield facts
                    facts, size = [], 0
        yield [*facts, *takeover.closing]

    async def _conclude(self, replaced: Head, fact: f.RunReplaced) -> None:
        org, run, origin = replaced.state.org, replaced.state.run, replaced.state.origin
        assert origin is not None
        if not await self._summaries.erasure.is_kept(org, run):  # Its conversation is going.
            await self._summaries.erasure.mark(org, [fact.by])
            await self._signaller.cancel(org, fact.by)
        await self._marks.end(org, run, fact.by, replaced.seq)
        if fact.ancestors:
            await send_stored(self._bus, Queue.STARTS, WakeRun(org=org, run=fact.by))
        else:
            hint = BacklogGrew(org=org, workflow=origin.workflow)
            await self._bus.hint_once(subjects.BACKLOG, hint)


def _origin_after(replaced: Head, fact: f.RunReplaced) -> Origin:
    state, origin = replaced.state, replaced.state.origin
    assert origin is not None
    commits = replaced.seq + (origin.replaces.commits if origin.replaces else 0)
    changes = {
        name: getattr(fact, name) for name in ("version", "definition", "ancestors", "deadline")
    }
    changes["replaces"] = Predecessor(run=state.run, first_run=state.first_run, commits=commits)
    # Nobody waits for a job's runs, so they take their turn with bulk work.
    changes["awaited"] = origin.awaited and fact.job is None
    return origin.model_copy(update=changes)


def _size_of(fact: f.Fact) -> int:
    match fact:
        case f.ToolReturned() if fact.output:
            return len(fact.output.raw)
        case f.ModelReplied():
            return len(fact.reply.message.text)
        case f.PassStarted() | f.PassScreened():
            return made_by(fact) + sum(len(each.text) for each in fact.history or ())
        case _:
            return made_by(fact)
