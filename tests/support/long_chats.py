"""Long conversations of each kind, and the bytes that a database holds."""

from collections import Counter

from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS

from tests.support.chats import chat
from tests.support.provider import Say
from tests.support.user import ok

_WORDS = ["order", "parcel", "refund", "when", "the", "arrives", "please", "again", "of", "délai"]
_CLIENT_CHARS = 390_000
_MASK = {"type": "guardrails", "mode": "mask", "checks": {"pii": ["email"]}, "next": "helper"}


def _with_memory(window):
    uses = {"model": "mini", "memory": "notes"}
    return chat(uses=uses) | {"notes": {"type": "memory", "window": window}}


CASES = {
    "plain": chat(),
    "memory": _with_memory(1000),
    "window": _with_memory(20),
    "mask": chat() | {"chat": {"type": "chat_trigger", "next": "hide"}, "hide": _MASK},
    "guard": chat(guard={"mode": "check", "checks": {"secrets": True}}),
    "v1": chat(),
}


def stored_bytes(database, **query):
    """The size of each collection's documents as BSON, before MongoDB compresses them."""
    raw = database.with_options(DEFAULT_RAW_BSON_OPTIONS)
    names = database.list_collection_names()
    return Counter({name: sum(len(each.raw) for each in raw[name].find(query)) for name in names})


class LongChat:
    """A person who talks on and on. In the case `v1`, their client sends the whole chat."""

    def __init__(self, user, case, random, length):
        self.user, self.case, self.random, self.length = user, case, random, length
        self.messages, self.runs, self.prompt = [], [], []
        self.characters = self.moved = 0

    @classmethod
    async def publish(cls, user, model, case, random, length=300):
        await user.publish(CASES[case])
        self = cls(user, case, random, length)
        model.script = self._answer
        return self

    async def talk(self, turns):
        for _ in range(turns):
            last = self.messages[-1]["content"] if self.messages else None
            address = f"ada{len(self.runs)}@example.com " if self.case == "mask" else ""
            message = self._say("user", address, self.length)
            self.runs.append(await self._send(message))
            assert last is None or self.prompt[-2] == ("assistant", last)

    async def _send(self, message):
        if self.case != "v1":
            run = await self.user.run(message, conversation="long")
            assert run["status"] == "succeeded", run
            return run["id"]
        while sum(len(each["content"]) for each in self.messages) > _CLIENT_CHARS:
            del self.messages[:2]
        body = {"model": "flow", "messages": self.messages}
        headers = {"Authorization": f"Bearer {self.user.key}"}
        response = await self.user.anonymous.post(
            "/v1/chat/completions", json=body, headers=headers
        )
        return ok(response)["id"].removeprefix("chatcmpl-")

    def _answer(self, seen):
        self.moved += seen.history[: len(self.prompt)] != self.prompt
        self.prompt = seen.history
        return Say(self._say("assistant", "", 2 * self.length))

    def _say(self, role, start, length):
        words = self.random.choices(_WORDS, k=length // 6)
        # With few spaces, as the scripted model streams each word apart.
        text = f"{role}-{len(self.runs)}. {start}{'-'.join(words)}"
        self.messages.append({"role": role, "content": text})
        self.characters += len(text)
        return text
