"""The request that mails an invitation. The approval service answers it."""

from typing import Literal

from sabar.contracts.access import Role
from sabar.contracts.messages import Answer, Message

MAIL_SECONDS = 20


class MailInvitation(Message):
    """It shares the subject of the test of an SMTP connection."""

    invitation: str
    """The link's id."""
    org: str
    connection: str
    to: str
    role: Role
    inviter: str
    language: Literal["en", "fr"]
    sealed_link: str

    @staticmethod
    def link_owner(invitation: str) -> str:
        return f"invitation/{invitation}"


class InvitationMailed(Answer):
    in_doubt: bool = False
    """With a failure: the server was given the mail, and may have taken it."""
