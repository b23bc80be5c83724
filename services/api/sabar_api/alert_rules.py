"""Check, store and test alert rules, and say what is doubtful about each."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass

from sabar.contracts.alerts import (
    WEBHOOK_PROVIDERS,
    AlertNotice,
    AlertRule,
    AlertRuleView,
    AlertTarget,
    AlertTest,
)
from sabar.contracts.failures import SabarError
from sabar.runtime.channels.messenger import channel_kind
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.storage.alerts import Alerts
from sabar.runtime.storage.alerts.checks import Notes, spent_key
from sabar.runtime.storage.alerts.incidents import Incident, Notice
from sabar.runtime.storage.alerts.rules import StoredRule
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.workflows import Workflows
from sabar.sdk import CHANNELS

_TEST_SECONDS = 25


@dataclass(frozen=True)
class _Surroundings:
    generations: dict[str, int]
    providers: dict[str, str]
    fallible: set[str]
    """The connections that an alert could be about."""
    notes: Notes


@dataclass(frozen=True)
class AlertRuleManager:
    alerts: Alerts
    workflows: Workflows
    connections: Connections
    caches: Caches
    has_public_url: bool

    async def set(self, org: str, name: str, rule: AlertRule, revision: int | None) -> StoredRule:
        generation = 0
        if rule.workflow:
            workflow = await self.workflows.get(org, rule.workflow, {"generation": 1})
            generation = workflow.get("generation", 0)
        # Only new ones, so that a rule can be turned off though its connection has gone.
        old = [each for each in await self.alerts.rules.all(org) if each.name == name]
        for target in rule.targets():
            if not (old and target in old[0].rule.targets()):
                await self._check_target(org, target)
        # Before too, so that no crash leaves a rule that is never checked.
        await self.alerts.checks.ask(org)
        stored = await self.alerts.rules.set(org, name, rule, generation, revision)
        await self._check_now(org)
        return stored

    async def remove(self, org: str, name: str) -> None:
        await self.alerts.rules.remove(org, name)
        await self._check_now(org)

    async def _check_now(self, org: str) -> None:
        await self.alerts.checks.ask(org)
        await self.caches.announce_change()

    async def _check_target(self, org: str, target: AlertTarget) -> None:
        connection, name = await self.connections.get(org, target.connection), target.connection
        if connection.provider in WEBHOOK_PROVIDERS:
            if target.to:
                message = f"The connection '{name}' is a webhook, so it takes no recipient"
                raise SabarError("invalid_request", message)
            if not connection.base_url:
                raise SabarError("invalid_request", f"The connection '{name}' has no address")
        elif connection.provider not in tuple(CHANNELS):
            message = f"The connection '{name}' sends no mail, message or webhook"
            raise SabarError("wrong_connection", message)
        elif not target.to:
            message = f"Name the address or the chat that the connection '{name}' is to write to"
            raise SabarError("invalid_request", message)
        else:
            channel_kind(await self.connections.open(org, name)).address_of(target.to)

    async def test(self, org: str, name: str) -> AlertTest:
        """Have the approval service try each destination once, and wait for how that went."""
        rule, now = (await self.alerts.rules.get(org, name)).rule, time.time()
        if not rule.targets():
            raise SabarError("conflict", f"The alert rule '{name}' has no destination to test")
        own = {"about": "test", "language": rule.language, "due_at": now}
        notices = [Notice.model_validate(each.model_dump() | own) for each in rule.targets()]
        test = Incident(org=org, opened_at=now, notices=notices, test_of=name)
        await self.alerts.incidents.add_test(test)
        await self.caches.announce_change()
        while any(each.due_at for each in test.notices) and time.time() < now + _TEST_SECONDS:
            await asyncio.sleep(0.05 + (time.time() - now) / 10)
            test = await self.alerts.incidents.get(org, test.id, test=True)
        return AlertTest(notices=tuple(AlertNotice(**each.model_dump()) for each in test.notices))

    async def views(self, org: str, rules: list[StoredRule]) -> list[AlertRuleView]:
        around = await self._surroundings(org, rules)
        return [
            AlertRuleView(
                name=each.name,
                rule=each.rule,
                revision=each.revision,
                undelivered=each.undelivered,
                warnings=tuple(self._warnings(each, around)),
            )
            for each in rules
        ]

    async def _surroundings(self, org: str, rules: list[StoredRule]) -> _Surroundings:
        named = {"name": {"$in": [each.rule.workflow for each in rules]}}
        workflows = await self.workflows.table.of(org).find(named, {"name": 1, "generation": 1})
        providers, fallible = await self.connections.providers(org), set[str]()
        for name in providers.keys() & {_only_connection(each.rule) for each in rules}:
            signs_in = (await self.connections.get(org, str(name))).oauth
            if signs_in or await self.workflows.using(org, "connections", str(name)):
                fallible.add(str(name))
        generations = {each["name"]: each.get("generation", 0) for each in workflows}
        return _Surroundings(generations, providers, fallible, await self.alerts.checks.notes(org))

    def _warnings(self, stored: StoredRule, around: _Surroundings) -> Iterator[str]:
        rule = stored.rule
        if (workflow := rule.workflow) and around.generations.get(workflow) != stored.generation:
            yield (
                f"The workflow '{workflow}' was deleted, so this rule watches nothing. "
                "To watch a new one of that name, save the rule again"
            )
        for name in dict.fromkeys(each.connection for each in rule.notify):
            if name not in around.providers:
                yield f"The connection '{name}' was deleted, so no alert goes through it"
        if rule.connection and (name := _only_connection(rule) or "") in around.fallible:
            yield (
                f"An alert about the connection '{name}' would wait until that works again. "
                "Add a destination that uses another"
            )
        if rule.spend and rule.spend.cost is not None:
            spent = around.notes.spent.get(spent_key(rule.workflow, rule.spend.period))
            if spent and spent.unpriced:
                yield (
                    f"Runs left out of the cost, as a price is unknown: {spent.unpriced:,}. "
                    "Set the model's price, or a limit in tokens"
                )
        if rule.notify and not self.has_public_url:
            yield (
                "Alerts have no links until the server's administrator sets Sabar's public "
                "address (SABAR_PUBLIC_URL)"
            )


def _only_connection(rule: AlertRule) -> str | None:
    names = {each.connection for each in rule.notify}
    return names.pop() if len(names) == 1 else None
