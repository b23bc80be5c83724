"""Guardrail settings, and the requests and results of the guardrail service."""

import re
from typing import Annotated, Literal, get_args

import re2
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from sabar.contracts.base import Contract, Json, UserInput
from sabar.contracts.transcript import ModelChoice
from sabar.contracts.workflow import Retry

TOKEN = re.compile(r"<([A-Z][A-Z0-9_]{0,39})_([1-9][0-9]{0,8})>")
"""What stands for a masked value: its kind and its number."""
UNKNOWN_TABLE = "unknown"

Mode = Literal["check", "mask"]
PiiKind = Literal["email", "phone", "card", "iban", "ip", "national_id"]
PII_KINDS: tuple[PiiKind, ...] = get_args(PiiKind)
KINDS = (*PII_KINDS, "name", "address", "secret", "url", "keyword")

Kind = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$", to_lower=True)]
_Term = Annotated[
    str,
    Field(coerce_numbers_to_str=True),
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
]
_Criterion = Annotated[str, Field(min_length=1, max_length=4000)]


def compile_pattern(pattern: str) -> Json:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(f"(?m){pattern}", options)


def _compiles(pattern: str) -> str:
    try:
        compile_pattern(pattern)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace("(?m)", "")
        hint = "Patterns are RE2, which has no look-around and no back-reference"
        raise ValueError(f"{reason}. {hint}") from None
    return pattern


def listed(value: object) -> object:
    """Wrap a single text in a list, for a setting that takes either."""
    return [value] if isinstance(value, str) else value


def _pii(value: object) -> object:
    return (PII_KINDS if value else ()) if isinstance(value, bool) else listed(value)


def _allow_list(value: object) -> object:
    if isinstance(value, dict) and value.keys() == {"allow"}:
        value = value["allow"]
    return (() if value else None) if isinstance(value, bool) else listed(value)


def _named(name: str) -> BeforeValidator:
    def by_name(value: object) -> object:
        if not isinstance(value := listed(value), list):
            return value
        return {f"{name}{index or ''}": each for index, each in enumerate(value)}

    return BeforeValidator(by_name, str | list[str] | dict[str, str])


def _has_letters(keyword: str) -> str:
    if not keyword.strip("*,_- "):
        raise ValueError("a keyword needs more than separators")
    return keyword


class Checks(UserInput):
    pii: Annotated[tuple[PiiKind, ...], BeforeValidator(_pii, bool | list[PiiKind])] = ()
    """Personal data: `true`, or a list of kinds."""
    phone_regions: tuple[Annotated[str, Field(pattern="^[A-Z]{2}$")], ...] = Field(
        ("FR", "US", "GB"), max_length=20
    )
    """The countries whose numbers are also found without their international prefix."""
    secrets: bool = False
    """API keys, tokens, private keys and passwords."""
    urls: Annotated[
        tuple[_Term, ...] | None, BeforeValidator(_allow_list, bool | list[str] | None)
    ] = None
    """`true` finds every URL. A list names the domains, or domains with a path, to allow."""
    keywords: Annotated[
        tuple[Annotated[_Term, AfterValidator(_has_letters)], ...],
        Field(max_length=5000),
        BeforeValidator(listed, str | list[str | int]),
    ] = ()
    """Whole words, in any case and with or without accents. A final `*` allows any ending."""
    patterns: Annotated[
        dict[Kind, Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_compiles)]],
        Field(max_length=100),
        _named("pattern"),
    ] = Field(default_factory=dict)
    """RE2 expressions: a list, or a map from the name that their masks take."""
    allow: tuple[_Term, ...] = Field((), max_length=1000)
    """Values that are never flagged or masked, such as your own support address."""
    names: bool = False
    """People's names, found by a model."""
    addresses: bool = False
    """Street addresses, found by a model."""
    jailbreak: bool = False
    """A model looks for attempts to override instructions."""
    nsfw: bool = False
    """A model looks for sexual, violent or hateful content."""
    topic: _Criterion | None = None
    """What the text must be about, as a model judges."""
    custom: Annotated[dict[Kind, _Criterion], Field(max_length=20), _named("custom")] = Field(
        default_factory=dict
    )
    """What else a model must flag: a description, or a map of them by name."""

    @property
    def judged(self) -> list[str]:
        """Those that judge a whole text, and so have nothing to mask."""
        return [name for name in ("jailbreak", "nsfw", "topic", "custom") if getattr(self, name)]

    @property
    def by_model(self) -> list[str]:
        return [name for name in ("names", "addresses") if getattr(self, name)] + self.judged

    @model_validator(mode="after")
    def _has_one(self) -> "Checks":
        found = self.pii or self.secrets or self.keywords or self.patterns or self.urls is not None
        if not (found or self.by_model):
            raise ValueError("turn on at least one check, as in {pii: true}")
        return self


class Guard(UserInput):
    checks: Checks
    mode: Mode = "mask"
    """`mask` hides what can be hidden and blocks on the rest. `check` blocks on anything."""
    on: tuple[Literal["tool_results", "answer"], ...] = Field(
        ("tool_results", "answer"), min_length=1
    )


def _checks_alone(value: object) -> object:
    if not isinstance(value, dict) or "checks" in value:
        return value
    own = {key: item for key, item in value.items() if key in Guard.model_fields}
    return own | {"checks": {key: item for key, item in value.items() if key not in own}}


GuardSetting = Annotated[Guard, BeforeValidator(_checks_alone, Guard | dict[str, Json])]


class Judge(Contract):
    """The model that judges a rule, with all its settings, as a child run has no such node."""

    node: str
    choices: tuple[ModelChoice, ...]
    timeout: float | None = None
    retry: Retry | None = None


class Rule(Contract):
    """A set of checks, and whether to block or mask what they find."""

    mode: Mode
    checks: Checks
    judge: Judge | None = None


class Masking(Contract):
    """The masks that are in force at a step, and that its child runs inherit."""

    table: str
    rules: tuple[Rule, ...]


def table_of(run: str, workflow: str, conversation: str | None) -> str:
    """Return the id of a run's table of masks. The turns of a conversation share one."""
    return f"{workflow}/{conversation}" if conversation else run


class Passage(Contract):
    """One text to screen."""

    text: str
    rules: tuple[int, ...] = ()
    """Which of the screening's rules apply."""
    table: str | None = None
    """Where the tokens already in it come from, if not from the screening's table."""
    authored: str = ""
    """What the workflow's author wrote of it. A value found there is left alone."""


class ScreeningRequest(Contract):
    """A request to the guardrail service: the texts, and the rules to apply."""

    table: str
    passages: tuple[Passage, ...]
    rules: tuple[Rule, ...] = ()
    restore: tuple[str, ...] = ()
    """In place of rules: the kinds to put back into passages, which are JSON."""
    answers: dict[str, str] = Field(default_factory=dict)
    """What models have said, by question."""


class JudgePrompt(Contract):
    """A prompt that a check needs a model to answer. The run asks the gateway on its behalf."""

    id: str
    rule: int
    instructions: str
    text: str
    output: dict[str, Json]


class Flag(Contract):
    """What a check found, without the values."""

    check: str
    kind: str
    count: int = 1


class PassageResult(Contract):
    """The result for one passage: its masked text, and what was masked or blocked."""

    text: str | None = None
    """None if it is unchanged."""
    masked: tuple[Flag, ...] = ()
    blocked: tuple[Flag, ...] = ()


class ScreeningResult(Contract):
    """The guardrail service's reply: questions for a model, or else each passage's result."""

    questions: tuple[JudgePrompt, ...] = ()
    passages: tuple[PassageResult, ...] = ()


# Names from earlier releases.
Screen = ScreeningRequest
Screened = ScreeningResult
Cleared = PassageResult
Question = JudgePrompt
