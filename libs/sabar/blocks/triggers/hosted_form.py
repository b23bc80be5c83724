"""Triggers whose address shows people a form. The trigger service draws its pages."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, field_validator
from pydantic_core import to_json

from sabar.blocks.form_answers import chosen_files, value_of
from sabar.blocks.form_fields import FormField, Wording, repeated
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.push import PushRequest, PushTrigger
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.media_types import MULTIPART, media_type
from sabar.contracts.values import FileRef

Sent = Mapping[str, list[Json]]
"""By name, what a browser sent: texts, and the descriptions of files."""

VERSION, TOKEN, LANGUAGE = "_form", "_page", "_language"
"""The inputs that each page adds. No field's name starts as theirs do."""
_MOST_INPUTS = 900
"""A multipart body may have 1,000 parts."""


class WrongAnswers(SabarError):
    def __init__(self, by_field: Mapping[str, str]) -> None:
        super().__init__("invalid_input", "The form was not sent. Check these answers")
        self.by_field = by_field


class HostedForm(PushTrigger):
    event_fields = ("language",)

    title: Wording
    """The form's heading. Like each of its texts, it may be given as `en` and `fr`."""
    description: Wording | None = None
    """Shown under the heading."""
    fields: Annotated[list[FormField], Field(min_length=1, max_length=100)]
    """The run's input has a value for each, under its name."""
    button: Wording | None = None
    """The words on the button that sends it."""
    shows: Literal["thanks", "answer"] = "thanks"
    """`answer` waits for the run and shows its last output. So does a `respond` node."""
    thanks: Wording | None = None
    """Shown once the form is sent."""

    @field_validator("fields")
    @classmethod
    def _fit_one_page(cls, fields: list[FormField]) -> list[FormField]:
        if name := repeated([field.name for field in fields]):
            raise ValueError(f"two fields have the name '{name}'")
        if (
            sum(len(each.options) if each.type == "choices" else 1 for each in fields)
            > _MOST_INPUTS
        ):
            raise ValueError(f"a form has at most {_MOST_INPUTS} boxes to fill in or tick")
        return fields

    @cached_property
    def version(self) -> str:
        """Changes with the fields, even their words, as an answer is to the question as it read."""
        fields = [field.model_dump(exclude_defaults=True) for field in self.fields]
        return hashlib.sha256(to_json(fields)).hexdigest()[:16]

    def http_methods(self) -> tuple[str, ...]:
        return "GET", "HEAD", "POST"

    def waits_for_result(self) -> bool:
        return self.shows == "answer"

    async def receive(self, request: PushRequest) -> Event:
        sent = await sent_in(request)
        if sent.get(VERSION) != [self.version] or not (token := text_in(sent, TOKEN)):
            message = (
                "This form has changed since you opened it, so it was not sent. "
                "Check your answers, then send it again"
            )
            raise SabarError("conflict", message)
        answers, mistakes, language = {}, {}, text_in(sent, LANGUAGE)
        for field in self.fields:
            try:
                answers[field.name] = value_of(field, sent.get(field.name, ()), language)
            except ValueError as error:
                mistakes[field.name] = str(error)
        if mistakes:
            raise WrongAnswers(mistakes)
        files = [
            FileRef.model_validate(each)
            for field in self.fields
            for each in chosen_files(field, sent.get(field.name, ()))
        ]
        return Event(answers, token, {"language": "fr" if language == "fr" else "en"}, files)


async def sent_in(request: PushRequest) -> Sent:
    payload = await request.payload()
    has_parts = media_type(request.headers.get("content-type")).kind == MULTIPART
    pairs = payload.items() if isinstance(payload, dict) else ()
    # Outside a multipart body, a map is JSON that only claims to describe a file.
    kinds = (str, dict) if has_parts else (str,)
    listed = ((name, value if isinstance(value, list) else [value]) for name, value in pairs)
    return {name: [each for each in values if isinstance(each, kinds)] for name, values in listed}


def text_in(sent: Sent, name: str) -> str:
    return next((each for each in sent.get(name, ()) if isinstance(each, str)), "")
