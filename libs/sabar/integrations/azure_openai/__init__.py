"""The `azure_openai` connection kind."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field

from sabar.sdk import (
    Advanced,
    Auth,
    AuthenticatedModelKind,
    AuthSecret,
    HeaderAuth,
    OAuth2,
    ProviderTraits,
    WebAddress,
    WireFormat,
)

_ENTRA_SCOPE = "https://cognitiveservices.azure.com/.default"


class AzureOpenAi(AuthenticatedModelKind):
    """Azure OpenAI, through its v1 API. A model is named by its deployment."""

    title = "Azure OpenAI"
    vendor_cloud = "azure"
    features = frozenset({"models", "embeddings", "images", "transcriptions", "hosted_tools"})

    base_url: WebAddress = Field(title="Address", examples=["https://NAME.openai.azure.com"])
    """The resource's endpoint. The secret and the allowance hold for this address only."""
    auth: Auth | None = Field(default=None, title="Authentication")
    """By default, the secret is the resource's key. For Entra ID, use OAuth 2."""
    secret: AuthSecret | None = None
    """The resource's key, or with Entra ID the application's client secret."""
    api: Annotated[Literal["responses", "chat_completions"] | None, Advanced()] = Field(
        None,
        title="Format",
        json_schema_extra={
            "x-labels": {"chat_completions": "Chat Completions", "responses": "Responses"}
        },
    )
    """The wire format, Responses by default. Models of other makers may need Chat Completions."""

    def wire_format(self) -> WireFormat:
        return self.api or "responses"

    def api_root(self) -> str:
        # The portal shows the endpoint alone, with /openai/v1, or with a whole call's path.
        parts = urlsplit(self.base_url)
        path = re.sub(r"/openai(/(v1|deployments|responses)(/.*)?)?$", "", parts.path)
        return parts._replace(path=f"{path}/openai/v1").geturl()

    def chosen_auth(self) -> Auth:
        return super().chosen_auth() if self.auth else HeaderAuth(name="api-key")

    def oauth(self) -> OAuth2 | None:
        settings = super().oauth()
        if settings is None or settings.scopes:
            return settings
        # Without `offline_access`, a person's consent would last an hour.
        lasting = ("offline_access",) if settings.grant == "authorization_code" else ()
        return settings.model_copy(update={"scopes": (_ENTRA_SCOPE, *lasting)})

    def traits(self) -> ProviderTraits:
        is_openais = self.wire_format() == "responses"
        return ProviderTraits(
            tools_with_schema=is_openais,
            shows_schema=is_openais,
            unseen_images="refused" if is_openais else "unknown",
            telemetry_name="azure.ai.openai",
        )
