"""A chat that another site embeds, and that site's identities."""

import time

import jwt

from tests.support.guides import code_in

SECRET = "0123456789abcdef" * 4


def signed(sub="awa", secret=SECRET, lasts=600, algorithm="HS256", **claims):
    claims = {"sub": sub, "exp": time.time() + lasts, **claims}
    return jwt.encode({k: v for k, v in claims.items() if v is not None}, secret, algorithm)


def documented_signer(monkeypatch):
    """The function that the guide tells a site to write."""
    monkeypatch.setenv("CHAT_SECRET", SECRET)
    exec(code_in("widget.md", "python")[0], names := {})
    return names["chat_identity"]


async def publish_embedded(user, nodes, origin, audience="public"):
    await user.connect("site", "signing", secret=SECRET)
    await user.publish(embedded(nodes, origin, audience))


def embedded(nodes, origin, audience):
    settings = {"audience": audience, "origins": [origin], "connection": "site"}
    return nodes | {"chat": nodes["chat"] | settings | {"title": "Drum shop"}}
