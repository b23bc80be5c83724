"""Store incidents. Each holds its notices, so one write opens it and decides who is told."""

import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from pymongo import IndexModel, ReturnDocument

from sabar.contracts.alerts import AlertIncident, AlertTarget, Condition, Ending
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.summaries import in_time_order

_KEPT = timedelta(days=90)
_TEST_KEPT = timedelta(hours=1)

ProblemKey = tuple[str, str, str | None, int, str | None, str]


class Problem(BaseModel):
    """What a rule finds wrong with a workflow, a connection or the organisation."""

    model_config = ConfigDict(extra="allow")

    rule: str
    condition: Condition
    workflow: str | None = None
    generation: int = 0
    connection: str | None = None
    detail: str = ""
    """Tells apart the problems of one subject, such as the spend of two days."""
    limits: str = ""
    """The rule's settings, by which an edit is noticed."""
    title: str
    message: str
    path: str
    since: float
    seen_at: float
    """When it was last wrong."""
    well_since: float | None = None
    ending: Ending | None = None
    """Set once it has been well for long enough, or is no longer watched."""
    causes: list[str] = Field(default_factory=list)
    """The troubled connections and servers that would explain it."""
    uses: list[str] = Field(default_factory=list)
    """The connections and workflows that its workflow needs."""

    @property
    def key(self) -> ProblemKey:
        subject = self.workflow, self.generation, self.connection
        return self.rule, self.condition, *subject, self.detail


class Notice(AlertTarget):
    id: str = Field(default_factory=lambda: secrets.token_hex(12))
    about: Literal["opened", "over", "test"]
    language: str
    status: str = "pending"
    tries: int = 0
    error: str | None = None
    due_at: float | None = None
    said_over: bool = False
    """It went out so late that it told of the end too."""


class Incident(BaseModel):
    org: str
    number: int = 0
    """Counts an organisation's incidents, so that two replicas cannot both open the next."""
    id: str = Field(default_factory=lambda: f"inc_{in_time_order()}")
    revision: int = 0
    """0 until it is stored."""
    opened_at: float
    ended_at: float | None = None
    ending: Ending | None = None
    problems: list[Problem] = Field(default_factory=list)
    notices: list[Notice] = Field(default_factory=list)
    test_of: str | None = None
    """The rule whose destinations it only tries."""

    @property
    def status(self) -> str:
        return "test" if self.test_of else "open" if self.ended_at is None else "over"

    def view(self) -> AlertIncident:
        return AlertIncident.model_validate(self.model_dump() | {"status": self.status})


class Incidents:
    def __init__(self, database: Database) -> None:
        self._table = database.table("incidents")

    async def prepare(self) -> None:
        await self._table.unscoped.create_indexes(
            [
                IndexModel(["org", "number"]),
                IndexModel(["org", "status", "id"]),
                IndexModel(["org", "id"]),
                IndexModel(["notices.due_at"], sparse=True),
                IndexModel(["expires_at"], expireAfterSeconds=0),
            ]
        )

    async def current(self, org: str) -> tuple[int, list[Incident]]:
        """Give the last number and the open incidents, the oldest first."""
        incidents = self._table.of(org)
        # The number first: an incident that is opened in between then takes the next one.
        last = await incidents.find({}, {"number": 1}, sort=[("number", -1)], limit=1)
        found = await incidents.find({"status": "open"}, sort=[("id", 1)])
        return last[0]["number"] if last else 0, [Incident.model_validate(e) for e in found]

    async def open(self, incident: Incident) -> bool:
        """False if another replica has taken its number."""
        own = {"_id": f"{incident.org}/{incident.number}", "status": "open", "revision": 1}
        return await self._table.of(incident.org).insert(incident.model_dump() | own)

    async def change(self, incident: Incident, added: Sequence[Notice]) -> bool:
        """Store all but its earlier notices. False if another replica has changed it."""
        fields = incident.model_dump(include={"problems", "ended_at", "ending"})
        fields["status"] = incident.status
        if incident.ended_at is not None:
            fields["expires_at"] = datetime.now(UTC) + _KEPT
        change = {
            "$set": fields,
            "$inc": {"revision": 1},
            "$push": {"notices": {"$each": [each.model_dump() for each in added]}},
        }
        same = {"id": incident.id, "revision": incident.revision}
        return await self._table.of(incident.org).update(same, change) is not None

    async def add_test(self, test: Incident) -> None:
        own = {"_id": test.id, "status": "test", "expires_at": datetime.now(UTC) + _TEST_KEPT}
        await self._table.of(test.org).insert(test.model_dump() | own)

    async def get(self, org: str, id_: str, *, test: bool = False) -> Incident:
        query = {"id": id_, "status": "test" if test else {"$ne": "test"}}
        if (found := await self._table.of(org).get(query)) is None:
            raise SabarError("not_found", f"There is no incident '{id_}'")
        return Incident.model_validate(found)

    async def page(
        self, org: str, status: str | None, after: str | None, limit: int
    ) -> Page[AlertIncident]:
        query = {"status": status or {"$in": ["open", "over"]}}
        found, cursor = await self._table.of(org).page(
            query, None, by="id", after=after, limit=limit, descending=True
        )
        return Page(items=[Incident.model_validate(each).view() for each in found], next=cursor)

    async def count_open(self, org: str) -> int:
        return await self._table.of(org).count({"status": "open"})

    async def lease_notice(self, seconds: float) -> tuple[Incident, Notice] | None:
        """Take a due notice by moving its time on, so that it is due again after a crash."""
        now, lease = time.time(), secrets.token_hex(8)
        taken = await self._table.unscoped.find_one_and_update(
            {"notices": {"$elemMatch": {"due_at": {"$lte": now}}}},
            {"$set": {"notices.$.due_at": now + seconds, "notices.$.lease": lease}},
            return_document=ReturnDocument.AFTER,
        )
        if taken is None:
            return None
        place = next(n for n, each in enumerate(taken["notices"]) if each.get("lease") == lease)
        incident = Incident.model_validate(taken)
        return incident, incident.notices[place]

    async def next_notice_due(self, before: float) -> float | None:
        soon = {"notices": {"$elemMatch": {"due_at": {"$lte": before}}}}
        found = await self._table.unjournaled.find(soon, {"notices.due_at": 1}).to_list(100)
        times = (notice["due_at"] for each in found for notice in each["notices"])
        return min(filter(None, times), default=None)

    async def settle_notice(self, incident: Incident, notice: Notice, fields: Document) -> None:
        """Store how a try went. A replica that lost its lease cannot undo a success."""
        unsent = {"id": notice.id, "status": {"$ne": "sent"}}
        await self._table.of(incident.org).update_all(
            {"id": incident.id, "notices": {"$elemMatch": unsent}},
            {"$set": {f"notices.$.{name}": value for name, value in fields.items()}},
        )
