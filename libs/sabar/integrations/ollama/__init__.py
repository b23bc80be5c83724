"""The `ollama` connection kind."""

from pydantic import Field

from sabar.sdk import BearerModelKind, ProviderTraits, WebAddress, WireFormat


class Ollama(BearerModelKind):
    """Models that an Ollama server runs."""

    title = "Ollama"
    features = frozenset({"models", "embeddings"})

    base_url: WebAddress = Field("http://127.0.0.1:11434", title="Address")
    """The secret and the allowance hold for this address only."""

    def wire_format(self) -> WireFormat:
        return "ollama"

    def traits(self) -> ProviderTraits:
        return ProviderTraits(unseen_images="ignored")

    @classmethod
    def canonical_model(cls, model: str) -> str:
        return model.lower().removesuffix(":latest")
