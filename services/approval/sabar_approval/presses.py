"""Decide a request by the press of a button, if the presser is someone who may."""

from dataclasses import dataclass

from sabar.contracts.access import Actor
from sabar.contracts.approvals import ApprovalRequest, PersonsDecision
from sabar.contracts.channels import HandlePress, Speaker
from sabar.contracts.failures import SabarError
from sabar.runtime.runs.approval_decisions import ApprovalDecisions, may_decide, not_an_approver
from sabar.runtime.storage.approvals import Approvals
from sabar.runtime.storage.channel_accounts import ChannelAccounts
from sabar_approval import messages
from sabar_approval.buttons import decisions_of, read_reference
from sabar_approval.channel_notices import UNCONFIRMED, ChannelNotices, reader_at

# With its translation, within the 200 characters that answer a press in Telegram.
_NOT_LINKED = (
    "Nothing was decided: this account is not linked to a member. "
    "In Sabar, get a code under Settings, Linked accounts, and send it to me in private."
)


@dataclass(frozen=True)
class Presses:
    approvals: Approvals
    decisions: ApprovalDecisions
    accounts: ChannelAccounts
    channels: ChannelNotices

    async def handle_press(self, org: str, key: str, press: HandlePress) -> None:
        if (named := read_reference(press.reference)) is None:
            return  # Another program's button, in an app that the two share.
        reader, (id_, place) = reader_at(press.incoming.source), named
        request = await self.approvals.find(org, id_)
        if request is None or place >= len(offered := decisions_of(request)):
            await self.channels.tell(org, key, press, reader.say("This request no longer exists."))
            return
        actor = await self._presser(org, press)
        if not await self._may_press(org, actor, press.speaker, request):
            unknown = UNCONFIRMED if press.speaker.unconfirmed else _NOT_LINKED
            reason = str(not_an_approver(request)) if actor.role else unknown
            await self.channels.tell(org, key, press, reader.say(reason))
            return
        is_decisive = await self._decide(org, key, request, actor, press.speaker, offered[place])
        request = await self.approvals.get(org, id_)
        # A customer is not given the names of the staff.
        outcome = messages.outcome(reader, request, named=bool(actor.role))
        if is_decisive:
            await self.channels.acknowledge(org, press, outcome)
        else:
            late = reader.say("Nothing changed, as this request had already ended.")
            await self.channels.tell(org, key, press, f"{late} {outcome}")

    async def _presser(self, org: str, press: HandlePress) -> Actor:
        actor = await self.accounts.actor_of(org, press.speaker)
        if actor.role or press.speaker.unconfirmed:
            return actor
        found = await self.channels.complete(org, press)
        speaker = found.speaker or press.speaker
        return await self.accounts.actor_of(org, speaker, found.member_email)

    async def _may_press(
        self, org: str, actor: Actor, speaker: Speaker, request: ApprovalRequest
    ) -> bool:
        if not speaker.verified and request.kind != "question":
            return False
        if may_decide(actor, request):
            return True
        # They started the run, though they have linked or unlinked their account since.
        starter = await self.approvals.speaker_of(org, request.id)
        return request.approvers.visitor and starter is not None and starter.key == speaker.key

    async def _decide(
        self,
        org: str,
        key: str,
        request: ApprovalRequest,
        actor: Actor,
        speaker: Speaker,
        given: PersonsDecision,
    ) -> bool:
        """True if this press ended the request, now or before a crash."""
        try:
            await self.decisions.decide(org, request, actor, given, key, speaker)
        except SabarError as error:
            if error.failure.code != "conflict":
                raise
            return await self.approvals.was_ended_by(org, request.id, key)
        return True
