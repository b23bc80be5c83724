"""A model provider on loopback that answers from a script, and refuses what a real one would.

async with ScriptedProvider(in_order(Call("weather", {"city": "Dakar"}), Say("Sunny"))) as p:
    ...  # point a connection at p.base_url("responses"), with p.key as its secret
"""

from tests.support.provider.script import (
    Cached,
    Call,
    Comment,
    Crash,
    Draw,
    Drop,
    Fail,
    Raw,
    Refuse,
    Say,
    Search,
    Seen,
    Think,
    Truncate,
    Unfinished,
    Wait,
    in_order,
)
from tests.support.provider.server import KEY, PROVIDER_OF, WIRES, ScriptedProvider

__all__ = [
    "KEY",
    "PROVIDER_OF",
    "WIRES",
    "Cached",
    "Call",
    "Comment",
    "Crash",
    "Draw",
    "Drop",
    "Fail",
    "Raw",
    "Refuse",
    "Say",
    "ScriptedProvider",
    "Search",
    "Seen",
    "Think",
    "Truncate",
    "Unfinished",
    "Wait",
    "in_order",
]
