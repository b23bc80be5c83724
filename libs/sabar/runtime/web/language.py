"""The language of a request, and of its response."""

from starlette.requests import Request
from starlette.responses import Response

from sabar.i18n.languages import negotiate
from sabar.i18n.translator import Translator


def translator_of(request: Request) -> Translator:
    return negotiate(request.headers.get("accept-language", ""))


def label_language(response: Response, translator: Translator) -> None:
    response.headers.add_vary_header("Accept-Language")
    response.headers["content-language"] = translator.language
