"""Workflows with a mask, and a customer whose details no model may see."""

import json

from tests.support.chats import MODEL, agent

EMAIL = "helene.martin@exemple.fr"
OTHER = "paul.diop@exemple.sn"
PHONE = "06 12 34 56 78"
CARD = "4111 1111 1111 1111"
MESSAGE = f"Écrivez à {EMAIL} ou appelez le {PHONE}, carte {CARD}."
MASKED = "Écrivez à <EMAIL_1> ou appelez le <PHONE_1>, carte <CARD_1>."
ONCE = MODEL | {"retry": {"times": 0}}


def mask(**settings):
    return {"type": "guardrails", "mode": "mask", "checks": {"pii": True}, **settings}


def masked_agent(trigger="manual", checks=None, **settings):
    return {
        "start": {"type": trigger, "next": "hide"},
        "hide": mask(next="helper", **({"checks": checks} if checks else {})),
        "helper": agent(**settings),
        "mini": ONCE,
    }


def using(**more):
    return {"model": "mini", **more}


def mailer(**settings):
    to = {"type": "string", "format": "email", "pattern": "^[^<]+@"}
    return {
        "type": "tool",
        "description": "Send a mail.",
        "effect": "write",
        "approval": "never",
        "unmask": ["email"],
        "parameters": {"properties": {"to": to, "text": {"type": "string"}}, "required": ["to"]},
        "block": {
            "type": "http",
            "connection": "shop",
            "method": "POST",
            "url": "/mail",
            "body": {"to": "{args.to}", "text": '{args.text ?? ""}'},
        },
        **settings,
    }


def echo(received):
    return json.loads(received.body)


def leaked(provider, *more):
    """The originals, or telling parts of them, in all that the provider was sent."""
    assert provider.requests
    assert not provider.rejections
    sent = json.dumps([seen.body for seen in provider.requests], ensure_ascii=False).lower()
    parts = ("helene", "exemple", "paul.diop", "12 34 56", "612345678", "4111", *more)
    return [part for part in parts if part.lower() in sent]
