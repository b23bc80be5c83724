"""A channel: long Telegram conversations, whose every message must be answered, in order.

One bot gets its messages by webhook and is given the conversation. The other polls, and has a
memory.
"""

import asyncio

from tests.channels.service import Person
from tests.channels.telegram import SECRET_HEADER, TelegramService, emulator, shown_text
from tests.chaos.client import MODEL
from tests.chaos.payloads import difference, text
from tests.chaos.workloads.base import Workload
from tests.support.provider import Say

_BOTS = ("pushed", "polled")
_WINDOW = 50
_TURNS = 140
"""Then another person writes, before Sabar would leave out the oldest turns."""
_SECRET = "from-telegram"


def _said(chat, turn):
    return text(f"{chat}/{turn}", 1500, plain=True)


def _answer(chat, turn):
    return text(f"{chat}/{turn} answered", 1500, plain=True)


def _turn_in(message):
    chat, _, turn = message.split(maxsplit=1)[0].partition("/")
    return chat, int(turn)


def _workflow(bot):
    trigger = {"type": "telegram_trigger", "connection": bot, "next": "helper"}
    nodes = {"chat": trigger, "helper": {"type": "agent", "uses": {"model": "mini"}}, "mini": MODEL}
    if bot == "pushed":
        trigger["path"] = bot
    else:
        nodes["helper"]["uses"]["memory"] = "turns"
        nodes["turns"] = {"type": "memory", "window": _WINDOW}
    return nodes


class _Bot(TelegramService):
    async def _send_text(self, method, given):
        sent = await super()._send_text(method, given)
        self.heard(shown_text(given["text"]))
        return sent


class Chats(Workload):
    name = "chats"
    seconds = 0.7
    most_ahead = 30

    async def prepare(self):
        running = emulator(self.scene.folder / "telegram")
        url = await asyncio.to_thread(self.stack.enter_context, running)
        await self.serve_model(self._model)
        self._bots = {}
        for name in _BOTS:
            bot = self._bots[name] = await self.stack.enter_async_context(_Bot.running(url))
            bot.heard = self._heard
            fields = {"base_url": bot.url, "secret": bot.token, "webhook_secret": _SECRET}
            await self.user.connect(name, "telegram", **fields)
            await self.user.publish(_workflow(name), name)
        self._bots["pushed"].redeliver = self._push

    async def send(self, number):
        number, place = divmod(number, len(_BOTS))
        person, turn = divmod(number, _TURNS)
        chat = f"{_BOTS[place]}-{person}"
        self.unfinished.add((chat, turn))
        self.note("chats", chat=chat, turn=turn)
        await self._bots[_BOTS[place]].say(Person(person, "Some One"), _said(chat, turn))

    async def _push(self, update):
        await self.client.hook("pushed", update, {SECRET_HEADER: _SECRET})

    def _model(self, seen):
        chat, turn = _turn_in(seen.user)
        expected = []
        for earlier in range(max(turn - _WINDOW, 0) if chat.startswith("polled") else 0, turn):
            expected += [("user", _said(chat, earlier)), ("assistant", _answer(chat, earlier))]
        wrong = difference(seen.history, [*expected, ("user", _said(chat, turn))])
        self.note("transcripts", about=f"{chat}/{turn}", wrong=wrong)
        return Say(_answer(chat, turn))

    def _heard(self, message):
        chat, turn = _turn_in(message) if message.startswith(_BOTS) else (None, None)
        is_answer = chat is not None and message == _answer(chat, turn)
        self.note("replies", chat=chat, turn=turn, other=None if is_answer else message[:200])
        self.unfinished.discard((chat, turn))
