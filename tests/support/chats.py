"""Chat workflows, and helpers to pause a streamed answer and to follow it."""

import asyncio

from tests.support.waiting import until

MODEL = {"type": "chat_model", "connection": "openai", "model": "gpt-5.4-mini"}


def agent(**settings):
    return {"type": "agent", "uses": {"model": "mini"}, **settings}


def chat(**settings):
    """A chat trigger and one agent, `helper`."""
    return {
        "chat": {"type": "chat_trigger", "next": "helper"},
        "helper": agent(**settings),
        "mini": MODEL | {"retry": {"times": 2, "delay": 0}},
    }


def chat_with_tool(**tool):
    """`chat`, with a tool `lookup` that reads an order from the shop."""
    lookup = {
        "type": "tool",
        "description": "Look up an order.",
        "effect": "read",
        "parameters": {"type": "object", "properties": {"id": {"type": "string"}}},
        "block": {"type": "http", "connection": "shop", "url": "/orders/{args.id}"},
    }
    return chat(uses={"model": "mini", "tools": ["lookup"]}) | {"lookup": lookup | tool}


def triage():
    """A `classify` that leads to one of two agents, whose instructions are their names."""
    ports = {"sales": "seller", "help": "helper"}
    return chat(instructions="helper") | {
        "chat": {"type": "chat_trigger", "next": "sort"},
        "sort": agent(type="classify", categories=list(ports), next=ports),
        "seller": agent(instructions="seller"),
    }


class Gate(asyncio.Event):
    """An event for a `Wait` step. Records whether the stream reached it, and was closed there."""

    reached = hung_up = False

    async def wait(self):
        self.reached = True
        try:
            return await super().wait()
        except asyncio.CancelledError:
            self.hung_up = True
            raise


class TextFollower:
    """Follows a run's events and keeps the streamed text, as a chat page would."""

    def __init__(self, user, run_id):
        self.user, self.run_id = user, run_id
        self.text, self.last_id, self.events = "", "", []

    async def follow(self):
        async for event_id, kind, data in self.user.events(self.run_id, self.last_id):
            self.last_id = event_id or self.last_id
            self.events.append((kind, data))
            if kind == "text.reset":
                self.text = ""
            elif kind == "text":
                assert data["offset"] == len(self.text)
                self.text += data["text"]

    def connect(self):
        self.connection = asyncio.create_task(self.follow())
        return self

    async def shows(self, text):
        """Wait until the text so far is `text`."""
        await until(lambda: self.text == text or self.connection.done())
        assert self.text == text, self.connection
