"""Close the MCP sessions of passes that have ended, so that their servers can free them."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from sabar.contracts.facts import RunEnded, StepEnded
from sabar.contracts.failures import SabarError, TooNew
from sabar.contracts.limits import Limits
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.oauth.tokens import EachPersonsTokens
from sabar.runtime.security.egress import Egress
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.mcp_sessions import McpSessions, PassSession
from sabar.runtime.storage.run_log import RunLog
from sabar_tool_executor.lazy_import import import_off_loop
from sabar_tool_executor.mcp import McpServer

_TICK_SECONDS = 2
_AT_ONCE = 32


@dataclass(frozen=True)
class SessionCloser:
    sessions: McpSessions
    log: RunLog
    connections: Connections
    egress: Egress
    limits: Limits

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await self.sweep()

    async def sweep(self) -> None:
        slots = asyncio.Semaphore(_AT_ONCE)
        async with asyncio.TaskGroup() as checks:
            while await slots.acquire() and (due := await retry_on_outage(self.sessions.take_due)):
                checks.create_task(self._check(due)).add_done_callback(lambda _: slots.release())

    async def _check(self, due: PassSession) -> None:
        with suppress(TooNew):  # It is due again later, for a replica that can read its run.
            match await retry_on_outage(lambda: self._ending(due)):
                case "final":
                    is_idle = await retry_on_outage(lambda: self.sessions.forget(due))
                case "failed":  # A retry goes on with the pass, which must hear of the loss.
                    is_idle = await retry_on_outage(lambda: self.sessions.mark_closed(due))
                case None:
                    return
            if is_idle:
                await self._close(due)

    async def _ending(self, due: PassSession) -> Literal["final", "failed"] | None:
        """How the pass has ended, if it has."""
        ending: Literal["failed"] | None = None
        seq = None
        async for commit in self.log.read(due.org, due.run, due.seq - 1):
            seq = commit.seq
            # The commit that was already seen only shows that the log is still there.
            for fact in commit.facts if seq > due.seq else ():
                if isinstance(fact, StepEnded) and fact.step == due.step:
                    if not fact.failure:
                        return "final"
                    ending = "failed"
                elif isinstance(fact, RunEnded):
                    if fact.erased or fact.status == "succeeded":
                        return "final"
                    ending = "failed"
        if seq is None:  # The run was erased.
            return "final"
        if ending is None:
            await self.sessions.still_open(due, seq)
        return ending

    async def _close(self, due: PassSession) -> None:
        await import_off_loop("sabar_tool_executor.mcp.session")
        from sabar_tool_executor.mcp.session import close_session

        with suppress(SabarError):  # It is a courtesy, and the connection may be gone.
            credentials = await retry_on_outage(
                lambda: self.connections.credentials(due.org, due.connection, "mcp")
            )
            if due.holder and isinstance(credentials.tokens, EachPersonsTokens):
                credentials = credentials.tokens.of(due.holder, credentials)
            server = McpServer(self.egress, credentials, self.limits)
            if due.session and due.session.address == server.address:
                await close_session(server, due.session)
