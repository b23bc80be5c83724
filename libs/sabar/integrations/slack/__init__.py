"""The `slack` connection kind."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from sabar.integrations.slack import addresses, events, files, manifest, outgoing, signatures
from sabar.integrations.slack.api import Refusal, WebApi, answer_of, lacks_scope
from sabar.integrations.slack.mrkdwn import decode, mentioned_in
from sabar.integrations.slack.people import profile_of
from sabar.sdk import (
    Advanced,
    ChannelKind,
    ChannelMessage,
    CheckReport,
    Completion,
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
    with_headers,
)

_SLACK = "https://slack.com"
_FILE_HOST = "https://files.slack.com"
_MOST_NAMES = 10
"""The mentions in one message that are looked up. Others stay ids."""


class Slack(ChannelKind):
    """A Slack app, through which workflows read and send messages."""

    title = "Slack"
    secrets_to_receive = ("signing_secret",)
    when_missing: ClassVar[Mapping[str, str]] = {"secret": "a Slack connection needs a bot token"}
    setup_steps: ClassVar[tuple[str, ...]] = (
        "At api.slack.com/apps, create an app from a manifest, and paste the one below.",
        "Install the app in your workspace.",
        "Give the connection the Bot User OAuth Token, from OAuth & Permissions, "
        "and the Signing Secret, from Basic Information.",
        "Publish this workflow.",
        "Under Event Subscriptions, have Slack verify {url} again, and save.",
        "Send the app a direct message, or invite it to a channel and mention it.",
    )

    secret: Secret = Field(title="Bot token")
    """The Bot User OAuth Token, which starts with xoxb-."""
    signing_secret: Secret | None = Field(default=None, title="Signing secret")
    """From the app's Basic Information. Messages and presses of buttons are refused without it."""
    base_url: Annotated[WebAddress, Advanced()] = Field(default=_SLACK, title="Address")
    """Another address replaces Slack's, for files too."""

    @classmethod
    def setup_snippet(cls, url: str) -> str | None:
        return manifest.manifest(url)

    def vendor_addresses(self) -> Sequence[str]:
        return [_FILE_HOST] if self._site() == _SLACK else []

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        return with_headers(request, {"Authorization": f"Bearer {self.secret.get_secret_value()}"})

    async def test(self, network: Network) -> CheckReport:
        response = await self._api(network).request("auth.test")
        app = answer_of(response)
        if not app.get("bot_id"):
            message = "This token is a person's. Give the connection the Bot User OAuth Token"
            raise SabarError("http_auth", message)
        checked = [f"Slack accepted the token of '{app.get('user')}' in '{app.get('team')}'"]
        unchecked = [
            "Only a request from Slack can confirm the signing secret"
            if self.signing_secret
            else "Without a signing secret, the connection can only send"
        ]
        if (granted := response.headers.get("x-oauth-scopes")) is None:
            return CheckReport(checked, [*unchecked, "Slack did not say which scopes the app has"])
        scopes = granted.replace(",", " ").split()
        for name in (each for each in manifest.SCOPES if each not in scopes):
            if name == "chat:write" or (self.signing_secret and name in manifest.NEEDED_SCOPES):
                raise lacks_scope(name)
            unchecked.append(f"The app lacks the scope '{name}', so what needs it will not work")
        return CheckReport(checked, unchecked)

    async def receive(self, request: PushRequest) -> Reply:
        if not self.signing_secret:
            raise SabarError("unavailable", "The trigger's connection has no signing secret")
        signatures.verify(request, self.signing_secret.get_secret_value())
        return events.reply_to(await request.payload())

    async def complete(
        self, speaker: Speaker, address: Json, pending: Json, network: Network
    ) -> Completion:
        api, pending = self._api(network), pending or {}
        profile = await profile_of(api, speaker.id)
        known = {"email": profile.email, "language": profile.language}
        if text := pending.get("text"):
            users = mentioned_in(text)[:_MOST_NAMES]
            text = decode(text, {user: (await profile_of(api, user)).name for user in users})
        return replace(
            await files.download_all(api, pending.get("files", {})),
            speaker=speaker.model_copy(update=known | {"name": profile.name or speaker.name}),
            member_email=profile.email if profile.is_member else None,
            text=text,
        )

    def address_of(self, to: str) -> Json:
        return addresses.parse(to)

    def private_address(self, speaker: Speaker, address: Json) -> Json:
        return {"channel": speaker.id, "thread": None}

    def parts(self, message: ChannelMessage, address: Json) -> Sequence[ChannelMessage]:
        return outgoing.split(message)

    def paces(self, address: Json) -> Sequence[Pace]:
        # One a second in a channel, with short bursts, and "several hundred" a minute in all.
        return Pace(address["channel"], 3, 3), Pace("", 300, 60)

    async def send(self, part: ChannelMessage, address: Json, key: str, network: Network) -> Json:
        api = self._api(network)
        if part.files:
            return await files.upload(api, part.files[0], address)
        arguments = _place(address) | outgoing.post_arguments(part)
        posted = await api.call("chat.postMessage", **arguments)
        return {"channel": posted["channel"], "ts": posted["ts"]}

    async def acknowledge(
        self, speaker: Speaker, address: Json, pending: Json, text: str, network: Network
    ) -> bool:
        arguments = _place(address) | {"user": speaker.id} | outgoing.notice_arguments(text)
        return await self._attempt("chat.postEphemeral", arguments, network)

    async def remove_buttons(self, sent: Json, address: Json, text: str, network: Network) -> bool:
        if "ts" not in sent:
            return False
        return await self._attempt("chat.update", sent | outgoing.notice_arguments(text), network)

    async def _attempt(self, method: str, arguments: dict[str, Json], network: Network) -> bool:
        """False if Slack refuses, as when the message was deleted or the person has left."""
        try:
            await self._api(network).call(method, **arguments)
        except Refusal:
            return False
        return True

    def _site(self) -> str:
        # Slack's own libraries end their address with /api.
        return self.base_url.removesuffix("/api")

    def _api(self, network: Network) -> WebApi:
        installation = f"{self.base_url} {self.secret.get_secret_value()}".encode()
        return WebApi(network, f"{self._site()}/api", hashlib.sha256(installation).hexdigest())


def _place(address: Json) -> dict[str, Json]:
    return {"channel": address["channel"], "thread_ts": address.get("thread")}
