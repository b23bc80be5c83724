"""Store the MCP session that each pass has open, so that any replica can make its next call."""

import time
from datetime import UTC, datetime, timedelta

from pydantic import Field

from sabar.contracts.base import Contract
from sabar.contracts.messages import RunAction
from sabar.contracts.personal_grants import holder_of
from sabar.runtime.storage.database import Database, Document

_SOONEST_CHECK = 2
_LATEST_CHECK = 3600
_REMEMBERED = timedelta(days=30)


class OpenSession(Contract):
    """What a request needs to go on in a session."""

    id: str
    protocol_version: str
    address: str
    """The connection's, when the session was opened. No other server is given the id."""


class PassSession(Contract):
    key: str = Field(alias="_id")
    org: str
    run: str
    step: str
    connection: str
    session: OpenSession | None
    """None once it is closed, while its failed run may still be retried."""
    holder: str | None = None
    """Of the speaker, whose own grant may be needed to close it."""
    called: bool = False
    wrote: bool = False
    seq: int
    """The pass had not ended by this commit."""
    used_at: float


class McpSessions:
    def __init__(self, database: Database) -> None:
        self._table = database.table("mcp_sessions")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("check_at", sparse=True)
        await self._table.unscoped.create_index("drop_at", expireAfterSeconds=0)

    async def find(self, command: RunAction, connection: str) -> PassSession | None:
        found = await self._table.of(command.org).get({"_id": _key(command, connection)})
        return PassSession.model_validate(found) if found else None

    async def use(self, command: RunAction, connection: str, session: OpenSession) -> None:
        """Note a listing or a call in this session, before it is sent."""
        now = time.time()
        fields: Document = {"run": command.run, "step": command.step, "connection": connection}
        fields |= {"session": session.model_dump(), "seq": command.seq}
        fields |= {"used_at": now, "check_at": now + _SOONEST_CHECK}
        if speaker := command.about.speaker:
            fields["holder"] = holder_of(speaker)
        flags = {"called": not command.action.lists, "wrote": command.action.writes}
        change = {"$set": fields, "$max": flags, "$unset": {"drop_at": ""}}
        query = {"_id": _key(command, connection)}
        await self._table.of(command.org).update(query, change, upsert=True)

    async def lose(self, lost: PassSession) -> None:
        """Forget a session whose loss the pass is told of, unless another has taken its place."""
        session = lost.session and lost.session.model_dump()
        await self._table.of(lost.org).delete({"_id": lost.key, "session": session})

    async def take_due(self) -> PassSession | None:
        """Take one whose pass may have ended. The longer it is idle, the later it is due again."""
        now = time.time()
        idle = {"$subtract": [now, "$used_at"]}
        pause = {"$min": [_LATEST_CHECK, {"$max": [_SOONEST_CHECK, idle]}]}
        found = await self._table.unjournaled.find_one_and_update(
            {"check_at": {"$lte": now}}, [{"$set": {"check_at": {"$add": [now, pause]}}}]
        )
        return PassSession.model_validate(found) if found else None

    async def still_open(self, seen: PassSession, seq: int) -> None:
        await self._table.of(seen.org).update_all({"_id": seen.key}, {"$max": {"seq": seq}})

    async def mark_closed(self, seen: PassSession) -> bool:
        """Keep only the fact that there was a session. False if it has been used again."""
        change = {
            "$set": {"session": None, "drop_at": datetime.now(UTC) + _REMEMBERED},
            "$unset": {"check_at": ""},
        }
        return await self._table.of(seen.org).update(_unchanged(seen), change) is not None

    async def forget(self, seen: PassSession) -> bool:
        """False if it has been used again."""
        return await self._table.of(seen.org).delete(_unchanged(seen))


def _key(command: RunAction, connection: str) -> str:
    return f"{command.run}/{command.step}/{connection}"


def _unchanged(seen: PassSession) -> Document:
    return {"_id": seen.key, "used_at": seen.used_at}
