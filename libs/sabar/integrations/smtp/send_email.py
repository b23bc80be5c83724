"""The `send_email` block."""

import asyncio
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sabar.integrations.smtp import Smtp
from sabar.sdk import (
    ActionBlock,
    ActionContext,
    ConnectionOf,
    Editor,
    Fixed,
    Interrupted,
    Json,
    Mail,
    MailHtml,
    MessageIds,
    Output,
    Recipients,
    SabarError,
    Text,
    read_attachments,
)

_LONGEST_MARGIN = 1.0


class SendEmail(ActionBlock):
    """Sends an e-mail through a mail server."""

    connection: Annotated[str, Field(min_length=1), ConnectionOf(("smtp",))]
    """An `smtp` connection, whose sender the mail is from."""
    to: Recipients = Field(default_factory=list)
    """One or more addresses, such as `Jo <jo@example.com>, al@example.com`."""
    subject: Text = ""
    """One line."""
    text: Annotated[Text, Editor()] = ""
    """The message as plain text. If empty, it is made from `html`."""
    html: MailHtml = ""
    """The message as HTML. A placeholder's value stays text, unless it is the whole setting."""
    attachments: Json = None
    """Files of the run, such as `{event.attachments}`, or texts as maps of `name` and `content`."""
    cc: Recipients = Field(default_factory=list)
    """Who gets a copy."""
    bcc: Recipients = Field(default_factory=list)
    """Who gets a copy that the others do not see."""
    reply_to: Recipients = Field(default_factory=list)
    """Where answers go, in place of the sender."""
    in_reply_to: MessageIds = ""
    """The Message-ID of the mail that this one answers, so that they show as one thread."""
    references: MessageIds = ""
    """The Message-IDs of the thread's earlier mails."""
    require_all: bool = False
    """Send nothing if the server refuses a recipient. Otherwise the rest get the mail."""
    escape: Annotated[Literal["html", "none"], Fixed()] = "html"
    """`none` takes the values in `html` as HTML. Use it only for values that you trust."""

    @model_validator(mode="after")
    def _has_a_recipient(self) -> Self:
        if not (self.to or self.cc or self.bcc):
            raise ValueError("give at least one address in `to`, `cc` or `bcc`")
        return self

    async def run(self, world: ActionContext) -> Output:
        from sabar.integrations.smtp.delivery import Delivery

        # Before the step's own timeout, after which any mail would count as unknown.
        seconds = world.deadline - asyncio.get_running_loop().time()
        deadline, delivery = world.deadline - min(seconds / 10, _LONGEST_MARGIN), None
        try:
            async with (
                asyncio.timeout_at(deadline),
                world.client(self.connection, Smtp) as (server, network),
            ):
                mail = await asyncio.to_thread((await self._mail(world, server.sender)).compose)
                delivery = Delivery(mail, require_all=self.require_all)
                await delivery.run(server, network)
        except TimeoutError:
            if delivery and delivery.in_doubt:
                message = "The mail server was given the mail, and did not answer in time"
                raise Interrupted("timeout", message, retryable=True) from None
            if not (delivery and delivery.taken):
                message = "The mail was not sent, as its server did not answer in time"
                raise SabarError("unreachable", message, retryable=True) from None
        refused = delivery.refused
        return Output.of(
            {
                "message_id": mail.message_id,
                "references": mail.references,
                "accepted": [address for address in mail.recipients if address not in refused],
                "refused": [
                    {"address": address, "code": each.code, "reason": each.message}
                    for address, each in refused.items()
                ],
            }
        )

    async def _mail(self, world: ActionContext, sender: str) -> Mail:
        return Mail(
            sender=sender,
            to=self.to,
            cc=self.cc,
            bcc=self.bcc,
            reply_to=self.reply_to,
            subject=self.subject,
            text=self.text,
            html=self.html,
            attachments=await read_attachments(world, self.attachments),
            in_reply_to=self.in_reply_to,
            references=self.references,
        ).in_run_of(world.speaker)
