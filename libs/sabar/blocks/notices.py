"""The `notify` setting: who is told of a request, by e-mail, by webhook or in a channel."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from sabar.blocks.base import Block
from sabar.blocks.providers import ProvidersWith
from sabar.blocks.settings import ConnectionOf
from sabar.contracts.approvals import Recipient

_ADDRESS = r"^[^\s@<>,;]+@[^\s@<>,;]+$"
Address = Annotated[str, Field(pattern=_ADDRESS, max_length=254)]


class _NoticeProviders(ProvidersWith):
    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(("smtp", "signing", *super().__iter__())))


def _as_texts(value: object) -> object:
    """YAML reads a chat's id as a number."""
    listed = [value] if isinstance(value, str | int) else value
    if not isinstance(listed, list):
        return listed
    return [str(each) if type(each) is int else each for each in listed]


class Notice(Block):
    connection: Annotated[str, Field(min_length=1), ConnectionOf(_NoticeProviders("messages"))]
    """An `smtp` connection, a channel's, or a `signing` one that takes a signed webhook."""
    to: Annotated[
        tuple[Annotated[str, Field(min_length=1, max_length=254)], ...],
        BeforeValidator(_as_texts),
        Field(max_length=20),
    ] = ()
    """E-mail addresses, or chats. A chat's buttons need a trigger or a registered address."""
    sign_in: bool = False
    """The link needs a member to sign in. Otherwise, whoever holds it can decide."""
    language: Literal["en", "fr"] | None = None
    """The language of the e-mail or the message. By default, English."""

    def mistake(self, providers: Mapping[str, str]) -> str | None:
        provider = providers["connection"]
        if provider not in self.connections()["connection"] or bool(self.to) == (
            provider == "signing"
        ):
            return (
                "a notice takes an `smtp` connection or a channel's with `to`, "
                "or a `signing` one without"
            )
        for to in self.to if provider == "smtp" else ():
            if not re.fullmatch(_ADDRESS, to):
                return f"'{to}' is not an e-mail address, such as name@example.com"
        return None

    def recipients(self) -> list[Recipient]:
        """Return one recipient for each address or chat, or a single one for a webhook."""
        shared = self.model_dump(include={"connection", "sign_in", "language"})
        return [Recipient(to=to, **shared) for to in self.to or [None]]


Notices = Annotated[
    tuple[Notice, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, dict) else value),
    Field(max_length=10),
]
