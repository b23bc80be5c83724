"""Send a channel's message as a mail in its thread, as text and as HTML."""

import asyncio
import html
import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sabar.integrations.smtp import Smtp
from sabar.integrations.smtp.delivery import Delivery
from sabar.sdk import (
    ChannelMessage,
    ComposedMail,
    Json,
    Mail,
    MailThread,
    Network,
    SabarError,
    mailboxes,
)

_LONGEST_OWN_SUBJECT = 70


def _image_as_link(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    """A mail program would fetch an image by itself, and so send out whatever its address holds."""
    address = str(tokens[index].attrs["src"])
    return f'<a href="{html.escape(address)}">{html.escape(tokens[index].content or address)}</a>'


_MARKDOWN = MarkdownIt("js-default", {"breaks": True, "maxNesting": 20})
_MARKDOWN.add_render_rule("image", _image_as_link)


async def send_answer(
    server: Smtp, message: ChannelMessage, thread: MailThread, key: str, network: Network
) -> Json:
    mail = await asyncio.to_thread(compose_answer, server.sender, message, thread, key)
    await Delivery(mail, require_all=True).run(server, network)
    return mail.message_id


def compose_answer(
    sender: str, message: ChannelMessage, thread: MailThread, key: str
) -> ComposedMail:
    if thread.answers:
        is_marked = re.match(r"re\s?:", thread.subject, re.I)
        subject = thread.subject if is_marked else f"Re: {thread.subject}"
    else:
        subject = message.text.strip().partition("\n")[0].strip("#*_ ")[:_LONGEST_OWN_SUBJECT]
    try:
        domain = mailboxes(sender)[0].address.rpartition("@")[2]
    except ValueError as error:
        raise SabarError("invalid_mail", f"The mail was not sent: {error}") from None
    return Mail(
        sender=sender,
        to=[thread.to],
        subject=subject,
        text=message.text,
        html="" if message.plain else _MARKDOWN.render(message.text),
        attachments=message.files,
        in_reply_to=thread.references[-1] if thread.references else "",
        references=" ".join(thread.references),
        message_id=thread.message_id(key, domain),
        auto_submitted="auto-replied" if thread.answers else "auto-generated",
    ).compose()
