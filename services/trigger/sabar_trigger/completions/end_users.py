"""Who a chat completion says that it is for. Nobody vouches for it."""

import hashlib
from collections.abc import Mapping
from urllib.parse import unquote

from sabar.contracts.access import Actor
from sabar.contracts.base import Json
from sabar.contracts.channels import Speaker
from sabar.runtime.runs.speakers import API, speaker_of

_FIELDS = ("id", "name", "email")
_LONGEST = 256


def end_user_of(key: Actor, headers: Mapping[str, str], user: Json) -> Speaker:
    """Give the person in Open WebUI's headers, or else the request's `user`, or else the key."""
    said = {name: headers.get(f"x-openwebui-user-{name}", "") for name in _FIELDS}
    if said["id"]:
        said["name"] = unquote(said["name"])
    else:
        given = user if isinstance(user, dict) else {"id": user}
        said = {name: _text(given.get(name)) for name in _FIELDS}
    if not (id_ := said["id"]):
        return speaker_of(key)
    return Speaker(
        # Cut short, two ids could become one.
        id=id_ if len(id_) <= _LONGEST else hashlib.sha256(id_.encode()).hexdigest(),
        channel=API,
        # The holder of one key cannot speak as the users of another.
        account=key.id,
        name=said["name"][:_LONGEST],
        email=said["email"][:_LONGEST] or None,
    )


def _text(value: Json) -> str:
    return str(value) if type(value) in (str, int) else ""
