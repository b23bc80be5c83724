"""The `openapi` connection kind."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from yarl import URL

from sabar.sdk import Address, Advanced, HeaderName, HttpApi, HttpRequest, with_headers

_FILE_ID = re.compile("[0-9a-f]{32}")
_ADDRESS = TypeAdapter[str](Annotated[str, Address("https", "http", query=True, trim=False)])
_NOT_CONSTANT = ("authorization", "cookie", "host", "content-length", "transfer-encoding")

HeaderValue = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00-\x1f\x7f]*$")]


def _address_or_file(text: str, info: ValidationInfo) -> Any:
    if _FILE_ID.fullmatch(text.strip()):
        return text.strip()
    if not text.strip().lower().startswith(("https://", "http://")):
        raise ValueError("give the description's whole address, or upload its file")
    try:
        return _ADDRESS.validate_python(text, context=info.context)
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


class OpenApi(HttpApi):
    """An API that has a description: OpenAPI 3.0 or 3.1, Swagger 2.0 or Google Discovery."""

    title = "API with a description (OpenAPI)"
    ignores_bodies = True
    features = frozenset({"operations"})
    when_missing = {  # noqa: RUF012 (a ClassVar)
        "document": "a connection to openapi needs its description's address or file "
        "(API: `document`)"
    }

    document: Annotated[str, AfterValidator(_address_or_file)] = Field(
        title="Description",
        max_length=2000,
        examples=["https://api.example.com/openapi.json"],
        json_schema_extra={"x-file": True},
    )
    """The address of its JSON or YAML, or an uploaded file's id. It is read once, at first use."""
    headers: Annotated[dict[HeaderName, HeaderValue] | None, Advanced()] = Field(
        default=None, title="Constant headers", max_length=20
    )
    """Sent with every call, such as the API's version. They are not secret."""
    base_path: Annotated[str | None, Advanced()] = Field(
        default=None, title="Base path", max_length=500, examples=["/api/v2"]
    )
    """Goes between the address and an operation's path, in place of the description's own."""

    def authenticates(self, url: str) -> bool:
        # Not at the description's host, which may be a stranger's.
        there, own = URL(url), URL(self.base_url)
        return (there.scheme, there.host, there.port) == (own.scheme, own.host, own.port)

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        return super().authenticate(with_headers(request, self.headers or {}))

    def with_token(self, request: HttpRequest, token: str) -> HttpRequest:
        return super().with_token(with_headers(request, self.headers or {}), token)

    @field_validator("headers")
    @classmethod
    def _holds_no_credentials(cls, headers: dict[str, str] | None) -> dict[str, str] | None:
        for name in headers or ():
            if name.lower() in _NOT_CONSTANT:
                raise ValueError(f"'{name}' cannot be constant; a credential goes in `secret`")
        return headers

    @field_validator("base_path")
    @classmethod
    def _is_a_path(cls, path: str | None) -> str | None:
        if path and not re.fullmatch(r"[\w~./%-]+", path):
            raise ValueError("write only a path, such as /api/v2, or / for none")
        return path or None
