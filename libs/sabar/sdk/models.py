"""Base classes for model providers: connection kinds that name a wire format."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from sabar.contracts.connections import Ceiling
from sabar.contracts.web import HttpRequest
from sabar.sdk.authenticated import Authenticated, AuthSecret
from sabar.sdk.connections import ConnectionKind
from sabar.sdk.fields import Advanced, HeaderName, Secret, WebAddress

WireFormat = Literal["chat_completions", "responses", "anthropic", "gemini", "ollama", "converse"]
"""The request and reply formats that the model gateway speaks."""
VendorCloud = Literal["azure", "aws", "google"]
"""The clouds whose routes, lists of models, errors and prices the model gateway knows."""


@dataclass(frozen=True)
class ProviderTraits:
    """How a provider departs from a plain OpenAI-compatible server."""

    tools_with_schema: bool = False
    """A request may hold both tools and an output schema."""
    shows_schema: bool = False
    """The provider shows the output schema to the model, so the prompt need not."""
    unseen_images: Literal["unknown", "refused", "ignored"] = "unknown"
    """What it does with an image that the model cannot see."""
    base64_images: bool = False
    """Its Images API gives base64 unasked, and refuses `response_format`."""
    telemetry_name: str | None = None
    """OpenTelemetry's `gen_ai.provider.name`, if that is not the provider's own."""


class ModelKind(ConnectionKind):
    """A model provider. The model gateway makes its calls, and tests it by listing its models.

    Add `embeddings`, `images`, `transcriptions` or `hosted_tools` to `features` if it has them.
    """

    features = frozenset({"models"})
    closed_models: ClassVar[bool] = False
    """Its default address serves only the vendor's own models."""
    vendor_cloud: ClassVar[VendorCloud | None] = None
    """Set if it is Azure OpenAI, Bedrock or Vertex AI, whatever address leads there."""

    base_url: WebAddress = Field(title="Address", examples=["https://llm.example.com/v1"])
    """The secret and the allowance hold for this address only."""
    secret: Secret | None = None
    """The provider's API key."""
    max_concurrency: Annotated[Ceiling | None, Advanced()] = Field(
        default=None, title="Calls at once"
    )
    """The most calls in flight, over all replicas."""
    requests_per_minute: Annotated[Ceiling | None, Advanced()] = Field(
        default=None, title="Calls a minute"
    )
    """Calls begin evenly spaced, at no more than this rate."""

    @abstractmethod
    def wire_format(self) -> WireFormat: ...

    @abstractmethod
    def authenticate(self, request: HttpRequest) -> HttpRequest: ...

    def traits(self) -> ProviderTraits:
        return ProviderTraits()

    def api_root(self) -> str:
        """The URL under which the wire format's paths lie."""
        return self.base_url

    def list_root(self) -> str:
        """The same for its list of models."""
        return self.api_root()

    @classmethod
    def default_address(cls) -> str | None:
        address = cls.model_fields["base_url"].default
        return address if isinstance(address, str) else None

    @classmethod
    def canonical_model(cls, model: str) -> str:
        """A model's name in its one spelling, under which its price and capabilities are kept."""
        return model

    @classmethod
    def has_test(cls) -> bool:
        return True


class AuthenticatedModelKind(ModelKind, Authenticated):
    """A model provider with an `auth` field."""

    secret: AuthSecret | None = None
    """The provider's API key. With OAuth, the client's secret or private key."""

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        return Authenticated.authenticate(self, request)


class BearerModelKind(AuthenticatedModelKind):
    """A model provider that takes its key as a bearer token, as most do."""

    auth_header: Annotated[HeaderName | None, Advanced()] = Field(
        default=None, title="Header for the secret", examples=["api-key"]
    )
    """A header that carries the secret as it is, not as a bearer token."""
