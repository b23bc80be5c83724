"""The language of a request, and of its response."""

from starlette.requests import Request
from starlette.responses import Response

from sabar.i18n.languages import negotiate
from sabar.i18n.translator import Translator

HINTS_HEADER = "Sabar-Hints"


def is_from_screen(request: Request) -> bool:
    return request.headers.get(HINTS_HEADER) == "off"


def translator_of(request: Request) -> Translator:
    translator = negotiate(request.headers.get("accept-language", ""))
    return translator.for_screens if is_from_screen(request) else translator


def label_language(response: Response, translator: Translator) -> None:
    response.headers.add_vary_header("Accept-Language")
    response.headers["content-language"] = translator.language
