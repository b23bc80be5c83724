"""The `gemini` connection kind."""

from pydantic import Field

from sabar.sdk import HttpRequest, ModelKind, ProviderTraits, WebAddress, WireFormat, with_secret


class Gemini(ModelKind):
    """Google's Gemini API."""

    title = "Google Gemini"
    closed_models = True
    features = frozenset({"models", "embeddings"})

    base_url: WebAddress = Field("https://generativelanguage.googleapis.com", title="Address")
    """The secret and the allowance hold for this address only."""

    def wire_format(self) -> WireFormat:
        return "gemini"

    def traits(self) -> ProviderTraits:
        return ProviderTraits(
            shows_schema=True, unseen_images="refused", telemetry_name="gcp.gemini"
        )

    def authenticate(self, request: HttpRequest) -> HttpRequest:
        return with_secret(request, self.secret, "x-goog-api-key")

    @classmethod
    def canonical_model(cls, model: str) -> str:
        return model.removeprefix("models/")
