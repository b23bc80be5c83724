"""Serve two kinds of request on one subject, so that a new one needs no new right in NATS."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ConfigDict

from sabar.contracts.base import Contract
from sabar.contracts.messages import Message
from sabar.runtime.messaging.bus import Bus

M = TypeVar("M", bound=Message)


class _AnyRequest(Contract):
    model_config = ConfigDict(extra="allow")


@dataclass(frozen=True)
class OtherRequest:
    kind: type[Message]
    field: str
    """One that only this kind has."""
    handle: Callable[[Any], Awaitable[Message]]


async def answer_either(
    bus: Bus,
    subject: str,
    usual: type[M],
    handle: Callable[[M], Awaitable[Message]],
    other: OtherRequest | None,
) -> None:
    async def dispatch(asked: _AnyRequest) -> Message:
        fields = asked.model_dump()
        if other and other.field in fields:
            return await other.handle(other.kind.model_validate(fields))
        return await handle(usual.model_validate(fields))

    await bus.answer(subject, _AnyRequest, dispatch)
