"""The `anthropic` connection kind."""

from pydantic import Field

from sabar.sdk import BearerModelKind, ProviderTraits, WebAddress, WireFormat

_ADDRESS = "https://api.anthropic.com"


class Anthropic(BearerModelKind):
    """Anthropic, through its Messages API."""

    title = "Anthropic"
    closed_models = True

    base_url: WebAddress = Field(_ADDRESS, title="Address")
    """The secret and the allowance hold for this address only."""

    def wire_format(self) -> WireFormat:
        return "anthropic"

    def traits(self) -> ProviderTraits:
        return ProviderTraits(
            tools_with_schema=True,
            shows_schema=self.base_url.startswith(_ADDRESS),
            unseen_images="refused",
        )
