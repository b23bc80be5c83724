"""Turn what a person sent for a form's field into its value, or say what is wrong with it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal

from sabar.blocks.form_fields import FormField
from sabar.blocks.typed_numbers import read_number
from sabar.contracts.base import Json

LONGEST_TEXT, LONGEST_LONG_TEXT, MOST_FILES = 1000, 50_000, 20
_EMAIL = re.compile(r"[^\s@<>,;:\"()\[\]\\]{1,64}@(?:[\w-]{1,63}\.){1,10}[\w-]{2,63}")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_UNREADABLE = "This answer could not be read. Enter it again"


def value_of(field: FormField, sent: Sequence[Json], language: str) -> Json:
    """`sent` has texts, and the descriptions of files. Raises ValueError, for the person."""
    value = _files(field, sent) if field.type == "file" else _typed(field, sent, language)
    if field.required and (value is False or value in (None, "", [])):
        raise ValueError(_request_for(field))
    return value


def chosen_files(field: FormField, sent: Sequence[Json]) -> list[Json]:
    """A browser sends an empty part with no name for a field that has no file."""
    files = (each for each in sent if isinstance(each, dict))
    return [each for each in files if each["size"] or each["name"] != field.name]


def _request_for(field: FormField) -> str:
    return {
        "choice": "Choose an answer",
        "choices": "Choose at least one answer",
        "checkbox": "Tick this box to go on",
        "file": "Choose a file",
        "hidden": "The link to this form is incomplete. Open it again from where you got it",
    }.get(field.type, "Fill in this field")


def _files(field: FormField, sent: Sequence[Json]) -> Json:
    files = chosen_files(field, sent)
    if any(each and isinstance(each, str) for each in sent):
        raise ValueError(_UNREADABLE)
    if len(files) > 1 and not field.multiple:
        raise ValueError("Choose only one file")
    if len(files) > MOST_FILES:
        raise ValueError(f"Choose at most {MOST_FILES} files")
    for file in files:
        name = file["name"][:100]
        if not file["size"]:
            raise ValueError(f"The file '{name}' is empty")
        if field.accept and not file["name"].lower().endswith(tuple(field.accept)):
            raise ValueError(f"The file '{name}' is not of a kind that this form takes")
    return files if field.multiple else next(iter(files), None)


def _typed(field: FormField, sent: Sequence[Json], language: str) -> Json:
    if not all(isinstance(each, str) for each in sent) or (sent[1:] and field.type != "choices"):
        raise ValueError(_UNREADABLE)
    if field.type in ("choice", "choices"):
        values, given = [option.value for option in field.options], set(sent) - {""}
        if given - set(values):
            raise ValueError("Choose from the list")
        chosen = [each for each in values if each in given]
        return chosen if field.type == "choices" else next(iter(chosen), None)
    text = (sent[0] if sent else "").replace("\r\n", "\n").strip()
    if len(text) > (most := LONGEST_LONG_TEXT if field.type == "long_text" else LONGEST_TEXT):
        raise ValueError(f"Shorten this to {most:,} characters")
    text = _CONTROL.sub(" ", text)
    match field.type:
        case "checkbox":
            return text not in ("", "false", "no", "off", "0")
        case "number":
            return _number(field, text, language) if text else None
        case "date":
            return _date(text) if text else None
        case "email" if text and not _EMAIL.fullmatch(text):
            raise ValueError("Enter an e-mail address, such as awa@example.com")
    return text if field.type == "long_text" else text.replace("\n", " ")


def _number(field: FormField, text: str, language: str) -> int | float:
    mark = "," if language == "fr" else "."
    number = read_number(text, mark)
    if field.min is not None and number < field.min:
        name = _written(field.min, mark)
        raise ValueError(f"Enter a number that is at least {name}")
    if field.max is not None and number > field.max:
        name = _written(field.max, mark)
        raise ValueError(f"Enter a number that is at most {name}")
    return number


def _written(number: float, mark: str) -> str:
    return f"{Decimal(str(number)).normalize():f}".replace(".", mark)


def _date(text: str) -> str:
    with suppress(ValueError):
        if date.fromisoformat(text).isoformat() == text:
            return text
    raise ValueError("Enter a date as year, month and day, such as 2027-01-31")
