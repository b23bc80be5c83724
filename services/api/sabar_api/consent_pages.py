"""The pages behind the link that asks a person for their own grant. Opening one changes nothing."""

from html import escape
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse

from sabar.contracts.channels import Speaker
from sabar.contracts.consents import ConsentFinished
from sabar.contracts.failures import SabarError
from sabar.i18n.translator import Translator
from sabar.runtime.hosting.web.language import translator_of
from sabar.runtime.hosting.web.pages import alert, page, paragraph
from sabar.runtime.hosting.web.problems import problem_of
from sabar.runtime.storage.consent_links import CODE_SECONDS, ConsentLink


def offer_page(reader: Translator, link: ConsentLink, token: str) -> HTMLResponse:
    name = link.connection
    body = paragraph(
        reader.say(
            f"An agent asks to use your own account on '{name}'. It will do so only to answer "
            "your messages, and you can disconnect it at any time."
        )
    )
    # A link, as the page's policy lets no form lead to another site.
    onward = escape(f"?{urlencode({'token': token, 'sign_in': 'true'})}")
    body += _whose(reader, link.speaker)
    body += f'<p><a href="{onward}">{escape(reader.say("Sign in and allow"))}</a></p>'
    body += f"<form method=post><button>{escape(reader.say('Decline the request'))}</button></form>"
    return page(reader, "Connect your account", body)


def code_page(reader: Translator, speaker: Speaker, done: ConsentFinished) -> HTMLResponse:
    minutes = CODE_SECONDS // 60
    asked = f"To finish, enter this code in the chat that gave you the link, within {minutes} min."
    body = paragraph(reader.say(asked))
    body += f"<pre>{escape(done.code)}</pre>{_whose(reader, speaker)}"
    warning = "Give this code to nobody. Whoever asks you for it wants to use your account."
    return page(reader, "One more step", body + alert(reader.say(warning)))


def declined_page(reader: Translator) -> HTMLResponse:
    body = paragraph(reader.say("Your account is not connected. You can close this window."))
    return page(reader, "You have declined", body)


def failure_page(request: Request, error: SabarError) -> HTMLResponse:
    reader = translator_of(request).for_screens
    body, status = alert(reader.say(str(error))), problem_of(request, error).status
    return page(reader, "The connection was not made", body, status)


def _whose(reader: Translator, speaker: Speaker) -> str:
    name = f"{speaker.name} ({speaker.channel}, {speaker.email or speaker.id})".strip()
    return paragraph(reader.say(f"This link was made for {name}. If that is not you, stop here."))
