"""Telegram on loopback: npm's `telegram-test-api`, behind a front that adds what it lacks.

The emulator keeps the messages and shapes the updates. It checks nothing, so the front refuses
what Telegram would, and has the files, offsets, long polls and the webhook's secret.
"""

import asyncio
import json
import re
import secrets
from contextlib import asynccontextmanager, suppress
from email.parser import BytesParser
from email.policy import HTTP
from xml.etree.ElementTree import ParseError, fromstring

import httpx
from aiohttp import web

from tests.channels.service import ChatService, Sent
from tests.support.mcp_peers import node_command
from tests.support.oauth import _running
from tests.support.tools import ToolServer
from tests.support.user import NO_AUTHORITIES, ok

USERNAME = "TestNameBot"
SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
_TAGS = {"b", "i", "s", "u", "a", "code", "pre", "blockquote"}
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"RIFF")


def emulator(path):
    """A context that runs the emulator, and gives its address."""
    return _running(path, "telegram", lambda port: [*node_command("telegram.js"), port])


class Refused(Exception):
    def __init__(self, description, status=400, **parameters):
        body = {"ok": False, "error_code": status, "description": description}
        self.response = web.json_response(body | {"parameters": parameters}, status=status)


def shown_text(markup):
    """The text of a message in Telegram's HTML. Raises `Refused` for one that it would not show."""
    try:
        root = fromstring(f"<u>{markup}</u>")
    except ParseError as error:
        raise Refused(f"Bad Request: can't parse entities: {error}") from None
    tags, text = list(root.iter())[1:], "".join(root.itertext())
    if {each.tag for each in tags} - _TAGS:
        raise Refused("Bad Request: can't parse entities: Unsupported start tag")
    if len(tags) > 100 or sum(len(each.get("href", "")) for each in tags) > 9000:
        raise Refused("Bad Request: ENTITIES_TOO_LONG")
    if not text.strip():
        raise Refused("Bad Request: message text is empty")
    if len(text.encode("utf-16-le")) > 2 * 4096:
        raise Refused("Bad Request: message is too long")
    return text


def _parameters(received):
    if (content_type := received.headers.get("content-type", "")) == "application/json":
        return json.loads(received.body)
    head = f"Content-Type: {content_type}\r\n\r\n".encode()
    form = {}
    for part in BytesParser(policy=HTTP).parsebytes(head + received.body).iter_parts():
        content, name = part.get_payload(decode=True), part.get_filename()
        field = part.get_param("name", header="content-disposition")
        form[field] = (name, content) if name else json.loads(content)
    return form


class TelegramService(ChatService):
    channel = "telegram"
    longest = 4096

    def __init__(self, emulator, path):
        super().__init__()
        self.trigger = {"type": "telegram_trigger", "connection": "bot"}
        self.trigger |= {"path": path} if path else {}
        self.bot = 7_000_000_000 + secrets.randbelow(10**9)
        self.token = f"{self.bot}:{secrets.token_urlsafe(26)}"
        self.webhook = None
        self.calls = []
        """The methods that were called, with their parameters."""
        self.files = {}
        self.blocked = set()
        self.migrated = {}
        """By a group's id, that of the supergroup that it has become."""
        self.rival_polls = False
        self.cut_polls = 0
        self._emulator = emulator
        self._queue = []
        self._changed = asyncio.Event()
        self._polls = 0
        self._queries = set()

    @classmethod
    @asynccontextmanager
    async def running(cls, emulator_url, path="in"):
        options = {"base_url": emulator_url, "trust_env": False, "verify": NO_AUTHORITIES}
        async with httpx.AsyncClient(**options) as client:
            service = cls(client, path)
            async with ToolServer(service._answer) as front:
                service.url = front.url
                yield service

    async def connect(self, user):
        self.user = user
        await user.connect("bot", "telegram", base_url=self.url, secret=self.token)

    async def published(self):
        if "path" in self.trigger:
            await self.register()

    async def register(self, workflow="flow"):
        route = f"/workflows/{workflow}/channels"
        listed = ok(await self.user.api.get(route))["items"]
        [node] = (each["node"] for each in listed if each["connection"] == "bot")
        return ok(await self.user.api.post(f"{route}/register", json={"node": node}))

    def id_of(self, person):
        return str(1000 + person.number)

    def account(self, person):
        first, last = person.name.split()
        id_ = int(self.id_of(person))
        return {"id": id_, "is_bot": False, "first_name": first, "last_name": last}

    def called(self, method):
        return [parameters for name, parameters in self.calls if name == method]

    def upload(self, content, **fields):
        """Keep a file, and describe it as a message does."""
        self.files[id_ := secrets.token_hex(8)] = content
        return {"file_id": id_, "file_size": len(content), **fields}

    async def say(self, person, text, files=None):
        for name, content in (files or {}).items():
            document = self.upload(content, file_name=name, mime_type="application/pdf")
            return await self.post(person, caption=text, document=document)
        return await self.post(person, text=text)

    async def post(self, person, **message):
        """Send any message: by default, in the person's private chat."""
        return await self._update("sendMessage", self._usual(person) | message)

    async def press(self, person, reference):
        holders = [each for each in await self._history() if reference in json.dumps(each)]
        chat = holders[-1]["chat_id"] if holders else int(self.id_of(person))
        place = {"id": chat, "type": "private" if chat > 0 else "supergroup"}
        query = {"from": self.account(person), "message": {"chat": place}, "data": reference}
        return await self._update("sendCallback", query)

    async def redeliver(self, delivery):
        if query := delivery.get("callback_query"):
            self._queries.add(query["id"])
        if self.webhook:
            headers = {SECRET_HEADER: self.webhook["secret_token"]}
            ok(await self.user.anonymous.post(self.webhook["url"], json=delivery, headers=headers))
        else:
            self._queue.append(delivery)
            self._changed.set()

    async def forge(self, person, text):
        update = {"update_id": 10**9, "message": self._usual(person) | {"text": text}}
        for headers in ({}, {SECRET_HEADER: "guess"}, {SECRET_HEADER: self.token}):
            response = await self.user.hook(json=update, headers=headers)
            assert response.status_code == (401 if self.webhook else 404)

    async def echo(self, person):
        await self.post(person, text="echo", **{"from": {"id": self.bot, "is_bot": True}})

    async def read(self, person):
        return await self.read_chat(int(self.id_of(person)))

    async def read_chat(self, chat):
        return [
            Sent(
                shown_text(each["text"]) if "text" in each else "",
                {name: self.files[id_] for name, id_ in each.get("files", {}).items()},
                {button["text"]: button["callback_data"] for button in _buttons(each)},
            )
            for each in await self._history()
            if each["chat_id"] == chat
        ]

    def _usual(self, person):
        account = self.account(person)
        return {"from": account, "chat": {"id": account["id"], "type": "private"}, "date": 1}

    async def _history(self):
        stored = ok(await self._emulator.post("/getUpdatesHistory", json={"token": self.token}))
        messages = (each.get("message", {}) for each in stored["result"])
        return [each for each in messages if "chat_id" in each]

    async def _update(self, route, content):
        ok(await self._emulator.post(f"/{route}", json=content | {"botToken": self.token}))
        [update] = await self._forward("getUpdates", {})
        update.get("message", {}).pop("botToken", None)
        await self.redeliver(update)
        return update

    async def _forward(self, method, parameters):
        return ok(await self._emulator.post(f"/bot{self.token}/{method}", json=parameters))[
            "result"
        ]

    async def _answer(self, received):
        if received.path.startswith(prefix := f"/file/bot{self.token}/documents/"):
            return web.Response(body=self.files[received.path.removeprefix(prefix)])
        bot, _, method = received.path.rpartition("/")
        if bot != f"/bot{self.token}":
            return Refused(f"Unauthorized: {received.path}", 401).response
        self.calls.append((method, parameters := _parameters(received)))

        async def accept():
            try:
                return {"ok": True, "result": await self._call(method, parameters)}
            except Refused as refusal:
                return refusal.response

        async def refuse():
            return Refused("Too Many Requests: retry after 1", 429, retry_after=1).response

        return await (self.take(accept, refuse) if method.startswith("send") else accept())

    async def _call(self, method, given):
        if given.get("chat_id") in self.blocked:
            raise Refused(f"Forbidden: bot was blocked by the user at /bot{self.token}/", 403)
        if moved := self.migrated.get(given.get("chat_id")):
            raise Refused("Bad Request: group chat was upgraded", migrate_to_chat_id=moved)
        methods = {
            "getMe": self._forward,
            "getFile": self._get_file,
            "getUpdates": self._poll,
            "answerCallbackQuery": self._answer_query,
            **dict.fromkeys(("sendMessage", "editMessageText"), self._send_text),
            **dict.fromkeys(("sendDocument", "sendPhoto"), self._send_file),
            **dict.fromkeys(("setWebhook", "deleteWebhook", "getWebhookInfo"), self._webhook),
        }
        if method not in methods:
            raise Refused("Not Found", 404)
        return await methods[method](method, dict(given))

    async def _get_file(self, _, given):
        if given["file_id"] not in self.files:
            raise Refused("Bad Request: invalid file_id")
        return {"file_path": f"documents/{given['file_id']}"}

    async def _answer_query(self, _, given):
        if len(given.get("text", "")) > 200:
            raise Refused("Bad Request: MESSAGE_TOO_LONG")
        if given["callback_query_id"] not in self._queries:
            raise Refused("Bad Request: query is too old or query ID is invalid")
        self._queries.remove(given["callback_query_id"])
        return True

    async def _webhook(self, method, given):
        if method == "getWebhookInfo":
            return {"url": self.webhook["url"] if self.webhook else ""}
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", given.get("secret_token", "none")):
            raise Refused("Bad Request: secret token contains unallowed characters")
        self.webhook = given if method == "setWebhook" else None
        self._changed.set()
        return True

    async def _send_text(self, method, given):
        _check_message(given)
        return await self._forward(method, given)

    async def _send_file(self, method, given):
        name, content = given.pop("photo" if method == "sendPhoto" else "document")
        if not content:
            raise Refused("Bad Request: file must be non-empty")
        if method == "sendPhoto" and not content.startswith(_PICTURES):
            raise Refused("Bad Request: IMAGE_PROCESS_FAILED")
        files = {name: self.upload(content)["file_id"]}
        return await self._forward("sendMessage", given | {"files": files})

    async def _poll(self, _, given):
        self._polls = mine = self._polls + 1
        self._changed.set()
        self._changed = changed = asyncio.Event()
        self._queue = [each for each in self._queue if each["update_id"] >= given.get("offset", 0)]
        if not (self._queue or self.webhook or self.rival_polls):
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), given.get("timeout", 0))
        if self.webhook:
            raise Refused("Conflict: can't use getUpdates method while webhook is active", 409)
        if self.rival_polls or self._polls != mine:
            self.cut_polls += 1
            raise Refused("Conflict: terminated by other getUpdates request", 409)
        return self._queue[: given.get("limit", 100)]


def _buttons(message):
    rows = message.get("reply_markup", {}).get("inline_keyboard", ())
    return [button for row in rows for button in row]


def _check_message(message):
    assert message["parse_mode"] == "HTML"
    shown_text(message["text"])
    for button in _buttons(message):
        if not 0 < len(button["callback_data"].encode()) <= 64:
            raise Refused("Bad Request: BUTTON_DATA_INVALID")
        if button.get("style", "primary") not in ("primary", "danger", "success"):
            raise Refused("Bad Request: invalid button style specified")
