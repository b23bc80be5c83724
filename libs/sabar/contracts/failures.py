"""A failure is data. `SabarError` carries one up the stack."""

from collections.abc import Iterable, Mapping, Sequence
from operator import not_
from typing import Any

from pydantic import Field, ValidationError

from sabar.contracts.base import Contract
from sabar.contracts.health import Trouble
from sabar.contracts.patterns import message_of

OUTCOME_UNKNOWN = "outcome_unknown"
"""A write that may or may not have happened. Only a person can settle it."""
THROTTLED = "throttled"
"""A connection's own limit held a call back. It is sent again, and that counts as no retry."""
RECONNECT_NEEDED = "reconnect_needed"
"""A connection has no OAuth grant, so nothing was done. The call waits until a person connects."""
CONSENT_NEEDED = "consent_needed"
"""The speaker has no grant of their own, so nothing was done. The call waits for their answer."""
CONSENT_REFUSED = "consent_refused"
CONSENT_EXPIRED = "consent_expired"
IS_A_WRITE = "is_a_write"
"""A call that was let through as a read proved to be a write, so it was not made."""
BUDGET_EXCEEDED = "budget_exceeded"
"""No fallback or automatic retry follows it, and no model is told of it as a tool's error."""

_MAX_MESSAGE = 4000


class Failure(Contract):
    code: str
    message: str
    node: str | None = None
    retryable: bool = False
    retry_after: float | None = None
    authored: bool = Field(False, exclude_if=not_)
    """The message is the workflow's own, so it is never translated."""
    may_have_written: bool = Field(False, exclude_if=not_)
    """An idempotent write may be done, or partly done, whatever the code says."""
    trouble: Trouble | None = Field(None, exclude_if=not_)

    def as_output(self) -> dict[str, Any]:
        """What later nodes read of it."""
        return {"error": self.model_dump(include={"code", "message", "node"})}


class Finding(Contract):
    """Something wrong, or doubtful, in a workflow file."""

    message: str
    node: str | None = None
    setting: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        places = (
            self.line and f"line {self.line}",
            self.node and f"node '{self.node}'",
            self.setting and f"setting '{self.setting}'",
        )
        place = ", ".join(part for part in places if part)
        return f"{place}: {self.message}" if place else self.message


class SabarError(Exception):
    """An expected failure. Its message is shown to users, so it says how to proceed."""

    def __init__(
        self, code: str, message: str, *, retryable: bool = False, retry_after: float | None = None
    ) -> None:
        message = message if len(message) <= _MAX_MESSAGE else message[:_MAX_MESSAGE] + "…"
        super().__init__(message)
        self.failure = Failure(
            code=code, message=message, retryable=retryable, retry_after=retry_after
        )


class Interrupted(SabarError):
    """A request went out and no whole answer came back, so it may have taken effect."""


class AuthoredFailure(SabarError):
    """A failure in the words of the workflow's author."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.failure = self.failure.model_copy(update={"authored": True})


class TooNew(Exception):
    """This replica does not know something that another wrote, so it leaves the work to another.

    A later release or a missing plug-in causes it. It is no `SabarError`, so that handlers which
    turn those into a step's failure let it through. Raise it before anything is claimed or sent.
    `failure` says why the run waits, and fails the run if no replica ever takes the work.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(code=code, message=message[:_MAX_MESSAGE])

    @classmethod
    def in_field(cls, name: str) -> "TooNew":
        return cls("newer_format", f"A later release of Sabar wrote the field '{name}'")

    @classmethod
    def in_settings(cls, error: ValidationError) -> "TooNew":
        reason = explain(error.errors())
        return cls(
            "newer_format", f"The workflow needs another release of Sabar or a plug-in: {reason}"
        )


class InvalidWorkflow(SabarError):
    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__("invalid_workflow", "; ".join(map(str, findings)))
        self.findings = tuple(findings)


def explain(problems: Iterable[Mapping[str, Any]]) -> str:
    """What was refused and why, without the values: one may be a secret."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: ".removeprefix(": ") + message_of(problem)
        for problem in problems
    )


def invalid_settings(error: ValidationError) -> SabarError:
    return SabarError(
        "invalid_setting", f"With its placeholders filled in, {explain(error.errors())}"
    )


_UNKNOWN_CHOICE = frozenset({"union_tag_invalid", "literal_error", "enum", "extra_forbidden"})


def as_too_new(error: BaseException) -> TooNew | None:
    """The error itself, or one for a kind, choice or setting that pydantic did not recognise.

    Only for errors from data that Sabar wrote. In a user's input, the same error is a mistake.
    """
    if isinstance(error, TooNew):
        return error
    if isinstance(error, ValidationError):
        for problem in error.errors():
            if problem["type"] in _UNKNOWN_CHOICE:
                return TooNew.in_field(_field_of(problem))
    return None


def _field_of(problem: Mapping[str, Any]) -> str:
    tag = ("kind",) if problem["type"] == "union_tag_invalid" else ()
    return ".".join(part for part in (*problem["loc"], *tag) if isinstance(part, str))
