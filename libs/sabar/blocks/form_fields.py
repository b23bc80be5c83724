"""The fields of a hosted form, as its author writes them."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sabar.blocks.settings import Text, UsedBy
from sabar.contracts.base import Json, UserInput

FieldType = Literal[
    "text",
    "long_text",
    "email",
    "number",
    "date",
    "choice",
    "choices",
    "checkbox",
    "file",
    "hidden",
]
_Sentence = Annotated[str, Field(min_length=1, max_length=5000)]
_CHOOSING = ("choice", "choices")
_ONLY_FOR: dict[str, tuple[str, ...]] = {
    "options": _CHOOSING,
    "min": ("number",),
    "max": ("number",),
    "accept": ("file",),
    "multiple": ("file",),
}


class Translations(UserInput):
    en: _Sentence | None = None
    """In English."""
    fr: _Sentence | None = None
    """In French."""

    @model_validator(mode="after")
    def _has_a_text(self) -> Self:
        if not (self.en or self.fr):
            raise ValueError("give the text in at least one language")
        return self


def _number_as_text(value: Json) -> Json:
    return str(value) if type(value) in (int, float) else value


Wording = Annotated[_Sentence | Translations, BeforeValidator(_number_as_text)]
"""One text for everyone, or one for each language."""


def in_language(wording: str | Translations, language: str) -> str:
    if isinstance(wording, str):
        return wording
    return (wording.fr if language == "fr" else None) or wording.en or wording.fr or ""


class Option(UserInput):
    value: Annotated[Text, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]
    """What the run gets."""
    label: Wording | None = None
    """What people read. By default, the value."""


def _option(value: Json) -> Json:
    return value if isinstance(value, dict | Option) else {"value": value}


def _suffix(text: str) -> str:
    if not (bare := text.strip().removeprefix(".").lower()).replace(".", "").isalnum():
        raise ValueError("should be the ending of a file's name, such as pdf")
    return f".{bare}"


def _used_by(setting: str, *, required: bool = False) -> UsedBy:
    return UsedBy(_ONLY_FOR[setting], _ONLY_FOR[setting] if required else (), chosen_in="type")


class FormField(UserInput):
    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
    """Its key in the run's input."""
    type: FieldType = "text"
    """`choices` takes several. `hidden` takes its value from the query of the form's link."""
    label: Wording | None = None
    """What people read. By default, its name."""
    help: Wording | None = None
    """Shown under the label."""
    required: bool = False
    """It must be filled in. A checkbox must be ticked."""
    options: Annotated[
        list[Annotated[Option, BeforeValidator(_option, Option | str | float)]],
        Field(max_length=300),
        _used_by("options", required=True),
    ] = Field(default_factory=list)
    """What there is to choose from."""
    min: Annotated[float | None, Field(allow_inf_nan=False), _used_by("min")] = None
    """The smallest number."""
    max: Annotated[float | None, Field(allow_inf_nan=False), _used_by("max")] = None
    """The largest number."""
    accept: Annotated[
        list[Annotated[str, AfterValidator(_suffix)]], Field(max_length=50), _used_by("accept")
    ] = Field(default_factory=list)
    """The endings that a file's name may have, such as pdf. By default, any."""
    multiple: Annotated[bool, _used_by("multiple")] = False
    """It takes several files, and gives a list."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        for name, types in _ONLY_FOR.items():
            value = getattr(self, name)
            if self.type not in types and not (value is None or value is False or value == []):
                raise ValueError(f"a field of the type '{self.type}' takes no '{name}'")
        if self.type in _CHOOSING and not self.options:
            raise ValueError("a choice needs its `options`")
        if text := repeated([option.value.strip() for option in self.options]):
            raise ValueError(f"the option '{text}' is given twice")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self

    def label_in(self, language: str) -> str:
        usual = self.name.replace("_", " ")
        return in_language(self.label or usual[0].upper() + usual[1:], language)


def repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
