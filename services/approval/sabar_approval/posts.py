"""Post a request in a channel, and put its outcome in place of its buttons once it has ended."""

import asyncio
from dataclasses import dataclass

import structlog

from sabar.contracts.approvals import ApprovalRequest, Recipient
from sabar.contracts.channels import (
    Button,
    Destination,
    RemoveButtons,
    RequestPost,
    SendNotice,
    Speaker,
)
from sabar.contracts.failures import SabarError
from sabar.i18n.translator import Translator
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.oauth.consent_notices import in_private
from sabar.runtime.runs.approval_decisions import may_decide
from sabar.runtime.security.secrets import digest_of
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.channel_accounts import acting
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.database import Document
from sabar.runtime.storage.users import Users
from sabar.sdk import ChannelKind, ChannelMessage
from sabar_approval import cards, messages
from sabar_approval.buttons import buttons_of
from sabar_approval.channel_notices import ChannelNotices, reader_at
from sabar_approval.links import web_app_link

log = structlog.get_logger()

_TICK_SECONDS = 0.5
_LONGEST_LABEL = 40
"""A phone clips a longer one, whatever the service takes."""


@dataclass(frozen=True)
class RequestPosts:
    approvals: Approvals
    users: Users
    tasks: ChannelTasks
    channels: ChannelNotices
    settings: Settings

    async def post_in_conversation(
        self, document: Document, request: ApprovalRequest, key: str
    ) -> None:
        org, to = document["org"], Destination.model_validate_json(document["reply_to"])
        kind, reader = await self.channels.kind_of(org, to.connection), reader_at(to)
        if request.kind == "question":
            await self._ask(org, key, to, kind, request)
            return
        place = await self._place_of_details(document, request, to) if kind.has_buttons else None
        if place:
            page = web_app_link(self.settings, org, request)
            card = cards.request_card(reader, request, page, with_facts=False, is_shared=to.shared)
            buttons = buttons_of(reader, request, is_cut=card.is_cut)
            await self._post(org, key, place, request, card, buttons)
        if place != to:
            # Once for a turn, however many requests it makes.
            text = "This needs someone's approval. I will go on once they have decided."
            await self.tasks.add(
                org,
                f"{request.first_run}-waits",
                SendNotice(to=to, text=text),
                run=request.first_run,
                traceparent=document["traceparent"],
            )

    async def post_notice(
        self, org: str, request: ApprovalRequest, recipient: Recipient, key: str
    ) -> None:
        kind = await self.channels.kind_of(org, recipient.connection)
        to = Destination(
            connection=recipient.connection,
            address=kind.address_of(recipient.to or ""),
            shared=True,
            language=recipient.language or "en",
        )
        reader, page = reader_at(to), web_app_link(self.settings, org, request)
        if request.kind == "question":
            await self._ask(org, key, to, kind, request)
            return
        card = cards.request_card(reader, request, page, with_facts=True)
        if kind.has_buttons:
            buttons = buttons_of(reader, request, is_cut=card.is_cut)
            await self._post(org, key, to, request, card, buttons)
        else:
            text = "\n\n".join(filter(None, (card.before, card.text)))
            await self.channels.send(org, key, to, ChannelMessage(text, plain=True))

    async def _ask(
        self, org: str, key: str, to: Destination, kind: ChannelKind, request: ApprovalRequest
    ) -> None:
        reader = reader_at(to)
        card = cards.question_card(reader, request)
        buttons = buttons_of(reader, request, is_cut=False)
        if buttons and _fit(kind, to, card, buttons):
            await self._post(org, key, to, request, card, buttons)
        else:
            text = cards.question_text(request)
            await self.channels.send(org, key, to, ChannelMessage(text, plain=True))

    async def _place_of_details(
        self, document: Document, request: ApprovalRequest, to: Destination
    ) -> Destination | None:
        """Where a request can be shown to someone who may decide it, and to no outsider."""
        if to.is_among_colleagues:
            return to
        speaker = Speaker.model_validate_json(document["speaker"]) if document["speaker"] else None
        if not (speaker and speaker.verified and (starter := request.started_by)):
            return None
        if request.approvers.visitor:
            return to  # Its author meant it for whoever writes.
        member = await self.users.member(org := document["org"], starter.id)
        if not (member and may_decide(acting(member), request)):
            return None
        return await in_private(self.channels.connections, org, speaker, to) if to.outsiders else to

    async def _post(
        self,
        org: str,
        key: str,
        to: Destination,
        request: ApprovalRequest,
        card: cards.Card,
        buttons: list[Button],
    ) -> None:
        if card.before:
            details = ChannelMessage(card.before, plain=True)
            await self.channels.send_once(org, f"{key}-details", to, details)
        message = ChannelMessage(card.text, buttons=buttons, plain=True)
        sent = await self.channels.send(org, key, to, message)
        parts = (await self.channels.kind_of(org, to.connection)).parts(message, to.address)
        with_buttons = tuple(id_ for id_, part in zip(sent, parts, strict=True) if part.buttons)
        post = RequestPost(to=to, sent=with_buttons, text=card.text)
        await retry_on_outage(lambda: self.approvals.add_post(org, request.id, post))

    async def close_ended(self) -> None:
        """Leave a task for each post whose request has ended, however and wherever it did."""
        while True:
            for document in await retry_on_outage(self.approvals.ended_with_posts):
                try:
                    await self._close(document)
                except Exception:
                    log.exception("buttons are left for later", approval=document["_id"])
            await asyncio.sleep(_TICK_SECONDS)

    async def _close(self, document: Document) -> None:
        org, request = document["org"], await self.approvals.view(document)
        for stored in document["posts"]:
            post, id_ = RequestPost.model_validate_json(stored), digest_of(request.id + stored)[:32]
            task = RemoveButtons(
                post=post,
                outcome=_outcome(reader_at(post.to), request, named=post.to.is_among_colleagues),
                announce=request.status != "answered",
            )
            run, parent = request.run_id, document["traceparent"]
            await self.tasks.add(org, id_, task, run=run, traceparent=parent)
        await self.approvals.drop_posts(org, request.id, document["posts"])

    async def remove_buttons(self, org: str, key: str, task: RemoveButtons) -> None:
        post, text = task.post, f"{task.outcome}\n\n{task.post.text}"
        replaced = [await self.channels.replace(org, post.to, each, text) for each in post.sent]
        if task.announce and not all(replaced):
            await self.channels.send(org, key, post.to, ChannelMessage(text, plain=True))


def _fit(kind: ChannelKind, to: Destination, card: cards.Card, buttons: list[Button]) -> bool:
    """Whether the channel shows every one of these buttons, with its label whole."""
    if not kind.has_buttons or any(len(each.label) > _LONGEST_LABEL for each in buttons):
        return False
    try:
        parts = kind.parts(ChannelMessage(card.text, buttons=buttons, plain=True), to.address)
    except SabarError:
        return False
    shown = [each.label for part in parts for each in part.buttons]
    return shown == [each.label for each in buttons]


def _outcome(reader: Translator, request: ApprovalRequest, *, named: bool) -> str:
    outcome = messages.outcome(reader, request, named=named)
    answer = request.verdict.result if request.verdict else None
    return f"{outcome}\n{answer}" if answer in request.choices else outcome
