"""Split a message into Telegram's requests, and send one."""

import re
from dataclasses import replace

from sabar.integrations.telegram.bot_api import BAD_REQUEST, LARGEST_PHOTO, LARGEST_UPLOAD, BotApi
from sabar.integrations.telegram.markup import LONGEST_MESSAGE, GroupHtml, TelegramHtml
from sabar.sdk import Attachment, Button, ChannelMessage, Json, SabarError, Upload

AS_HTML = {"parse_mode": "HTML", "link_preview_options": {"is_disabled": True}}
"""For a preview, Telegram would fetch a link, and with it whatever a model put in its address."""
_PHOTOS = ("image/jpeg", "image/png", "image/webp")
_TO = re.compile(r"(?:(-?\d{1,19})|(@[A-Za-z]\w{3,31}))(?:/(\d{1,10}))?", re.ASCII)
_BUTTONS_IN_A_ROW = 2


def address_of(to: str) -> Json:
    if not (found := _TO.fullmatch(to.strip())):
        message = (
            f"'{to}' names no Telegram chat. Give a chat's id, a public channel's @name, "
            "or a forum's id with its topic's, as in -1001234567890/7"
        )
        raise SabarError("invalid_setting", message)
    number, name, topic = found.groups()
    return {"chat": name or int(number)} | ({"topic": int(topic)} if topic else {})


def is_group(address: Json) -> bool:
    """A person's chat has their own id, which is positive."""
    return not (isinstance(address["chat"], int) and address["chat"] > 0)


def markup_for(address: Json) -> TelegramHtml:
    return GroupHtml() if is_group(address) else TelegramHtml()


def parts_of(message: ChannelMessage, address: Json) -> list[ChannelMessage]:
    markup = markup_for(address)
    texts = (markup.plain if message.plain else markup.render)(message.text, LONGEST_MESSAGE)
    parts = [ChannelMessage(text) for text in texts]
    if message.buttons:
        # Buttons need a message to hang on.
        last = parts.pop() if parts else ChannelMessage("…")
        parts.append(replace(last, buttons=message.buttons))
    return [*parts, *(ChannelMessage(files=[file]) for file in message.files)]


async def send(api: BotApi, part: ChannelMessage, address: Json) -> Json:
    place = {"chat_id": address["chat"], "message_thread_id": address.get("topic")}
    if asked := address.get("reply_to"):
        place["reply_parameters"] = {"message_id": asked, "allow_sending_without_reply": True}
    if part.files:
        sent = await _send_file(api, part.files[0], place)
    else:
        buttons = [_button(each) for each in part.buttons]
        rows = [buttons] if len(buttons) <= _BUTTONS_IN_A_ROW else [[each] for each in buttons]
        content = {
            "text": part.text,
            "reply_markup": {"inline_keyboard": rows} if buttons else None,
        }
        sent = await api.call("sendMessage", place | AS_HTML | content)
    return {"chat": sent["chat"]["id"], "message": sent["message_id"]}


def _button(button: Button) -> dict[str, str]:
    style = {} if button.style == "plain" else {"style": button.style}
    return {"text": button.label, "callback_data": button.reference} | style


async def _send_file(api: BotApi, file: Attachment, place: dict[str, Json]) -> Json:
    if len(file.content) > LARGEST_UPLOAD:
        message = f"The file '{file.name}' is over the 50 MB that Telegram takes from a bot"
        raise SabarError("too_large", message)
    upload = Upload(file.name, file.content_type, file.content)
    if file.content_type in _PHOTOS and len(file.content) <= LARGEST_PHOTO:
        try:
            return await api.call("sendPhoto", place | {"photo": upload})
        except SabarError as error:
            # One that is too wide, too tall or damaged can still go as a document.
            if error.failure.code != BAD_REQUEST:
                raise
    return await api.call("sendDocument", place | {"document": upload})
