"""Store alert rules, with the destinations that failed to take their alerts."""

import hashlib
import time
from dataclasses import dataclass

from sabar.contracts.alerts import AlertRule, AlertTarget, Undelivered
from sabar.contracts.failures import SabarError
from sabar.runtime.storage.database import Database, Document

MOST_RULES = 200


@dataclass(frozen=True)
class StoredRule:
    name: str
    rule: AlertRule
    revision: int
    generation: int
    """That of its workflow when it was saved."""
    watching_since: float
    """Silence counts from here at the earliest."""
    undelivered: tuple[Undelivered, ...]

    @classmethod
    def of(cls, document: Document) -> "StoredRule":
        rule = AlertRule.model_validate(document["rule"], extra="ignore")
        noted = map(Undelivered.model_validate, document.get("undelivered", {}).values())
        keys = {target.key for target in rule.targets()}
        return cls(
            document["name"],
            rule,
            document["revision"],
            document["generation"],
            document["watching_since"],
            tuple(each for each in noted if each.key in keys),
        )


class AlertRules:
    def __init__(self, database: Database) -> None:
        self._table = database.table("alert_rules")

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(["org", "name"])

    async def all(self, org: str) -> list[StoredRule]:
        found = await self._table.of(org).find({}, sort=[("name", 1)])
        return [StoredRule.of(each) for each in found]

    async def get(self, org: str, name: str) -> StoredRule:
        if (found := await self._table.of(org).get({"name": name})) is None:
            raise _missing(name)
        return StoredRule.of(found)

    async def set(
        self, org: str, name: str, rule: AlertRule, generation: int, revision: int | None = None
    ) -> StoredRule:
        """Add or replace a rule. With `revision`, only that one, where 0 stands for none."""
        rules, id_ = self._table.of(org), f"{org}/{name}"
        values = rule.model_dump(mode="json")
        own: Document = {"generation": generation, "targets": [t.key for t in rule.targets()]}
        while True:
            old = await rules.get({"_id": id_})
            _check_revision(name, old, revision)
            if old is None:
                if await rules.count({}) >= MOST_RULES:
                    message = f"An organisation has at most {MOST_RULES:,} alert rules"
                    raise SabarError("limit_exceeded", message)
                new = {"_id": id_, "name": name, "rule": values, "revision": 1} | own
                if await rules.insert(new := new | {"watching_since": time.time()}):
                    return StoredRule.of(new)
                continue
            # Field by field, so that one which a later release has added stays.
            fields = own | {f"rule.{field}": value for field, value in values.items()}
            if not _watches_the_same(StoredRule.of(old), rule, generation):
                fields["watching_since"] = time.time()
            change: Document = {"$set": fields, "$inc": {"revision": 1}}
            if gone := set(old["targets"]) - set(own["targets"]):
                change["$unset"] = {_field_of(key): "" for key in gone}
            if changed := await rules.update({"_id": id_, "revision": old["revision"]}, change):
                return StoredRule.of(changed)

    async def remove(self, org: str, name: str) -> None:
        if not await self._table.of(org).delete({"name": name}):
            raise _missing(name)

    async def with_target(self, org: str, target: AlertTarget) -> list[str]:
        """Name the enabled rules that have this destination."""
        query = {"targets": target.key, "rule.enabled": True}
        return await self._table.of(org).distinct("name", query)

    async def note_delivery(self, org: str, target: AlertTarget, error: str | None) -> None:
        """Show an error on every rule with this destination, until something reaches it."""
        field = _field_of(target.key)
        noted = {"connection": target.connection, "to": target.to, "error": error}
        change = {"$set": {field: noted | {"at": time.time()}}} if error else {"$unset": {field: 1}}
        await self._table.of(org).update_all({"targets": target.key}, change)

    async def count_undelivered(self, org: str) -> int:
        failing = {"rule.enabled": True, "undelivered": {"$exists": True, "$ne": {}}}
        return await self._table.of(org).count(failing)


def _field_of(target_key: str) -> str:
    return f"undelivered.{hashlib.sha256(target_key.encode()).hexdigest()[:16]}"


def _watches_the_same(old: StoredRule, rule: AlertRule, generation: int) -> bool:
    same = (old.rule.workflow, old.generation) == (rule.workflow, generation)
    return same and old.rule.enabled and old.rule.silence is not None


def _check_revision(name: str, stored: Document | None, revision: int | None) -> None:
    if revision is None or revision == (stored["revision"] if stored else 0):
        return
    if revision == 0:
        raise SabarError("already_exists", f"There is already an alert rule '{name}'")
    message = f"The alert rule '{name}' was changed or deleted meanwhile. Open it again"
    raise SabarError("conflict", message)


def _missing(name: str) -> SabarError:
    return SabarError("not_found", f"There is no alert rule '{name}'")
