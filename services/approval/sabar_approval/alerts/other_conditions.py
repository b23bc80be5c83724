"""Find what has been spent, which requests are old, and which connections are in trouble."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sabar.contracts.alerts import ConnectionTrouble, OldApprovals, Spending
from sabar.runtime.storage.alerts.checks import Spent, spent_key
from sabar.runtime.storage.alerts.incidents import Problem
from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.summaries.ids import order_at
from sabar.runtime.storage.summaries.statistics import RunStatistics
from sabar_approval.alerts.survey import Survey
from sabar_approval.alerts.watch import Watch, screen

_DAY = 86400
_MOST_COUNTED = 1000
_REASON_CHARS = 300


@dataclass(frozen=True)
class OtherConditions:
    statistics: RunStatistics
    approvals: Table
    spend_seconds: float
    """How long a sum of what was spent is good for."""

    async def spend(self, watch: Watch, limits: Spending) -> list[Problem]:
        workflow, is_daily = watch.stored.rule.workflow, limits.period == "day"
        if (spent := await self._spent(watch.survey, workflow, limits.period)) is None:
            return watch.known()
        cost, tokens, sentences = spent.cost, spent.tokens, []
        if limits.cost is not None and cost >= limits.cost:
            sentences.append(f"Runs have cost ${cost:,.2f}, and the limit is ${limits.cost:,.2f}")
        if limits.tokens is not None and tokens >= limits.tokens:
            sentences.append(
                f"Runs have used {tokens:,} tokens, and the limit is {limits.tokens:,}"
            )
        if not sentences:
            return []
        if limits.cost is not None and spent.unpriced:
            sentences.append(
                f"Runs left out of the cost, as a price is unknown: {spent.unpriced:,}"
            )
        title = f"The spend of the {'day' if is_daily else 'month'} has reached its limit"
        if workflow:
            title = (
                f"The {'daily' if is_daily else 'monthly'} spend of '{workflow}' is at its limit"
            )
        return [
            watch.problem(
                workflow,
                detail=str(spent.start),
                title=title,
                message=". ".join(sentences),
                path=screen("/overview", workflow=workflow),
                since=spent.start,
            )
        ]

    async def _spent(self, survey: Survey, workflow: str | None, period: str) -> Spent | None:
        """None if there are too many runs to add up in time."""
        day = datetime.fromtimestamp(survey.now // _DAY * _DAY, UTC)
        start = int((day if period == "day" else day.replace(day=1)).timestamp())
        key = spent_key(workflow, period)
        spent = survey.notes.spent.get(key) or survey.earlier.spent.get(key)
        if not spent or spent.start != start or survey.now - spent.read_at >= self.spend_seconds:
            totals = await survey.once(self.statistics.totals, survey.org, workflow, start, _DAY)
            if totals is None:
                return None
            spans = totals.spans.values()
            sums = {n: sum(each[n] or 0 for each in spans) for n in ("cost", "tokens", "unpriced")}
            spent = Spent(start=start, read_at=survey.now, **sums)
        survey.notes.spent[key] = spent
        return spent

    async def old_approvals(self, watch: Watch, limits: OldApprovals) -> list[Problem]:
        survey, workflow = watch.survey, watch.stored.rule.workflow
        before = survey.now - limits.age
        # Mostly the whole organisation has none, which one query tells all its rules.
        old = await survey.once(self._pending, survey.org, None, before)
        if old and workflow:
            old = await survey.once(self._pending, survey.org, workflow, before)
        if not (count := len(old)):
            return []
        message = f"{count:,} requests have waited too long"
        if count in (1, _MOST_COUNTED):
            many = f"At least {count:,} requests have waited too long"
            message = "One request has waited too long" if count == 1 else many
        title = "Approvals are waiting for a decision"
        if workflow:
            title = f"Approvals of '{workflow}' are waiting for a decision"
        since, path = old[0]["created_at"], screen("/approvals", workflow=workflow)
        return [watch.problem(workflow, title=title, message=message, path=path, since=since)]

    async def _pending(self, org: str, workflow: str | None, before: float) -> list[Document]:
        query: Document = {"workflow": workflow} if workflow else {}
        query |= {"status": "pending", "order": {"$lt": order_at(before)}}
        # A chat's question waits for its user, who may simply have left.
        query["$or"] = [{"kind": {"$ne": "question"}}, {"thread": None}]
        return await self.approvals.of(org).find(
            query, {"created_at": 1}, sort=[("order", 1)], limit=_MOST_COUNTED
        )

    async def connection(self, watch: Watch, limits: ConnectionTrouble) -> list[Problem]:
        survey, found = watch.survey, []
        known = {each.connection for each in watch.known() if each.detail == "down"}
        for trouble in survey.troubles_of(watch.stored.rule.workflow):
            name, is_down = trouble.connection, trouble.state == "down"
            is_down = is_down and survey.now - trouble.since >= limits.down_for
            if trouble.state == "needs_person":
                detail, title = "needs_person", f"The connection '{name}' needs a person"
                message = " ".join(trouble.reason[:_REASON_CHARS].split())
            elif is_down or (name in known and trouble.state == "recovering"):
                detail, title = "down", f"The connection '{name}' is down"
                # Only the code, as a server's error may quote a run's data.
                message = f"Its calls fail with '{trouble.reason}'"
            else:
                continue
            problem = watch.problem(
                watch.stored.rule.workflow,
                connection=name,
                detail=detail,
                title=title,
                message=message,
                path="/connections",
                since=trouble.since,
                causes=[trouble.cause],
                uses=[f"connection:{name}"],
            )
            found.append(problem)
        return found
