"""Read the provider's addresses and its signing keys."""

from joserfc.jwk import Key
from pydantic import ValidationError

from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError
from sabar.runtime.formats.urls import as_written
from sabar.runtime.oauth.token_server import quotable
from sabar_tool_executor.sso.id_tokens import signing_keys
from sabar_tool_executor.sso.network import ProviderNetwork


class Metadata(Contract):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    scopes_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None
    authorization_response_iss_parameter_supported: bool = False


async def read_metadata(network: ProviderNetwork) -> Metadata:
    address = f"{network.issuer.rstrip('/')}/.well-known/openid-configuration"
    reply = await network.get(address)
    try:
        found = Metadata.model_validate(reply.fields)
    except ValidationError:
        message = f"{address} describes no OpenID provider (HTTP {reply.status})"
        raise SabarError("provider_bad_reply", message) from None
    if found.issuer != network.issuer:
        message = f"The provider's issuer is '{quotable(found.issuer)}'. Write it exactly so"
        raise SabarError("invalid_setting", message)
    # A browser is sent there, so the egress policy never sees it.
    schemes = ("https://", "http://") if network.allowance.http else ("https://",)
    if not (
        found.authorization_endpoint.startswith(schemes) and _is_url(found.authorization_endpoint)
    ):
        raise SabarError("provider_bad_reply", "The provider's sign-in page does not use HTTPS")
    return found


async def read_keys(network: ProviderNetwork, address: str) -> list[Key]:
    reply = await network.get(address)
    if keys := signing_keys(reply.fields):
        return keys
    message = f"The provider lists no signing key that Sabar can use (HTTP {reply.status})"
    raise SabarError("provider_bad_reply", message)


def _is_url(text: str) -> bool:
    try:
        return bool(as_written(text).host)
    except ValueError:
        return False
