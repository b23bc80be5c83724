"""Sabar as the provider's client: exchange a code or a refresh token, and learn who it is for."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from joserfc.jwk import Key

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.sso import GRANT_GONE, Code, Profile, SsoSettings
from sabar.runtime.oauth.token_server import quotable
from sabar.runtime.security.scrubbing import Scrubber
from sabar.runtime.storage.cache import Cache
from sabar_tool_executor.sso.claims import Claims, needs_userinfo, profile_of
from sabar_tool_executor.sso.discovery import Metadata
from sabar_tool_executor.sso.id_tokens import UnknownKey, verified_claims
from sabar_tool_executor.sso.network import ProviderNetwork

KeyCache = Cache[tuple[ProviderNetwork, str], list[Key]]

_TOKEN = re.compile(r"[\x20-\x7e]{1,131072}")
NO_TOKEN = "oauth_unavailable"
_CODES = {
    **dict.fromkeys(("invalid_grant", "interaction_required", "access_denied"), GRANT_GONE),
    **dict.fromkeys(("invalid_client", "unauthorized_client"), "oauth_refused"),
}
_SECRET_FIELDS = ("code", "code_verifier", "refresh_token")


@dataclass(frozen=True, repr=False)
class Tokens:
    id: str | None
    access: str | None
    refresh: str | None


@dataclass(frozen=True)
class ProviderClient:
    network: ProviderNetwork
    metadata: Metadata
    keys: KeyCache
    settings: SsoSettings
    secret: str | None = field(repr=False)

    async def exchange(self, code: Code, redirect_url: str) -> Tokens:
        # RFC 9207: a code from another server must not be sent to this one.
        is_stated = code.issuer or self.metadata.authorization_response_iss_parameter_supported
        if is_stated and code.issuer != self.settings.issuer:
            raise SabarError("sso_refused", "The answer came from another issuer")
        form = {"code": code.code, "code_verifier": code.verifier, "redirect_uri": redirect_url}
        return await self._ask({"grant_type": "authorization_code", **form})

    async def refresh(self, token: str) -> Tokens:
        return await self._ask({"grant_type": "refresh_token", "refresh_token": token})

    async def profile_at_sign_in(self, tokens: Tokens, nonce: str) -> Profile:
        return await self._completed(await self._verified(tokens.id or "", nonce), tokens)

    async def profile_at_refresh(self, tokens: Tokens, subject: str) -> Profile:
        """A refresh need not give an ID token."""
        claims = await self._verified(tokens.id, None) if tokens.id else {"sub": subject}
        if claims["sub"] != subject:
            raise _someone_else()
        return await self._completed(claims, tokens)

    async def _completed(self, claims: Claims, tokens: Tokens) -> Profile:
        sources, address = [claims], self.metadata.userinfo_endpoint
        if address and tokens.access and needs_userinfo(claims, self.settings):
            reply = await self.network.get(address, {"authorization": f"Bearer {tokens.access}"})
            if reply.status != 200 or "sub" not in reply.fields:
                message = f"The provider's userinfo gave no claims as JSON (HTTP {reply.status})"
                raise SabarError("provider_bad_reply", message)
            if reply.fields["sub"] != claims["sub"]:
                raise _someone_else()
            sources.append(reply.fields)
        return profile_of(sources, self.settings)

    async def _verified(self, token: str, nonce: str | None) -> Claims:
        place = self.network, self.metadata.jwks_uri
        try:
            return verified_claims(token, await self.keys.get(place), self.settings, nonce)
        except UnknownKey:
            # The provider may have a new key. Only it can send a token here, so none can flood.
            self.keys.forget(place)
            return verified_claims(token, await self.keys.get(place), self.settings, nonce)

    async def _ask(self, asked: Mapping[str, str]) -> Tokens:
        proof, token = self._client_proof()
        headers = {"authorization": f"Basic {token}"} if token else {}
        reply = await self.network.post(self.metadata.token_endpoint, headers, {**asked, **proof})
        answer = reply.fields
        tokens = Tokens(*(_token(answer.get(f"{k}_token")) for k in ("id", "access", "refresh")))
        if reply.status == 200 and (tokens.id or tokens.access):
            return tokens
        sent = filter(None, (self.secret, token, *map(asked.get, _SECRET_FIELDS)))
        words = (answer.get("error"), answer.get("error_description"))
        said = ": ".join(each[:2000] for each in words if each and isinstance(each, str))
        said = quotable(Scrubber([*sent]).scrub(said)) or f"HTTP {reply.status}"
        code = _CODES.get(str(answer.get("error"))) if reply.status < 500 else None
        raise SabarError(code or NO_TOKEN, f"The provider gave no token: {said}")

    def _client_proof(self) -> tuple[dict[str, str], str | None]:
        """The fields and the Basic token that say which client asks."""
        client_id, offered = (
            self.settings.client_id,
            self.metadata.token_endpoint_auth_methods_supported,
        )
        if not self.secret:
            return {"client_id": client_id}, None
        usual = "basic" if not offered or "client_secret_basic" in offered else "body"
        if (self.settings.client_auth or usual) == "body":
            return {"client_id": client_id, "client_secret": self.secret}, None
        pair = f"{quote(client_id, safe='')}:{quote(self.secret, safe='')}"
        return {}, b64encode(pair.encode()).decode()


def _token(value: Json) -> str | None:
    return value if isinstance(value, str) and _TOKEN.fullmatch(value) else None


def _someone_else() -> SabarError:
    return SabarError("sso_refused", "The provider answered about another person")
