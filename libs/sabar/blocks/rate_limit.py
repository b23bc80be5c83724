"""The `rate_limit` setting of the triggers that answer requests."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from sabar.contracts.base import Duration, UserInput

Requests = Annotated[int, Field(ge=1, le=1_000_000)]


class RateLimit(UserInput):
    requests: Requests | None = None
    """In a window, from everyone together."""
    per_caller: Requests | None = None
    """In a window, from one key or user or, without either, one address."""
    window: Annotated[Duration, Field(ge=1, le=31 * 86400)] = 60
    address_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,100}$")] | None = None
    """Where your proxy puts the caller's address, such as X-Forwarded-For."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        names = [name for name in type(self).model_fields if name.startswith(("requests", "per_"))]
        if not any(getattr(self, name) for name in names):
            raise ValueError(f"set at least one of {', '.join(names)}")
        return self


class ChatRateLimit(RateLimit):
    per_conversation: Requests | None = None
    """In a window, to one conversation."""
