"""An organisation's invitations."""

from typing import Literal

from fastapi import Request

from sabar.contracts.base import Name
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import Email
from sabar.runtime.hosting.web.language import translator_of
from sabar_api.people.invitation_mail import InvitationMail, MailSender
from sabar_api.people.links import IssuedLink, Link
from sabar_api.people.members import IdOrEmail, RoleChange
from sabar_api.routing import PAGE_SIZE, Cursor, Limit, Owner, api_router
from sabar_api.wiring import TheAudit, TheInvitationMailer, TheLinks, TheUsers

router = api_router("members")


class NewInvitation(RoleChange):
    email: Email
    mail: bool = True
    """False only makes the link."""
    connection: Name | None = None
    """An `smtp` connection. By default, the one that an owner set up, if there is just one."""
    language: Literal["en", "fr"] | None = None
    """The mail's. By default, that of the request."""


class Invitation(IssuedLink):
    mail: InvitationMail


@router.get("/invitations")
async def list_invitations(
    links: TheLinks, caller: Owner, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[Link]:
    return await links.invitations(caller.org, cursor, limit)


@router.get("/invitation-senders")
async def list_invitation_senders(mailer: TheInvitationMailer, caller: Owner) -> Page[MailSender]:
    """List the connections that can mail an invitation."""
    return Page(items=await mailer.senders(caller.org))


@router.post("/invitations", status_code=201)
async def invite(
    audit: TheAudit,
    links: TheLinks,
    mailer: TheInvitationMailer,
    users: TheUsers,
    caller: Owner,
    new: NewInvitation,
    request: Request,
) -> Invitation:
    """Make an invitation link, and mail it. It replaces an earlier one to the same address.

    The invitation holds whether or not the mail goes: `mail` says which.
    """
    if await users.member(caller.org, new.email):
        raise SabarError("already_exists", f"{new.email} is already a member")
    if new.mail and new.connection:
        await mailer.check_sender(caller.org, new.connection)
    async with audit.recording(caller.org, caller, "member.invited", new.email, {"role": new.role}):
        issued = await links.issue("join", caller.org, caller, new.email, new.role)
    mail = InvitationMail(status="not_sent")
    if new.mail:
        language = new.language or ("fr" if translator_of(request).language == "fr" else "en")
        mail = await mailer.send(caller, issued, new.connection, language)
    return Invitation(**dict(issued), mail=mail)


@router.delete("/invitations/{invitation}", status_code=204)
async def withdraw_invitation(
    audit: TheAudit, links: TheLinks, caller: Owner, invitation: IdOrEmail
) -> None:
    async with audit.recording(caller.org, caller, "member.uninvited", invitation) as entry:
        link = await links.withdraw(caller.org, invitation)
        entry.subject = link.email or link.id
