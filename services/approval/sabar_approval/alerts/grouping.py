"""Decide which incident each problem belongs to, when one is over, and who is told. No I/O."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sabar.contracts.alerts import AlertRule, AlertTarget, Ending
from sabar.runtime.storage.alerts.incidents import Incident, Notice, Problem, ProblemKey
from sabar_approval.alerts.watch import limits_of

_YOUNG_SECONDS = 900
"""Within this time of an incident's start, a related problem is taken to be a part of it."""
_UNNOTICED_SECONDS = 120
"""Runs may fail for this long before their connection is known to be in trouble."""
_MOST_PROBLEMS = 200
_ON_THEIR_OWN = ("spend", "old_approvals")


def unsettled_in(incidents: Iterable[Incident]) -> dict[ProblemKey, Problem]:
    return {p.key: p for each in incidents for p in each.problems if p.ending is None}


@dataclass(frozen=True)
class Grouping:
    org: str
    now: float
    rules: Mapping[str, AlertRule]
    """Those that are enabled."""
    has_workflow: Callable[[str | None, int], bool]

    def advance(self, incidents: Sequence[Incident], found: Iterable[Problem]) -> list[Incident]:
        """Give the open incidents as they are now, then the new ones."""
        wrong = {each.key: each for each in found}
        result = [each.model_copy(deep=True) for each in incidents]
        for incident in result:
            incident.problems = [self._followed(p, wrong, incident) for p in incident.problems]
        # Connections first, as they explain the rest.
        for problem in sorted(wrong.values(), key=lambda each: each.condition != "connection"):
            home = next((each for each in result if self._belongs(problem, each)), None)
            if home is None:
                result.append(home := Incident(org=self.org, opened_at=self.now))
            _add(home, problem)
        for place, incident in enumerate(result):
            if all(each.ending for each in incident.problems):
                self._end(incident, incidents[place])
            else:
                self._announce(incident)
        return result

    def _followed(
        self, known: Problem, wrong: dict[ProblemKey, Problem], incident: Incident
    ) -> Problem:
        """Bring a problem up to date, and take it out of `wrong`."""
        if known.ending:
            return known
        if current := wrong.pop(known.key, None):
            # A connection that goes down later is no cause of it.
            is_new = self.now - incident.opened_at <= _UNNOTICED_SECONDS
            causes = sorted({*known.causes, *(current.causes if is_new else ())})
            kept = {"since": known.since, "causes": causes, "well_since": None}
            if known.condition == "failure_rate":
                kept["path"] = known.path
            return current.model_copy(update=kept)
        well_since, ending = known.well_since or self.now, self._unwatched(known)
        if known.well_since if ending else self._has_been_well(known, well_since):
            ending = "recovered"
        return known.model_copy(update={"well_since": well_since, "ending": ending})

    def _has_been_well(self, problem: Problem, since: float) -> bool:
        return self.now - since >= self.rules[problem.rule].over_after

    def _unwatched(self, problem: Problem) -> Ending | None:
        if not self.has_workflow(problem.workflow, problem.generation):
            return "workflow_deleted"
        rule = self.rules.get(problem.rule)
        is_same = rule is not None and limits_of(rule, problem.condition) == problem.limits
        return None if is_same else "rule_changed"

    def _belongs(self, problem: Problem, incident: Incident) -> bool:
        """An old incident takes in only its own effects, or it would hide every new fault."""
        others = [each for each in incident.problems if each.ending is None]
        if problem.condition in _ON_THEIR_OWN:
            return any(_same_limit(problem, each) for each in others)
        others = [each for each in others if each.condition not in _ON_THEIR_OWN]
        if problem.condition == "connection":
            return any(_explains(problem, each, incident) for each in others)
        return any(self._goes_with(problem, each, incident) for each in others)

    def _goes_with(self, symptom: Problem, other: Problem, incident: Incident) -> bool:
        if not set(symptom.causes).isdisjoint(other.causes):
            return True
        shares = not set(symptom.uses).isdisjoint(other.uses)
        if other.condition == "connection":
            # It may reach its limit only once the connection is back.
            return shares and (other.detail == "down" or symptom.condition != "failure_rate")
        is_effect = symptom.condition in ("backlog", "silence", other.condition)
        if symptom.workflow == other.workflow and is_effect:
            return True
        # What goes wrong in one moment goes in one message, which hides nothing.
        if incident.revision == 0 and not (symptom.causes or other.causes):
            return True
        is_alike = symptom.condition == other.condition == "backlog"
        return (shares or is_alike) and self.now - incident.opened_at < _YOUNG_SECONDS

    def _announce(self, incident: Incident) -> None:
        told = {each.key for each in incident.notices if each.status != "dropped"}
        for name in dict.fromkeys(p.rule for p in incident.problems if p.well_since is None):
            rule = self.rules[name]
            for target in rule.targets():
                if target.key not in told:
                    told.add(target.key)
                    incident.notices.append(self._notice(target, "opened", rule))

    def _end(self, incident: Incident, before: Incident) -> None:
        last = unsettled_in([before])
        endings = {each.ending for each in incident.problems if each.key in last}
        incident.ended_at = self.now
        incident.ending = min(endings - {"recovered", None}, key=str, default="recovered")
        told = {each.key for each in incident.notices if each.status != "dropped"}
        for name in dict.fromkeys(each.rule for each in incident.problems):
            if not (rule := self.rules.get(name)) or not rule.notify_over:
                continue
            for target in rule.targets():
                if target.key in told:
                    told.remove(target.key)
                    incident.notices.append(self._notice(target, "over", rule))

    def _notice(self, target: AlertTarget, about: str, rule: AlertRule) -> Notice:
        own = {"about": about, "language": rule.language, "due_at": self.now}
        return Notice.model_validate(target.model_dump() | own)


def _add(incident: Incident, problem: Problem) -> None:
    problems = [each for each in incident.problems if each.key != problem.key]
    # Past the limit, only so that another rule's destinations are told too.
    is_new_rule = all(each.rule != problem.rule or each.ending for each in problems)
    if len(problems) < _MOST_PROBLEMS or is_new_rule:
        incident.problems = [*problems, problem]


def _same_limit(one: Problem, other: Problem) -> bool:
    return (one.condition, one.limits, one.detail) == (other.condition, other.limits, other.detail)


def _explains(trouble: Problem, other: Problem, incident: Incident) -> bool:
    if other.condition == "connection":
        return trouble.causes == other.causes
    came_first = trouble.since <= incident.opened_at + _UNNOTICED_SECONDS
    return came_first and not set(trouble.uses).isdisjoint(other.uses)
