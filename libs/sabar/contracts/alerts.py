"""Alert rules, the incidents that they open, and the event of a `run_failed` trigger."""

from datetime import datetime
from typing import Annotated, Final, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from sabar.contracts.base import Contract, Duration, Name, UserInput

Condition = Literal["failure_rate", "silence", "backlog", "spend", "old_approvals", "connection"]
CONDITIONS: Final[tuple[Condition, ...]] = get_args(Condition)
USUAL_CONDITIONS: Final[tuple[Condition, ...]] = (
    "failure_rate",
    "backlog",
    "old_approvals",
    "connection",
)
"""Those of a rule that names none. The others have no threshold that would suit everyone."""

WEBHOOK_PROVIDERS: Final = ("webhook", "signing", "http")

ALERT_HEADER: Final = "X-Sabar-Alert"
"""Marks the mail of an alert, which the triggers that read mail leave alone."""

_DAY = 86400


class FailureRate(UserInput):
    """Too many of a workflow's runs fail."""

    threshold: Annotated[float, Field(ge=0.01, le=1, strict=True)] = 0.2
    """The share of ended runs that failed, from 0.01 to 1."""
    window: Annotated[Duration, Field(ge=1, le=7 * _DAY)] = 900
    least_runs: Annotated[int, Field(ge=1, le=500, strict=True)] = 5
    """With fewer ended runs in the window, no incident opens."""


class Silence(UserInput):
    """Nothing has run, or succeeded, for a time."""

    after: Annotated[Duration, Field(ge=1, le=366 * _DAY)]
    of: Literal["successes", "runs"] = "successes"


class Backlog(UserInput):
    """A workflow's queued runs reach either limit."""

    size: Annotated[int, Field(ge=1, le=100_000, strict=True)] | None = None
    age: Annotated[Duration, Field(ge=1, le=366 * _DAY)] | None = 900
    """How long the oldest has waited."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.size is None and self.age is None:
            raise ValueError("an alert on a backlog needs `size`, `age` or both")
        return self


class Spending(UserInput):
    """The runs of a day or a month, in UTC, reach either limit."""

    period: Literal["day", "month"] = "day"
    cost: Annotated[float, Field(gt=0, le=10**9, strict=True)] | None = None
    """In US dollars."""
    tokens: Annotated[int, Field(ge=1, le=10**15, strict=True)] | None = None

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.cost is None and self.tokens is None:
            raise ValueError("an alert on spend needs `cost`, `tokens` or both")
        return self


class OldApprovals(UserInput):
    """A request has waited too long for a person's decision."""

    age: Annotated[Duration, Field(ge=1, le=366 * _DAY)] = _DAY


class ConnectionTrouble(UserInput):
    """A connection needs a person, or is down."""

    down_for: Annotated[Duration, Field(le=_DAY)] = 60
    """A shorter outage opens no incident."""


def _as_texts(value: object) -> object:
    """A chat's id may be written as a number."""
    listed = [value] if isinstance(value, str | int) else value
    if not isinstance(listed, list):
        return listed
    return [str(each) if type(each) is int else each for each in listed]


class AlertDestination(UserInput):
    connection: Name
    """An `smtp` connection, a channel's, or a `webhook`, `signing` or `http` one."""
    to: Annotated[
        tuple[Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=254)], ...],
        BeforeValidator(_as_texts),
        Field(max_length=20),
    ] = ()
    """E-mail addresses, or chats. A webhook has none."""


def _as_list(value: object) -> object:
    return [value] if isinstance(value, dict) else value


class AlertRule(UserInput):
    """With no condition, it watches the failure rate, the backlog, approvals and connections."""

    workflow: Name | None = None
    """By default, the whole organisation."""
    notify: Annotated[
        tuple[AlertDestination, ...], BeforeValidator(_as_list), Field(max_length=10)
    ] = ()
    """With none, its incidents show only in Sabar."""
    failure_rate: FailureRate | None = None
    silence: Silence | None = None
    backlog: Backlog | None = None
    spend: Spending | None = None
    old_approvals: OldApprovals | None = None
    connection: ConnectionTrouble | None = None
    language: Literal["en", "fr"] = "en"
    over_after: Annotated[Duration, Field(le=_DAY)] = 300
    """An incident is over once all has been well for this long."""
    notify_over: bool = True
    """Also say when an incident is over."""
    enabled: bool = True

    @model_validator(mode="before")
    @classmethod
    def _with_usual_conditions(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        flags = {name: given[name] for name in CONDITIONS if isinstance(given.get(name), bool)}
        given = given | {name: {} if is_on else None for name, is_on in flags.items()}
        if all(given.get(name) is None for name in CONDITIONS):
            # One that is turned off by name stays off.
            given = {name: {} for name in USUAL_CONDITIONS} | given
        return given

    @model_validator(mode="after")
    def _watches_something(self) -> Self:
        if not self.conditions():
            raise ValueError("an alert rule needs at least one condition")
        return self

    def conditions(self) -> list[Condition]:
        return [name for name in CONDITIONS if getattr(self, name) is not None]

    def targets(self) -> list["AlertTarget"]:
        return list(
            dict.fromkeys(
                AlertTarget(connection=each.connection, to=to)
                for each in self.notify
                for to in each.to or [None]
            )
        )


class AlertTarget(Contract):
    """One mailbox, chat or webhook."""

    connection: str
    to: str | None = None

    @property
    def key(self) -> str:
        return f"{self.connection}/{(self.to or '').strip().lower()}"


class Undelivered(AlertTarget):
    """A destination that did not take the latest alert or test."""

    error: str
    at: datetime


class AlertRuleView(Contract):
    name: str
    rule: AlertRule
    revision: int
    undelivered: tuple[Undelivered, ...] = ()
    warnings: tuple[str, ...] = ()


class IncidentProblem(Contract):
    """One thing that a rule found wrong."""

    rule: str
    condition: Condition
    workflow: str | None = None
    connection: str | None = None
    title: str
    message: str
    """What was wrong when it was last seen."""
    path: str
    """The screen of the web app that shows it."""
    since: datetime
    well_since: datetime | None = None
    """Set once it has passed."""


class AlertNotice(AlertTarget):
    about: Literal["opened", "over", "test"]
    status: Literal["pending", "sent", "failed", "dropped"] = "pending"
    """`dropped` if its destination left the rule, or another notice said the same."""
    tries: int = 0
    error: str | None = None


Ending = Literal["recovered", "rule_changed", "workflow_deleted"]


class AlertIncident(Contract):
    """The problems that have one cause. Each destination is told of it once."""

    id: str
    status: Literal["open", "over"]
    opened_at: datetime
    ended_at: datetime | None = None
    ending: Ending | None = None
    problems: tuple[IncidentProblem, ...]
    notices: tuple[AlertNotice, ...] = ()


class AlertTest(Contract):
    notices: tuple[AlertNotice, ...]


class AlertCounts(Contract):
    """What needs someone's attention."""

    open_incidents: int
    undelivered_rules: int


class FailedRun(Contract):
    """The input of a run that `run_failed` starts."""

    run: str = Field(examples=["run_0123456789abcdef0123456789abcdef"])
    workflow: str = Field(examples=["orders"])
    version: int = Field(examples=[3])
    code: str = Field(examples=["http_status"])
    message: str = Field(examples=["HTTP 503"])
    node: str | None = Field(examples=["send"])
    tags: dict[str, str] = Field(examples=[{"customer": "1042"}])
    link: str | None = Field(examples=["https://sabar.example.com/runs/run_0123"])
    failed_at: str = Field(examples=["2026-03-14T09:30:00Z"])
    retries: int = Field(examples=[0])
