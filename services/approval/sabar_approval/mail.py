"""Write the e-mail that tells someone of an approval request."""

from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from yarl import URL

from sabar.contracts.approvals import ApprovalRequest, Recipient
from sabar.i18n.languages import translator_for
from sabar.i18n.translator import Translator
from sabar_approval import messages

_SHOWN_CHARS = 4000


def letter(request: ApprovalRequest, recipient: Recipient, link: str) -> EmailMessage:
    """Plain text, with our link before anything that a model wrote."""
    reader = translator_for(recipient.language or "en").for_screens
    title, colon = reader.say(messages.title(request)), reader.typography.joints.get(": ", ": ")
    invitation = reader.say("Review and decide") + colon + link
    warning = reader.say("Whoever has this link can decide, so do not forward it.")
    parts = [
        title,
        invitation if recipient.sign_in else f"{invitation}\n{warning}",
        "\n".join(map(colon.join, messages.facts(reader, request))),
        _cut(reader, messages.message(reader, request)),
    ]
    if request.arguments is not None:
        arguments = _cut(reader, messages.exactly(request.arguments))
        parts.append(f"Arguments{colon.rstrip(' ')}\n{arguments}")
    message = EmailMessage()
    message["To"] = recipient.to
    message["Subject"] = f"[Sabar] {title}"
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = make_msgid(domain=URL(link).raw_host)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n\n".join(filter(None, parts)))
    return message


def _cut(reader: Translator, text: str) -> str:
    rest = reader.say("the page has the rest")
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}… ({rest})"
