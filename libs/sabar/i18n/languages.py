"""The languages that the server speaks, and which of them a request asks for."""

from contextlib import suppress
from functools import cache, lru_cache
from importlib.resources import files

from sabar.i18n.translator import Translator, Typography

ENGLISH = Translator("en", {}, Typography(joints={}, quotes=("'", "'"), figures={}))
_TYPOGRAPHY = {
    "fr": Typography(
        joints={"; ": "\u00a0; ", ": ": "\u00a0: "},
        quotes=("«\u00a0", "\u00a0»"),
        figures=str.maketrans({",": "\u202f", ".": ","}),
    )
}
_LONGEST_HEADER = 500


def negotiate(accept_language: str) -> Translator:
    header = accept_language[:_LONGEST_HEADER].lower()
    if not any(language in header for language in _TYPOGRAPHY):
        return ENGLISH
    return translator_for(_preferred(header))


@cache
def translator_for(language: str) -> Translator:
    if language not in _TYPOGRAPHY:
        return ENGLISH
    # Imported late, so that a process that only speaks English never loads Babel.
    from babel.messages.pofile import read_po

    with files("sabar.i18n").joinpath(f"{language}.po").open("rb") as file:
        catalogue = read_po(file)
    entries = {
        (each.context or "", str(each.id)): str(each.string)
        for each in catalogue
        if each.id and each.string and not each.fuzzy
    }
    return Translator(language, entries, _TYPOGRAPHY[language])


@lru_cache(256)
def _preferred(header: str) -> str:
    from babel import negotiate_locale
    from python_multipart.multipart import parse_options_header

    weights: dict[str, float] = {}
    for entry in header.split(","):
        with suppress(ValueError):
            tag, options = parse_options_header(entry)
            weights[tag.decode().strip().replace("*", "en")] = float(options.get(b"q", 1))
    wanted = sorted((tag for tag in weights if weights[tag] > 0), key=lambda tag: -weights[tag])
    return negotiate_locale(wanted, ["en", *_TYPOGRAPHY], sep="-", aliases={}) or "en"
