"""Translate the fields of a response that hold the server's own words."""

from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import cache, wraps
from inspect import iscoroutinefunction
from typing import Any, TypeVar, cast, get_args

from pydantic import BaseModel

from sabar.contracts.base import Json
from sabar.i18n.languages import ENGLISH
from sabar.i18n.translator import Translator

T = TypeVar("T")

reader: ContextVar[Translator] = ContextVar("reader", default=ENGLISH)
"""Translates for whoever sent the current request."""

# By the class's name, as most of these classes' modules import this one.
MESSAGES: Mapping[str, tuple[str, ...]] = {
    "AlertNotice": ("error",),
    "AlertRuleView": ("warnings",),
    "ApprovalRequest": ("message",),
    "AwaitedCall": ("message",),
    "ChannelAddress": ("warnings",),
    "ChannelSetup": ("warnings",),
    "Connection": ("warnings",),
    "ConnectionTest": ("checked", "unchecked"),
    "Dependents": ("warnings",),
    "DescriptionView": ("warnings",),
    "Example": ("description",),
    "Failure": ("message",),
    "Finding": ("message",),
    "ForkNotice": ("message",),
    "Health": ("message",),
    "Imported": ("notes",),
    "IncidentProblem": ("title", "message"),
    "InvitationMail": ("reason",),
    "LinkedPerson": ("problem",),
    "NoticeView": ("error",),
    "OAuthState": ("reason", "attempt_error"),
    "PersonalGrant": ("reason",),
    "PollError": ("message",),
    "Preset": ("help",),
    "RefreshedDescription": ("warnings",),
    "RunError": ("message",),
    "Score": ("reason",),
    "Scorecard": ("unwritten",),
    "SearchNote": ("message",),
    "SkipReason": ("message",),
    "SkippedItem": ("reason",),
    "SkippedOperation": ("reason",),
    "SkippedRun": ("message",),
    "SsoTrial": ("error", "warnings"),
    "TypedCells": ("notes",),
    "Undelivered": ("error",),
    "WorkflowDocument": ("error", "notes", "replacement_error"),
}
_USERS_OWN: Mapping[str, Callable[[Any], bool]] = {
    "ApprovalRequest": lambda request: request.kind != "outcome",
    "AwaitedCall": lambda call: call.kind != "connection",
    "Failure": lambda failure: failure.authored,
    # In a run stored without `authored`, only a `fail` node's default code tells.
    "RunError": lambda error: (
        error.authored or (error.code == "failed" and "`fail`" not in error.message)
    ),
}


def translated(value: T, translator: Translator) -> T:
    """Copy a value in the translator's language. The original may be cached, so it is kept."""
    return value if translator is ENGLISH else cast(T, _translated(value, translator))


def translating(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap an endpoint, so that its result is in the reader's language."""
    if hasattr(endpoint, "translates"):
        return endpoint

    async def awaited(**arguments: Any) -> Any:
        return translated(await endpoint(**arguments), reader.get())

    def called(**arguments: Any) -> Any:
        return translated(endpoint(**arguments), reader.get())

    wrapper = wraps(endpoint)(awaited if iscoroutinefunction(endpoint) else called)
    vars(wrapper)["translates"] = True
    return wrapper


def translated_schema(schema: Json, translator: Translator) -> Json:
    """Translate the titles, labels and help of a JSON Schema of Sabar's own."""
    if isinstance(schema, list):
        return [translated_schema(each, translator) for each in schema]
    if not isinstance(schema, dict):
        return schema
    translated = {
        key: translator.term(f"schema {key}", each)
        if key in ("title", "description") and isinstance(each, str)
        else translated_schema(each, translator)
        for key, each in schema.items()
    }
    if labels := schema.get("x-labels"):
        translated["x-labels"] = {
            value: translator.term("schema title", label) for value, label in labels.items()
        }
    return translated


def _translated(value: object, translator: Translator) -> object:
    if isinstance(value, list | tuple):
        return type(value)(_translated(each, translator) for each in value)
    if isinstance(value, dict):
        return {key: _translated(each, translator) for key, each in value.items()}
    if not isinstance(value, BaseModel):
        return value
    nested = _nested_fields(type(value))
    changes = {name: _translated(getattr(value, name), translator) for name in nested}
    changes |= {
        name: _translate_messages(getattr(value, name), translator)
        for name in _message_fields(value)
    }
    return value.model_copy(update=changes) if changes else value


def _translate_messages(value: Any, translator: Translator) -> object:
    if isinstance(value, list | tuple):
        return type(value)(map(translator.say, value))
    return value and translator.say(value)


def _message_fields(model: BaseModel) -> Iterator[str]:
    for base in type(model).__mro__:
        if (name := base.__name__) in MESSAGES and not (
            name in _USERS_OWN and _USERS_OWN[name](model)
        ):
            yield from (each for each in MESSAGES[name] if each in type(model).model_fields)


@cache
def _nested_fields(model: type[BaseModel]) -> tuple[str, ...]:
    """Name the fields that can hold a model, so that users' large JSON is not walked."""
    return tuple(name for name, info in model.model_fields.items() if _holds_model(info.annotation))


def _holds_model(annotation: object) -> bool:
    if isinstance(annotation, TypeVar):
        return True
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return True
    return any(map(_holds_model, get_args(annotation)))
