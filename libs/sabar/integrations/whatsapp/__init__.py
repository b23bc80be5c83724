"""The `whatsapp` connection kind."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from sabar.integrations.whatsapp import media, payloads, webhook
from sabar.integrations.whatsapp.graph import Graph, text, unexpected_answer
from sabar.integrations.whatsapp.sending import Sender, Templates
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

_GRAPH = "https://graph.facebook.com"
_MEDIA_HOST = "https://lookaside.fbsbx.com"
_USER_AGENT = "Sabar-WhatsApp/1.0.0"
"""Meta's description asks for a name and a version of three numbers."""
_PHONE_NUMBER = re.compile(r"[1-9][0-9]{5,14}")
_USER_ID = re.compile(r"[A-Z]{2}\.(ENT\.)?[A-Za-z0-9]{1,128}")


def _number_id(value: object) -> str:
    if not re.fullmatch(r"[0-9]{1,30}", given := text(value).strip()):
        raise ValueError(
            "write the digits of the phone number's ID, which is not the number itself"
        )
    return given


def _not_a_word(token: SecretStr) -> SecretStr:
    # As any secret, it is blanked in the messages that hold it.
    if len(token.get_secret_value()) < 8:
        raise ValueError("write a random text of at least 8 characters")
    return token


_VerifyToken = Annotated[Secret, AfterValidator(_not_a_word)]
TemplateName = Annotated[str, Field(min_length=1, max_length=512)]


class WhatsApp(ChannelKind):
    """A business phone number on the WhatsApp Cloud API."""

    title = "WhatsApp"
    has_window = True
    secrets_to_receive = ("app_secret", "verify_token")
    setup_steps = (
        "At developers.facebook.com, create an app for WhatsApp, and add your phone number.",
        "In Meta's business settings, give a system user the app and the WhatsApp account. "
        "Generate its token, with the permission whatsapp_business_messaging.",
        "Give this connection that token, the phone number ID, the app secret, and a verify token "
        "that you make up.",
        "Publish this workflow.",
        "In the app's WhatsApp configuration, set the callback URL to {url} and enter the verify "
        "token.",
        "Subscribe to the webhook field 'messages', then write to your number.",
    )

    phone_number_id: Annotated[str, BeforeValidator(_number_id)] = Field(title="Phone number ID")
    """From the app's API setup page. It is not the phone number."""
    secret: Secret = Field(title="Access token")
    """A system user's token, which need not expire."""
    app_secret: Secret | None = Field(None, title="App secret")
    """From the app's basic settings. A trigger needs it to check that requests are Meta's."""
    verify_token: _VerifyToken | None = Field(None, title="Verify token")
    """A random text of at least 8 characters, which you also give Meta with the callback URL."""
    template: TemplateName | None = None
    """An approved template with one variable. It carries text once 24 hours have passed."""
    approval_template: TemplateName | None = Field(None, title="Approval template")
    """The same for approvals, with two quick replies: first to approve, then to reject."""
    template_language: Annotated[str, Field(min_length=2, max_length=10)] = Field(
        "en", title="Language of the templates"
    )
    """The code under which Meta approved them, such as `fr` or `en_US`."""
    api_version: Annotated[str, Field(pattern=r"^v\d+\.\d+$"), Advanced()] = Field(
        "v23.0", title="API version"
    )
    """The version of Meta's Graph API."""
    base_url: Annotated[WebAddress, Advanced()] = Field(_GRAPH, title="Address")
    """The secret and the allowance hold for this address only."""

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        bearer = f"Bearer {self.secret.get_secret_value()}"
        return with_headers(request, {"Authorization": bearer, "User-Agent": _USER_AGENT})

    def vendor_addresses(self) -> Sequence[str]:
        return (_MEDIA_HOST,) if self.base_url == _GRAPH else ()

    async def test(self, network: Network) -> CheckReport:
        found = await self._graph(network).get(self.phone_number_id)
        if not (name := text(found.get("display_phone_number"))):
            if "id" not in found:
                raise unexpected_answer()
            message = "This ID is not a phone number's. Copy the one on the app's API setup page"
            raise SabarError("invalid_setting", message)
        unchecked = ["The app secret and the verify token are checked only when Meta calls"]
        if not (self.app_secret and self.verify_token):
            unchecked = ["Without an app secret and a verify token, it can send but not receive"]
        if self.template or self.approval_template:
            unchecked.append("A template is checked only when it is sent")
        return CheckReport([f"The access token works for the number '{name}'"], unchecked)

    async def receive(self, request: PushRequest) -> Reply:
        if not (self.app_secret and self.verify_token):
            raise SabarError("unavailable", "The connection needs an app secret and a verify token")
        if request.method == "GET":
            return webhook.handshake(request, self.verify_token.get_secret_value())
        webhook.check_signature(request, self.app_secret.get_secret_value())
        return webhook.reply_to(request.body, self.phone_number_id)

    async def complete(
        self, speaker: Speaker, address: Json, pending: Json, network: Network
    ) -> Completion:
        match pending:
            case {"media": file}:
                return await media.download(self._graph(network), file)
            case {"unsupported": kind}:
                return Completion(unread={kind: "This type of WhatsApp message cannot be read"})
            case {"undelivered": name, "reason": said}:
                message = (
                    f"WhatsApp could not deliver the message '{name}' to '{speaker.id}': {said}"
                )
                raise SabarError("not_delivered", message)
        return Completion()

    def address_of(self, to: str) -> Json:
        if _USER_ID.fullmatch(to.strip()):
            return to.strip()
        digits = re.sub(r"^\+|^00", "", re.sub(r"[\s().-]", "", to))
        if not _PHONE_NUMBER.fullmatch(digits):
            message = (
                f"'{to[:100]}' is not a phone number with its country code, as in +15550100123"
            )
            raise SabarError("invalid_setting", message)
        return digits

    def parts(self, message: ChannelMessage, address: Json) -> Sequence[ChannelMessage]:
        return payloads.split(message)

    def paces(self, address: Json) -> Sequence[Pace]:
        # To one person: a message every 6 s, of which 45 may be sent ahead.
        return (Pace("", 80, 1), Pace(address, 45, 45 * 6))

    async def send(self, part: ChannelMessage, address: Json, key: str, network: Network) -> Json:
        templates = Templates(self.template, self.approval_template, self.template_language)
        return await Sender(self._graph(network), templates, address).send(part)

    def _graph(self, network: Network) -> Graph:
        return Graph(network, self.api_version, self.phone_number_id)
