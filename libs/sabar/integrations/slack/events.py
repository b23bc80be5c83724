"""Read what Slack posts: its handshake, people's messages and presses of buttons."""

from typing import Any

from pydantic import BaseModel, Field, ValidationError

from sabar.integrations.slack.mrkdwn import decode, mentioned_in, without_mention
from sabar.integrations.slack.outgoing import ACTION_PREFIX
from sabar.sdk import Event, Json, Reply, SabarError, Speaker

_WRITTEN_BY_PEOPLE = (None, "file_share", "me_message", "thread_broadcast")
"""Other subtypes are edits, deletions, bots' messages and notices such as "has joined"."""
_SLACKBOT = "USLACKBOT"


class _File(BaseModel):
    id: str
    name: str | None = None


class _Attachment(BaseModel):
    text: str | None = None
    is_share: bool = False
    files: list[_File] = []


class _Message(BaseModel):
    type: str
    user: str
    channel: str
    ts: str
    thread_ts: str | None = None
    parent_user_id: str | None = None
    text: str | None = None
    files: list[_File] = []
    attachments: list[_Attachment] = []


class _Installation(BaseModel):
    enterprise_id: str | None = None
    team_id: str | None = None
    user_id: str
    is_bot: bool = False


class _Callback(BaseModel):
    team_id: str | None = None
    authorizations: list[_Installation] = []
    is_ext_shared_channel: bool | None = None
    event: _Message


class _Named(BaseModel):
    id: str
    name: str = ""


class _Action(BaseModel):
    action_id: str
    action_ts: str
    value: str | None = None


class _Place(BaseModel):
    thread_ts: str | None = None


class _Press(BaseModel):
    user: _Named
    team: _Named | None = None
    enterprise: _Named | None = None
    channel: _Named | None = None
    message: _Place = Field(default_factory=_Place)
    actions: list[_Action]


def reply_to(payload: Json) -> Reply:
    """Answer a verified request. What Sabar has no use for is acknowledged, so none comes again."""
    try:
        match payload:
            case {"type": "url_verification", "challenge": str(challenge)}:
                return Reply({"challenge": challenge})
            case {"type": "event_callback", "event": dict(event)} if _is_new_message(event):
                return Reply(events=_messages(_Callback.model_validate(payload)))
            case {"payload": str(interaction)}:
                return Reply(events=_presses(interaction))
    except ValidationError:
        raise SabarError("invalid_input", "The request is not one that Slack sends") from None
    return Reply()


def _is_new_message(event: dict[str, Any]) -> bool:
    return (
        event.get("type") in ("message", "app_mention")
        and event.get("subtype") in _WRITTEN_BY_PEOPLE
        and event.get("user") not in (None, _SLACKBOT)
        # The edit of a mention comes as a new `app_mention`.
        and not (event.get("bot_id") or event.get("edited"))
    )


def _messages(callback: _Callback) -> list[Event]:
    message = callback.event
    bot = next((each.user_id for each in callback.authorizations if each.is_bot), None)
    forwarded = [each for each in message.attachments if each.is_share]
    files = [*message.files, *(file for each in forwarded for file in each.files)]
    text = _text(message.text or "", forwarded, bot, has_files=bool(files))
    if message.user == bot or not (text or files):
        return []

    is_direct, mentioned = _is_direct(message.channel), mentioned_in(message.text or "")
    is_addressed = is_direct or message.type == "app_mention" or bot in mentioned
    if not is_addressed and (not message.thread_ts or _opens_with_mention(message.text or "")):
        return []
    thread = message.thread_ts if is_direct else message.thread_ts or message.ts
    pending: dict[str, Json] = {"files": {file.id: file.name or file.id for file in files}}
    event = Event(
        decode(text),
        # Not `event_id`: a mention comes twice, as a `message` and as an `app_mention`.
        id=f"{message.channel}:{message.ts}",
        fields={"channel": message.channel, "thread": thread or "", "addressed": is_addressed},
        conversation=message.channel if is_direct else f"{message.channel}:{thread}",
        user=_speaker(message.user, _account(callback)),
        address={"channel": message.channel, "thread": thread},
        shared=not (is_direct or callback.is_ext_shared_channel),
        outsiders=bool(callback.is_ext_shared_channel) and not is_direct,
        pending=pending | ({"text": text} if mentioned_in(text) else {}),
        follows_up=not (is_addressed or (bot and message.parent_user_id == bot)),
    )
    return [event]


def _text(typed: str, forwarded: list[_Attachment], bot: str | None, *, has_files: bool) -> str:
    """Still in Slack's markup. A mention with nothing else is kept, as a model needs some text."""
    own = without_mention(typed, bot) if bot else typed.strip()
    quotes = ("&gt; " + each.text.replace("\n", "\n&gt; ") for each in forwarded if each.text)
    whole = "\n\n".join(filter(None, (own, *quotes)))
    return whole if whole or has_files else typed.strip()


def _opens_with_mention(text: str) -> bool:
    return text.lstrip().startswith(("<@", "<!subteam", "<!here", "<!channel", "<!everyone"))


def _is_direct(channel: str) -> bool:
    return channel.startswith("D")


def _account(callback: _Callback) -> str:
    """Where the app is installed. In a shared channel, `team_id` may be the other side's."""
    for each in callback.authorizations:
        if account := each.enterprise_id or each.team_id:
            return account
    return callback.team_id or ""


def _speaker(user: str, account: str, name: str = "") -> Speaker:
    return Speaker(id=user, channel="slack", account=account, name=name, verified=True)


class _Interaction(BaseModel):
    type: str


def _presses(interaction: str) -> list[Event]:
    if _Interaction.model_validate_json(interaction).type != "block_actions":
        return []
    press = _Press.model_validate_json(interaction)
    installed = press.enterprise or press.team
    if not (press.channel and installed):
        return []
    return [
        Event(
            None,
            id=f"{press.channel.id}:{press.user.id}:{action.action_ts}",
            user=_speaker(press.user.id, installed.id, press.user.name),
            address={"channel": press.channel.id, "thread": press.message.thread_ts},
            shared=not _is_direct(press.channel.id),
            pressed=action.value,
        )
        for action in press.actions
        if action.value and action.action_id.startswith(ACTION_PREFIX)
    ]
