"""The `gmail` block."""

import asyncio
import re
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sabar.integrations.google.api import Api
from sabar.integrations.google.block import GoogleBlock, Names
from sabar.integrations.google.gmail import labels, messages, new_mail, replies
from sabar.integrations.google.gmail.labels import MAILBOX
from sabar.sdk import (
    ActionContext,
    Batch,
    Editor,
    Fixed,
    Json,
    Mail,
    MailHtml,
    Output,
    PollContext,
    Recipients,
    SabarError,
    Templated,
    Text,
    UsedBy,
    read_attachments,
)

_LARGEST_IN_JSON = 1024 * 1024
_LARGEST_MAIL = 35 * 1024 * 1024
_WORD = re.compile(r"(?!(?:OR|AND|AROUND)\Z)\w[\w@.+/-]*")
_SEARCH = UsedBy(("search",))
_SENDING = UsedBy(("send", "reply"))
_LABEL = UsedBy(("label",))
_OF_A_MESSAGE = ("read", "reply", "label")


def _fill_query(around: Sequence[str], values: Sequence[str]) -> str:
    """Keep each value one phrase, never an operator. A lone placeholder is the whole query."""
    if len(values) == 1 and not "".join(around).strip():
        return values[0]
    pieces, is_quoted = [], False
    for before, value in zip(around, values, strict=False):
        is_quoted ^= before.count('"') % 2 == 1
        # Gmail has no way to escape a quote, and it ignores punctuation.
        text = " ".join(re.sub('["\u201c\u201d\u201e\\\\]', " ", value).split())
        pieces += [before, text if is_quoted or _WORD.fullmatch(text) else f'"{text}"']
    return "".join((*pieces, around[-1]))


class Gmail(GoogleBlock):
    """Searches Gmail, and reads, sends, answers or labels a mail."""

    product = "Gmail"
    reads = ("search", "read")

    operation: Annotated[Literal["search", "read", "send", "reply", "label"], Fixed()] = "search"
    """`search` gives senders, subjects and first words. `read` gives one whole mail."""
    query: Annotated[Text, Templated(compose=_fill_query), _SEARCH] = Field(
        default="", title="Search query"
    )
    """As in Gmail's search box, such as `is:unread from:example.com`."""
    limit: Annotated[int, Field(ge=1, le=200), _SEARCH] = 20
    """The most mails to give, newest first. The output's `more` says if there are others."""
    page: Annotated[Text, _SEARCH] = ""
    """The `next_page` of an earlier output, to go on from there."""
    message: Annotated[Text, UsedBy(_OF_A_MESSAGE, _OF_A_MESSAGE)] = ""
    """The mail's `id`, as a search gives it."""
    to: Annotated[Recipients, _SENDING] = Field(default_factory=list)
    """The recipients. A reply goes by default to the mail's sender."""
    cc: Annotated[Recipients, _SENDING] = Field(default_factory=list)
    """Who gets a copy."""
    bcc: Annotated[Recipients, _SENDING] = Field(default_factory=list)
    """Who gets a copy that the others do not see."""
    reply_all: Annotated[bool, UsedBy(("reply",))] = False
    """Also send the reply to the mail's other recipients."""
    subject: Annotated[Text, UsedBy(("send",))] = ""
    """The mail's subject."""
    text: Annotated[Text, Editor(), _SENDING] = ""
    """The body as plain text. If empty, it is derived from `html`."""
    html: Annotated[MailHtml, _SENDING] = ""
    """The body as HTML. A value inside it stays text."""
    escape: Annotated[Literal["html", "none"], Fixed(), _SENDING] = "html"
    """With `none`, values inside `html` are taken as HTML."""
    attachments: Annotated[Json, _SENDING] = None
    """Files of the run, or `{name, content}` for a text to attach."""
    sender: Annotated[Text, _SENDING] = ""
    """The From address, if not the account's own. It must be one of its aliases in Gmail."""
    reply_to: Annotated[Recipients, _SENDING] = Field(default_factory=list)
    """Where answers go, if not to the sender."""
    add: Annotated[Names, _LABEL] = Field(default_factory=list)
    """Labels to add, by name."""
    remove: Annotated[Names, _LABEL] = Field(default_factory=list)
    """Labels to remove. Removing `Unread` marks the mail as read, and `Inbox` archives it."""
    create_labels: Annotated[bool, _LABEL] = False
    """Create a label that does not exist yet, instead of failing."""

    @model_validator(mode="after")
    def _has_something_to_do(self) -> Self:
        if self.operation == "send" and not (self.to or self.cc or self.bcc):
            raise ValueError("the operation 'send' needs a recipient")
        if self.operation == "label" and not {"add", "remove"} & self.model_fields_set:
            raise ValueError("the operation 'label' needs a label to add or to remove")
        return self

    def watched(self, changes: bool) -> Json:
        if self.operation != "search" or changes:
            raise ValueError("a poll of Gmail is a search for new mail, and takes no `changes`")
        return "mailbox"

    async def watch(self, cursor: Json, context: PollContext, changes: bool) -> Batch:
        return await new_mail.poll(self.api(context), self.query, cursor, context)

    async def run(self, world: ActionContext) -> Output:
        api = self.api(world, self.message)
        match self.operation:
            case "search":
                return Output.of(await messages.search(api, self.query, self.limit, self.page))
            case "read":
                return await messages.read(api)
            case "label":
                return Output.of(
                    await labels.change(api, self.add, self.remove, self.create_labels)
                )
        mail = Mail(
            sender=self.sender,
            to=self.to,
            cc=self.cc,
            bcc=self.bcc,
            reply_to=self.reply_to,
            subject=self.subject,
            text=self.text,
            html=self.html,
        )
        metadata = {}
        if self.operation == "reply":
            mail, metadata["threadId"] = await replies.as_reply(api, mail, to_all=self.reply_all)
        mail = replace(mail, attachments=await read_attachments(world, self.attachments))
        return Output.of(await _send(api.about(""), mail.in_run_of(world.speaker), metadata))


async def _send(api: Api, mail: Mail, metadata: dict[str, str]) -> Json:
    composed = await asyncio.to_thread(mail.compose, bcc_header=True)
    content, path = composed.content, f"{MAILBOX}/messages/send"
    if len(content) > _LARGEST_MAIL:
        message = "Gmail sends at most 25 MB of attachments. Upload them to Drive, and send links"
        raise SabarError("too_large", message)
    if len(content) > _LARGEST_IN_JSON:
        sent = await api.upload(path, metadata, "message/rfc822", content)
    else:
        sent = await api.send(path, {"raw": urlsafe_b64encode(content).decode(), **metadata})
    return {"id": sent["id"], "thread": sent["threadId"], "recipients": list(composed.recipients)}
