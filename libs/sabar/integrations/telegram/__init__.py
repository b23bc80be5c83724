"""The `telegram` connection kind."""

import hashlib
import hmac
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, Field, SecretStr, ValidationError

from sabar.integrations.telegram import outgoing
from sabar.integrations.telegram.bot_api import BAD_REQUEST, LARGEST_DOWNLOAD, BotApi
from sabar.integrations.telegram.content import PendingFile
from sabar.integrations.telegram.markup import LONGEST_MESSAGE, utf16_length
from sabar.integrations.telegram.updates import WANTED, Update, UpdateReader
from sabar.sdk import (
    Advanced,
    ChannelKind,
    ChannelMessage,
    CheckReport,
    Completion,
    Download,
    HttpRequest,
    Json,
    Network,
    Pace,
    PushRequest,
    Reply,
    SabarError,
    Secret,
    Speaker,
    WebAddress,
)

_SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
_LONGEST_ALERT = 200


def _fits_the_header(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,256}", secret.get_secret_value()):
        raise ValueError("use at most 256 letters, digits, hyphens and underscores")
    return secret


class Telegram(ChannelKind):
    """A Telegram bot."""

    title = "Telegram"
    setup_steps = (
        "In Telegram, send /newbot to @BotFather, and copy the token that it gives you.",
        "Create a Telegram connection with that token, and choose it in this trigger.",
        "Leave the path empty, and Sabar polls Telegram, which works from a laptop. "
        "If Sabar has a public HTTPS address, you may give a path instead.",
        "Publish the workflow. If you gave a path, then register the address.",
        "Open the bot in Telegram, and write to it.",
    )

    secret: Secret = Field(title="Bot token")
    """The token that @BotFather gave you."""
    base_url: Annotated[WebAddress, Advanced()] = Field("https://api.telegram.org", title="Address")
    """The secret and the allowance hold for this address only."""
    webhook_secret: Annotated[
        Annotated[Secret, AfterValidator(_fits_the_header)] | None, Advanced()
    ] = Field(default=None, title="Webhook secret")
    """Only if you register the webhook yourself. By default, Sabar makes one from the token."""

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        url, root = urlsplit(request.url), urlsplit(self.base_url).path
        path, bot = url.path.removeprefix(root), f"/bot{quote(self._token, safe=':')}"
        path = path.replace("/file", f"/file{bot}", 1) if path.startswith("/file/") else bot + path
        return replace(request, url=url._replace(path=root + path).geturl())

    def derived_secrets(self) -> Sequence[str]:
        return self._token.rpartition(":")[2], self._header_secret

    def warnings(self) -> Sequence[str]:
        if self.max_concurrency == 1:
            return ["With one call at once, a trigger that polls holds up the bot's answers"]
        return ()

    @asynccontextmanager
    async def open_client(self, network: Network) -> AsyncIterator[BotApi]:
        yield self._api(network)

    async def test(self, network: Network) -> CheckReport:
        api = self._api(network)
        name = await api.username()
        checked, unchecked = [f"The token belongs to the bot '@{name}'"], []
        try:
            webhook = await api.call("getWebhookInfo")
        except SabarError:
            return CheckReport(checked, ["Telegram did not say whether the bot has a webhook"])
        if url := urlsplit(webhook.get("url") or "").hostname:
            # Its host alone, as another program's webhook may have a secret in its path.
            checked.append(f"Telegram sends the bot's messages to a webhook at '{url}'")
        else:
            checked.append("The bot has no webhook, so its messages can be polled")
        if (said := webhook.get("last_error_message")) and webhook.get("pending_update_count"):
            unchecked.append(f"Messages are waiting, as the webhook failed. Telegram said: {said}")
        return CheckReport(checked, unchecked)

    async def subscribe(self, url: str | None, network: Network) -> CheckReport:
        api = self._api(network)
        if url is None:
            await api.call("deleteWebhook")
            return CheckReport(["The bot has no webhook, so its messages can be polled"])
        name = await api.username()
        webhook = {
            # `receive` may call nobody, and needs the name to see who is addressed in a group.
            "url": f"{url}?bot={quote(name)}",
            "secret_token": self._header_secret,
            "allowed_updates": WANTED,
            # With more, a chat's messages could overtake each other.
            "max_connections": 1,
        }
        await api.call("setWebhook", webhook)
        return CheckReport([f"Telegram now sends the messages of '@{name}' to this address"])

    async def receive(self, request: PushRequest) -> Reply:
        given = request.headers.get(_SECRET_HEADER, "").encode(errors="replace")
        if not hmac.compare_digest(given, self._header_secret.encode()):
            message = "The request lacks this bot's webhook secret. Register the address again"
            raise SabarError("bad_signature", message)
        try:
            update = Update.model_validate_json(request.body)
        except ValidationError:
            raise SabarError("invalid_input", "The body is not an update from Telegram") from None
        name = request.query.get("bot")
        event = UpdateReader(self._bot, name if isinstance(name, str) else None).event_of(update)
        return Reply(events=[event] if event else [])

    async def complete(
        self, speaker: Speaker, address: Json, pending: Json, network: Network
    ) -> Completion:
        files, voice, unread = list[Download](), None, dict[str, str]()
        for file in map(PendingFile.model_validate, pending or ()):
            if file.size > LARGEST_DOWNLOAD:
                unread[file.name] = "Telegram lets a bot fetch files of up to 20 MB"
                continue
            try:
                content = await self._api(network).download(file.id)
            except SabarError as error:
                if error.failure.retryable:
                    raise
                unread[file.name] = error.failure.message
                continue
            if file.is_voice:
                voice = Download(file.name, file.content_type, content)
            else:
                files.append(Download(file.name, file.content_type, content))
        return Completion(files=files, voice=voice, unread=unread)

    def address_of(self, to: str) -> Json:
        return outgoing.address_of(to)

    def parts(self, message: ChannelMessage, address: Json) -> Sequence[ChannelMessage]:
        return outgoing.parts_of(message, address)

    def paces(self, address: Json) -> Sequence[Pace]:
        # Telegram allows 30 a second in all, 20 a minute in a group, and in a chat one a second
        # with short bursts.
        chat = str(address["chat"])
        in_group = [Pace(chat, 20, 60)] if outgoing.is_group(address) else []
        return [Pace(chat, 3, 3), *in_group, Pace("", 30, 1)]

    async def send(self, part: ChannelMessage, address: Json, key: str, network: Network) -> Json:
        return await outgoing.send(self._api(network), part, address)

    async def acknowledge(
        self, speaker: Speaker, address: Json, pending: Json, text: str, network: Network
    ) -> bool:
        if not (isinstance(pending, dict) and "query" in pending):
            return False
        fits = utf16_length(text) <= _LONGEST_ALERT
        # Even without its text, the answer stops the button's spinner.
        shown = {"text": text, "show_alert": True} if fits and text else {}
        answer = {"callback_query_id": pending["query"]} | shown
        return await self._try("answerCallbackQuery", answer, network) and fits

    async def remove_buttons(self, sent: Json, address: Json, text: str, network: Network) -> bool:
        first, *rest = outgoing.markup_for(address).plain(text, LONGEST_MESSAGE - 1) or ["…"]
        edit = {
            "chat_id": sent["chat"],
            "message_id": sent["message"],
            "text": f"{first}…" if rest else first,
            "reply_markup": {"inline_keyboard": []},
        }
        return await self._try("editMessageText", edit | outgoing.AS_HTML, network)

    async def _try(self, method: str, parameters: dict[str, Json], network: Network) -> bool:
        """False if the press or the message is too old, or gone."""
        try:
            await self._api(network).call(method, parameters)
        except SabarError as error:
            if error.failure.code != BAD_REQUEST:
                raise
            # An edit that is repeated after a crash is refused so.
            return "not modified" in error.failure.message
        return True

    def _api(self, network: Network) -> BotApi:
        return BotApi(network, self._bot)

    @property
    def _token(self) -> str:
        return self.secret.get_secret_value()

    @property
    def _bot(self) -> str:
        """The bot's id, which opens its token, is public, and stays when the token is renewed."""
        number, colon, _ = self._token.partition(":")
        return number if colon and number.isdecimal() else "bot"

    @property
    def _header_secret(self) -> str:
        own = self.webhook_secret and self.webhook_secret.get_secret_value()
        return own or hmac.new(self._token.encode(), b"sabar-webhook", hashlib.sha256).hexdigest()
