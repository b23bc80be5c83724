"""Rules that only some models have, which a server names when it refuses a request."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from sabar.contracts.base import Json
from sabar_model_gateway.providers.faults import Fault


@dataclass(frozen=True)
class Rule:
    complaint: str
    """A pattern for the server's words."""
    obey: Callable[[dict[str, Json]], dict[str, Json]]
    """Returns a body that follows the rule. It never changes what a user's setting means."""
    adds: str = ""
    """A field that `obey` adds, and that another server behind the same proxy may refuse."""
    advice: str = ""
    """For the user, when a setting of theirs keeps the rule from being followed."""
    lasting: bool = True
    """The rule is about the model, and not about one request."""


class Amendments:
    """One call's body, under the rules that its server has named so far."""

    def __init__(
        self, body: dict[str, Json], known: tuple[Rule, ...], remembered: tuple[Rule, ...]
    ) -> None:
        self.rules = remembered
        self._original = body
        self._untried = list(known)
        self.body = self._under(remembered)

    def amend(self, fault: Fault) -> bool:
        """Change the body as a refusal asks. False if no rule helps, so that resending ends."""
        for rule in self._untried:
            is_named = re.search(rule.complaint, fault.quote, re.IGNORECASE)
            if is_named and rule.advice:
                fault.advice = rule.advice
            if is_named and rule not in self.rules:
                rules = (*self.rules, rule)
            elif not is_named and rule in self.rules and rule.adds and rule.adds in fault.quote:
                rules = tuple(each for each in self.rules if each is not rule)
            else:
                continue
            if (body := self._under(rules)) != self.body:
                self.rules, self.body = rules, body
                self._untried.remove(rule)
                return True
        return False

    def _under(self, rules: tuple[Rule, ...]) -> dict[str, Json]:
        body = self._original
        for rule in rules:
            body = rule.obey(body)
        return body


def without(body: dict[str, Json], field: str) -> dict[str, Json]:
    return {name: value for name, value in body.items() if name != field}
