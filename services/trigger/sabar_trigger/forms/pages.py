"""The pages of a hosted form. They have no script, and load nothing."""

import hashlib
import secrets
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from importlib.resources import files

from fastapi.responses import HTMLResponse

from sabar.blocks.form_answers import chosen_files
from sabar.blocks.form_fields import Translations, in_language
from sabar.blocks.triggers.hosted_form import LANGUAGE, TOKEN, VERSION, HostedForm, Sent, text_in
from sabar.contracts.media_types import MULTIPART
from sabar.i18n.translator import Translator
from sabar.runtime.hosting.web.language import label_language
from sabar_trigger.forms.controls import Attributes, Control, hidden, id_of, tag

_STYLE = files(__package__).joinpath("style.css").read_text("utf-8")
_STYLE_DIGEST = b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_DIGEST}'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    # With `no-store`, going back would lose what was typed.
    "Cache-Control": "private, no-cache",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


@dataclass(frozen=True)
class Pages:
    form: HostedForm
    reader: Translator
    most_bytes: int

    def fields(
        self, sent: Sent, alert: str = "", mistakes: Mapping[str, str] = {}, status: int = 200
    ) -> HTMLResponse:
        """The form, filled in with what was sent."""
        form, errors = self.form, self._errors(sent, mistakes)
        controls = [
            Control(
                field,
                self.reader,
                [each for each in sent.get(field.name, ()) if isinstance(each, str)],
                errors.get(field.name),
                self.most_bytes,
            ).html()
            for field in form.fields
        ]
        # The same token again, as a sending that seemed to fail may have started its run.
        token = text_in(sent, TOKEN)[:100] or secrets.token_urlsafe(16)
        own = {VERSION: form.version, TOKEN: token, LANGUAGE: self.reader.language}
        controls += (hidden(name, value) for name, value in own.items())
        words = self._text(form.button) if form.button else self.reader.term("form page", "Send")
        controls.append(tag("button", {}, words))
        body = tag("p", {}, self._text(form.description)) if form.description else ""
        body += self._alert(alert, errors) if alert else ""
        body += tag("form", {"method": "post", "enctype": MULTIPART}, "".join(controls))
        return self._page(body, status, alert)

    def refusal(self, message: str, status: int) -> HTMLResponse:
        return self._page(self._alert(message, {}), status, message)

    def thanks(self, blank_form: str, answer: str = "") -> HTMLResponse:
        usual = "" if answer else escape(self.reader.say("Thank you. Your answers have been sent."))
        texts = (self._text(self.form.thanks) if self.form.thanks else usual, escape(answer))
        return self._result([each for each in texts if each], blank_form, "Fill in the form again")

    def unfinished(self, own_address: str) -> HTMLResponse:
        text = self.reader.say("Your answers have been sent. The reply is not ready yet.")
        return self._result([escape(text)], own_address, "Check again")

    def _result(self, texts: list[str], address: str, link: str) -> HTMLResponse:
        paragraphs = "".join(tag("p", {}, each) for each in texts)
        body = tag("div", {"class": "result", "role": "status"}, paragraphs)
        body += tag("p", {}, tag("a", {"href": address}, escape(self.reader.say(link))))
        return self._page(body, 200)

    def _errors(self, sent: Sent, mistakes: Mapping[str, str]) -> dict[str, str]:
        """A page cannot put a file back in its field, and the person must not go on without it."""
        errors = {}
        for field in self.form.fields:
            has_file = field.type == "file" and chosen_files(field, sent.get(field.name, ()))
            again = "Choose the file again, as the page could not keep it" if has_file else ""
            if message := mistakes.get(field.name, again):
                errors[field.name] = self.reader.say(message)
        return errors

    def _alert(self, message: str, errors: Mapping[str, str]) -> str:
        items = ""
        for field in (each for each in self.form.fields if each.name in errors):
            text = escape(errors[field.name])
            if field.type != "hidden":
                joint = self.reader.typography.joints.get(": ", ": ")
                label = escape(field.label_in(self.reader.language))
                text = tag("a", {"href": f"#{id_of(field)}"}, label + joint + text)
            items += tag("li", {}, text)
        content = tag("h2", {}, escape(self.reader.say(message)))
        focused: Attributes = {"class": "alert", "role": "alert", "tabindex": "-1"}
        listed = tag("ul", {}, items) if items else ""
        return tag("div", focused | {"autofocus": True}, content + listed)

    def _text(self, wording: str | Translations) -> str:
        return escape(in_language(wording, self.reader.language))

    def _page(self, body: str, status: int, alert: str = "") -> HTMLResponse:
        heading = self._text(self.form.title)
        # A screen reader says the title first.
        title = f"{escape(self.reader.say(alert))} · {heading}" if alert else heading
        return _page(self.reader, title, tag("h1", {}, heading) + body, status)


def no_form(reader: Translator) -> HTMLResponse:
    heading = escape(reader.say("There is no form at this address"))
    advice = escape(reader.say("Check the link, or ask the person who gave it to you."))
    return _page(reader, heading, tag("h1", {}, heading) + tag("p", {}, advice), 404)


def _page(reader: Translator, title: str, main: str, status: int) -> HTMLResponse:
    head = tag("meta", {"charset": "utf-8"})
    head += tag("meta", {"name": "viewport", "content": "width=device-width,initial-scale=1"})
    head += tag("title", {}, title) + tag("style", {}, _STYLE)
    html = "<!doctype html>" + tag("html", {"lang": reader.language}, head + tag("main", {}, main))
    response = HTMLResponse(html.encode(errors="replace"), status, _HEADERS)
    label_language(response, reader)
    return response
