"""Slack on loopback: the `emulate` emulator, behind a front that adds what it lacks.

The emulator keeps the messages and files, and holds the app to the manifest's scopes. The front
delivers events and presses, signed by Slack's own SDK, and checks blocks with that SDK's models.
"""

import asyncio
import json
import secrets
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode

import aiohttp
from aiohttp import web
from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

from sabar.integrations.slack.manifest import SCOPES
from sabar.integrations.slack.mrkdwn import decode
from tests.channels.service import FIRST, SECOND, ChatService, Person, Sent
from tests.support.mcp_peers import node_command
from tests.support.tools import ToolServer
from tests.support.user import refusal

THIRD = Person(3, "Third Person")
BOT, TEAM = "U0SABAR000", "T000000001"
SIGNING_SECRET = "dummy-signing-secret"
_POSTS = ("chat.postMessage", "files.completeUploadExternal")


@contextmanager
def running_emulator():
    """Gives a function that empties the emulator's workspace and returns its address."""
    command = [*node_command("slack.js"), *SCOPES]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as process:

        def reset():
            process.stdin.write("\n")
            return process.stdout.readline().strip()

        yield reset


def signed(body, secret=SIGNING_SECRET, at=None):
    """The headers with which Slack posts this text."""
    timestamp = str(int(at or time.time()))
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)
    kind = "x-www-form-urlencoded" if body.startswith("payload=") else "json"
    return {
        "content-type": f"application/{kind}",
        "x-slack-request-timestamp": timestamp,
        "x-slack-signature": signature,
    }


def callback(event, **more):
    """The body in which Slack posts an event."""
    envelope = {
        "type": "event_callback",
        "team_id": TEAM,
        "event_id": f"Ev{secrets.token_hex(6)}",
        "authorizations": [{"team_id": TEAM, "user_id": BOT, "is_bot": True}],
        "event": event,
    }
    return json.dumps(envelope | more)


def block_actions(user, channel, message, button, **more):
    """The body in which Slack posts a press."""
    payload = {
        "type": "block_actions",
        "user": {"id": user, "name": "someone", "team_id": TEAM},
        "team": {"id": TEAM, "domain": "example"},
        "enterprise": None,
        "channel": {"id": channel, "name": "somewhere"},
        "message": message,
        "actions": [button | {"action_ts": f"{time.time():.6f}"}],
    }
    return urlencode({"payload": json.dumps(payload | more)})


def shown(message):
    """The text that people see of a message."""
    texts = []
    for block in message.get("blocks") or ():
        if block["type"] == "section":
            texts.append(decode(block["text"]["text"]))
        elif block["type"] == "rich_text":
            pieces = block["elements"][0]["elements"]
            texts.append("".join(each.get("text") or each["url"] for each in pieces))
    return "\n".join(texts) or decode(message["text"])


def email_of(person):
    return f"{_login(person)}@example.com"


def _login(person):
    return person.name.split()[0].lower()


def _buttons(message):
    rows = (block for block in message.get("blocks") or () if block["type"] == "actions")
    return [button for row in rows for button in row["elements"]]


def _fits(blocks):
    try:
        for block in blocks:
            Block.parse(block).to_dict()
    except SlackObjectFormationError:
        return False
    ids = [button["action_id"] for button in _buttons({"blocks": blocks})]
    return len(blocks) <= 50 and len(ids) == len(set(ids))


class SlackService(ChatService):
    """People write direct messages. After `open_channel`, they mention the app in one thread."""

    channel = "slack"
    longest = 4000

    def __init__(self, emulator):
        super().__init__()
        self.trigger = {"type": "slack_trigger", "connection": "slack", "path": "in"}
        self.token = f"xoxb-dummy-{secrets.token_hex(8)}"
        self.scopes = SCOPES
        self.calls = []
        """Each of Sabar's calls, as its method and its arguments."""
        self.answers = {}
        """By method, what to answer in place of the emulator."""
        self.details = {}
        """By the id of a user or a file, fields that the emulator does not have."""
        self.room = self.thread = None
        self._reset, self._front = emulator, ToolServer(self._answer, record=False)

    async def __aenter__(self):
        self._emulator = await asyncio.to_thread(self._reset)
        self._session = aiohttp.ClientSession()
        self.url = (await self._front.__aenter__()).url
        self._ids, self._directs = {}, {}
        for person in (FIRST, SECOND, THIRD):
            self._ids[person] = (await self.api(person, "auth.test"))["user_id"]
            opened = await self.api(person, "conversations.open", users=BOT)
            self._directs[person] = opened["channel"]["id"]
        return self

    async def __aexit__(self, *_):
        await self._front.__aexit__()
        await self._session.close()

    def connection(self):
        return {"base_url": self.url, "secret": self.token, "signing_secret": SIGNING_SECRET}

    async def connect(self, user):
        self.user = user
        await user.connect("slack", "slack", **self.connection())

    def id_of(self, person):
        return self._ids[person]

    def called(self, method):
        return [arguments for name, arguments in self.calls if name == method]

    async def api(self, person, method, **arguments):
        """Call the emulator as a person."""
        headers = {"authorization": f"Bearer {_login(person)}"}
        url = f"{self._emulator}/api/{method}"
        async with self._session.post(url, json=arguments, headers=headers) as response:
            answer = await response.json()
        assert answer["ok"], answer
        return answer

    async def open_channel(self, name="help", *, with_app=True):
        """Make a private channel with everyone in it, where they write from now on."""
        made = await self.api(FIRST, "conversations.create", name=name, is_private=True)
        self.room, self.thread = made["channel"]["id"], None
        others = [self.id_of(SECOND), self.id_of(THIRD), *([BOT] if with_app else [])]
        await self.api(FIRST, "conversations.invite", channel=self.room, users=",".join(others))
        return self.room

    async def say(self, person, text, files=None):
        message = await self.write(person, f"<@{BOT}> {text}" if self.room else text, files)
        return await self.deliver(message)

    async def write(self, person, text, files=None):
        """Post Slack's markup as a person, and return the event without delivering it."""
        channel = self.room or self._directs[person]
        place = {"thread_ts": self.thread} if self.thread else {}
        if files:
            shared = [await self._upload(person, *each) for each in files.items()]
            arguments = {"files": shared, "channel_id": channel, "initial_comment": text}
            await self.api(person, "files.completeUploadExternal", **arguments, **place)
            theirs = await self._history(person, channel, self.thread)
            message = [each for each in theirs if each["user"] != BOT][-1]
        else:
            posted = await self.api(person, "chat.postMessage", channel=channel, text=text, **place)
            message = posted["message"]
        self.thread = self.room and (self.thread or message["ts"])
        return message | {"channel": channel}

    async def deliver(self, message):
        """Post an event and, if it mentions the app in a channel, its twin."""
        bodies = [callback(message)]
        if self.room and f"<@{BOT}>" in message["text"]:
            bodies.append(callback(message | {"type": "app_mention"}))
        for body in bodies:
            await self.post(body)
        return bodies

    async def post(self, body, **headers):
        path = self.trigger["path"]
        response = await self.user.hook(path, content=body, headers=signed(body) | headers)
        assert response.status_code == 200, response.text
        return response

    async def redeliver(self, delivery):
        for body in delivery:
            await self.post(body, **{"x-slack-retry-num": "1"})

    async def forge(self, person, text):
        event = {"type": "message", "user": self.id_of(person), "text": text, "ts": "1.000001"}
        body = callback(event | {"channel": self._directs[person]})
        for headers in ({}, signed(body, "another"), signed(body, at=time.time() - 400)):
            response = await self.user.hook(self.trigger["path"], content=body, headers=headers)
            assert refusal(response) == (401, "bad_signature")

    async def echo(self, person):
        channel, message = (await self._from_app(person))[-1]
        await self.deliver(message | {"channel": channel})

    async def read(self, person):
        return [await self._sent(person, message) for _, message in await self._from_app(person)]

    async def read_privately(self, person):
        """What the app has sent in its direct messages with a person."""
        found = await self._history(person, self._directs[person])
        return [await self._sent(person, each) for each in found if each["user"] == BOT]

    def acknowledgements(self, person):
        """The texts that the app has shown to this person alone."""
        posted = self.called("chat.postEphemeral")
        return [shown(each) for each in posted if each["user"] == self.id_of(person)]

    async def press(self, person, reference):
        """Press a button, as on a screen that still shows it after it was removed."""
        [(posted, button), *_] = (
            (posted, button)
            for posted in self.called("chat.postMessage")
            for button in _buttons(posted)
            if button["value"] == reference
        )
        channel = posted["channel"]
        channel = self._directs[person] if channel == self.id_of(person) else channel
        channel = self.room if channel.startswith("#") else channel
        message = {name: posted[name] for name in ("text", "thread_ts") if name in posted}
        body = block_actions(self.id_of(person), channel, message, button)
        await self.post(body)
        return [body]

    async def _from_app(self, person):
        channel = self.room or self._directs[person]
        found = await self._history(person, channel, self.thread)
        return [(channel, each) for each in found if each["user"] == BOT]

    async def _history(self, person, channel, thread=None):
        if thread:
            found = await self.api(person, "conversations.replies", channel=channel, ts=thread)
            return found["messages"]
        found = await self.api(person, "conversations.history", channel=channel, limit=1000)
        return found["messages"][::-1]

    async def _sent(self, person, message):
        files, headers = {}, {"authorization": f"Bearer {_login(person)}"}
        for file in message.get("files", ()):
            async with self._session.get(file["url_private"], headers=headers) as response:
                files[file["name"]] = await response.read()
        buttons = {decode(each["text"]["text"]): each["value"] for each in _buttons(message)}
        return Sent(shown(message), files, buttons)

    async def _upload(self, person, name, content):
        slot = await self.api(
            person, "files.getUploadURLExternal", filename=name, length=len(content)
        )
        async with self._session.post(slot["upload_url"], data=content) as response:
            assert response.status == 200
        return {"id": slot["file_id"]}

    async def _answer(self, received):
        is_app = received.headers.get("authorization") == f"Bearer {self.token}"
        login = ("bot" if self.scopes else "bot-without-scopes") if is_app else None
        headers = {"authorization": f"Bearer {login}"} if login else {}
        if not received.path.startswith("/api/"):
            return self.answers.get("download") or await self._relay(received, headers)
        method, form = received.path.removeprefix("/api/"), dict(parse_qsl(received.body.decode()))
        lists = {name: json.loads(form[name]) for name in ("blocks", "files") if name in form}
        self.calls.append((method, form | lists))
        if not is_app:
            return {"ok": False, "error": "invalid_auth"}
        if method in self.answers:
            return self.answers[method]
        if error := self._refusal(method, form | lists):
            return {"ok": False, "error": error}

        async def accept():
            return await self._call(method, form, headers)

        async def refuse():
            answer = {"ok": False, "error": "ratelimited"}
            return web.json_response(answer, status=429, headers={"retry-after": "1"})

        return await (self.take(accept, refuse) if method in _POSTS else accept())

    def _refusal(self, method, arguments):
        """What Slack refuses, or would split up, and the emulator takes."""
        text = arguments.get("text", "")
        if len(text.encode() if method == "chat.update" else text) > self.longest:
            return "msg_too_long"
        if not _fits(arguments.get("blocks", [])):
            return "invalid_blocks"
        if not arguments.get("channel_id", "C").startswith(("C", "D", "G")):
            return "invalid_arguments"
        return None

    async def _call(self, method, form, headers):
        if "channel" in form:
            form = form | {"channel": form["channel"].removeprefix("#")}
        url = f"{self._emulator}/api/{method}"
        async with self._session.post(url, data=form, headers=headers) as response:
            answer = json.loads((await response.text()).replace(self._emulator, self.url))
        if method in ("users.info", "files.info") and answer["ok"]:
            about = answer.get("user") or answer["file"]
            about |= self.details.get(about["id"], {})
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(self.scopes)})

    async def _relay(self, received, headers):
        url, body = self._emulator + received.path, received.body or None
        async with self._session.request(received.method, url, data=body, headers=headers) as got:
            return web.Response(
                status=got.status, body=await got.read(), content_type=got.content_type
            )
