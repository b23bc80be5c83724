"""Remember how each model departs from its wire format, so that later calls allow for it."""

from functools import cache

from cachetools import LRUCache, TTLCache

from sabar.contracts.connections import Connection
from sabar.runtime.connections.kinds import installed_kinds
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import ModelKind
from sabar_model_gateway.providers.rules import Rule

_MOST_MODELS = 4096
_RULE_SECONDS = 3600
_REPLIES_TO_FORGET = 3

Key = tuple[Connection, str, int]


def key_of(credentials: Credentials, model: str) -> Key:
    # Behind one address, a proxy may give each account another model under the same name.
    return credentials.connection, model, hash(credentials.secret_values)


def may_serve_open_models(base_url: str) -> bool:
    """False at a vendor's own address, whichever kind of connection leads there."""
    return not base_url.startswith(_closed_addresses())


@cache
def _closed_addresses() -> tuple[str, ...]:
    kinds = (kind for kind in installed_kinds().values() if issubclass(kind, ModelKind))
    return tuple(filter(None, (kind.default_address() for kind in kinds if kind.closed_models)))


class Quirks:
    """A cache in one process. Whatever it loses is learnt again from the next refusal or reply."""

    def __init__(self) -> None:
        self._rules: TTLCache[Key, tuple[Rule, ...]] = TTLCache(_MOST_MODELS, _RULE_SECONDS)
        self._closing_tag: LRUCache[Key, int] = LRUCache(_MOST_MODELS)

    def rules(self, key: Key) -> tuple[Rule, ...]:
        return self._rules.get(key, ())

    def note_rules(self, key: Key, rules: tuple[Rule, ...]) -> None:
        self._rules[key] = tuple(rule for rule in rules if rule.lasting)

    def reasons_in_its_text(self, key: Key) -> bool:
        return key in self._closing_tag

    def note_reply(self, key: Key, *, reasoned_in_its_text: bool) -> None:
        """Some models skip the reasoning for an easy question, so one such reply is not enough."""
        left = _REPLIES_TO_FORGET if reasoned_in_its_text else self._closing_tag.pop(key, 0) - 1
        if left > 0:
            self._closing_tag[key] = left
