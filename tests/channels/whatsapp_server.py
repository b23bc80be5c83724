"""Meta's WhatsApp Cloud API on loopback. It refuses what Meta would, at once or by a status."""

import hmac
import json
import re
import time
from itertools import count

from aiohttp import web

from tests.channels.service import ChatService, Sent

NUMBER, TOKEN = "106540352242922", "EAAG-dummy-access-token"
APP_SECRET, VERIFY_TOKEN = "dummy-app-secret-0123456789", "dummy-verify-token-0123456789"
DAY = 24 * 3600
TEMPLATES = {"follow_up": 0, "approval": 2}
"""Those that are approved, with the number of their quick replies."""
_TYPES = {"application/pdf": "document", "text/plain": "document", "image/png": "image"}
_TYPES |= {"audio/mpeg": "audio", "video/mp4": "video"}
_COMMON = {"messaging_product", "recipient_type", "type"}


class Refused(Exception):
    def __init__(self, details, code=100, status=400):
        self.details, self.code, self.status = details, code, status


def require(holds, details, code=100):
    if not holds:
        raise Refused(details, code)


def within(text, limit):
    require(text.strip() and len(text) <= limit, f"Min length: 1, Max length: {limit}", 131009)
    return text


def error(refused):
    said = {"message": f"(#{refused.code}) Refused", "type": "OAuthException", "code": refused.code}
    said["error_data"] = {"messaging_product": "whatsapp", "details": refused.details}
    return web.json_response({"error": said}, status=refused.status)


class WhatsAppServer(ChatService):
    channel = "whatsapp"
    longest = 4096

    def __init__(self):
        super().__init__()
        self.trigger = {"type": "whatsapp_trigger", "connection": "whatsapp", "path": "in"}
        self.fields = {}
        """More for the connection."""
        self.taken, self.dropped, self.rejections = [], [], []
        """What was delivered, what was accepted too late, and why the rest was refused."""
        self.heard = {}
        self.media_host = None
        self._media, self._ids = {}, count(1000)

    async def __aenter__(self):
        app = web.Application(middlewares=[self._guard], client_max_size=2**27)
        app.router.add_post(f"/v23.0/{NUMBER}/messages", self._message)
        app.router.add_post(f"/v23.0/{NUMBER}/media", self._upload)
        app.router.add_get("/v23.0/{id}", self._node)
        app.router.add_get("/whatsapp_business/attachments/", self._download)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @web.middleware
    async def _guard(self, request, handler):
        try:
            if request.headers.get("Authorization") != f"Bearer {TOKEN}":
                raise Refused("Invalid OAuth access token", 190, 401)
            return await handler(request)
        except Refused as refused:
            self.rejections.append(refused.details)
            return error(refused)

    async def _node(self, request):
        id_ = request.match_info["id"]
        if id_ == NUMBER:
            return web.json_response({"id": NUMBER, "display_phone_number": "+1 555-010-0000"})
        require(id_ in self._media, f"Object with ID '{id_}' does not exist")
        url = f"{self.media_host or self.url}/whatsapp_business/attachments/?mid={id_}&hash=A%2Fb"
        return web.json_response({"id": id_, "url": url, "mime_type": self._media[id_][0]})

    async def _download(self, request):
        kind, content = self._media[request.query["mid"]]
        return web.Response(body=content, headers={"Content-Type": kind})

    async def _upload(self, request):
        form = await request.post()
        require(form.get("messaging_product") == "whatsapp", "messaging_product is required")
        with form["file"].file as file:
            kind, content = form["file"].content_type, file.read()
        require(kind in _TYPES, "Param file must be a file with one of the following types")
        return web.json_response({"id": self.store(kind, content)})

    async def _message(self, request):
        require(request.content_type == "application/json", "The body is not JSON")
        body = await request.json()
        kind, field = body["type"], "to" if "to" in body else "recipient"
        to = body[field]
        require(body.keys() <= _COMMON | {kind, field}, "Unexpected key")
        require(body["messaging_product"] == "whatsapp", "messaging_product is required")
        require(to.isdecimal() == (field == "to"), "The recipient is not valid")
        sent = self._shown(kind, body[kind])

        async def accept():
            is_open = kind == "template" or time.time() < self.heard.get(to, 0) + DAY
            body["id"] = f"wamid.{next(self._ids)}"
            (self.taken if is_open else self.dropped).append((to, body, sent))
            return web.json_response({"messages": [{"id": body["id"]}]})

        async def refuse():
            return error(Refused("Cloud API message throughput has been reached", 130429))

        return await self.take(accept, refuse)

    def _shown(self, kind, content):
        if kind == "text":
            return Sent(within(content["body"], 4096))
        if kind == "interactive":
            return Sent(within(content["body"]["text"], 1024), buttons=_choices(content))
        if kind == "template":
            return _filled(content)
        require(content.keys() <= {"id", "filename" if kind == "document" else "id"}, "Unknown key")
        media_type, data = self._media[content["id"]]
        require(_TYPES[media_type] == kind, "Unsupported media type", 131053)
        return Sent("", {content.get("filename", kind): data})

    def store(self, kind, content):
        id_ = str(next(self._ids))
        self._media[id_] = kind, content
        return id_

    async def connect(self, user):
        self.user = user
        secrets = {"secret": TOKEN, "app_secret": APP_SECRET, "verify_token": VERIFY_TOKEN}
        fields = {"phone_number_id": NUMBER, "base_url": self.url} | secrets | self.fields
        await user.connect("whatsapp", "whatsapp", **fields)

    def id_of(self, person):
        return f"1555010{person.number:04}"

    def message(self, person, kind, content, age=0):
        """One message, as a change's `value` holds it."""
        sender, at = self.id_of(person), int(time.time() - age)
        self.heard[sender] = max(at, self.heard.get(sender, 0))
        message = {"from": sender, "id": f"wamid.{next(self._ids)}", "timestamp": str(at)}
        contact = {"wa_id": sender, "profile": {"name": person.name}}
        return {"contacts": [contact], "messages": [message | {"type": kind, kind: content}]}

    async def write(self, person, kind, content, age=0):
        delivery = notification(self.message(person, kind, content, age))
        await self.redeliver(delivery)
        return delivery

    async def say(self, person, text, files=None):
        for name, content in (files or {}).items():
            file = {"id": self.store("application/pdf", content), "mime_type": "application/pdf"}
            return await self.write(person, "document", file | {"filename": name, "caption": text})
        return await self.write(person, "text", {"body": text})

    async def speak(self, person, audio):
        kind = "audio/ogg; codecs=opus"
        note = {"id": self.store(kind, audio), "mime_type": kind, "voice": True}
        return await self.write(person, "audio", note)

    async def press(self, person, reference):
        chosen = {
            "type": "button_reply",
            "button_reply": {"id": f"sabar:{reference}", "title": "-"},
        }
        return await self.write(person, "interactive", chosen)

    async def post(self, delivery, secret=APP_SECRET):
        body = json.dumps(delivery).encode()
        signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
        headers = {"X-Hub-Signature-256": signature, "Content-Type": "application/json"}
        return await self.user.hook(self.trigger["path"], content=body, headers=headers)

    async def redeliver(self, delivery):
        response = await self.post(delivery)
        assert response.status_code == 200, response.text

    async def forge(self, person, text):
        delivery = notification(self.message(person, "text", {"body": text}))
        assert (await self.post(delivery, "another-secret")).status_code == 401
        assert (await self.user.hook(json=delivery)).status_code == 401

    async def echo(self, person):
        await self.redeliver(self.status("delivered"))

    def status(self, status, **more):
        """The notification of what became of the last message."""
        to, body, _ = self.taken[-1]
        about = {"id": body["id"], "status": status, "recipient_id": to}
        return notification({"statuses": [about | more]})

    async def read(self, person):
        return [sent for to, _, sent in self.taken if to == self.id_of(person)]


def change(value, number=NUMBER):
    metadata = {"display_phone_number": "15550100000", "phone_number_id": number}
    value = {"messaging_product": "whatsapp", "metadata": metadata} | value
    return {"field": "messages", "value": value}


def notification(*values, number=NUMBER):
    entries = [{"id": "1", "changes": [change(each, number)]} for each in values]
    return {"object": "whatsapp_business_account", "entry": entries}


def _choices(interactive):
    action = interactive["action"]
    if interactive["type"] == "button":
        choices, most, longest = [each["reply"] for each in action["buttons"]], 3, 20
        require(len({each["title"] for each in choices}) == len(choices), "Duplicate button title")
    else:
        within(action["button"], 20)
        choices, most, longest = (
            [row for each in action["sections"] for row in each["rows"]],
            10,
            24,
        )
    require(1 <= len(choices) <= most, "Invalid buttons count")
    for each in choices:
        within(each.get("description", "-"), 72)
    return {
        within(c["title"], longest): within(c["id"], 200).removeprefix("sabar:") for c in choices
    }


def _filled(template):
    known = template["name"] in TEMPLATES and template["language"]["code"] == "en"
    require(known, "Template name does not exist in the translation", 132001)
    body, *replies = template["components"]
    require(len(replies) == TEMPLATES[template["name"]], "Wrong number of parameters", 132000)
    [value] = (each["text"] for each in body["parameters"])
    require(not re.search(r"[\n\t]| {5}", value), "Param text cannot have new-line/tab", 132018)
    within(f"We have an update on your request: {value} Reply to go on.", 1024)
    labels = ("Approve", "Reject")
    buttons = {labels[int(each["index"])]: each["parameters"][0]["payload"] for each in replies}
    return Sent(value, buttons={k: each.removeprefix("sabar:") for k, each in buttons.items()})
