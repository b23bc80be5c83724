"""One condition of one rule, during one check."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from yarl import URL

from sabar.contracts.alerts import AlertRule, Condition
from sabar.runtime.storage.alerts.incidents import Problem, ProblemKey
from sabar.runtime.storage.alerts.rules import StoredRule
from sabar_approval.alerts.survey import Survey


def limits_of(rule: AlertRule, condition: Condition) -> str:
    """Text that changes whenever the meaning of the rule's condition does."""
    settings = getattr(rule, condition)
    return f"{rule.workflow or ''}{settings.model_dump_json()}" if settings else ""


def screen(path: str, **query: str | float | None) -> str:
    """Give a path of the web app. A number is a time."""
    given = {
        name: value if isinstance(value, str) else _moment(value)
        for name, value in query.items()
        if value
    }
    return str(URL(path) % given)


def _moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True)
class Watch:
    survey: Survey
    stored: StoredRule
    condition: Condition
    unsettled: Mapping[ProblemKey, Problem]

    def known(self) -> list[Problem]:
        """Its problems that have not passed. They end at a lower level than they began at."""
        limits, survey = limits_of(self.stored.rule, self.condition), self.survey
        return [
            each
            for each in self.unsettled.values()
            if (each.rule, each.condition, each.limits)
            == (self.stored.name, self.condition, limits)
            and survey.has(each.workflow, each.generation)
        ]

    def problem(self, workflow: str | None, **fields: object) -> Problem:
        survey = self.survey
        own = {
            "rule": self.stored.name,
            "condition": self.condition,
            "workflow": workflow,
            "generation": survey.runs_of(workflow).generation,
            "limits": limits_of(self.stored.rule, self.condition),
            "seen_at": survey.now,
        }
        return Problem.model_validate(own | fields)

    def symptom(self, workflow: str | None, message: str, **fields: object) -> Problem:
        """A problem of runs, with the connections that could explain it."""
        troubles, family = self.survey.troubles_of(workflow), self.survey.family_of(workflow)
        if self.condition == "failure_rate":
            # Runs wait for a connection that needs a person, so it explains no failure.
            troubles = [each for each in troubles if each.state != "needs_person"]
        if troubles:
            hint = f"A likely cause is the connection '{troubles[0].connection}'"
            message = f"{message}. {hint}"
        uses = {f"connection:{name}" for each in family for name in each.connections}
        uses |= {f"workflow:{each.name}" for each in family}
        causes = sorted({each.cause for each in troubles})
        return self.problem(workflow, message=message, causes=causes, uses=sorted(uses), **fields)
