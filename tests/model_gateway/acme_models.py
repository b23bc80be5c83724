"""A plug-in's model provider, with its own header, a second secret and signed requests."""

import hmac
from dataclasses import replace

from sabar.sdk import ModelKind, ProviderTraits, Secret, WebAddress, WireFormat, with_secret


def signature(key, body):
    return hmac.new(key.encode(), body or b"", "sha256").hexdigest()


class AcmeModels(ModelKind):
    """Acme's models."""

    title = "Acme"

    base_url: WebAddress = "https://models.acme.example/v1"
    signing_key: Secret
    speaks: WireFormat = "chat_completions"
    regions: list[str] | None = None

    def wire_format(self):
        return self.speaks

    def traits(self):
        return ProviderTraits(shows_schema=True)

    def authenticate(self, request):
        signed = signature(self.signing_key.get_secret_value(), request.body)
        request = replace(request, headers={**request.headers, "X-Acme-Signature": signed})
        return with_secret(request, self.secret, "X-Acme-Key")
