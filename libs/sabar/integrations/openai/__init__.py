"""The `openai` connection kind."""

from pydantic import Field

from sabar.sdk import BearerModelKind, ProviderTraits, WebAddress, WireFormat


class OpenAi(BearerModelKind):
    """OpenAI, through its Responses API."""

    title = "OpenAI"
    closed_models = True
    features = frozenset({"models", "embeddings", "images", "transcriptions", "hosted_tools"})

    base_url: WebAddress = Field("https://api.openai.com/v1", title="Address")
    """The secret and the allowance hold for this address only."""

    def wire_format(self) -> WireFormat:
        return "responses"

    def traits(self) -> ProviderTraits:
        return ProviderTraits(
            tools_with_schema=True, shows_schema=True, unseen_images="refused", base64_images=True
        )
