"""The first release's fixed list of providers, and its request models, for programs that use them.

Nothing is added here: each kind of connection describes itself, in `sabar.integrations`.
"""

from itertools import chain
from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from sabar.contracts.base import Name, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.patterns import HEADER_NAME
from sabar.contracts.servers import fingerprint

Provider = Literal[
    "openai",
    "openai_compatible",
    "anthropic",
    "gemini",
    "ollama",
    "http",
    "mcp",
    "searxng",
    "signing",
    "smtp",
    "ssh",
]
RELEASED_PROVIDERS: tuple[Provider, ...] = get_args(Provider)
MODEL_PROVIDERS: tuple[Provider, ...] = (
    "openai",
    "openai_compatible",
    "anthropic",
    "gemini",
    "ollama",
)

DEFAULT_ADDRESSES: dict[Provider, str] = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "ollama": "http://127.0.0.1:11434",
}
_WEB = ("https", "http")
_SCHEMES: dict[str, tuple[str, ...]] = {"smtp": ("smtp", "smtps"), "ssh": ("ssh",)}
Ceiling = Annotated[int, Field(ge=1, le=1_000_000, strict=True)]


def _address(url: str) -> str:
    parts = urlsplit(url.strip())
    schemes = (*_WEB, *chain(*_SCHEMES.values()))
    if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
        raise ValueError("write a whole address, such as https://api.example.com/v1 or ssh://host")
    if parts.scheme == "ssh" and (parts.username is not None or parts.path.strip("/")):
        raise ValueError(
            "write an address such as ssh://example.com or ssh://example.com:2222; "
            "the account goes in `username`"
        )
    if parts.username is not None or parts.query or parts.fragment:
        raise ValueError("leave out credentials, query and fragment; a credential goes in `secret`")
    return parts.geturl().rstrip("/")


def _secret(secret: SecretStr) -> SecretStr:
    # A pasted key often ends in a line break, which no header may hold.
    text = secret.get_secret_value().removeprefix("\ufeff").strip().replace("\r\n", "\n")
    if not text.replace("\n", "").isprintable():
        raise ValueError("a secret holds only printable characters")
    return SecretStr(text)


class ConnectionChange(UserInput):
    base_url: Annotated[str, Field(max_length=2000), AfterValidator(_address)] | None = None
    """Changing it drops the stored secret, the host key and the allowance."""
    secret: Annotated[SecretStr, Field(max_length=16384), AfterValidator(_secret)] | None = None
    auth_header: Annotated[str, Field(pattern=HEADER_NAME, max_length=100)] | None = None
    """For `http` and `mcp`: a header that carries the secret as it is, not as a bearer token."""
    api: Literal["chat_completions", "responses"] | None = None
    """For `openai_compatible`: the wire format, Chat Completions by default."""
    username: Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=254)] | None = None
    """The account whose password or key is the secret. Over HTTP, it means Basic authentication."""
    host_key: Annotated[str, Field(max_length=4000), AfterValidator(fingerprint)] | None = None
    """For `ssh`: the server's SHA-256 fingerprint, or its public key."""
    sender: Annotated[str, Field(pattern=r"^[^\x00-\x1f]+@[^\s]+$", max_length=400)] | None = None
    """For `smtp`: the From address."""
    max_concurrency: Ceiling | None = None
    """For a model provider: the most calls in flight, over all replicas."""
    requests_per_minute: Ceiling | None = None
    """For a model provider: calls begin evenly spaced, at no more than this rate."""

    def check_fit(self, provider: str) -> None:
        schemes = _SCHEMES.get(provider, _WEB)
        if provider != "ssh" and self.secret and "\n" in self.secret.get_secret_value():
            raise SabarError("invalid_request", f"A secret for {provider} is one line")
        if provider == "ssh" and "username" in self.model_fields_set and not self.username:
            raise SabarError("invalid_request", "An ssh connection needs a `username`")
        if self.base_url and urlsplit(self.base_url).scheme not in schemes:
            starts = " or ".join(f"{scheme}://" for scheme in schemes)
            raise SabarError("invalid_request", f"The address for {provider} starts with {starts}")
        if (self.max_concurrency or self.requests_per_minute) and provider not in MODEL_PROVIDERS:
            message = f"Only a model provider's connection takes limits, and this is for {provider}"
            raise SabarError("invalid_request", message)


class NewConnection(ConnectionChange):
    name: Name
    provider: Provider

    @model_validator(mode="after")
    def _has_what_its_provider_needs(self) -> Self:
        if self.provider == "signing":
            if not self.secret:
                raise ValueError("a signing connection needs a secret")
        elif not self.base_url and self.provider not in DEFAULT_ADDRESSES:
            raise ValueError(f"a connection to {self.provider} needs an address (API: `base_url`)")
        if self.provider == "ssh" and not self.username:
            raise ValueError("an ssh connection needs a `username`")
        if self.provider == "smtp" and not self.sender:
            raise ValueError("an smtp connection needs a `sender`, the From address")
        return self
