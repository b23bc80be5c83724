"""The pages that a browser ends on when it comes back from the provider."""

from html import escape

from fastapi.responses import HTMLResponse

from sabar.contracts.failures import SabarError
from sabar.i18n.translator import Translator
from sabar.runtime.hosting.web.pages import alert, page, paragraph
from sabar.runtime.storage.sso_config import SsoTrial
from sabar_api.sso.attempts import Purpose


def refusal_page(reader: Translator, error: SabarError, purpose: Purpose | None) -> HTMLResponse:
    code = error.failure.code
    is_refusal = code.startswith("sso_") or code in ("conflict", "forbidden", "invalid_link")
    body = alert(reader.say(str(error)))
    if back := purpose.return_to if purpose else "/":
        body += _link(back, reader.say("Go back to Sabar"))
    return page(reader, "The sign-in did not succeed", body, 403 if is_refusal else 502)


def signed_in_page(reader: Translator, return_to: str | None, notes: list[str]) -> HTMLResponse:
    body = "".join(alert(reader.say(each)) for each in notes)
    if return_to:
        body += _link(return_to, reader.say("Continue to Sabar"))
    else:
        body += paragraph(reader.say("You can close this window."))
    return page(reader, "You are signed in", body)


def trial_page(reader: Translator, trial: SsoTrial) -> HTMLResponse:
    """Whoever holds a trial's address can finish it, so the roles are left to the settings."""
    assert trial.profile
    body = paragraph(reader.say("Nobody was signed in, and no account was changed."))
    body += "".join(alert(reader.say(each)) for each in trial.warnings)
    groups = "\n".join(trial.profile.groups)
    body += f"<h2>{escape(reader.say('The address and the groups'))}</h2>"
    body += paragraph(trial.profile.email or "") + (groups and f"<pre>{escape(groups)}</pre>")
    body += paragraph(reader.say("You can close this window."))
    return page(reader, "The provider answered", body)


def _link(address: str, text: str) -> str:
    return f'<p><a href="{escape(address)}">{escape(text)}</a></p>'
